import { useState } from "preact/hooks";
import type { Arguments } from "../api/queries";
import type { Schema } from "../api/schema";
import { TextInput } from "../ui/controls";
import { algorithms } from "./catalog";
import { AlgorithmPanel } from "./AlgorithmPanel";

export function AlgorithmsView({ schema }: { schema: Schema }) {
  const [filter, setFilter] = useState("");
  const [selected, setSelected] = useState<{ name: string; initialArguments: Arguments }>({
    name: "pagerank",
    initialArguments: {},
  });
  const algorithm = algorithms.value.find(({ name }) => name === selected.name);
  const matchingAlgorithms = algorithms.value.filter(({ name, family, help }) =>
    `${name} ${family} ${help}`.toLowerCase().includes(filter.trim().toLowerCase()),
  );
  const selectAlgorithm = (name: string, initialArguments: Arguments = {}) => setSelected({ name, initialArguments });
  return (
    <>
      <aside class="sidebar catalog" aria-label="Catalog">
        <TextInput
          label="Search the algorithms"
          placeholder={`Search ${algorithms.value.length} algorithms`}
          value={filter}
          onChange={setFilter}
        />
        {[...Map.groupBy(matchingAlgorithms, (entry) => entry.family)].map(([family, members]) => (
          <div class="list" key={family}>
            <h3>{family}</h3>
            {members.map(({ name, help }) => (
              <button
                key={name}
                title={help}
                aria-current={name === selected.name}
                onClick={() => selectAlgorithm(name)}
              >
                {name}
              </button>
            ))}
          </div>
        ))}
        {!matchingAlgorithms.length && <p class="muted">No algorithm matches.</p>}
      </aside>
      {algorithm && (
        <AlgorithmPanel
          key={algorithm.name}
          algorithm={algorithm}
          schema={schema}
          initialArguments={selected.initialArguments}
          onSwitchAlgorithm={selectAlgorithm}
        />
      )}
    </>
  );
}
