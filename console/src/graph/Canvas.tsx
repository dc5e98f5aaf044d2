/** A graph canvas with pointer and keyboard input. */

import type { EventObjectNode } from "cytoscape";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { themeColors } from "../ui/palette";
import { GraphRenderer, type Shape } from "./renderer";

interface Props {
  label: string;
  shapes: Shape[];
  spacing: number;
  selected?: string;
  onSelect: (id: string | undefined) => void;
  onOpen?: (id: string) => void;
}

const ZOOM_STEP = 1.4;

export function Canvas(props: Props) {
  const { label, shapes, spacing, selected, onSelect, onOpen } = props;
  const container = useRef<HTMLDivElement>(null);
  const latestProps = useRef(props);
  latestProps.current = props;
  const [renderer, setRenderer] = useState<GraphRenderer>();
  const [isBusy, setBusy] = useState(shapes.length > 0);

  useEffect(() => {
    const instance = new GraphRenderer(container.current!, spacing, setBusy);
    instance.cy.on("tap", (event) => event.target === instance.cy && latestProps.current.onSelect(undefined));
    instance.cy.on("tap", "*", ({ target }: EventObjectNode) => latestProps.current.onSelect(target.id()));
    instance.cy.on("dbltap", "node", ({ target }: EventObjectNode) => latestProps.current.onOpen?.(target.id()));
    setRenderer(instance);
    return () => instance.destroy();
  }, [spacing]);
  useLayoutEffect(() => renderer?.setShapes(shapes, themeColors.value), [renderer, shapes, themeColors.value]);
  useEffect(() => renderer?.selectShape(selected), [renderer, shapes, selected, themeColors.value]);

  const moveSelection = (offset: number) => {
    const ids = shapes.map((shape) => shape.id);
    const nextId = ids.at((Math.max(ids.indexOf(selected ?? ""), -Math.max(offset, 0)) + offset) % ids.length);
    onSelect(nextId);
    if (nextId) renderer?.cy.center(renderer.cy.getElementById(nextId));
  };
  const keyHandlers: Record<string, () => void> = {
    ArrowRight: () => moveSelection(1),
    ArrowLeft: () => moveSelection(-1),
    Enter: () => selected && onOpen?.(selected),
    Escape: () => onSelect(undefined),
    "+": () => renderer?.zoomBy(ZOOM_STEP),
    "-": () => renderer?.zoomBy(1 / ZOOM_STEP),
    "0": () => renderer?.fitToViewport(),
  };

  return (
    <>
      <div
        class="canvas"
        ref={container}
        tabindex={0}
        role="application"
        aria-label={`${label}. Left and right arrows step through it.`}
        aria-busy={isBusy}
        onKeyDown={(event) => keyHandlers[event.key]?.()}
      />
      {isBusy && <p class="empty">Computing the layout…</p>}
      <div class="zoom tabs">
        <button aria-label="Zoom in" onClick={keyHandlers["+"]}>
          +
        </button>
        <button aria-label="Zoom out" onClick={keyHandlers["-"]}>
          −
        </button>
        <button onClick={keyHandlers["0"]}>Fit</button>
      </div>
    </>
  );
}
