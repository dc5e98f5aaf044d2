/** JSON in which integers keep all 64 bits. */

export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function parseJson(text: string): Json {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context.source)
      ? BigInt(context.source)
      : value,
  ) as Json;
}

export function formatJson(json: Json, indent?: number): string {
  return JSON.stringify(
    json,
    (_, value: Json) => (typeof value === "bigint" ? JSON.rawJSON(`${value}`) : value),
    indent,
  );
}

export const isObject = (json: Json | undefined): json is JsonObject =>
  typeof json === "object" && json !== null && !Array.isArray(json);

export const isNumber = (json: Json | undefined): json is number | bigint =>
  typeof json === "number" || typeof json === "bigint";

export const toDisplayString = (json: Json | undefined): string =>
  typeof json === "string" ? json : json === undefined || json === null ? "" : formatJson(json);
