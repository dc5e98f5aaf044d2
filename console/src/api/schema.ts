/** Fetches the graph names and a graph's schema. */

import { encodePath, fetchEnvelope, fetchResults } from "./http";

export interface Attribute {
  name: string;
  type: string;
}

export interface VertexType {
  name: string;
  id: Attribute;
  attributes: Attribute[];
}

export interface EdgeType {
  name: string;
  directed: boolean;
  reverse?: string;
  pairs: { from: string; to: string }[];
  attributes: Attribute[];
}

export interface Schema {
  graph: string;
  vertexTypes: VertexType[];
  edgeTypes: EdgeType[];
  /** The number of elements, by type name. */
  counts: Map<string, number>;
}

interface WireAttribute {
  AttributeName: string;
  AttributeType: { Name: string };
}

interface WireSchema {
  VertexTypes: { Name: string; PrimaryId: WireAttribute; Attributes: WireAttribute[] }[];
  EdgeTypes: {
    Name: string;
    IsDirected: boolean;
    FromVertexTypeName: string;
    ToVertexTypeName: string;
    EdgePairs?: { From: string; To: string }[];
    Attributes: WireAttribute[];
    Config: { REVERSE_EDGE?: string };
  }[];
}

export async function listGraphs(): Promise<string[]> {
  const { graphs } = await fetchEnvelope<never, { graphs: { graphName: string }[] }>("/gsql/v1/schema/graphs");
  return graphs.map((graph) => graph.graphName);
}

export async function fetchSchema(graph: string): Promise<Schema> {
  const fetchCounts = (elementKind: string) =>
    fetchResults<{ v_type?: string; e_type: string; count: number }[]>(encodePath`/restpp/builtins/${graph}`, {
      body: JSON.stringify({ function: `stat_${elementKind}_number`, type: "*" }),
    });
  const { VertexTypes, EdgeTypes } = await fetchResults<WireSchema>(encodePath`/gsql/v1/schema/graphs/${graph}`);
  const counts = await Promise.all([
    VertexTypes.length ? fetchCounts("vertex") : [],
    EdgeTypes.length ? fetchCounts("edge") : [],
  ]);
  const toAttribute = (attribute: WireAttribute) => ({
    name: attribute.AttributeName,
    type: attribute.AttributeType.Name,
  });
  return {
    graph,
    vertexTypes: VertexTypes.map((type) => ({
      name: type.Name,
      id: toAttribute(type.PrimaryId),
      attributes: type.Attributes.map(toAttribute),
    })),
    edgeTypes: EdgeTypes.map((type) => ({
      name: type.Name,
      directed: type.IsDirected,
      reverse: type.Config.REVERSE_EDGE,
      pairs: (type.EdgePairs ?? [{ From: type.FromVertexTypeName, To: type.ToVertexTypeName }]).map((pair) => ({
        from: pair.From,
        to: pair.To,
      })),
      attributes: type.Attributes.map(toAttribute),
    })),
    counts: new Map(counts.flat().map((row) => [row.v_type ?? row.e_type, row.count])),
  };
}

export const getNames = (items: { name: string }[]) => items.map((item) => item.name);

export const getAttributeNames = (types: { attributes: Attribute[] }[]) => [
  ...new Set(types.flatMap((type) => getNames(type.attributes))),
];

export const countElements = (schema: Schema, types: { name: string }[]) =>
  types.reduce((sum, type) => sum + (schema.counts.get(type.name) ?? 0), 0);
