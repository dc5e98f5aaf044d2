/** An algorithm call as curl and pyTigerGraph code. */

import { isObject, type Json, formatJson } from "../api/json";
import { type Arguments, getQueryPath, toQueryParameters } from "../api/queries";

/** The URL is percent-encoded, so it cannot contain the shell's closing quote. */
export function formatCurlCall(graph: string, name: string, args: Arguments, isSignedIn: boolean): string {
  const queryString = toQueryParameters(args).toString();
  return `curl ${isSignedIn ? "-u USER " : ""}'${location.origin}${getQueryPath(graph, name)}${queryString && `?${queryString}`}'`;
}

function formatPythonLiteral(value: Json | undefined): string {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(formatPythonLiteral).join(", ")}]`;
  return isObject(value)
    ? `(${formatPythonLiteral(value.id)}, ${formatPythonLiteral(value.type)})`
    : formatJson(value ?? null);
}

export function formatPythonCall(graph: string, name: string, args: Arguments, isSignedIn: boolean): string {
  const entries = Object.entries(args).map(([key, value]) => `    "${key}": ${formatPythonLiteral(value)},\n`);
  const credentials = isSignedIn ? ", username=USER, password=PASSWORD" : "";
  // Without a port, pyTigerGraph would use its default ports.
  const port = location.port || (location.protocol === "https:" ? 443 : 80);
  const host = `${location.protocol}//${location.hostname}:${port}`;
  return `from pyTigerGraph import TigerGraphConnection

conn = TigerGraphConnection(host="${host}", graphname="${graph}"${credentials})
conn.runInstalledQuery("${name}"${entries.length ? `, {\n${entries.join("")}}` : ""})`;
}
