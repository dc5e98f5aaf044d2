import { toDisplayString, type Json } from "../api/json";

const NUMBER_FORMAT = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, useGrouping: false });

export const formatCount = (count: number) => count.toLocaleString("en");

export const formatCountWithNoun = (count: number, singular: string, plural = `${singular}s`) =>
  `${formatCount(count)} ${count === 1 ? singular : plural}`;

/** For captions. Tables and downloads keep every digit. */
export const formatRounded = (value: Json | undefined) =>
  typeof value === "number" && !Number.isInteger(value) ? NUMBER_FORMAT.format(value) : toDisplayString(value);

export const formatDuration = (ms: number) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

export function formatBytes(byteCount: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(byteCount, 1)) / 10));
  return `${(byteCount / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** `@@correct_rate_list` as `correct rate list`, and `notEnoughToken` as `not enough token`. */
export const formatKey = (key: string) =>
  key
    .replace(/^@+/, "")
    .replace(/_|(?<=[a-z])(?=[A-Z])/g, " ")
    .toLowerCase();
