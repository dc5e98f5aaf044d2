/** The application shell: header, navigation and views. */

import { type ComponentChildren, render } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { AlgorithmsView } from "./algorithms/AlgorithmsView";
import { loadAlgorithms } from "./algorithms/catalog";
import { needsSignIn, signOut, token } from "./api/http";
import { listGraphs, countElements } from "./api/schema";
import { ExploreView } from "./explore/ExploreView";
import { LoadView } from "./load/LoadView";
import { QueryView } from "./query/QueryView";
import { ServerView } from "./server/ServerView";
import { SignIn } from "./server/SignIn";
import {
  graphs,
  isDark,
  getViewUrl,
  openView,
  refreshCatalog,
  schema,
  toggleTheme,
  type View,
  view,
  VIEWS,
} from "./state";
import "./styles/base.css";
import "./styles/views.css";
import { Select } from "./ui/controls";
import { formatCountWithNoun } from "./ui/format";
import { ErrorMessage, type Task, useTask } from "./ui/task";

function Header({ task }: { task: Task }) {
  const currentSchema = needsSignIn.value ? undefined : schema.value;
  return (
    <header>
      <span class="row brand">
        <img src="/console/icon.svg" alt="" />
        Oncilla
      </span>
      <nav hidden={needsSignIn.value}>
        {VIEWS.map((name) => (
          <a key={name} href={getViewUrl(name)} aria-current={name === view.value ? "page" : undefined}>
            {name}
          </a>
        ))}
      </nav>
      {currentSchema && (
        <>
          <span class="muted">
            {formatCountWithNoun(countElements(currentSchema, currentSchema.vertexTypes), "vertex", "vertices")},{" "}
            {formatCountWithNoun(countElements(currentSchema, currentSchema.edgeTypes), "edge")}
          </span>
          <Select
            label="Graph in use"
            options={graphs.value ?? []}
            value={currentSchema.graph}
            onChange={(graph) => task.start(() => refreshCatalog(graph))}
          />
        </>
      )}
      <button class="borderless" onClick={toggleTheme}>
        {isDark.value ? "Light" : "Dark"}
      </button>
      {token.value && !needsSignIn.value && (
        <button class="borderless" onClick={() => task.start(signOut)}>
          Sign out
        </button>
      )}
    </header>
  );
}

/** Mounts a view when it is first opened, and keeps it mounted while another view is active. */
function PersistentView({ name, children }: { name: View; children: ComponentChildren }) {
  const wasOpened = useRef(false);
  wasOpened.current ||= view.value === name;
  return <main hidden={view.value !== name || needsSignIn.value}>{wasOpened.current && children}</main>;
}

function Views() {
  const currentSchema = schema.value;
  const noGraph = (
    <p class="empty">
      There is no graph yet. <a href={getViewUrl("Load")}>Load a file or the demo.</a>
    </p>
  );
  return (
    <>
      <PersistentView name="Query">
        <QueryView schema={currentSchema} />
      </PersistentView>
      <PersistentView name="Explore">
        {currentSchema ? <ExploreView key={currentSchema.graph} schema={currentSchema} /> : noGraph}
      </PersistentView>
      <PersistentView name="Algorithms">
        {currentSchema ? <AlgorithmsView key={currentSchema.graph} schema={currentSchema} /> : noGraph}
      </PersistentView>
      <PersistentView name="Load">
        <LoadView />
      </PersistentView>
      <PersistentView name="Server">{view.value === "Server" && !needsSignIn.value && <ServerView />}</PersistentView>
    </>
  );
}

function Console() {
  const task = useTask();
  useEffect(() => {
    if (needsSignIn.value) return;
    task.start(async () => {
      if (!location.hash && !(await listGraphs()).length) openView("Load");
      await refreshCatalog();
      await loadAlgorithms();
    });
  }, [needsSignIn.value]);
  return (
    <>
      <Header task={task} />
      {needsSignIn.value ? <SignIn /> : <ErrorMessage message={task.failure.value} />}
      {graphs.value && <Views />}
    </>
  );
}

render(<Console />, document.body);
