/** The graph of `oncilla demo`, loaded through the API. */

import script from "../../../cli/src/demo/karate.gsql";
import members from "../../../cli/src/demo/members.csv";
import ties from "../../../cli/src/demo/ties.csv";
import { fetchEnvelope } from "../api/http";
import { callQuery, executeScript } from "../api/queries";
import { attributeToShow, openView, refreshCatalog } from "../state";
import { Card } from "../ui/controls";
import { TaskStatus, useTask } from "../ui/task";

export const DEMO_GRAPH = "karate";

export function Demo() {
  const task = useTask();
  const loadDemoGraph = () =>
    task.start(async () => {
      await executeScript(undefined, script);
      for (const [filename, body] of Object.entries({ members, ties })) {
        await fetchEnvelope(`/restpp/ddl/${DEMO_GRAPH}`, { body, queryParameters: { tag: "load_club", filename } });
      }
      await callQuery(DEMO_GRAPH, "hide_clubs", { every: 4 });
      await refreshCatalog(DEMO_GRAPH);
      attributeToShow.value = { name: "club", isCategory: true };
      openView("Explore");
    });
  return (
    <Card title="Demo graph">
      <p>
        Zachary's karate club (1977) has 34 members, and split in two. Some members' club is hidden in{" "}
        <code>known_club</code>, for a classifier to find.
      </p>
      <button class="primary" disabled={task.isRunning.value} onClick={loadDemoGraph}>
        Load the demo graph
      </button>
      <TaskStatus task={task} />
    </Card>
  );
}
