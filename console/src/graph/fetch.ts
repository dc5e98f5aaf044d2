/** The queries that fetch parts of a graph. Each requests one element over the limit, to detect truncation. */

import { group } from "d3-array";
import { type RequestOptions, encodePath, fetchResults } from "../api/http";
import type { Json, JsonObject } from "../api/json";
import { interpretQuery } from "../api/queries";
import type { Schema } from "../api/schema";
import { formatLiteral } from "../gsql/text";
import {
  type Edge,
  collectElements,
  EMPTY_SUBGRAPH,
  extendSubgraph,
  MAX_EDGES,
  MAX_VERTICES,
  type Subgraph,
  type Vertex,
} from "./model";

export const MAX_NEIGHBORS = 200;
export const MAX_MATCHES = 50;
export const MAX_PATH_LENGTH = 20;

const runQueryBody = async (schema: Schema, body: string, requestOptions: RequestOptions): Promise<JsonObject[]> =>
  (await interpretQuery(`INTERPRET QUERY () FOR GRAPH ${schema.graph} {\n${body}\n}`, {}, requestOptions)).results;

/** Declares the vertex set `Selected`. Unknown ids are ignored. */
function declareVertexSet(vertices: Iterable<Vertex>): string {
  const additions = [...group(vertices, (vertex) => vertex.v_type)].map(
    ([type, typeVertices]) =>
      `@@selected += to_vertex_set(${formatLiteral(typeVertices.map((vertex) => vertex.v_id))}, ${formatLiteral(type)});`,
  );
  return `SetAccum<VERTEX> @@selected; ${additions.join(" ")} Selected = {@@selected};`;
}

/** Prints `Selected` and the edges within it. */
function formatInducedSubgraphPrint({ edgeTypes }: Schema): string {
  const selects = edgeTypes.map(({ name, directed }, index) => {
    const pattern = directed ? `(${name}>:e)- Selected:t` : `(${name}:e)- Selected:t WHERE getvid(s) <= getvid(t)`;
    return `SELECT e INTO Edges${index} FROM Selected:s -${pattern} LIMIT ${MAX_EDGES + 1}; PRINT Edges${index};`;
  });
  return `PRINT Selected; ${selects.join("\n")}`;
}

/** `base` with the stored attributes of its vertices, and the edges between them. */
export async function fetchInducedSubgraph(
  schema: Schema,
  base: Subgraph,
  requestOptions: RequestOptions,
): Promise<Subgraph> {
  if (!base.vertices.size) return base;
  const storedElements = await runQueryBody(
    schema,
    `${declareVertexSet(base.vertices.values())} ${formatInducedSubgraphPrint(schema)}`,
    requestOptions,
  );
  return extendSubgraph(base, [storedElements, [...base.vertices.values()]], schema);
}

/** The first vertices of each type, and the edges between them. */
export async function fetchOverview(
  schema: Schema,
  types: string[],
  requestOptions: RequestOptions,
): Promise<Subgraph> {
  const sizes = types.map((name) => ({ name, size: schema.counts.get(name) ?? 0 })).sort((a, b) => a.size - b.size);
  let remainingCapacity = MAX_VERTICES;
  const selects = sizes.map(({ name, size }, index) => {
    const typeLimit = Math.floor(remainingCapacity / (sizes.length - index));
    remainingCapacity -= Math.min(size, typeLimit);
    return `Sample${index} = SELECT v FROM ${name}:v LIMIT ${typeLimit}; @@selected += Sample${index};`;
  });
  const body = `SetAccum<VERTEX> @@selected; ${selects.join("\n")} Selected = {@@selected}; ${formatInducedSubgraphPrint(schema)}`;
  const isPartial = sizes.reduce((sum, { size }) => sum + size, 0) > MAX_VERTICES;
  return extendSubgraph({ ...EMPTY_SUBGRAPH, isPartial }, await runQueryBody(schema, body, requestOptions), schema);
}

/** Those of `candidates` that exist, with their attributes. */
export async function fetchExistingVertices(
  schema: Schema,
  candidates: Vertex[],
  requestOptions: RequestOptions,
): Promise<Vertex[]> {
  return candidates.length
    ? collectElements(await runQueryBody(schema, `${declareVertexSet(candidates)} PRINT Selected;`, requestOptions))
        .vertices
    : [];
}

/** The edges incident to a vertex, in both directions. */
export async function fetchIncidentEdges(
  schema: Schema,
  center: Vertex,
  requestOptions: RequestOptions,
): Promise<Edge[]> {
  const edgePatterns = schema.edgeTypes.map(({ name, directed }) => (directed ? `${name}>|<${name}` : name)).join("|");
  if (!edgePatterns) return [];
  const select = `SELECT e INTO Edges FROM Selected:s -((${edgePatterns}):e)- :t LIMIT ${MAX_NEIGHBORS + 1}; PRINT Edges;`;
  return collectElements(await runQueryBody(schema, `${declareVertexSet([center])} ${select}`, requestOptions)).edges;
}

/** The vertices whose `attribute` contains `text`, ignoring case. */
export async function searchVertices(
  schema: Schema,
  type: string,
  attribute: string,
  text: string,
  requestOptions: RequestOptions,
) {
  const condition = `instr(lower(to_string(v.${attribute})), lower(${formatLiteral(text)})) >= 0`;
  const body = `Matches = SELECT v FROM ${type}:v WHERE ${condition} LIMIT ${MAX_MATCHES + 1}; PRINT Matches;`;
  return collectElements(await runQueryBody(schema, body, requestOptions)).vertices;
}

export async function fetchShortestPath(schema: Schema, from: Vertex, to: Vertex, requestOptions: RequestOptions) {
  const [source, target] = [from, to].map((endpoint) => ({ type: endpoint.v_type, id: endpoint.v_id }));
  const body = JSON.stringify({ source, target, maxLength: MAX_PATH_LENGTH });
  return collectElements(
    await fetchResults<Json>(encodePath`/restpp/shortestpath/${schema.graph}`, { ...requestOptions, body }),
  );
}
