/** Colors and fonts for canvases, which cannot read the style sheet. */

import { computed } from "@preact/signals";
import { isDark } from "../state";

export const FONT = "Inter, system-ui, sans-serif";

export const CATEGORY_COLORS = [
  ...["#e8912d", "#3f86d4", "#3aa675", "#d1569a", "#8a6fdc", "#2bb3c0"],
  ...["#d9534f", "#a3b130", "#a9744f", "#8fb8ee", "#e9c84a", "#f1a5c5"],
];
export const NEUTRAL_COLOR = "#9aa0a8";

export const getCategoryColor = (index: number) => CATEGORY_COLORS[index] ?? NEUTRAL_COLOR;

/** From blue at 0 to orange at 1. */
export function interpolateColor(fraction: number): string {
  const interpolateChannel = (low: number, high: number) => Math.round(low + (high - low) * fraction);
  return `rgb(${interpolateChannel(70, 250)},${interpolateChannel(125, 140)},${interpolateChannel(215, 20)})`;
}

export const themeColors = computed(() =>
  isDark.value
    ? { text: "#e6e4df", muted: "#9b9da3", line: "#494d56", grid: "#2c2f36", surface: "#1b1d22", accent: "#f5ad4a" }
    : { text: "#24221e", muted: "#6b675f", line: "#c8c5bd", grid: "#ebe9e3", surface: "#ffffff", accent: "#a85b00" },
);
