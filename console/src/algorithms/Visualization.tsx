/** The metrics, charts and graph of one run. */

import { useMemo, useState } from "preact/hooks";
import { toDisplayString, type JsonObject } from "../api/json";
import { createColorScale } from "../graph/encoding";
import { GraphPanel } from "../graph/GraphPanel";
import { Card, MetricList, Select } from "../ui/controls";
import { formatRounded, formatKey } from "../ui/format";
import { type Analysis, getPathKeys, type Run } from "./analysis";
import { Plot, type PlotSpec } from "./Plot";
import { extractConfusionMatrices, createPlots } from "./plots";

function extractMetrics(prints: JsonObject[]): [string, string][] {
  return prints.flatMap(({ method, ...print }) =>
    Object.entries(print)
      .filter(([, value]) => typeof value !== "object")
      .map(([key, value]): [string, string] => [
        `${toDisplayString(method)} ${formatKey(key)}`.trim(),
        formatRounded(value),
      ]),
  );
}

function ConfusionMatrix({ title, classes, counts }: ReturnType<typeof extractConfusionMatrices>[number]) {
  const maxCount = counts.flat().reduce((a, b) => Math.max(a, b), 1);
  return (
    <Card title={title}>
      <table class="matrix">
        <tbody>
          <tr>
            <td class="muted">true ↓ predicted →</td>
            {classes.map((name) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
          </tr>
          {counts.map((row, actual) => (
            <tr key={actual}>
              <th scope="row">{classes[actual]}</th>
              {row.map((count, predicted) => (
                <td
                  key={predicted}
                  class={predicted === actual ? "correct" : "incorrect"}
                  style={{ "--intensity": `${(60 * count) / maxCount}%` }}
                >
                  {count}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}

export function hasVisualization(run: Run, analysis: Analysis): boolean {
  return (
    analysis.graph.vertices.size > 0 ||
    extractMetrics(run.prints).length > 0 ||
    run.prints.some((print) => "curves" in print)
  );
}

export function Visualization({ run, analysis }: { run: Run; analysis: Analysis }) {
  const { graph, paths } = analysis;
  const [encoding, setEncoding] = useState(analysis.encoding);
  const [path, setPath] = useState([...paths.keys()][0] ?? "");
  const highlighted = useMemo(
    () => (path ? getPathKeys(paths.get(path)!, graph) : analysis.highlighted),
    [analysis, path],
  );
  const uncoloredPlots = useMemo(() => createPlots(run, analysis), [run, analysis]);
  const plots = useMemo(() => {
    const colors = createColorScale([...graph.vertices.values()], encoding);
    const applyGraphColors = (spec: PlotSpec): PlotSpec => ({
      ...spec,
      series: spec.series.map(({ points }) => ({
        points: points.map((point) => {
          const vertex = graph.vertices.get(point.name ?? "");
          return { ...point, color: vertex && colors.getColor(vertex) };
        }),
      })),
    });
    return uncoloredPlots.map((spec) => (spec.type === "scatter" ? applyGraphColors(spec) : spec));
  }, [uncoloredPlots, encoding]);
  const cards = [
    ...plots.map((spec) => <Plot key={spec.title} spec={spec} />),
    ...extractConfusionMatrices(run.prints).map((matrix) => <ConfusionMatrix key={matrix.title} {...matrix} />),
  ];
  return (
    <div class="visualization">
      <MetricList metrics={extractMetrics(run.prints)} />
      {paths.size > 0 && (
        <div class="tab-actions row">
          <span class="muted">Path</span>
          <Select label="Path" options={[...paths.keys()]} emptyOptionLabel="(none)" value={path} onChange={setPath} />
        </div>
      )}
      {graph.vertices.size > 0 && (
        <GraphPanel graph={graph} encoding={encoding} onEncodingChange={setEncoding} highlighted={highlighted} />
      )}
      {cards.length > 0 && <div class="cards">{cards}</div>}
    </div>
  );
}
