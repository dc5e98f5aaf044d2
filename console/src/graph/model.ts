/** The displayed subgraph. */

import { isObject, type Json, type JsonObject, formatJson } from "../api/json";
import type { Schema } from "../api/schema";

export type Vertex = { v_id: string; v_type: string; attributes: JsonObject };
export type Edge = Record<"e_type" | "from_id" | "from_type" | "to_id" | "to_type", string> & {
  directed: boolean;
  attributes: JsonObject;
};

export interface Subgraph {
  vertices: ReadonlyMap<string, Vertex>;
  edges: ReadonlyMap<string, Edge>;
  /** Whether elements were omitted to stay within the rendering limits. */
  isPartial: boolean;
}

export const MAX_VERTICES = 1500;
export const MAX_EDGES = 3500;
export const EMPTY_SUBGRAPH: Subgraph = { vertices: new Map(), edges: new Map(), isPartial: false };

export const isVertex = (json: Json): json is Vertex =>
  isObject(json) && typeof json.v_id === "string" && typeof json.v_type === "string" && isObject(json.attributes);
export const isEdge = (json: Json): json is Edge =>
  isObject(json) && typeof json.e_type === "string" && typeof json.from_id === "string" && isObject(json.attributes);

export const createVertex = (type: string, id: string): Vertex => ({ v_type: type, v_id: id, attributes: {} });
export const getVertexKey = ({ v_type, v_id }: Vertex) => `${v_type}:${v_id}`;
export const getEndpoints = (edge: Edge) =>
  [createVertex(edge.from_type, edge.from_id), createVertex(edge.to_type, edge.to_id)] as const;

/** Normalizes an edge, so that it is equal from either endpoint and under its reverse name. */
function canonicalizeEdge(edge: Edge, schema: Schema): Edge {
  const forwardType = schema.edgeTypes.find((type) => type.reverse === edge.e_type);
  const [from, to] = getEndpoints(edge);
  if (!forwardType && (edge.directed || getVertexKey(from) <= getVertexKey(to))) return edge;
  const swappedEndpoints = { from_id: to.v_id, from_type: to.v_type, to_id: from.v_id, to_type: from.v_type };
  return { ...edge, ...swappedEndpoints, e_type: forwardType?.name ?? edge.e_type };
}

/** Parallel edges differ in an attribute. */
export function getEdgeKey(input: Edge, schema: Schema): string {
  const edge = canonicalizeEdge(input, schema);
  return formatJson([edge.e_type, ...getEndpoints(edge).map(getVertexKey), edge.attributes]);
}

/** Every vertex and edge in a response, at any depth. */
export function collectElements(json: Json, elements = { vertices: [] as Vertex[], edges: [] as Edge[] }) {
  if (isVertex(json)) elements.vertices.push(json);
  if (isEdge(json)) elements.edges.push(json);
  else if (json && typeof json === "object") Object.values(json).forEach((item) => collectElements(item, elements));
  return elements;
}

/** `base` with the vertices and edges of `json`, up to the limits. Attributes in `json` take precedence. */
export function extendSubgraph(base: Subgraph, json: Json, schema: Schema): Subgraph {
  const [vertices, edges, elements] = [new Map(base.vertices), new Map(base.edges), collectElements(json)];
  let isPartial = base.isPartial;
  const addVertex = (vertex: Vertex) => {
    const existingVertex = vertices.get(getVertexKey(vertex));
    if (!existingVertex && vertices.size >= MAX_VERTICES) return !(isPartial = true);
    vertices.set(getVertexKey(vertex), {
      ...vertex,
      attributes: { ...existingVertex?.attributes, ...vertex.attributes },
    });
    return true;
  };
  elements.vertices.forEach(addVertex);
  for (const edge of elements.edges) {
    const key = getEdgeKey(edge, schema);
    if (!edges.has(key) && edges.size >= MAX_EDGES) isPartial = true;
    else if (getEndpoints(edge).every(addVertex)) edges.set(key, canonicalizeEdge(edge, schema));
  }
  return { vertices, edges, isPartial };
}
