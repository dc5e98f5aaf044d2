/** Running GSQL. */

import { type RequestOptions, type Envelope, encodePath, fetchJson, fetchEnvelope } from "./http";
import { toDisplayString, isObject, type Json, type JsonObject } from "./json";

export type QueryResult = Envelope<JsonObject[]>;

/** A vertex is `{id, type}`. */
export type Arguments = JsonObject;

export interface ScriptResult extends Envelope<{ text?: string; answer?: QueryResult; failure?: string }[]> {
  graph: string | null;
}

export function toQueryParameters(args: Arguments): URLSearchParams {
  const queryParameters = new URLSearchParams();
  const appendParameter = (key: string, value: Json) => {
    if (Array.isArray(value)) {
      value.forEach((item, index) => appendParameter(isObject(item) ? `${key}[${index}]` : key, item));
    } else if (isObject(value)) {
      queryParameters.append(key, toDisplayString(value.id));
      queryParameters.append(`${key}.type`, toDisplayString(value.type));
    } else {
      queryParameters.append(key, toDisplayString(value));
    }
  };
  Object.entries(args).forEach(([name, value]) => appendParameter(name, value));
  return queryParameters;
}

export const getQueryPath = (graph: string, name: string) => encodePath`/restpp/query/${graph}/${name}`;

export const callQuery = (
  graph: string,
  name: string,
  args: Arguments,
  requestOptions?: RequestOptions,
): Promise<QueryResult> =>
  fetchEnvelope(getQueryPath(graph, name), { ...requestOptions, queryParameters: toQueryParameters(args) });

export const interpretQuery = (text: string, args: Arguments, requestOptions?: RequestOptions): Promise<QueryResult> =>
  fetchEnvelope("/gsql/v1/queries/interpret", {
    ...requestOptions,
    body: text,
    queryParameters: toQueryParameters(args),
  });

/** A failed command is reported in the result, after the commands that succeeded. */
export async function runScript(
  graph: string | undefined,
  text: string,
  requestOptions?: RequestOptions,
): Promise<ScriptResult> {
  const response = await fetchJson<ScriptResult>("/api/script", {
    ...requestOptions,
    body: text,
    queryParameters: graph ? { graph } : {},
  });
  if (!response.results) throw new Error(response.message);
  return response;
}

/** Like `runScript`, but a failed command is an error. */
export async function executeScript(
  graph: string | undefined,
  text: string,
  requestOptions?: RequestOptions,
): Promise<ScriptResult> {
  const scriptResult = await runScript(graph, text, requestOptions);
  if (scriptResult.error) throw new Error(scriptResult.message);
  return scriptResult;
}
