import { useState } from "preact/hooks";
import { callQuery } from "../api/queries";
import { getAttributeNames } from "../api/schema";
import { attributeToShow, openView, refreshCatalog, schema } from "../state";
import type { Parameter } from "../ui/ArgumentFields";
import { Form, TextInput } from "../ui/controls";
import { TaskStatus, useTask } from "../ui/task";
import type { Run } from "./analysis";

/** Repeats a run with the attribute or edge type that stores its result. */
export function WriteBack({ run, destination }: { run: Run; destination: Parameter }) {
  const { algorithm, args } = run;
  const [name, setName] = useState(`${algorithm.name}_result`);
  const [storedName, setStoredName] = useState("");
  const task = useTask();
  const { vertexTypes, edgeTypes } = schema.value ?? run.schema;
  const attributeExists = getAttributeNames([...vertexTypes, ...edgeTypes]).includes(name);
  const storeResult = () =>
    task.start(async (requestOptions) => {
      await callQuery(run.schema.graph, algorithm.name, { ...args, [destination.name]: name }, requestOptions);
      await refreshCatalog();
      setStoredName(name);
    });
  const showInExplore = () => {
    attributeToShow.value = { name: storedName, isCategory: algorithm.result === "groups" };
    openView("Explore");
  };
  return (
    <Form class="row wrap toolbar write-back" onSubmit={storeResult}>
      <span class="muted">Store in</span>
      <TextInput label="Store in" value={name} onChange={setName} />
      <button disabled={!name}>{attributeExists ? "Overwrite" : "Write back"}</button>
      {storedName && <span role="status">Stored in {storedName}.</span>}
      {["scores", "groups"].includes(algorithm.result) && getAttributeNames(vertexTypes).includes(storedName) && (
        <button type="button" class="primary" onClick={showInExplore}>
          Color the graph by it
        </button>
      )}
      <TaskStatus task={task} />
    </Form>
  );
}
