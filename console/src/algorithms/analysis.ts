/** Extracts vertices and paths from an algorithm's response. Each of TigerGraph's formats is recognized by its keys. */

import type { RequestOptions } from "../api/http";
import { toDisplayString, isNumber, isObject, type Json, type JsonObject } from "../api/json";
import { type Arguments, interpretQuery } from "../api/queries";
import { getNames, type Schema, countElements } from "../api/schema";
import { type Encoding, DEFAULT_ENCODING } from "../graph/encoding";
import { fetchInducedSubgraph, fetchExistingVertices, fetchOverview } from "../graph/fetch";
import {
  collectElements,
  getEdgeKey,
  EMPTY_SUBGRAPH,
  getEndpoints,
  extendSubgraph,
  getVertexKey,
  MAX_VERTICES,
  type Subgraph,
  createVertex,
  type Vertex,
} from "../graph/model";
import type { Parameter } from "../ui/ArgumentFields";
import { type Algorithm, findDestinationParameter } from "./catalog";

export interface Run {
  algorithm: Algorithm;
  schema: Schema;
  args: Arguments;
  prints: JsonObject[];
}

export interface Analysis {
  /** The vertices that have a result, which is their attribute `RESULT`. */
  resultVertices: Vertex[];
  graph: Subgraph;
  encoding: Encoding;
  highlighted: Set<string>;
  /** Paths to highlight, by display name. */
  paths: Map<string, Vertex[]>;
}

export const RESULT = "(result)";

export const findPrintedValue = (prints: JsonObject[], key: string) => prints.find((print) => key in print)?.[key];

const listPrintedEntries = (prints: JsonObject[]) => prints.flatMap((print) => Object.entries(print));
const isIdList = (json: Json): json is string[] => Array.isArray(json) && json.every((id) => typeof id === "string");

/** The vertex types that the run selected. */
function getVertexTypes({ algorithm, args, schema }: Run): string[] {
  const parameter = algorithm.parameters.find(({ kind }) => kind?.startsWith("vertex_type"));
  const selectedTypes = parameter && args[parameter.name];
  return selectedTypes ? [selectedTypes].flat(1).map(toDisplayString) : getNames(schema.vertexTypes);
}

/** Responses often give an id without its type. An id that exists in several types is omitted. */
export async function resolveVertexIds(
  run: Run,
  ids: string[],
  requestOptions: RequestOptions,
): Promise<Map<string, Vertex>> {
  const distinctIds = [...new Set(ids)].slice(0, MAX_VERTICES);
  const candidates = getVertexTypes(run).flatMap((type) => distinctIds.map((id) => createVertex(type, id)));
  const verticesById = Map.groupBy(
    await fetchExistingVertices(run.schema, candidates, requestOptions),
    (vertex) => vertex.v_id,
  );
  return new Map(
    [...verticesById].flatMap(([id, [vertex, duplicate]]) => (vertex && !duplicate ? [[id, vertex]] : [])),
  );
}

/** A printed vertex has its result in an accumulator, or else is printed with its result first. */
function getVertexResult({ attributes }: Vertex): Json | undefined {
  const entries = Object.entries(attributes);
  return (entries.find(([name]) => name.includes("@")) ?? entries[0])?.[1];
}

/** For algorithms that print only community sizes. They are deterministic, so a second call gives the same result. */
async function fetchCommunityMembers(
  { algorithm, schema, args }: Run,
  requestOptions: RequestOptions,
): Promise<Vertex[]> {
  const destination = findDestinationParameter(algorithm)?.name;
  const passedParameters = algorithm.parameters.filter(({ name }) => name in args && !/^file_?path$/.test(name));
  const declarations = passedParameters.map(({ type, name }) => `${type} p_${name}`);
  const formatArgument = (parameter: Parameter) =>
    parameter.name === destination ? '""' : passedParameters.includes(parameter) ? `p_${parameter.name}` : "_";
  const text = `INTERPRET QUERY (${declarations.join(", ")}) FOR GRAPH ${schema.graph} {
    MapAccum<VERTEX, INT> @@groups; SumAccum<INT> @group;
    @@groups = ${algorithm.name}(${algorithm.parameters.map(formatArgument).join(", ")});
    AllVertices = {ANY};
    Members = SELECT v FROM AllVertices:v WHERE @@groups.containsKey(v)
      POST-ACCUM v.@group = @@groups.get(v) LIMIT ${MAX_VERTICES + 1};
    PRINT Members[Members.@group];
  }`;
  const prefixedArguments = Object.fromEntries(passedParameters.map(({ name }) => [`p_${name}`, args[name]!]));
  return collectElements((await interpretQuery(text, prefixedArguments, requestOptions)).results).vertices;
}

/** Lists of ids under a key such as `path`, at the top level or in a printed vertex. */
function extractPaths(prints: JsonObject[], vertices: Vertex[]): [name: string, ids: string[]][] {
  const isPathEntry = ([key]: [string, Json]) => /path|cycle|^p$/i.test(key);
  const topLevelPaths = listPrintedEntries(prints)
    .filter(isPathEntry)
    .flatMap(([, value]) => (isIdList(value) ? [value] : Array.isArray(value) ? value.filter(isIdList) : []));
  const attributePaths = vertices.flatMap((vertex) =>
    Object.entries(vertex.attributes)
      .filter(isPathEntry)
      .map(([, ids]) => ids)
      .filter(isIdList),
  );
  const allPaths = [...topLevelPaths, ...attributePaths]
    .filter((ids) => ids.length > 1)
    .sort((a, b) => b.length - a.length);
  return allPaths.slice(0, 100).map((ids) => [ids.join(" – "), ids]);
}

/** The keys of the vertices of a path, and of the edges between consecutive ones. */
export function getPathKeys(path: Vertex[], graph: Subgraph): Set<string> {
  const keys = path.map(getVertexKey);
  const isPathEdge = ([from, to]: string[]) =>
    keys.some((key, index) => key === from && [keys[index - 1], keys[index + 1]].includes(to));
  return new Set([
    ...keys,
    ...[...graph.edges].filter(([, edge]) => isPathEdge(getEndpoints(edge).map(getVertexKey))).map(([key]) => key),
  ]);
}

/** Adds the whole graph if it has at most `MAX_VERTICES` vertices, or else the subgraph that the result induces. */
async function addContextGraph(run: Run, resultGraph: Subgraph, requestOptions: RequestOptions): Promise<Subgraph> {
  const [{ schema }, types] = [run, getVertexTypes(run)];
  const vertexCount = countElements(
    schema,
    schema.vertexTypes.filter(({ name }) => types.includes(name)),
  );
  if (vertexCount > MAX_VERTICES)
    return { ...(await fetchInducedSubgraph(schema, resultGraph, requestOptions)), isPartial: true };
  const overview = await fetchOverview(schema, types, requestOptions);
  const mergedGraph = extendSubgraph(
    resultGraph,
    [[...overview.vertices.values()], [...overview.edges.values()]],
    schema,
  );
  return { ...mergedGraph, isPartial: mergedGraph.isPartial || overview.isPartial };
}

export async function analyzeRun(run: Run, requestOptions: RequestOptions): Promise<Analysis> {
  const { algorithm, schema, prints } = run;
  const { result } = algorithm;
  const printedElements = collectElements(prints);
  const lacksMembers =
    result === "groups" && !printedElements.vertices.length && algorithm.returns === "MAP<VERTEX, INT>";
  const vertices = lacksMembers ? await fetchCommunityMembers(run, requestOptions) : printedElements.vertices;

  const rows = listPrintedEntries(prints).flatMap(([, value]) => (Array.isArray(value) ? value.filter(isObject) : []));
  const scoredIds = rows.flatMap(({ Vertex_ID, vertex_id, score }) =>
    (Vertex_ID ?? vertex_id) !== undefined && isNumber(score)
      ? [{ id: toDisplayString(Vertex_ID ?? vertex_id), score }]
      : [],
  );
  const idPaths = extractPaths(prints, vertices);
  const verticesById = await resolveVertexIds(
    run,
    [...scoredIds.map(({ id }) => id), ...idPaths.flatMap(([, ids]) => ids)],
    requestOptions,
  );
  const attachResult = (vertex: Vertex | undefined, value: Json | undefined): Vertex[] =>
    vertex && value !== undefined ? [{ ...vertex, attributes: { [RESULT]: value } }] : [];
  const resultVertices = ["scores", "groups", "vectors"].includes(result)
    ? [
        ...scoredIds.flatMap(({ id, score }) => attachResult(verticesById.get(id), score)),
        ...vertices.flatMap((vertex) => attachResult(vertex, getVertexResult(vertex))),
      ]
    : [];
  const paths = new Map(idPaths.map(([name, ids]) => [name, ids.flatMap((id) => verticesById.get(id) ?? [])]));

  const selectedVertices =
    result === "pairs" || resultVertices.length
      ? []
      : vertices.map((vertex) => createVertex(vertex.v_type, vertex.v_id));
  const resultGraph = extendSubgraph(
    EMPTY_SUBGRAPH,
    [resultVertices, selectedVertices, printedElements.edges, [...paths.values()]],
    schema,
  );
  const highlighted = new Set(
    resultVertices.length
      ? []
      : [
          ...selectedVertices.map(getVertexKey),
          ...printedElements.edges.flatMap((edge) => [
            getEdgeKey(edge, schema),
            ...getEndpoints(edge).map(getVertexKey),
          ]),
        ],
  );
  const graph = resultGraph.vertices.size ? await addContextGraph(run, resultGraph, requestOptions) : resultGraph;
  const encoding: Encoding =
    !resultVertices.length || result === "vectors"
      ? DEFAULT_ENCODING
      : {
          ...DEFAULT_ENCODING,
          color: RESULT,
          size: result === "scores" ? RESULT : "",
          isCategory: result === "groups",
        };
  return { resultVertices, graph, encoding, highlighted, paths };
}
