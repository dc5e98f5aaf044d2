/** The sidebar with the graph's stored queries and the query history. */

import { useEffect, useState } from "preact/hooks";
import { fetchResults } from "../api/http";
import type { Schema } from "../api/schema";
import { TaskStatus, useTask } from "../ui/task";
import { history, setHistory } from "./history";

interface StoredQuery {
  name: string;
  code: string;
}

export function Library({ schema, onSelect }: { schema?: Schema; onSelect: (text: string) => void }) {
  const [storedQueries, setStoredQueries] = useState<StoredQuery[]>([]);
  const task = useTask();
  useEffect(() => {
    if (!schema) return;
    const queryParameters = { graph: schema.graph };
    task.start(async (requestOptions) =>
      setStoredQueries(await fetchResults("/gsql/v1/queries/info", { ...requestOptions, queryParameters })),
    );
  }, [schema]);
  return (
    <aside class="sidebar">
      <h3>Stored queries</h3>
      <TaskStatus task={task} />
      {!storedQueries.length && <p class="muted">None yet. Write CREATE QUERY, and install it.</p>}
      <div class="list">
        {storedQueries.map(({ name, code }) => (
          <button key={name} onClick={() => onSelect(code)}>
            {name}
          </button>
        ))}
      </div>
      <div class="row space-between">
        <h3>History</h3>
        <button class="borderless" disabled={!history.value.length} onClick={() => setHistory([])}>
          Clear
        </button>
      </div>
      <div class="list history" role="group" aria-label="History">
        {history.value.map((text) => (
          <button key={text} title={text} onClick={() => onSelect(text)}>
            <span>{text.replace(/^\s*INTERPRET QUERY \(\)\s*\{/i, "")}</span>
          </button>
        ))}
      </div>
    </aside>
  );
}
