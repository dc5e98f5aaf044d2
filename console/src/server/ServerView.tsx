import { useEffect, useState } from "preact/hooks";
import { sendRequest } from "../api/http";
import { abortProcess, listProcesses, type Process } from "../api/processes";
import { Card, MetricList } from "../ui/controls";
import { formatBytes, formatDuration } from "../ui/format";
import { ErrorMessage, Progress, useTask } from "../ui/task";

const POLL_INTERVAL_MS = 1000;
/** The memory limit that the server reports when it has none. */
const NO_LIMIT = 2 ** 63;

/** Polls `fetchValue` while the component is mounted. */
function usePolling<T>(fetchValue: () => Promise<T>) {
  const [state, setState] = useState<{ value?: T; failure?: string }>({});
  useEffect(() => {
    const pollValue = () =>
      void fetchValue().then(
        (value) => setState({ value }),
        (error: Error) => setState({ failure: error.message }),
      );
    const timer = setInterval(pollValue, POLL_INTERVAL_MS);
    pollValue();
    return () => clearInterval(timer);
  }, [fetchValue]);
  return state;
}

async function fetchMemoryStatus() {
  const metricsText = await (await sendRequest("/metrics")).text();
  const parseGauge = (name: string) => Number(new RegExp(`^oncilla_${name} (\\S+)`, "m").exec(metricsText)?.[1]);
  return {
    used: parseGauge("memory_used_bytes"),
    limit: parseGauge("memory_limit_bytes"),
    rejectsWrites: parseGauge("writes_refused") > 0,
  };
}

function MemoryCard() {
  const { value: memory, failure = "" } = usePolling(fetchMemoryStatus);
  const isLimited = memory && memory.limit < NO_LIMIT;
  return (
    <Card title="Memory">
      {memory && (
        <MetricList
          metrics={[
            ["in use", formatBytes(memory.used)],
            ["limit", isLimited ? formatBytes(memory.limit) : "none"],
          ]}
        />
      )}
      {isLimited && <progress class="full-width" aria-label="Memory in use" value={memory.used} max={memory.limit} />}
      <ErrorMessage message={memory?.rejectsWrites ? "Writes are rejected because of a disk error." : failure} />
    </Card>
  );
}

function RequestsCard() {
  const { value: processes, failure = "" } = usePolling(listProcesses);
  const task = useTask();
  const renderRow = ({ requestid, url, user, elapsedTime, progress }: Process) => (
    <tr key={requestid}>
      <td>
        <code>{url}</code>
      </td>
      <td>{user}</td>
      <td>{formatDuration(elapsedTime)}</td>
      <td>
        <Progress progress={progress} />
      </td>
      <td>
        <button onClick={() => task.start(() => abortProcess(requestid))}>Abort</button>
      </td>
    </tr>
  );
  return (
    <Card title="Running requests">
      <ErrorMessage message={failure || task.failure.value} />
      {processes?.length === 0 && <p class="muted">Nothing is running.</p>}
      {!!processes?.length && (
        <table>
          <thead>
            <tr>
              {["Request", "User", "Time", "Progress", ""].map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>{processes.map(renderRow)}</tbody>
        </table>
      )}
    </Card>
  );
}

export function ServerView() {
  return (
    <div class="page">
      <h1>Server</h1>
      <MemoryCard />
      <RequestsCard />
    </div>
  );
}
