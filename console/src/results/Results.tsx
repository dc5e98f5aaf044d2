/** Query results as a visualization, tables or JSON. */

import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { type JsonObject, formatJson } from "../api/json";
import type { Schema } from "../api/schema";
import { DEFAULT_ENCODING } from "../graph/encoding";
import { fetchInducedSubgraph } from "../graph/fetch";
import { GraphPanel } from "../graph/GraphPanel";
import { EMPTY_SUBGRAPH, extendSubgraph, type Subgraph } from "../graph/model";
import { Checkbox, Tabs } from "../ui/controls";
import { TaskStatus, useTask } from "../ui/task";
import { DataTable, downloadText } from "./DataTable";
import { createTables } from "./tables";

const MAX_JSON_LENGTH = 200_000;

function PrintedGraph({ printedGraph, schema }: { printedGraph: Subgraph; schema: Schema }) {
  const [encoding, setEncoding] = useState(DEFAULT_ENCODING);
  const [showsStoredEdges, setShowsStoredEdges] = useState(!printedGraph.edges.size);
  const [inducedSubgraph, setInducedSubgraph] = useState<Subgraph>();
  const task = useTask();
  useEffect(() => {
    if (showsStoredEdges && !inducedSubgraph)
      task.start(async (requestOptions) =>
        setInducedSubgraph(await fetchInducedSubgraph(schema, printedGraph, requestOptions)),
      );
  }, [showsStoredEdges]);
  if (task.isRunning.value || (showsStoredEdges && !inducedSubgraph && !task.failure.value))
    return <TaskStatus task={task} />;
  return (
    <>
      <div class="tab-actions">
        <Checkbox
          label="Add the stored edges between these vertices"
          value={showsStoredEdges}
          onChange={setShowsStoredEdges}
        />
      </div>
      <TaskStatus task={task} />
      <GraphPanel
        graph={(showsStoredEdges && inducedSubgraph) || printedGraph}
        encoding={encoding}
        onEncodingChange={setEncoding}
      />
    </>
  );
}

function Tables({ prints }: { prints: JsonObject[] }) {
  const tables = useMemo(() => createTables(prints), [prints]);
  return (
    <div class="scroll">
      {tables.map((table, index) => (
        <DataTable key={index} table={table} />
      ))}
    </div>
  );
}

function JsonText({ prints }: { prints: JsonObject[] }) {
  const text = useMemo(() => formatJson(prints, 2), [prints]);
  return (
    <>
      <div class="tab-actions row">
        {text.length > MAX_JSON_LENGTH && <span class="partial">Only the start is shown.</span>}
        <button onClick={() => downloadText("results.json", text)}>Download JSON</button>
      </div>
      <pre class="scroll" tabindex={0}>
        {text.slice(0, MAX_JSON_LENGTH)}
      </pre>
    </>
  );
}

interface Props {
  prints: JsonObject[];
  schema: Schema;
  /** Replaces the graph of printed vertices and edges. `false` disables the visualization. */
  visualization?: ComponentChildren;
}

export function Results({ prints, schema, visualization }: Props) {
  const printedGraph = useMemo(
    () => (visualization !== undefined ? EMPTY_SUBGRAPH : extendSubgraph(EMPTY_SUBGRAPH, prints, schema)),
    [prints],
  );
  const tabs = [...(visualization ? ["Visualization"] : printedGraph.vertices.size ? ["Graph"] : []), "Table", "JSON"];
  const [activeTab, setActiveTab] = useState(tabs[0]!);
  return (
    <section class="results" aria-label="Results">
      <div class="toolbar">
        <Tabs label="Result format" options={tabs} value={activeTab} onChange={setActiveTab} />
      </div>
      {activeTab === "Visualization" && visualization}
      {activeTab === "Graph" && <PrintedGraph printedGraph={printedGraph} schema={schema} />}
      {activeTab === "Table" && <Tables prints={prints} />}
      {activeTab === "JSON" && <JsonText prints={prints} />}
    </section>
  );
}
