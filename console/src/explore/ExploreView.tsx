import { useEffect, useState } from "preact/hooks";
import type { RequestOptions } from "../api/http";
import type { Json } from "../api/json";
import { getNames, type Schema } from "../api/schema";
import { DEFAULT_ENCODING } from "../graph/encoding";
import * as fetch from "../graph/fetch";
import { GraphPanel } from "../graph/GraphPanel";
import { getEdgeKey, EMPTY_SUBGRAPH, extendSubgraph, getVertexKey, createVertex, type Vertex } from "../graph/model";
import { attributeToShow } from "../state";
import { ArgumentFields, type FormEntries } from "../ui/ArgumentFields";
import { Form, Select, Tabs, TextInput } from "../ui/controls";
import { formatCountWithNoun } from "../ui/format";
import { TaskStatus, useTask } from "../ui/task";
import { SchemaDiagram } from "./SchemaDiagram";

const PATH_ENDPOINTS = [
  { name: "from", type: "VERTEX", help: "" },
  { name: "to", type: "VERTEX", help: "" },
];

function VertexSearch({
  schema,
  onFind,
}: {
  schema: Schema;
  onFind: (type: string, attribute: string, text: string) => void;
}) {
  const [{ type, attribute, text }, setSearch] = useState({
    type: schema.vertexTypes[0]?.name ?? "",
    attribute: "",
    text: "",
  });
  const attributes = schema.vertexTypes.find(({ name }) => name === type)?.attributes ?? [];
  const searchableAttributes = getNames(
    attributes.filter((attribute) => !["LIST", "SET", "MAP", "UDT"].includes(attribute.type)),
  );
  return (
    <Form class="stack" onSubmit={() => onFind(type, attribute, text)}>
      <h3>Find a vertex</h3>
      <div class="row">
        <Select
          label="Type"
          options={getNames(schema.vertexTypes)}
          value={type}
          onChange={(type) => setSearch({ type, attribute: "", text })}
        />
        <Select
          label="Attribute"
          options={searchableAttributes}
          emptyOptionLabel="(id)"
          value={attribute}
          onChange={(attribute) => setSearch({ type, attribute, text })}
        />
      </div>
      <div class="row">
        <TextInput
          label="Text to find"
          placeholder={attribute ? "contains…" : "id"}
          value={text}
          onChange={(text) => setSearch({ type, attribute, text })}
        />
        <button>Find</button>
      </div>
    </Form>
  );
}

export function ExploreView({ schema }: { schema: Schema }) {
  const [tab, setTab] = useState<"Schema" | "Data">("Schema");
  const [graph, setGraph] = useState(EMPTY_SUBGRAPH);
  const [encoding, setEncoding] = useState(DEFAULT_ENCODING);
  const [highlighted, setHighlighted] = useState<Set<string>>();
  const [statusMessage, setStatusMessage] = useState("");
  const [endpointEntries, setEndpointEntries] = useState<FormEntries>({});
  const task = useTask();
  const allTypes = getNames(schema.vertexTypes);

  const startExploration = (operation: (requestOptions: RequestOptions) => Promise<void>) => {
    setTab("Data");
    setStatusMessage("");
    setHighlighted(undefined);
    task.start(operation);
  };
  const addElements = async (elements: Json, requestOptions: RequestOptions) => {
    // The requested elements must appear, so they replace a subgraph that is at its limit.
    const isWithinLimits = !extendSubgraph({ ...graph, isPartial: false }, elements, schema).isPartial;
    setGraph(
      await fetch.fetchInducedSubgraph(
        schema,
        extendSubgraph(isWithinLimits ? graph : EMPTY_SUBGRAPH, elements, schema),
        requestOptions,
      ),
    );
  };
  const showOverview = (types: string[]) =>
    startExploration(async (requestOptions) => setGraph(await fetch.fetchOverview(schema, types, requestOptions)));

  const findVertices = (type: string, attribute: string, text: string) =>
    startExploration(async (requestOptions) => {
      const matches = await (attribute
        ? fetch.searchVertices(schema, type, attribute, text, requestOptions)
        : fetch.fetchExistingVertices(schema, [createVertex(type, text)], requestOptions));
      const shownMatches = matches.slice(0, fetch.MAX_MATCHES);
      await addElements(shownMatches, requestOptions);
      setHighlighted(new Set(shownMatches.map(getVertexKey)));
      const formattedCount = formatCountWithNoun(shownMatches.length, "vertex", "vertices");
      setStatusMessage(
        matches.length > shownMatches.length
          ? `Only the first ${formattedCount} that match are shown.`
          : `Found ${formattedCount}.`,
      );
    });

  const expandVertex = (center: Vertex) =>
    startExploration(async (requestOptions) => {
      const edges = await fetch.fetchIncidentEdges(schema, center, requestOptions);
      await addElements(edges.slice(0, fetch.MAX_NEIGHBORS), requestOptions);
      if (edges.length > fetch.MAX_NEIGHBORS)
        setStatusMessage(`Only its first ${fetch.MAX_NEIGHBORS} edges were followed.`);
    });

  const findPath = () =>
    startExploration(async (requestOptions) => {
      const getEndpoint = (name: string) =>
        createVertex(endpointEntries[name]?.vertexType ?? allTypes[0] ?? "", endpointEntries[name]?.items[0] ?? "");
      const { vertices, edges } = await fetch.fetchShortestPath(
        schema,
        getEndpoint("from"),
        getEndpoint("to"),
        requestOptions,
      );
      if (!vertices.length) return setStatusMessage(`No path of up to ${fetch.MAX_PATH_LENGTH} edges exists.`);
      await addElements([vertices, edges], requestOptions);
      setHighlighted(new Set([...vertices.map(getVertexKey), ...edges.map((edge) => getEdgeKey(edge, schema))]));
      setStatusMessage(`The shortest path has ${formatCountWithNoun(edges.length, "edge")}.`);
    });

  useEffect(() => {
    const requestedAttribute = attributeToShow.value;
    if (!requestedAttribute) return;
    attributeToShow.value = undefined;
    setEncoding({
      ...DEFAULT_ENCODING,
      color: requestedAttribute.name,
      size: requestedAttribute.isCategory ? "" : requestedAttribute.name,
      isCategory: requestedAttribute.isCategory,
    });
    showOverview(
      getNames(schema.vertexTypes.filter((type) => getNames(type.attributes).includes(requestedAttribute.name))),
    );
  }, [attributeToShow.value]);

  const renderActions = (vertex: Vertex) => (
    <>
      <button onClick={() => expandVertex(vertex)}>Expand</button>
      {PATH_ENDPOINTS.map(({ name }) => (
        <button
          key={name}
          onClick={() =>
            setEndpointEntries({ ...endpointEntries, [name]: { items: [vertex.v_id], vertexType: vertex.v_type } })
          }
        >
          Path {name} here
        </button>
      ))}
    </>
  );

  return (
    <>
      <aside class="sidebar">
        <div class="row">
          <button class="primary" onClick={() => showOverview(allTypes)}>
            Show the graph
          </button>
          <button
            disabled={!graph.vertices.size}
            onClick={() => startExploration(() => Promise.resolve(setGraph(EMPTY_SUBGRAPH)))}
          >
            Clear
          </button>
        </div>
        <VertexSearch schema={schema} onFind={findVertices} />
        <Form class="stack" onSubmit={findPath}>
          <h3>Shortest path</h3>
          <ArgumentFields
            parameters={PATH_ENDPOINTS}
            schema={schema}
            entries={endpointEntries}
            onChange={setEndpointEntries}
          />
          <button>Show the path</button>
        </Form>
        <p class="muted">Click a vertex to inspect it, and double-click to add its neighbors.</p>
      </aside>
      <div class="main-panel">
        <div class="row toolbar">
          <Tabs label="View mode" options={["Schema", "Data"]} value={tab} onChange={setTab} />
          <span role="status">{statusMessage}</span>
          <TaskStatus task={task} />
        </div>
        {tab === "Schema" && <SchemaDiagram schema={schema} onOpen={(type) => showOverview([type])} />}
        {tab === "Data" && (
          <GraphPanel
            {...{ graph, encoding, highlighted, renderActions }}
            onEncodingChange={setEncoding}
            onOpen={expandVertex}
          />
        )}
      </div>
    </>
  );
}
