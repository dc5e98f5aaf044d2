/** The built-in algorithms, as the server describes them. */

import { signal } from "@preact/signals";
import { fetchResults } from "../api/http";
import type { Parameter } from "../ui/ArgumentFields";

export interface Algorithm {
  name: string;
  family: string;
  help: string;
  parameters: Parameter[];
  result: "scores" | "groups" | "pairs" | "paths" | "vectors" | "vertices" | "edges" | "table" | "value";
  returns: string;
}

export const algorithms = signal<Algorithm[]>([]);

export async function loadAlgorithms() {
  algorithms.value = await fetchResults("/api/algorithms");
}

export const findParameter = (algorithm: Algorithm, name: string) =>
  algorithm.parameters.find((parameter) => parameter.name === name);

/** The parameter that names where the result is stored. */
export const findDestinationParameter = (algorithm: Algorithm) =>
  algorithm.parameters.find(({ name, kind }) => kind === "destination" && /^(result_|similarity_edge)/.test(name));
