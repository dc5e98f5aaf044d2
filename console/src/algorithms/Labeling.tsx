/** Interactive rare-category detection: the algorithm proposes a vertex, and the user labels it. */

import { useEffect, useMemo, useState } from "preact/hooks";
import { encodePath, fetchEnvelope } from "../api/http";
import { toDisplayString, isObject, formatJson } from "../api/json";
import { DEFAULT_ENCODING } from "../graph/encoding";
import { fetchInducedSubgraph, fetchIncidentEdges, MAX_NEIGHBORS } from "../graph/fetch";
import { GraphPanel } from "../graph/GraphPanel";
import { EMPTY_SUBGRAPH, extendSubgraph, getVertexKey, type Subgraph, type Vertex } from "../graph/model";
import { Form, TextInput } from "../ui/controls";
import { TaskStatus, useTask } from "../ui/task";
import { resolveVertexIds, findPrintedValue, type Run } from "./analysis";

export const RARE_CATEGORIES = "rare_categories";

export const isLabeling = ({ algorithm, args }: Run) =>
  algorithm.name === RARE_CATEGORIES && "label" in args && !("oracle" in args);

export function Labeling({ run, onLabeled }: { run: Run; onLabeled: () => void }) {
  const { schema, prints } = run;
  const attribute = toDisplayString(run.args.label);
  const [labelQuery] = [findPrintedValue(prints, "queries")].flat(1).filter(isObject);
  const unseenClasses = [findPrintedValue(prints, "unseen_classes") ?? []].flat(1).map(toDisplayString);
  const [proposal, setProposal] = useState<{ vertex: Vertex; neighborhood: Subgraph }>();
  const [encoding, setEncoding] = useState({ ...DEFAULT_ENCODING, color: attribute });
  const [label, setLabel] = useState("");
  const highlighted = useMemo(() => proposal && new Set([getVertexKey(proposal.vertex)]), [proposal]);
  const task = useTask();

  useEffect(() => {
    if (!labelQuery) return;
    task.start(async (requestOptions) => {
      const [vertex] = (await resolveVertexIds(run, [toDisplayString(labelQuery.vertex)], requestOptions)).values();
      if (!vertex) throw new Error("Several vertex types have the proposed id. Choose one in v_type_set.");
      const edges = (await fetchIncidentEdges(schema, vertex, requestOptions)).slice(0, MAX_NEIGHBORS);
      setProposal({
        vertex,
        neighborhood: await fetchInducedSubgraph(
          schema,
          extendSubgraph(EMPTY_SUBGRAPH, [vertex, edges], schema),
          requestOptions,
        ),
      });
    });
  }, [run]);

  const storeLabel = ({ v_type, v_id }: Vertex) =>
    task.start(async (requestOptions) => {
      const body = formatJson({ vertices: { [v_type]: { [v_id]: { [attribute]: { value: label } } } } });
      await fetchEnvelope(encodePath`/restpp/graph/${schema.graph}`, {
        ...requestOptions,
        body,
        queryParameters: { update_vertex_only: "true" },
      });
      onLabeled();
    });

  if (!labelQuery) return <p class="empty">No vertex is left to label.</p>;
  return (
    <>
      <TaskStatus task={task} />
      {proposal && (
        <>
          <Form class="row toolbar label-prompt" onSubmit={() => storeLabel(proposal.vertex)}>
            <h2>
              What is {proposal.vertex.v_type} {proposal.vertex.v_id}?
            </h2>
            <TextInput
              label="Class"
              placeholder="Its class"
              suggestions={unseenClasses}
              value={label}
              onChange={setLabel}
            />
            <button class="primary" disabled={!label}>
              Label and ask again
            </button>
            {unseenClasses.length > 0 && <span class="muted">Not yet seen: {unseenClasses.join(", ")}</span>}
          </Form>
          <GraphPanel
            graph={proposal.neighborhood}
            encoding={encoding}
            onEncodingChange={setEncoding}
            highlighted={highlighted}
          />
        </>
      )}
    </>
  );
}
