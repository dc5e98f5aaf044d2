/** The HTTP client: credentials, the response envelope, and errors. */

import { signal } from "@preact/signals";
import { parseJson } from "./json";

export interface RequestOptions {
  method?: "DELETE";
  queryParameters?: Record<string, string> | URLSearchParams;
  body?: string | Blob;
  headers?: Record<string, string>;
  /** The server cancels the request when the client disconnects. */
  signal?: AbortSignal;
}

export interface Envelope<T> {
  error: boolean;
  message: string;
  results: T;
}

const TOKEN_KEY = "oncilla.token";
const TOKEN_LIFETIME_SECONDS = 12 * 3600;

export const token = signal(sessionStorage.getItem(TOKEN_KEY));
export const needsSignIn = signal(false);

/** A template tag that percent-encodes each interpolated path segment. */
export const encodePath = (parts: TemplateStringsArray, ...segments: string[]) =>
  String.raw(parts, ...segments.map(encodeURIComponent));

export async function sendRequest(
  route: string,
  { queryParameters, headers, ...init }: RequestOptions = {},
): Promise<Response> {
  const query = new URLSearchParams(queryParameters).toString();
  const response = await fetch(query ? `${route}?${query}` : route, {
    method: init.body === undefined ? "GET" : "POST",
    headers: { ...(token.peek() && { Authorization: `Bearer ${token.peek()}` }), ...headers },
    cache: "no-store",
    ...init,
  });
  if (response.status === 401) needsSignIn.value = true;
  if (!response.ok) throw new Error(((await response.json()) as Envelope<never>).message);
  return response;
}

/** The parsed response body, even if it reports an error. */
export async function fetchJson<T>(route: string, requestOptions?: RequestOptions): Promise<T> {
  return parseJson(await (await sendRequest(route, requestOptions)).text()) as T;
}

export async function fetchEnvelope<T, ExtraFields = unknown>(
  route: string,
  requestOptions?: RequestOptions,
): Promise<Envelope<T> & ExtraFields> {
  const envelope = await fetchJson<Envelope<T> & ExtraFields>(route, requestOptions);
  if (envelope.error) throw new Error(envelope.message);
  return envelope;
}

export const fetchResults = async <T>(route: string, requestOptions?: RequestOptions) =>
  (await fetchEnvelope<T>(route, requestOptions)).results;

/** Exchanges the password for a token, so that the browser stores no password. */
export async function signIn(user: string, password: string) {
  const encodedCredentials = btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
  const envelope = await fetchEnvelope<never, { token: string }>("/gsql/v1/tokens", {
    body: JSON.stringify({ lifetime: TOKEN_LIFETIME_SECONDS }),
    headers: { Authorization: `Basic ${encodedCredentials}` },
  });
  sessionStorage.setItem(TOKEN_KEY, (token.value = envelope.token));
  needsSignIn.value = false;
}

export async function signOut() {
  try {
    await fetchEnvelope("/gsql/v1/tokens", { method: "DELETE", body: JSON.stringify({ tokens: token.value }) });
  } finally {
    sessionStorage.removeItem(TOKEN_KEY);
    location.reload();
  }
}
