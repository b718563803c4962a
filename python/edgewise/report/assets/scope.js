// Which nodes and edges are drawn. Layout takes more than linear time, so a large graph is shown a part at a time.

// A layout bends an edge once in each column that it crosses, and its time goes with the number of bends.
const WHOLE = { nodes: 150, bends: 1200 };
const PART = { nodes: 24, edges: 60, neighbours: 9, further: 3 };

function fitsWhole(run) {
  if (run.ids.length > WHOLE.nodes) return false;
  const { from, to } = run.edges;
  // Nodes come in dependency order.
  const column = [];
  run.needs.forEach((edges, node) => (column[node] = Math.max(0, ...edges.map((edge) => column[from[edge]] + 1))));
  return to.reduce((bends, node, edge) => bends + column[node] - column[from[edge]], 0) <= WHOLE.bends;
}

const wholeGraph = (run) => ({ nodes: [...run.ids.keys()], edges: [...run.edges.to.keys()] });

// The hidden edges between these nodes, each as its writer and its reader.
function hiddenAmong(run, nodes) {
  const drawn = new Set(nodes);
  return run.hidden.filter((ends) => ends.every((node) => drawn.has(node))).slice(0, PART.edges);
}

// Which of a node's edges to follow: the highlighted, the critical, the costly, and then any.
function edgesToFollow(run, edges, highlighted, most) {
  const preferred = [
    ...edges.filter((edge) => highlighted.has(edge)),
    ...edges.filter((edge) => run.isCritical(edge)),
    ...costliest(run, edges, most),
    ...edges.slice(0, most),
  ];
  return [...new Set(preferred)].slice(0, most);
}

// The edges that have a delay and no evidence, costliest first.
function costliest(run, edges, most) {
  const rows = edges.map((edge) => run.audited.get(edge)).filter((row) => row?.delay > 0 && !row.evidence.length);
  return rows.sort(byDelay).slice(0, most).map((row) => row.edge);
}

// The nodes up to two edges upstream and downstream of one.
function neighbourhood(run, centre, highlighted = new Set()) {
  const nodes = new Set([centre]);
  const edges = new Set();
  const upstream = { edgesOf: run.needs, ends: run.edges.from };
  const downstream = { edgesOf: run.neededBy, ends: run.edges.to };
  const queue = [upstream, downstream].map((direction) => ({ node: centre, direction }));
  for (const { node, direction } of queue) {
    const most = node === centre ? PART.neighbours : PART.further;
    for (const edge of edgesToFollow(run, direction.edgesOf[node], highlighted, most)) {
      const next = direction.ends[edge];
      if (nodes.size >= PART.nodes || nodes.has(next)) continue;
      nodes.add(next);
      edges.add(edge);
      if (node === centre) queue.push({ node: next, direction });
    }
  }
  for (const ends of run.hidden.filter((ends) => ends.includes(centre)).slice(0, PART.further)) {
    for (const node of ends) nodes.add(node);
  }
  return withEdgesBetween(run, nodes, edges);
}

// The stretch of the critical path around a node, or else its start.
function criticalStretch(run, node) {
  const first = clamp((run.onPath.get(node) ?? 0) - PART.nodes / 2, 0, Math.max(0, run.critical.length - PART.nodes));
  const nodes = run.critical.slice(first, first + PART.nodes);
  return { nodes, edges: nodes.slice(1).flatMap((node) => run.needs[node].filter((edge) => run.isCritical(edge))) };
}

function withEdgesBetween(run, nodes, edges) {
  for (const node of nodes) {
    for (const edge of run.needs[node]) {
      if (edges.size < PART.edges && nodes.has(run.edges.from[edge])) edges.add(edge);
    }
  }
  return { nodes: [...nodes], edges: [...edges] };
}
