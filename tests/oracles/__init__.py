"""Checks against external reference results. As a package, its names do not clash with those of bench/."""
