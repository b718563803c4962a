// Which nodes and edges are drawn. Layout takes more than linear time, so a large graph is shown a part at a time.

// A layout bends an edge once in each column that it crosses, and its time goes with the number of bends.
const WHOLE = { nodes: 150, bends: 1200 };
const PART = { nodes: 24, edges: 60, neighbours: 9 };

function fitsWhole(story) {
  if (story.ids.length > WHOLE.nodes) return false;
  const { from, to } = story.edges;
  // Nodes come in dependency order.
  const column = [];
  story.needs.forEach((edges, node) => (column[node] = Math.max(0, ...edges.map((edge) => column[from[edge]] + 1))));
  return to.reduce((bends, node, edge) => bends + column[node] - column[from[edge]], 0) <= WHOLE.bends;
}

const wholeGraph = (story) => ({ nodes: [...story.ids.keys()], edges: [...story.edges.to.keys()] });

// The nearest nodes upstream and downstream, those on the critical path first.
function neighbourhood(story, centre) {
  const { from, to } = story.edges;
  const [nodes, edges] = [new Set([centre]), new Set()];
  const queue = [[centre, story.needs, from, 0], [centre, story.neededBy, to, 0]];
  for (const [node, rows, ends, depth] of queue) {
    const first = rows[node].filter((edge) => story.isCritical(edge));
    for (const edge of [...new Set([...first, ...rows[node].slice(0, PART.neighbours)])].slice(0, depth ? 3 : PART.neighbours)) {
      if (nodes.size >= PART.nodes || nodes.has(ends[edge])) continue;
      nodes.add(ends[edge]);
      edges.add(edge);
      if (depth < 1) queue.push([ends[edge], rows, ends, depth + 1]);
    }
  }
  return withEdgesBetween(story, nodes, edges);
}

// The stretch of the critical path around a node, or else its start.
function criticalStretch(story, node) {
  const first = clamp((story.onPath.get(node) ?? 0) - PART.nodes / 2, 0, Math.max(0, story.critical.length - PART.nodes));
  const nodes = story.critical.slice(first, first + PART.nodes);
  return { nodes, edges: nodes.slice(1).flatMap((node) => story.needs[node].filter((edge) => story.isCritical(edge))) };
}

function withEdgesBetween(story, nodes, edges) {
  for (const node of nodes) {
    for (const edge of story.needs[node]) {
      if (edges.size < PART.edges && nodes.has(story.edges.from[edge])) edges.add(edge);
    }
  }
  return { nodes: [...nodes], edges: [...edges] };
}
