import { useSignal } from "@preact/signals";
import { useState } from "preact/hooks";
import type { RequestOptions } from "../api/http";
import type { Schema } from "../api/schema";
import { parseSingleQuery } from "../gsql/text";
import { Results } from "../results/Results";
import { refreshCatalog } from "../state";
import { ArgumentFields, type FormEntries, toArguments } from "../ui/ArgumentFields";
import { Form } from "../ui/controls";
import { formatDuration } from "../ui/format";
import { ErrorMessage, TaskStatus, useTask } from "../ui/task";
import { installQuery, type Outcome, profileQuery, runQuery, runText } from "./actions";
import { Editor } from "./Editor";
import { addToHistory } from "./history";
import { Library } from "./Library";

function getInitialScript(schema?: Schema): string {
  const type = schema?.vertexTypes[0]?.name;
  if (!type) return "CREATE VERTEX Person (name STRING PRIMARY KEY)\nCREATE GRAPH social (Person)\nUSE GRAPH social\n";
  return `INTERPRET QUERY (INT top = 50) {
  TopVertices = SELECT v FROM ${type}:v ORDER BY v.outdegree() DESC LIMIT top;
  PRINT TopVertices;
}
`;
}

export function QueryView({ schema }: { schema?: Schema }) {
  const text = useSignal(getInitialScript(schema));
  const [entries, setEntries] = useState<FormEntries>({});
  const [outcome, setOutcome] = useState<Outcome & { durationMs: number; schema?: Schema }>();
  const task = useTask();
  const query = schema && parseSingleQuery(text.value);
  const graph = query?.graph ?? schema?.graph ?? "";
  const args = query ? toArguments(query.parameters, entries, schema) : {};

  const startAction = (action: (requestOptions: RequestOptions) => Promise<Outcome>) =>
    task.start(async (requestOptions) => {
      addToHistory(text.value);
      setOutcome(undefined);
      const startTime = performance.now();
      const actionResult = await action(requestOptions);
      const durationMs = performance.now() - startTime;
      const refreshedSchema = await refreshCatalog(actionResult.graph);
      setOutcome({ ...actionResult, durationMs, schema: refreshedSchema });
    });
  const runEditorText = () =>
    startAction((requestOptions) =>
      query ? runQuery(graph, query, args, requestOptions) : runText(graph, text.value, requestOptions),
    );

  return (
    <>
      <Library schema={schema} onSelect={(selectedText) => (text.value = selectedText)} />
      <div class="main-panel">
        <Form class="query-form" onSubmit={runEditorText}>
          <Editor text={text} onRun={runEditorText} />
          {!!query?.parameters.length && (
            <ArgumentFields parameters={query.parameters} schema={schema!} entries={entries} onChange={setEntries} />
          )}
          <div class="row toolbar">
            <button class="primary">Run</button>
            {query && (
              <button
                type="button"
                onClick={() => startAction((requestOptions) => profileQuery(graph, query, args, requestOptions))}
              >
                Profile
              </button>
            )}
            {query?.name && (
              <button
                type="button"
                onClick={() => startAction((requestOptions) => installQuery(graph, query, requestOptions))}
              >
                Install
              </button>
            )}
            <span class="muted">{outcome ? `Took ${formatDuration(outcome.durationMs)}` : "Ctrl+Enter runs it"}</span>
          </div>
        </Form>
        <TaskStatus task={task} />
        {!!outcome?.messages.length && (
          <pre class="messages" tabindex={0}>
            {outcome.messages.join("\n")}
          </pre>
        )}
        <ErrorMessage message={outcome?.failure ?? ""} />
        {outcome?.schema && outcome.prints.length > 0 && <Results prints={outcome.prints} schema={outcome.schema} />}
        {outcome && !outcome.prints.length && !outcome.messages.length && !outcome.failure && (
          <p class="empty">Nothing was printed.</p>
        )}
      </div>
    </>
  );
}
