"""Timing and table formatting for the benchmarks."""

from collections.abc import Callable, Sequence
from statistics import median
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

MAX_RUNS = 5
TIME_BUDGET_SECONDS = 10


def time_once(function: Callable[[], T]) -> tuple[float, T]:
    start_time = perf_counter()
    result = function()
    return perf_counter() - start_time, result


def time_median(function: Callable[[], T]) -> tuple[float, T]:
    """The median of five runs, or of as many as start within ten seconds, and the last result."""
    seconds, result = time_once(function)
    times = [seconds]
    while len(times) < MAX_RUNS and sum(times) < TIME_BUDGET_SECONDS:
        seconds, result = time_once(function)
        times.append(seconds)
    return median(times), result


def format_duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(titles: Sequence[str]) -> None:
    print_row(titles)
    print("|---" * len(titles) + "|")
