/** The requests that the server is running. */

import { fetchResults } from "./http";

export interface Process {
  requestid: string;
  url: string;
  user: string;
  elapsedTime: number;
  tag: string | null;
  progress: { phase: string; fraction: number } | null;
}

export const listProcesses = () => fetchResults<Process[]>("/restpp/showprocesslist");

export const abortProcess = (requestid: string) =>
  fetchResults("/restpp/abortquery", { queryParameters: { requestid } });
