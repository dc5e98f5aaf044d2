/** Keeps a Cytoscape instance in sync with a list of shapes. It is independent of the graph's schema. */

import cytoscape from "cytoscape";
import { FONT, type themeColors } from "../ui/palette";
import type { LayoutJob } from "./layout.worker";

export interface Shape {
  id: string;
  label: string;
  /** Set for edges only. */
  source?: string;
  target?: string;
  color?: string;
  size?: number;
  /** The angle of a self-loop. */
  loopDirection?: string;
  classes: string[];
}

/** Above this count, edges are straight lines, and a cached texture is shown while panning. */
const DENSE_SHAPE_COUNT = 1000;
const MAX_FIT_ZOOM = 1.4;

function createStylesheet(
  { text, muted, line, surface, accent }: typeof themeColors.value,
  isDense: boolean,
): cytoscape.StylesheetJson {
  const labelStyle = { label: "data(label)", "font-size": 11, "min-zoomed-font-size": isDense ? 14 : 6 };
  const textOutline = { "text-outline-color": surface, "text-outline-width": 2, "font-family": FONT };
  const createBorderStyle = (color: string) => ({ "border-color": color, "border-width": 3 });
  const createLineStyle = (color: string) => ({
    "line-color": color,
    "target-arrow-color": color,
    width: 3,
    "z-index": 1,
  });
  const nodeStyle = { width: "data(size)", height: "data(size)", "background-color": "data(color)" };
  return [
    {
      selector: "node",
      style: { ...labelStyle, ...textOutline, ...nodeStyle, color: text, "text-valign": "bottom", "text-margin-y": 3 },
    },
    { selector: "edge", style: { ...labelStyle, ...textOutline, color: muted, width: 1.2, "line-color": line } },
    { selector: "edge", style: { "curve-style": isDense ? "haystack" : "bezier", "target-arrow-color": line } },
    { selector: "edge.directed", style: { "target-arrow-shape": "triangle", "arrow-scale": 0.9 } },
    { selector: "node.type", style: { "text-wrap": "wrap", "font-size": 13, "font-weight": "bold" } },
    { selector: "edge.type", style: { "text-wrap": "wrap", width: 2, "control-point-step-size": 70, color: text } },
    { selector: "edge.type:loop", style: { "loop-direction": "data(loopDirection)", "loop-sweep": "45deg" } },
    { selector: ".dimmed", style: { opacity: 0.4 } },
    { selector: "node.highlighted", style: createBorderStyle(accent) },
    { selector: "edge.highlighted", style: createLineStyle(accent) },
    { selector: "node.selected", style: { ...createBorderStyle(text), opacity: 1 } },
    { selector: "edge.selected", style: { ...createLineStyle(text), opacity: 1 } },
  ];
}

export class GraphRenderer {
  readonly cy: cytoscape.Core;
  #layoutWorker?: Worker;
  #styleKey = "";
  readonly #observer = new ResizeObserver(() => this.fitToViewport());

  constructor(
    container: HTMLElement,
    private readonly spacing: number,
    private readonly onBusy: (isBusy: boolean) => void,
  ) {
    this.cy = cytoscape({ container, minZoom: 0.03, maxZoom: 4, autounselectify: true, textureOnViewport: true });
    this.#observer.observe(container);
  }

  /** Existing vertices keep their positions, unless most shapes are new. */
  setShapes(shapes: Shape[], colors: typeof themeColors.value) {
    const { cy } = this;
    const isDense = shapes.length > DENSE_SHAPE_COUNT;
    if (this.#styleKey !== (this.#styleKey = `${colors.surface} ${isDense}`))
      cy.style(createStylesheet(colors, isDense));
    const shapeIds = new Set(shapes.map((shape) => shape.id));
    const newShapes = shapes.filter((shape) => cy.getElementById(shape.id).empty());
    cy.batch(() => {
      cy.remove(cy.elements().filter((element) => !shapeIds.has(element.id())));
      for (const { classes, ...data } of shapes) cy.getElementById(data.id).data(data).classes(classes);
    });
    if (!newShapes.length) return;
    const pinnedNodes = this.#layoutWorker || cy.nodes().length < newShapes.length / 8 ? cy.collection() : cy.nodes();
    const addedElements = cy.add(newShapes.map(({ classes, ...data }) => ({ data, classes })));
    if (addedElements.nodes().nonempty()) this.#runLayout(pinnedNodes);
  }

  selectShape(id: string | undefined) {
    this.cy.elements(".selected").removeClass("selected");
    if (id) this.cy.getElementById(id).addClass("selected");
  }

  #runLayout(pinnedNodes: cytoscape.NodeCollection) {
    const { cy, spacing } = this;
    const job: LayoutJob = {
      spacing,
      nodes: cy.nodes().map((node) => {
        const { x, y } = node.position();
        return pinnedNodes.contains(node) ? { id: node.id(), fx: x, fy: y } : { id: node.id() };
      }),
      links: cy.edges().map((edge) => ({ source: edge.source().id(), target: edge.target().id() })),
    };
    const unpositionedNodes = cy.nodes().difference(pinnedNodes).style("display", "none");
    this.#layoutWorker?.terminate();
    this.#layoutWorker = new Worker("/console/layout.worker.js");
    this.#layoutWorker.onmessage = ({ data }: MessageEvent<Required<LayoutJob["nodes"][number]>[]>) => {
      this.#layoutWorker?.terminate();
      this.#layoutWorker = undefined;
      cy.batch(() => {
        data.forEach(({ id, x, y }) => cy.getElementById(id).position({ x, y }));
        unpositionedNodes.removeStyle("display");
      });
      this.fitToViewport();
      this.onBusy(false);
    };
    this.#layoutWorker.postMessage(job);
    this.onBusy(true);
  }

  fitToViewport() {
    this.cy.resize().fit(undefined, 36);
    if (this.cy.zoom() > MAX_FIT_ZOOM) this.cy.zoom(MAX_FIT_ZOOM).center();
  }

  zoomBy(factor: number) {
    const renderedPosition = { x: this.cy.width() / 2, y: this.cy.height() / 2 };
    this.cy.zoom({ level: this.cy.zoom() * factor, renderedPosition });
  }

  destroy() {
    this.#observer.disconnect();
    this.#layoutWorker?.terminate();
    this.cy.destroy();
  }
}
