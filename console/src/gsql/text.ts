/** Minimal GSQL parsing and formatting for forms. Validation is left to the server. */

import { isObject, type Json, formatJson } from "../api/json";
import type { Parameter } from "../ui/ArgumentFields";

/** A script that consists of a single query. */
export interface SingleQuery {
  /** An interpreted query has none. */
  name?: string;
  /** The graph in FOR GRAPH. */
  graph?: string;
  parameters: Parameter[];
  /** Rewrites the query with another header and an explicit graph. Line numbers are preserved. */
  formatDefinition: (header: string, graph: string) => string;
}

const STRING_OR_COMMENT = /"(?:[^"\\]|\\[^])*"|\/\*[^]*?\*\/|(?:\/\/|#).*/g;
const HEADER = /^(\s*)(?:INTERPRET\s+QUERY|CREATE\s+(?:OR\s+REPLACE\s+)?(?:DISTRIBUTED\s+)?QUERY\s+(\w+))\s*(?=\()/i;

/** Masks comments and string literals, preserving every offset. */
const maskStringsAndComments = (text: string) =>
  text.replace(STRING_OR_COMMENT, (match) =>
    match.replace(/./g, (c) => (match[0] === '"' ? "_" : " ").repeat(c.length)),
  );

function findClosingBracket(code: string, start: number, [openBracket, closeBracket]: "()" | "{}"): number {
  for (let index = start, depth = 0; index < code.length; index++) {
    if (code[index] === openBracket) depth++;
    if (code[index] === closeBracket && --depth === 0) return index;
  }
  return code.length;
}

export function parseSingleQuery(text: string): SingleQuery | undefined {
  const code = maskStringsAndComments(text);
  const header = HEADER.exec(code);
  if (!header) return;
  const start = header[0].length;
  const end = findClosingBracket(code, start, "()");
  const bodyStart = code.indexOf("{", end);
  if (bodyStart < 0 || /[^\s;]/.test(code.slice(findClosingBracket(code, bodyStart, "{}") + 1))) return;
  const declarations = code
    .slice(start + 1, end)
    .matchAll(/(\w+(?:\s*<[^=()]*?>+)?)\s*\b(\w+)\s*(?:=\s*([^,]*))?(?:,|$)/dg);
  const parameters = [...declarations].map(({ 1: type = "", 2: name = "", indices }) => {
    const defaultRange = indices?.[3];
    return {
      name,
      type,
      default:
        defaultRange &&
        text
          .slice(start + 1)
          .slice(...defaultRange)
          .trim(),
    };
  });
  const declaredGraph = /\bFOR\s+GRAPH\s+(\w+)/i.exec(code.slice(end, bodyStart))?.[1];
  const newlines = header[0].replace(/[^\n]/g, "");
  return {
    name: header[2],
    graph: declaredGraph,
    parameters,
    formatDefinition: (newHeader, graph) =>
      [newlines + newHeader, text.slice(start, end + 1), ...(declaredGraph ? [] : ["FOR GRAPH", graph])].join(" ") +
      text.slice(end + 1),
  };
}

/** GSQL has fewer escapes than JSON. */
export function formatLiteral(value: Json): string {
  if (typeof value === "string") return `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  if (Array.isArray(value)) return `[${value.map(formatLiteral).join(", ")}]`;
  if (!isObject(value)) return formatJson(value);
  const entries = Object.entries(value).map(([key, item]) => `${formatLiteral(key)}: ${formatLiteral(item)}`);
  return `{${entries.join(", ")}}`;
}
