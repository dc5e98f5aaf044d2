/** The scripts that were run, newest first, in local storage. */

import { signal } from "@preact/signals";

const HISTORY_KEY = "oncilla.history";
const MAX_HISTORY_LENGTH = 50;
const MAX_SCRIPT_LENGTH = 20_000;
const CREDENTIALS_PATTERN = /\b(CREATE\s+USER|ALTER\s+PASSWORD|SECRET)\b/i;

export const history = signal(JSON.parse(localStorage.getItem(HISTORY_KEY) ?? "[]") as string[]);

export function setHistory(texts: string[]) {
  localStorage.setItem(HISTORY_KEY, JSON.stringify((history.value = texts)));
}

export function addToHistory(text: string) {
  if (text.length > MAX_SCRIPT_LENGTH || CREDENTIALS_PATTERN.test(text)) return;
  setHistory([text, ...history.value.filter((entry) => entry !== text)].slice(0, MAX_HISTORY_LENGTH));
}
