/** Creates the charts for an algorithm's result. */

import { bin } from "d3-array";
import { toDisplayString, isNumber, isObject, type Json, type JsonObject } from "../api/json";
import { getVertexKey, MAX_VERTICES, type Vertex } from "../graph/model";
import { formatRounded, formatCountWithNoun } from "../ui/format";
import { findParameter } from "./catalog";
import { type Analysis, findPrintedValue, RESULT, type Run } from "./analysis";
import type { PlotSpec } from "./Plot";
import { computePrincipalComponents } from "./projection";

const extractNumbers = (json: Json | undefined) => (Array.isArray(json) ? json.filter(isNumber).map(Number) : []);

function plotAccuracyByK({ algorithm, args, prints }: Run): PlotSpec[] {
  const minK = Number(args.min_k ?? findParameter(algorithm, "min_k")?.default);
  const points = extractNumbers(findPrintedValue(prints, "@@correct_rate_list")).map((y, index) => ({
    x: minK + index,
    y,
  }));
  return points.length
    ? [{ title: "Accuracy against k", type: "line", axes: ["k", "accuracy"], series: [{ points }] }]
    : [];
}

function plotTrainingCurves({ curves }: JsonObject): PlotSpec[] {
  const epochs = Array.isArray(curves) ? curves.filter(isObject) : [];
  return ["loss", "accuracy"].flatMap((metric) => {
    const series = Object.keys(epochs[0] ?? {})
      .filter((key) => key.endsWith(`_${metric}`))
      .map((key) => ({
        name: key.replace(`_${metric}`, ""),
        points: epochs
          .filter((row) => isNumber(row[key]))
          .map((row) => ({ x: Number(row.epoch), y: Number(row[key]) })),
      }));
    return series.length ? [{ title: `Training ${metric}`, type: "line", axes: ["epoch", metric], series }] : [];
  });
}

function plotHistogram(resultVertices: Vertex[]): PlotSpec {
  const scores = extractNumbers(resultVertices.map((vertex) => vertex.attributes[RESULT]!));
  const points = bin()
    .thresholds(Math.min(16, new Set(scores).size))(scores)
    .map(({ x0, x1, length }) => {
      return { x: formatRounded(x0), y: length, name: `${formatRounded(x0)} to ${formatRounded(x1)}: ${length}` };
    });
  const title = `Histogram of the ${formatCountWithNoun(scores.length, "printed score")}`;
  return { title, type: "bar", axes: ["score", "vertices"], series: [{ points }] };
}

/** Plots one dimension against rank, two directly, and more by their principal components. */
function plotEmbeddings(resultVertices: Vertex[]): PlotSpec {
  const vectors = resultVertices.map((vertex) => extractNumbers(vertex.attributes[RESULT]));
  const dimension = vectors[0]?.length ?? 0;
  const [coordinates, axes]: [number[][], PlotSpec["axes"]] =
    dimension === 1
      ? [vectors.map((vector, index) => [index + 1, ...vector]), ["rank", "coordinate"]]
      : dimension === 2
        ? [vectors, ["coordinate 1", "coordinate 2"]]
        : [computePrincipalComponents(vectors), ["component 1", "component 2"]];
  const points = coordinates.map(([x = 0, y = 0], row) => ({ x, y, name: getVertexKey(resultVertices[row]!) }));
  const title = `The ${formatCountWithNoun(points.length, "printed vector")}${dimension > 2 ? ", by their principal components" : ""}`;
  return { title, type: "scatter", axes, series: [{ points }] };
}

export function createPlots(run: Run, { resultVertices }: Analysis): PlotSpec[] {
  const { result } = run.algorithm;
  return [
    ...plotAccuracyByK(run),
    ...run.prints.flatMap(plotTrainingCurves),
    ...(result === "scores" && resultVertices.length ? [plotHistogram(resultVertices)] : []),
    ...(result === "vectors" && resultVertices.length ? [plotEmbeddings(resultVertices.slice(0, MAX_VERTICES))] : []),
  ];
}

/** By true class, and then by predicted class. */
export function extractConfusionMatrices(prints: JsonObject[]) {
  return prints.flatMap(({ confusion_matrix: matrix, method }) => {
    if (!isObject(matrix)) return [];
    const rows = new Map(
      Object.entries(matrix).map(([name, row]) => [name, new Map(Object.entries(isObject(row) ? row : {}))]),
    );
    const classes = [...new Set([...rows].flatMap(([name, row]) => [name, ...row.keys()]))];
    const counts = classes.map((actual) => classes.map((predicted) => Number(rows.get(actual)?.get(predicted) ?? 0)));
    return [{ title: `Confusion matrix${method ? `: ${toDisplayString(method)}` : ""}`, classes, counts }];
  });
}
