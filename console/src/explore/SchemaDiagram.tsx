import { useMemo, useState } from "preact/hooks";
import type { Schema } from "../api/schema";
import { Canvas } from "../graph/Canvas";
import type { Shape } from "../graph/renderer";
import { formatCount } from "../ui/format";
import { getCategoryColor } from "../ui/palette";

export function SchemaDiagram({ schema, onOpen }: { schema: Schema; onOpen: (vertexType: string) => void }) {
  const [selected, setSelected] = useState<string>();
  const shapes = useMemo(() => {
    const formatLabel = (name: string) => `${name}\n${formatCount(schema.counts.get(name) ?? 0)}`;
    return [
      ...schema.vertexTypes.map(({ name }, index): Shape => {
        return { id: name, label: formatLabel(name), color: getCategoryColor(index), size: 52, classes: ["type"] };
      }),
      ...schema.edgeTypes.flatMap(({ name, directed, pairs }, index) =>
        pairs.map(({ from, to }): Shape => ({
          id: `${name} ${from} ${to}`,
          label: formatLabel(name),
          source: from,
          target: to,
          loopDirection: `${[0, -55, 55, -110, 110][index % 5]}deg`,
          classes: directed ? ["type", "directed"] : ["type"],
        })),
      ),
    ];
  }, [schema]);
  const type = [...schema.vertexTypes, ...schema.edgeTypes].find(({ name }) => name === selected?.split(" ")[0]);
  const openType = (id: string) => schema.vertexTypes.some(({ name }) => name === id) && onOpen(id);
  return (
    <div class="viewport">
      <Canvas
        label="Schema"
        shapes={shapes}
        spacing={240}
        selected={selected}
        onSelect={setSelected}
        onOpen={openType}
      />
      {type && (
        <section class="overlay inspector" aria-label="Inspector" aria-live="polite">
          <small>{"id" in type ? "Vertex type" : type.directed ? "Directed edge type" : "Undirected edge type"}</small>
          <h2>{type.name}</h2>
          <dl>
            {[...("id" in type ? [type.id] : []), ...type.attributes].map((attribute) => (
              <div key={attribute.name}>
                <dt>{attribute.name}</dt>
                <dd>{attribute.type}</dd>
              </div>
            ))}
          </dl>
          {"id" in type && <button onClick={() => onOpen(type.name)}>Show vertices</button>}
        </section>
      )}
    </div>
  );
}
