/** Highlighting, completion and checking of GSQL in the editor. */

import { type Completion, type CompletionContext, type CompletionResult } from "@codemirror/autocomplete";
import { HighlightStyle, StreamLanguage, syntaxHighlighting, syntaxTree } from "@codemirror/language";
import { type Diagnostic, linter } from "@codemirror/lint";
import type { Text } from "@codemirror/state";
import { tags } from "@lezer/highlight";
import { algorithms } from "../algorithms/catalog";
import { fetchEnvelope } from "../api/http";
import type { Schema } from "../api/schema";
import { schema } from "../state";

const KEYWORDS =
  `ACCUM ADD ALL ALTER AND ANY AS ASC ATTRIBUTE BETWEEN BREAK BY CASE CONTINUE CREATE DEFAULT DEFINE DELETE
  DESC DIRECTED DISTINCT DISTRIBUTED DO DROP EDGE ELSE END EXCEPTION EXPLAIN FALSE FILENAME FOR FOREACH FROM GLOBAL GRANT
  GRAPH GROUP HAVING IF IN INSERT INSTALL INTERPRET INTERSECT INTO IS JOB KEY LIKE LIMIT LOAD LOADING MINUS NOT NULL OFFSET
  OR ORDER PER POST-ACCUM PRIMARY PRIMARY_ID PRINT PROFILE QUERY RAISE RANGE REPLACE RETURN RETURNS REVOKE RUN
  SCHEMA_CHANGE SELECT SHOW SYNTAX THEN TO TRUE TRY TYPEDEF UNDIRECTED UNION UPDATE UPSERT USE USING VALUES VERTEX WHEN
  WHERE WHILE WITH`.split(/\s+/);
const TYPES = `BAG BOOL DATETIME DOUBLE FLOAT INT LIST MAP SET STRING TUPLE UINT AndAccum ArrayAccum AvgAccum BagAccum
  BitwiseAndAccum BitwiseOrAccum GroupByAccum HeapAccum ListAccum MapAccum MaxAccum MinAccum OrAccum SetAccum
  SumAccum`.split(/\s+/);

const STYLE_BY_WORD = new Map([
  ...KEYWORDS.map((word) => [word, "keyword"] as const),
  ...TYPES.map((word) => [word.toUpperCase(), "typeName"] as const),
]);

const language = StreamLanguage.define({
  startState: () => ({ inComment: false }),
  token(stream, state) {
    if (state.inComment || stream.match("/*")) {
      state.inComment = !stream.match(/^.*?\*\//);
      if (state.inComment) stream.skipToEnd();
      return "comment";
    }
    if (stream.match(/^(\/\/|#).*/)) return "comment";
    if (stream.match(/^"([^"\\]|\\.)*"?/)) return "string";
    if (stream.match(/^\d+(\.\d+)?(e[+-]?\d+)?/i)) return "number";
    if (stream.match(/^@@?\w*/)) return "labelName";
    if (stream.match(/^\.\w+/)) return null;
    if (stream.match(/^(post-accum|\w+)/i)) return STYLE_BY_WORD.get(stream.current().toUpperCase()) ?? null;
    stream.next();
    return null;
  },
  languageData: { commentTokens: { line: "//" }, autocomplete: getCompletions },
});

const highlighting = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--keyword)" },
  { tag: tags.typeName, color: "var(--type)" },
  { tag: tags.string, color: "var(--string)" },
  { tag: [tags.number, tags.labelName], color: "var(--accent)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

/** The attributes of the type that `alias` is bound to, or of all types if `text` does not bind it. */
function listAttributeCompletions(alias: string, text: string, { vertexTypes, edgeTypes }: Schema): Completion[] {
  const allTypes = [
    ...vertexTypes.map((type) => ({ ...type, attributes: [type.id, ...type.attributes] })),
    ...edgeTypes,
  ];
  const boundTypes = allTypes.filter(({ name }) =>
    new RegExp(`\\b${name}>?:${alias}\\b|\\(${alias}:${name}\\b`).test(text),
  );
  return (boundTypes.length ? boundTypes : allTypes)
    .flatMap((type) => type.attributes)
    .map(({ name, type }) => ({ label: name, detail: type }));
}

function getCompletions(context: CompletionContext): CompletionResult | null {
  const prefixMatch = context.matchBefore(/(\w+\.)?[@\w]*/);
  const isStringOrComment = /string|comment/.test(syntaxTree(context.state).resolveInner(context.pos, -1).name);
  if (!prefixMatch || isStringOrComment || /^\d/.test(prefixMatch.text) || (!prefixMatch.text && !context.explicit))
    return null;
  const [text, currentSchema, dotIndex] = [context.state.doc.toString(), schema.peek(), prefixMatch.text.indexOf(".")];
  const from = prefixMatch.from + dotIndex + 1;
  const surroundingText = text.slice(0, from) + text.slice(context.pos);
  const accumulators = [...new Set(surroundingText.match(dotIndex < 0 ? /@@?\w+/g : /(?<!@)@\w+/g))].map((label) => ({
    label,
  }));
  const options: Completion[] =
    dotIndex >= 0
      ? currentSchema
        ? listAttributeCompletions(prefixMatch.text.slice(0, dotIndex), text, currentSchema)
        : []
      : [
          ...(currentSchema?.vertexTypes ?? []).map(({ name }) => ({ label: name, detail: "vertex type", boost: 2 })),
          ...(currentSchema?.edgeTypes ?? []).map(({ name }) => ({ label: name, detail: "edge type", boost: 2 })),
          ...[...KEYWORDS, ...TYPES].map((label) => ({ label })),
          ...algorithms.peek().map(({ name, help }) => ({ label: name, detail: "algorithm", info: help, boost: -9 })),
        ];
  return { from, options: [...options, ...accumulators], validFor: /^[@\w]*$/ };
}

type ServerDiagnostic = { message: string } & Record<"line" | "column" | "endLine" | "endColumn", number>;

/** The server counts code points, and the editor UTF-16 units. */
function toOffset(text: Text, line: number, column: number): number {
  const { from, text: content } = text.line(Math.min(line, text.lines));
  return from + [...content].slice(0, column - 1).join("").length;
}

async function fetchDiagnostics(text: Text): Promise<Diagnostic[]> {
  const graph = schema.peek()?.graph;
  const { errors } = await fetchEnvelope<never, { errors: ServerDiagnostic[] }>("/gsql/v1/internal/check/query", {
    queryParameters: graph ? { graph } : {},
    body: JSON.stringify({ code: text.toString() }),
  });
  return errors.map(({ message, line, column, endLine, endColumn }) => ({
    message,
    severity: "error",
    from: toOffset(text, line, column),
    to: toOffset(text, endLine, endColumn),
  }));
}

export const gsqlExtensions = [
  language,
  syntaxHighlighting(highlighting),
  // If the request fails, nothing is underlined. Running the script reports the error.
  linter((view) => fetchDiagnostics(view.state.doc).catch(() => []), { delay: 400 }),
];
