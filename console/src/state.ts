/** State that all views share. */

import { batch, effect, signal } from "@preact/signals";
import { fetchSchema, listGraphs, type Schema } from "./api/schema";

export const VIEWS = ["Query", "Explore", "Algorithms", "Load", "Server"] as const;
export type View = (typeof VIEWS)[number];

const getViewFromUrl = () => VIEWS.find((name) => getViewUrl(name) === location.hash) ?? "Query";
export const getViewUrl = (name: View) => `#${name.toLowerCase()}`;
export const view = signal(getViewFromUrl());
addEventListener("hashchange", () => (view.value = getViewFromUrl()));

export function openView(name: View) {
  location.hash = getViewUrl(name);
  view.value = name;
}

/** Undefined until the first response arrives. */
export const graphs = signal<string[]>();
export const schema = signal<Schema>();

/** An attribute that another view asks Explore to color the graph by. */
export const attributeToShow = signal<{ name: string; isCategory: boolean }>();

let refreshCount = 0;

/** Reads the catalog again, and selects `requestedGraph` if it exists. */
export async function refreshCatalog(
  requestedGraph: string | null = schema.peek()?.graph ?? localStorage.getItem("oncilla.graph"),
) {
  const refreshId = ++refreshCount;
  const graphNames = await listGraphs();
  const graph = graphNames.find((name) => name === requestedGraph) ?? graphNames[0];
  const fetchedSchema = graph === undefined ? undefined : await fetchSchema(graph);
  if (refreshId !== refreshCount) return fetchedSchema;
  if (graph) localStorage.setItem("oncilla.graph", graph);
  batch(() => {
    graphs.value = graphNames;
    schema.value = fetchedSchema;
  });
  return fetchedSchema;
}

const storedTheme = localStorage.getItem("oncilla.theme");
export const isDark = signal(storedTheme ? storedTheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
effect(() => void (document.documentElement.dataset.theme = isDark.value ? "dark" : "light"));

export function toggleTheme() {
  isDark.value = !isDark.value;
  localStorage.setItem("oncilla.theme", isDark.value ? "dark" : "light");
}
