/** Converts query results to tables, and a table to CSV. */

import { csvFormatRows } from "d3-dsv";
import { toDisplayString, isObject, type Json, type JsonObject } from "../api/json";
import { isEdge, isVertex } from "../graph/model";

export interface Table {
  name: string;
  columns: string[];
  rows: (Json | undefined)[][];
}

function getCells(item: Json): JsonObject {
  if (!isVertex(item) && !isEdge(item)) return isObject(item) ? item : { value: item };
  const { attributes, ...identity } = item;
  return { ...identity, ...attributes };
}

export function createTable(name: string, items: Json[]): Table {
  const records = items.map((item) => new Map(Object.entries(getCells(item))));
  const columns = new Set<string>();
  for (const record of records) for (const column of record.keys()) columns.add(column);
  return {
    name,
    columns: [...columns],
    rows: records.map((record) => [...columns].map((column) => record.get(column))),
  };
}

/** One table for each collection, and one for all scalars. */
export function createTables(prints: JsonObject[]): Table[] {
  const [tables, values]: [Table[], Json[][]] = [[], []];
  for (const [name, value] of prints.flatMap((print) => Object.entries(print))) {
    if (Array.isArray(value)) tables.push(createTable(name, value));
    else if (isObject(value)) tables.push({ name, columns: ["key", "value"], rows: Object.entries(value) });
    else values.push([name, value]);
  }
  return values.length ? [...tables, { name: "Values", columns: ["name", "value"], rows: values }] : tables;
}

/** A spreadsheet would evaluate a string that starts like a formula, unless it is prefixed with an apostrophe. */
function escapeFormula(cell: Json | undefined): string {
  const isFormula = typeof cell === "string" && /^ *[=+\-@\t\r]/.test(cell) && !/^-\d+(\.\d+)?$/.test(cell);
  return isFormula ? `'${cell}` : toDisplayString(cell);
}

export const toCsv = ({ columns, rows }: Table) =>
  `${csvFormatRows([columns, ...rows].map((row) => row.map(escapeFormula)))}\n`;
