/** Maps attributes to colors and sizes. */

import { ascending, extent, rollups } from "d3-array";
import { toDisplayString, isNumber, type Json } from "../api/json";
import { formatRounded, formatCount } from "../ui/format";
import { CATEGORY_COLORS, getCategoryColor, NEUTRAL_COLOR, interpolateColor } from "../ui/palette";
import type { Vertex } from "./model";

export interface Encoding {
  /** Attribute names. An empty name means color by type, a uniform size, and the id as label. */
  color: string;
  size: string;
  label: string;
  /** Whether numbers are categorical. By default they are if there are few distinct integers. */
  isCategory?: boolean;
}

export const DEFAULT_ENCODING: Encoding = { color: "", size: "", label: "" };

export interface ColorScale {
  getColor: (vertex: Vertex) => string;
  legend: { color: string; name: string; count?: string }[];
}

/** A linear scale from the range of `values` to [0, 1]. */
function createLinearScale(values: (Json | undefined)[]) {
  const [min = 0, max = 0] = extent(values.filter(isNumber), Number);
  return {
    min,
    max,
    toFraction: (value: number | bigint) => (max > min ? (Number(value) - min) / (max - min) : 0.5),
  };
}

export function createColorScale(vertices: Vertex[], { color, isCategory }: Encoding): ColorScale {
  const getValue = (vertex: Vertex) => (color ? vertex.attributes[color] : vertex.v_type);
  const values = vertices.map(getValue);
  const groups = rollups(values, (groupValues) => groupValues.length, toDisplayString).filter(([name]) => name !== "");
  const numbers = values.filter(isNumber);
  const hasFewDistinctIntegers =
    groups.length <= CATEGORY_COLORS.length && numbers.every((value) => Number.isInteger(Number(value)));
  if (numbers.length && !(isCategory ?? hasFewDistinctIntegers)) {
    const { min, max, toFraction } = createLinearScale(numbers);
    return {
      getColor: (vertex) => {
        const value = getValue(vertex);
        return isNumber(value) ? interpolateColor(toFraction(value)) : NEUTRAL_COLOR;
      },
      legend: [1, 0.5, 0].map((fraction) => ({
        color: interpolateColor(fraction),
        name: formatRounded(min + fraction * (max - min)),
      })),
    };
  }
  const topGroups = groups.sort((a, b) => b[1] - a[1] || ascending(a[0], b[0])).slice(0, CATEGORY_COLORS.length);
  const colors = new Map(topGroups.map(([name], index) => [name, getCategoryColor(index)]));
  const legend = topGroups.map(([name, count], index) => ({
    color: getCategoryColor(index),
    name,
    count: formatCount(count),
  }));
  const remainingCount = values.length - topGroups.reduce((sum, [, count]) => sum + count, 0);
  if (remainingCount)
    legend.push({
      color: NEUTRAL_COLOR,
      name: groups.length > topGroups.length ? "others" : "no value",
      count: formatCount(remainingCount),
    });
  return { getColor: (vertex) => colors.get(toDisplayString(getValue(vertex))) ?? NEUTRAL_COLOR, legend };
}

/** Diameters whose areas are linear in the attribute. */
export function createSizeScale(vertices: Vertex[], { size }: Encoding) {
  const { min, max, toFraction } = createLinearScale(vertices.map((vertex) => vertex.attributes[size]));
  // A large graph is zoomed out, so its vertices need to be larger.
  const scaleFactor = Math.max(1, (vertices.length / 200) ** 0.3);
  const getSize = ({ attributes: { [size]: value } }: Vertex) =>
    scaleFactor * (isNumber(value) ? Math.sqrt(11 ** 2 + toFraction(value) * 36 ** 2) : size ? 9 : 18);
  return { getSize, legend: `${formatRounded(min)} to ${formatRounded(max)}` };
}
