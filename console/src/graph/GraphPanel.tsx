/** A subgraph with its legend, the color and size controls, and the attributes of the selected element. */

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { toDisplayString, isNumber, type Json } from "../api/json";
import { Select } from "../ui/controls";
import { formatCountWithNoun } from "../ui/format";
import { Canvas } from "./Canvas";
import type { Shape } from "./renderer";
import { createColorScale, type Encoding, createSizeScale } from "./encoding";
import { type Edge, getEndpoints, isVertex, getVertexKey, type Subgraph, type Vertex } from "./model";

interface Props {
  graph: Subgraph;
  encoding: Encoding;
  onEncodingChange: (encoding: Encoding) => void;
  /** The keys of the vertices and edges to highlight. */
  highlighted?: ReadonlySet<string>;
  onOpen?: (vertex: Vertex) => void;
  renderActions?: (vertex: Vertex) => ComponentChildren;
}

const MAX_LABEL_LENGTH = 24;

function Inspector({ element, children }: { element: Vertex | Edge; children: ComponentChildren }) {
  const [type, name] = isVertex(element)
    ? [element.v_type, element.v_id]
    : [element.e_type, `${element.from_id} ${element.directed ? "→" : "—"} ${element.to_id}`];
  return (
    <section class="overlay inspector" aria-label="Inspector" aria-live="polite">
      <small>{type}</small>
      <h2>{name}</h2>
      <dl>
        {Object.entries(element.attributes).map(([attribute, value]) => (
          <div key={attribute}>
            <dt>{attribute}</dt>
            <dd>{toDisplayString(value)}</dd>
          </div>
        ))}
      </dl>
      <div class="row wrap">{children}</div>
    </section>
  );
}

export function GraphPanel({ graph, encoding, onEncodingChange, highlighted, onOpen, renderActions }: Props) {
  const [selected, setSelected] = useState<string>();
  const { shapes, colors, sizes, scalarAttributes, numericAttributes } = useMemo(() => {
    const vertices = [...graph.vertices.values()];
    const [colors, sizes] = [createColorScale(vertices, encoding), createSizeScale(vertices, encoding)];
    const getHighlightClasses = (id: string) =>
      highlighted?.size ? [highlighted.has(id) ? "highlighted" : "dimmed"] : [];
    const shapes: Shape[] = [
      ...[...graph.vertices].map(([id, vertex]): Shape => {
        const label = encoding.label ? toDisplayString(vertex.attributes[encoding.label]) : vertex.v_id;
        const truncatedLabel = label.length > MAX_LABEL_LENGTH ? `${label.slice(0, MAX_LABEL_LENGTH)}…` : label;
        return {
          id,
          label: truncatedLabel,
          color: colors.getColor(vertex),
          size: sizes.getSize(vertex),
          classes: getHighlightClasses(id),
        };
      }),
      ...[...graph.edges].map(([id, edge]): Shape => {
        const [source, target] = getEndpoints(edge).map(getVertexKey);
        return {
          id,
          label: "",
          source,
          target,
          classes: [...getHighlightClasses(id), ...(edge.directed ? ["directed"] : [])],
        };
      }),
    ];
    const listAttributeNames = (isEligible: (value: Json) => boolean) => [
      ...new Set(
        vertices.flatMap((vertex) =>
          Object.keys(vertex.attributes).filter((name) => isEligible(vertex.attributes[name]!)),
        ),
      ),
    ];
    return {
      shapes,
      colors,
      sizes,
      scalarAttributes: listAttributeNames((value) => typeof value !== "object"),
      numericAttributes: listAttributeNames(isNumber),
    };
  }, [graph, encoding, highlighted]);

  const element = graph.vertices.get(selected ?? "") ?? graph.edges.get(selected ?? "");
  const openVertex = (id: string) => graph.vertices.has(id) && onOpen?.(graph.vertices.get(id)!);
  const renderPicker = (
    label: string,
    channel: "color" | "size" | "label",
    options: string[],
    emptyOptionLabel: string,
  ) => (
    <span class="row">
      <span class="muted">{label}</span>
      <Select
        {...{ label, options, emptyOptionLabel }}
        value={encoding[channel]}
        onChange={(name) =>
          onEncodingChange({
            ...encoding,
            [channel]: name,
            isCategory: channel === "color" ? undefined : encoding.isCategory,
          })
        }
      />
    </span>
  );

  return (
    <div class="graph">
      <div class="row wrap toolbar">
        {renderPicker("Color", "color", scalarAttributes, "(type)")}
        {renderPicker("Size", "size", numericAttributes, "(same)")}
        {renderPicker("Label", "label", scalarAttributes, "(id)")}
        <span class={graph.isPartial ? "element-counts partial" : "element-counts muted"}>
          {graph.isPartial && "Only a part is shown: "}
          {formatCountWithNoun(graph.vertices.size, "vertex", "vertices")},{" "}
          {formatCountWithNoun(graph.edges.size, "edge")}
        </span>
      </div>
      <div class="viewport">
        <Canvas
          label="Graph"
          shapes={shapes}
          spacing={50}
          selected={selected}
          onSelect={setSelected}
          onOpen={openVertex}
        />
        {element && <Inspector element={element}>{isVertex(element) && renderActions?.(element)}</Inspector>}
      </div>
      {graph.vertices.size > 0 && (
        <ul class="row wrap legend" aria-label="Legend">
          {colors.legend.map(({ color, name, count }, index) => (
            <li key={index}>
              <i style={{ background: color }} />
              <span>{name}</span> <small>{count}</small>
            </li>
          ))}
          {encoding.size && <li class="muted">Size: {sizes.legend}</li>}
        </ul>
      )}
    </div>
  );
}
