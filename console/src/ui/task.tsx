/** A cancellable asynchronous operation, with its progress and its error. */

import { signal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import type { RequestOptions } from "../api/http";
import { listProcesses, type Process } from "../api/processes";

const POLL_INTERVAL_MS = 500;

export class Task {
  readonly isRunning = signal(false);
  readonly failure = signal("");
  readonly progress = signal<Process["progress"]>(null);
  #controller?: AbortController;

  /** Cancels any running operation. `operation` must pass `requestOptions` to its requests. */
  start(operation: (requestOptions: RequestOptions) => Promise<unknown>) {
    this.cancel();
    const controller = (this.#controller = new AbortController());
    const tag = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const showProgress = (processes: Process[]) =>
      (this.progress.value = processes.find((process) => process.tag === tag)?.progress ?? null);
    // A failed poll is ignored, because the operation reports its own error.
    const pollTimer = setInterval(() => void listProcesses().then(showProgress, () => {}), POLL_INTERVAL_MS);
    this.failure.value = "";
    this.progress.value = null;
    this.isRunning.value = true;
    operation({ signal: controller.signal, headers: { "Oncilla-Tag": tag } })
      .catch((error: Error) => {
        if (this.#controller === controller)
          this.failure.value = controller.signal.aborted ? "Cancelled." : error.message;
      })
      .finally(() => {
        clearInterval(pollTimer);
        if (this.#controller === controller) this.isRunning.value = false;
      });
  }

  cancel() {
    this.#controller?.abort();
  }
}

export function useTask(): Task {
  const task = useMemo(() => new Task(), []);
  useEffect(() => () => task.cancel(), [task]);
  return task;
}

export function Progress({ progress }: { progress: Process["progress"] }) {
  return (
    <span class="row muted">
      {progress ? (
        <progress aria-label="Progress" value={progress.fraction} />
      ) : (
        <progress aria-label="Progress" key="unknown" />
      )}
      {progress?.phase}
    </span>
  );
}

export function ErrorMessage({ message }: { message: string }) {
  return message ? (
    <pre class="error-message" role="alert">
      {message}
    </pre>
  ) : null;
}

export function TaskStatus({ task }: { task: Task }) {
  if (!task.isRunning.value) return <ErrorMessage message={task.failure.value} />;
  return (
    <div class="row running" role="status">
      <Progress progress={task.progress.value} />
      <button type="button" onClick={() => task.cancel()}>
        Cancel
      </button>
    </div>
  );
}
