import { useEffect, useState } from "preact/hooks";
import { type RequestOptions, encodePath, fetchResults } from "../api/http";
import { DataTable } from "../results/DataTable";
import { createTable } from "../results/tables";
import { graphs, openView, refreshCatalog, schema } from "../state";
import { Card, MetricList, Form, Snippet, Tabs, TextInput } from "../ui/controls";
import { formatBytes, formatCount, formatKey } from "../ui/format";
import { TaskStatus, useTask } from "../ui/task";
import { Demo, DEMO_GRAPH } from "./Demo";

/** Each entry also has a counter for each reject reason that occurred. */
type TypeStatistics = { typeName: string; validObject: number }[];

interface ImportResponse {
  script: string;
  notes: string[];
  statistics?: {
    validLine: number;
    vertex: TypeStatistics;
    edge: TypeStatistics;
    rejectedLines: { line: number; reason: string }[];
  };
}

const IMPORT_KINDS = {
  "Directed edges": { kind: "edges", directed: "true" },
  "Undirected edges": { kind: "edges", directed: "false" },
  Vertices: { kind: "vertices" },
};
type ImportKind = keyof typeof IMPORT_KINDS;

/** The options that the server infers by default, each with an example value. */
const OVERRIDE_EXAMPLES = {
  vertex_type: "Person",
  edge_type: "Knows",
  id: "column",
  source: "column",
  target: "column",
  header: "true",
  separator: ";",
  encoding: "windows-1252",
  decimal: ",",
  date_order: "dmy",
};

/** Prevents one upload of the file per keystroke. */
const DEBOUNCE_MS = 300;

function DropZone({ file, onFile }: { file?: File; onFile: (file: File) => void }) {
  const acceptFile = (files?: FileList | null) => files?.[0] && onFile(files[0]);
  const handleDrop = (event: DragEvent) => {
    event.preventDefault();
    acceptFile(event.dataTransfer?.files);
  };
  return (
    <label class="drop-zone" onDragOver={(event) => event.preventDefault()} onDrop={handleDrop}>
      <input
        type="file"
        aria-label="File"
        onClick={(event) => (event.currentTarget.value = "")}
        onChange={(event) => acceptFile(event.currentTarget.files)}
      />
      <h2>{file ? file.name : "Drop a file here, or choose one"}</h2>
      <span class="muted">{file ? formatBytes(file.size) : "A CSV file with an edge, or a vertex, on each line"}</span>
    </label>
  );
}

function LoadReport({ statistics }: Required<Pick<ImportResponse, "statistics">>) {
  const { validLine, vertex, edge, rejectedLines } = statistics;
  const loadedCounts = [...vertex, ...edge].map((typeStatistics): [string, string] => [
    typeStatistics.typeName,
    formatCount(typeStatistics.validObject),
  ]);
  const rejectCounts = [statistics, ...vertex, ...edge]
    .flatMap((counters) => Object.entries(counters))
    .filter(([name, count]) => typeof count === "number" && !name.startsWith("valid"))
    .map(([name, count]): [string, string] => [formatKey(name), formatCount(Number(count))]);
  return (
    <Card title="Loaded">
      <MetricList metrics={[["valid lines", formatCount(validLine)], ...loadedCounts, ...rejectCounts]} />
      {rejectedLines.length > 0 && <DataTable table={createTable("First rejected lines", rejectedLines)} />}
      <button class="primary" onClick={() => openView("Explore")}>
        Explore the graph
      </button>
    </Card>
  );
}

export function LoadView() {
  const [file, setFile] = useState<File>();
  const [kind, setKind] = useState<ImportKind>("Directed edges");
  const [enteredGraph, setEnteredGraph] = useState<string>();
  const [overrides, setOverrides] = useState<Record<string, string>>({});
  const [response, setResponse] = useState<ImportResponse>();
  const task = useTask();
  const graph = enteredGraph ?? schema.value?.graph ?? "my_graph";

  const sendImportRequest = (body: File, extraParameters: Record<string, string>, requestOptions: RequestOptions) =>
    fetchResults<ImportResponse>(encodePath`/api/import/${graph}`, {
      ...requestOptions,
      body,
      queryParameters: {
        ...IMPORT_KINDS[kind],
        ...Object.fromEntries(Object.entries(overrides).filter(([, value]) => value)),
        name: body.name,
        ...extraParameters,
      },
    });
  useEffect(() => {
    setResponse(undefined);
    if (!file || !graph) return;
    const previewImport = () =>
      task.start(async (requestOptions) =>
        setResponse(await sendImportRequest(file, { dry_run: "true" }, requestOptions)),
      );
    const timer = setTimeout(previewImport, DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [file, kind, graph, overrides]);
  const loadFile = () =>
    task.start(async (requestOptions) => {
      const importResponse = await sendImportRequest(file!, {}, requestOptions);
      await refreshCatalog(graph);
      setResponse(importResponse);
    });

  return (
    <div class="page">
      <h1>{graphs.value?.length ? "Load a file" : "This server has no graph yet"}</h1>
      <DropZone file={file} onFile={setFile} />
      <Form class="row wrap" onSubmit={loadFile}>
        <Tabs
          label="Element kind"
          options={Object.keys(IMPORT_KINDS) as ImportKind[]}
          value={kind}
          onChange={setKind}
        />
        <span class="muted">into the graph</span>
        <TextInput label="Graph to load into" suggestions={graphs.value} value={graph} onChange={setEnteredGraph} />
        <button class="primary" disabled={!response || !!response.statistics || task.isRunning.value}>
          Load
        </button>
      </Form>
      <details>
        <summary>Override the inferred settings</summary>
        <div class="overrides">
          {Object.entries(OVERRIDE_EXAMPLES).map(([name, example]) => (
            <div class="field" key={name}>
              <code>{name}</code>
              <TextInput
                label={name}
                placeholder={example}
                value={overrides[name] ?? ""}
                onChange={(value) => setOverrides({ ...overrides, [name]: value })}
              />
            </div>
          ))}
        </div>
      </details>
      <TaskStatus task={task} />
      {response?.statistics && <LoadReport statistics={response.statistics} />}
      {response?.notes.map((note) => (
        <p key={note}>{note}</p>
      ))}
      {response && <Snippet title="Inferred schema and loading job" text={response.script} />}
      {!file && !graphs.value?.includes(DEMO_GRAPH) && <Demo />}
    </div>
  );
}
