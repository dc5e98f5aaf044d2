/** Computes a force-directed layout off the main thread. */

import { forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";

export interface LayoutJob {
  /** Nodes with `fx` and `fy` are pinned. */
  nodes: { id: string; x?: number; y?: number; fx?: number; fy?: number }[];
  links: { source: string; target: string }[];
  /** The target edge length. */
  spacing: number;
}

/** Large graphs get fewer steps, to limit the layout time. */
const getTickCount = (vertexCount: number) => (vertexCount > 300 ? 120 : 600);

onmessage = ({ data: { nodes, links, spacing } }: MessageEvent<LayoutJob>) => {
  type Node = LayoutJob["nodes"][number];
  const tickCount = getTickCount(nodes.length);
  // An isolated vertex has no link force, so it gets a stronger centering force.
  const linkedIds = new Set(links.flatMap((link) => [link.source, link.target]));
  const createCenteringStrength = (strength: number) => (node: Node) => strength * (linkedIds.has(node.id) ? 1 : 3);
  const linkForce = forceLink<Node, LayoutJob["links"][number]>(links).id((node) => node.id);
  // Initial positions depend on node order, so sorting makes the layout the same in every view.
  nodes.sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
  forceSimulation(nodes)
    .alphaDecay(1 - 0.005 ** (1 / tickCount))
    .velocityDecay(0.25)
    .force("link", linkForce.distance(spacing))
    .force("repulsion", forceManyBody().strength(-(spacing ** 2) / 10))
    // A weaker centering force along x fits the layout to wide screens.
    .force("x", forceX<Node>().strength(createCenteringStrength(0.035)))
    .force("y", forceY<Node>().strength(createCenteringStrength(0.09)))
    .stop()
    .tick(tickCount * 0.75)
    // Collision is added late, so that edge crossings can resolve first.
    .force("collision", forceCollide(spacing * 0.42))
    .tick(tickCount * 0.25);
  postMessage(nodes);
};
