/** The actions of the editor's toolbar. */

import type { RequestOptions } from "../api/http";
import type { JsonObject } from "../api/json";
import { type Arguments, executeScript, interpretQuery, runScript, type ScriptResult } from "../api/queries";
import { formatLiteral, type SingleQuery } from "../gsql/text";

export interface Outcome {
  prints: JsonObject[];
  messages: string[];
  failure?: string;
  /** The graph in use at the end. */
  graph?: string;
}

function toOutcome({ results, message, graph }: ScriptResult): Outcome {
  return {
    prints: results.flatMap((result) => result.answer?.results ?? []),
    messages: results.flatMap((result) => result.text ?? (result.answer?.message || [])),
    failure: message,
    graph: graph ?? undefined,
  };
}

export const runText = async (graph: string | undefined, text: string, requestOptions: RequestOptions) =>
  toOutcome(await runScript(graph, text, requestOptions));

export async function runQuery(
  graph: string,
  query: SingleQuery,
  args: Arguments,
  requestOptions: RequestOptions,
): Promise<Outcome> {
  const { results, message } = await interpretQuery(
    query.formatDefinition("INTERPRET QUERY", graph),
    args,
    requestOptions,
  );
  return { prints: results, messages: message ? [message] : [], graph };
}

export function installQuery(graph: string, query: SingleQuery, requestOptions: RequestOptions): Promise<Outcome> {
  const definition = query.formatDefinition(`CREATE OR REPLACE QUERY ${query.name}`, graph);
  return runText(graph, `${definition}\nINSTALL QUERY ${query.name}`, requestOptions);
}

/** PROFILE takes the name of a stored query, so the text is stored for as long as it runs. */
export async function profileQuery(
  graph: string,
  query: SingleQuery,
  args: Arguments,
  requestOptions: RequestOptions,
): Promise<Outcome> {
  const name = `console_profile_${crypto.getRandomValues(new Uint32Array(1)).join()}`;
  try {
    await executeScript(graph, query.formatDefinition(`CREATE QUERY ${name}`, graph));
    return await runText(graph, `PROFILE QUERY ${name}(${formatLiteral(args)})`, requestOptions);
  } finally {
    await runScript(graph, `DROP QUERY ${name}`);
  }
}
