// The graph, laid out by dagre and drawn as SVG.

const HEADS = { correctness: "M1 1.5L9 5L1 8.5z", gate: "M1 5L5 1.5L9 5L5 8.5z" };
const TALLEST_GRAPH = 520;
// A graph of up to this many nodes has large boxes, and a `?` on every costly edge.
const SMALL_GRAPH = 14;
// A larger one has a `?` on this many edges, and on the critical path.
const MARKED_EDGES = 12;

// A curve through the bends of an edge, level at each of them.
function curve(points) {
  const step = (point, at) => {
    const before = points[at];
    const middle = (points[at].x + point.x) / 2;
    return `C${middle} ${before.y} ${middle} ${point.y} ${point.x} ${point.y}`;
  };
  return `M${points[0].x} ${points[0].y}${points.slice(1).map(step).join("")}`;
}

function edgeShape(points, { gate, critical, off, uncrossed, lacking }) {
  const end = points.at(-1);
  const classes = ["edge", gate && "gate", critical && "critical", off && "off", uncrossed && "uncrossed", lacking && "lacking"];
  const d = `${curve([...points.slice(0, -1), { x: end.x - 11, y: end.y }])}h2`;
  return svg("g", { class: classes.filter(Boolean).join(" ") },
    svg("path", { class: "line", d }),
    // A second, narrower line makes the edge hollow.
    uncrossed && svg("path", { class: "hollow", d }),
    svg("path", { class: "head", d: HEADS[gate ? "gate" : "correctness"], transform: `translate(${end.x - 10} ${end.y - 5})` }),
  );
}

class GraphPanel {
  constructor(page) {
    this.page = page;
    this.context = html("canvas").getContext("2d");
    const frame = (this.frame = $("graph"));
    for (const button of $("scope").children) {
      button.addEventListener("click", () => {
        this.scope = button.value;
        this.select(page);
        page.draw();
      });
    }
    zoomButtons($("graph-zoom"), (factor) => this.zoom(factor ? this.scale * factor : this.scaleToFit));
    // A finger scrolls the frame natively.
    onDrag(frame, ["mouse"], (x, y) => frame.scrollBy(-x, -y));
    frame.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(this.scale * Math.exp(-event.deltaY / 400));
    }, { passive: false });
    frame.addEventListener("keydown", (event) => this.walk(event));
    let width = frame.offsetWidth;
    new ResizeObserver(() => {
      if (frame.offsetWidth !== width) requestAnimationFrame(() => this.resize());
      width = frame.offsetWidth;
    }).observe(frame);
  }

  load({ run }) {
    const all = $("scope").firstElementChild;
    all.disabled = !fitsWhole(run);
    all.title = all.disabled ? "Too large to draw at once: find a node, or follow the edges" : "";
    if (!this.scope || (all.disabled && this.scope === "all")) this.scope = all.disabled ? "focus" : "all";
    this.drawn = null;
  }

  select({ run, selected, highlighted }) {
    for (const button of $("scope").children) button.ariaPressed = button.value === this.scope;
    const choose = selected === null ? wholeGraph : { all: wholeGraph, focus: neighbourhood, critical: criticalStretch }[this.scope];
    const part = choose(run, selected, highlighted);
    const hadFocus = this.frame.contains(document.activeElement);
    if (this.drawn !== JSON.stringify(part)) this.build(run, part);
    this.drawn = JSON.stringify(part);
    const drawnWork = part.nodes.filter((node) => !run.barriers.has(node)).length;
    fill($("graph-note"), drawnWork < run.workCount && `${figure(drawnWork)} of ${counted(run.workCount, "node")}`);
    const entry = this.boxes.has(selected) ? selected : part.nodes[0];
    for (const [node, { element }] of this.boxes) {
      element.ariaPressed = node === selected;
      element.tabIndex = node === entry ? 0 : -1;
    }
    for (const [edge, element] of this.lines) {
      element.classList.toggle("near", run.edges.from[edge] === selected || run.edges.to[edge] === selected);
      element.classList.toggle("highlighted", highlighted.has(edge));
    }
    if (hadFocus) this.boxes.get(entry)?.element.focus({ preventScroll: true });
    this.reveal(this.boxes.get(entry)?.element);
  }

  showEdges(page) {
    if (this.scope === "critical") {
      this.scope = "focus";
      this.select(page);
      page.draw();
    }
    const line = this.lines.get([...page.highlighted].find((edge) => this.lines.has(edge)));
    this.reveal(line);
    $("graph-card").scrollIntoView({ block: "nearest" });
  }

  // The text on an edge: that it is off, its delay if it is marked as costly, or the choice that it waits for.
  static label(run, edge, isMarked) {
    if (run.off.has(edge)) return { text: "off", kind: "off" };
    if (isMarked) return { text: `${run.isUncrossed(edge) ? "∅" : "?"} ${run.format(run.audited.get(edge).delay)}`, kind: run.isUncrossed(edge) ? "price uncrossed" : "price" };
    return run.terms(edge).when && { text: run.terms(edge).when.join(", "), kind: "when" };
  }

  // Measures the boxes and the labels, and has dagre place them.
  layOut(run, { nodes, edges }, isSmall) {
    const { context } = this;
    const { from, to } = run.edges;
    const layout = new dagre.graphlib.Graph();
    layout.setGraph({ rankdir: "LR", nodesep: isSmall ? 30 : 7, edgesep: 8, ranksep: isSmall && this.scope === "all" ? 48 : 76, marginx: 24, marginy: 24 });
    for (const node of nodes) {
      const attempt = run.attemptsOf[node].at(-1);
      context.font = `11.5px ${FONT}`;
      const detailWidth = context.measureText(`succeeded · ${shortDuration(attempt ? attempt.end - attempt.start : 0)}`).width + 24;
      context.font = `600 13px ${FONT}`;
      const text = shortened(run.ids[node], 190, context);
      const width = context.measureText(text).width + 46;
      layout.setNode(`${node}`, { text, width: isSmall ? Math.max(width, detailWidth, 120) : width, height: isSmall ? 52 : 28 });
    }
    context.font = `600 11px ${FONT}`;
    const costly = costliest(run, edges, Infinity);
    const marked = new Set(costly.filter((edge, rank) => isSmall || rank < MARKED_EDGES || run.isCritical(edge)));
    for (const edge of edges) {
      const label = GraphPanel.label(run, edge, marked.has(edge));
      const text = label && shortened(label.text, 110, context);
      const room = label ? { text, kind: label.kind, width: context.measureText(text).width + 14, height: 18, labelpos: "c" } : {};
      layout.setEdge(`${from[edge]}`, `${to[edge]}`, { ...room, weight: run.isCritical(edge) ? 4 : 1 });
    }
    // A hidden edge that runs beside a cost gate shares that gate's route.
    for (const [tail, head] of hiddenAmong(run, nodes)) {
      if (!layout.hasEdge(`${tail}`, `${head}`)) layout.setEdge(`${tail}`, `${head}`, {});
    }
    if (nodes.length) dagre.layout(layout);
    return layout;
  }

  build(run, { nodes, edges }) {
    const { from, to } = run.edges;
    const isSmall = nodes.length <= SMALL_GRAPH;
    const layout = this.layOut(run, { nodes, edges }, isSmall);
    this.boxes = new Map(nodes.map((node) => [node, layout.node(`${node}`)]));
    const labels = [];
    const routes = new Map(edges.map((edge) => [edge, layout.edge(`${from[edge]}`, `${to[edge]}`)]));
    const { width = 48, height = 48 } = layout.graph();
    // Dagre puts the first of equal nodes at the bottom, so the picture is flipped.
    const everyRoute = layout.edges().map((ends) => layout.edge(ends));
    const bends = everyRoute.flatMap((route) => route.points);
    for (const place of [...this.boxes.values(), ...everyRoute, ...bends]) place.y = height - place.y;
    for (const box of this.boxes.values()) box.width = this.column(box.x).width;
    this.ports = this.portsOf(run, routes);
    this.lines = new Map(edges.map((edge) => [edge, this.line(run, edge, routes.get(edge), labels)]));
    for (const [node, box] of this.boxes) box.element = this.box(run, node, box, isSmall);
    const criticalLast = [...this.lines].sort(([a], [b]) => run.isCritical(a) - run.isCritical(b)).map(([, line]) => line);
    const boxes = [...this.boxes.values()].map((box) => box.element);
    const hidden = hiddenAmong(run, nodes).map(([tail, head]) => this.hiddenLine(run, tail, head, layout.edge(`${tail}`, `${head}`)));
    this.picture = svg("svg", { class: edges.length > PART.edges && "dense", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Nodes and edges" }, criticalLast, hidden, labels, boxes);
    this.size = { width, height };
    fill(this.frame, this.picture);
    this.legend(run, edges, labels);
    this.resize();
  }

  // By edge, how far from its dependent's middle it arrives. Where there is room, no arrowhead hides another.
  portsOf(run, routes) {
    const ports = new Map();
    for (const [node, box] of this.boxes) {
      const comesFrom = (edge) => routes.get(edge).points.at(-2).y;
      const edges = run.needs[node].filter((edge) => routes.has(edge)).sort((a, b) => comesFrom(a) - comesFrom(b));
      const apart = 12 * (edges.length - 1) <= box.height - 14 ? 12 : 0;
      edges.forEach((edge, place) => ports.set(edge, (place - (edges.length - 1) / 2) * apart));
    }
    return ports;
  }

  // The bends of an edge that arrives at `port` from its dependent's middle.
  pointsOf(tail, head, route, port) {
    const start = this.boxes.get(tail);
    const end = this.boxes.get(head);
    // The layout's route cuts corners near its ends. Here an edge leaves level, and passes each column level.
    const passes = route.points.slice(1, -1).flatMap(({ x, y }) => {
      const { left, right } = this.column(x);
      if (left < right) return [{ x: left, y }, { x: right, y }];
      return route.text && x === route.x ? [{ x, y }] : [];
    });
    return [{ x: start.x + start.width / 2, y: start.y }, ...passes, { x: end.x - end.width / 2, y: end.y + port }];
  }

  // An edge that the graph lacks. It arrives at a corner of its reader, clear of the real ones.
  hiddenLine(run, tail, head, route) {
    const end = this.boxes.get(head);
    const side = route.points.at(-2).y < end.y ? -1 : 1;
    const shape = edgeShape(this.pointsOf(tail, head, route, side * (end.height / 2 - 7)), { lacking: true });
    shape.append(svg("title", null, `${run.ids[tail]} → ${run.ids[head]}: hidden edge, which the graph lacks`));
    return shape;
  }

  line(run, edge, route, labels) {
    const tail = run.edges.from[edge];
    const head = run.edges.to[edge];
    const points = this.pointsOf(tail, head, route, this.ports.get(edge));
    const { gate, why } = run.terms(edge);
    const shape = edgeShape(points, { gate, critical: run.isCritical(edge), off: run.off.has(edge), uncrossed: run.isUncrossed(edge) });
    shape.append(svg("title", null, `${run.ids[tail]} → ${run.ids[head]}: ${gate ? "cost gate" : "correctness"}${why ? ` (${why})` : ""}${run.isUncrossed(edge) ? "; nothing crossed it" : ""}`));
    if (route.text) {
      labels.push(svg("g", { class: `remark ${route.kind}`, transform: `translate(${route.x} ${route.y})` },
        svg("rect", { x: -route.width / 2, y: -9, width: route.width, height: 18, rx: 9 }),
        svg("text", { y: 4 }, route.text),
      ));
    }
    return shape;
  }

  column(x) {
    const width = Math.max(0, ...[...this.boxes.values()].filter((box) => Math.abs(box.x - x) < 1).map((box) => box.width));
    return { width, left: x - width / 2, right: x + width / 2 };
  }

  box(run, node, box, isSmall) {
    const { width, height } = box;
    const undrawn = (edges, x, anchor) => {
      const count = edges.filter((edge) => !this.lines.has(edge)).length;
      return count > 0 && svg("text", { class: "undrawn", x, y: height / 2 - 5, "text-anchor": anchor }, `+${figure(count)}`);
    };
    box.mark = svg("path", { class: "mark", transform: `translate(10 ${isSmall ? 10 : 6})` });
    box.detail = isSmall && svg("text", { class: "detail", x: 12, y: 41 });
    box.bar = svg("rect", { class: "progress", x: 7, y: height - 4.5, height: 2.5, rx: 1.25, width: 0 });
    const classes = `node${run.onPath.has(node) ? " critical" : ""}`;
    const place = `translate(${box.x - width / 2} ${box.y - height / 2})`;
    return svg("g", { class: classes, role: "button", transform: place, click: () => this.page.select(node) },
      svg("title", null, run.ids[node]),
      svg("rect", { class: "halo", x: -4, y: -4, width: width + 8, height: height + 8, rx: 12 }),
      svg("rect", { class: "body", width, height, rx: 8 }),
      box.bar, box.mark, svg("text", { class: "name", x: 32, y: isSmall ? 22.5 : 18.5 }, box.text), box.detail,
      undrawn(run.needs[node], -7, "end"), undrawn(run.neededBy[node], width + 7, "start"),
    );
  }

  legend(run, edges, labels) {
    const key = (text, kind) => html("span", null, svg("svg", { viewBox: "0 0 38 12", "aria-hidden": "true" }, edgeShape([{ x: 1, y: 6 }, { x: 38, y: 6 }], kind)), text);
    fill(
      $("legend"),
      key("correctness", {}), key("cost gate", { gate: true }), key("critical path", { critical: true }),
      edges.some((edge) => run.off.has(edge)) && key("switched off", { off: true }),
      edges.some((edge) => run.isUncrossed(edge)) && key("∅ nothing crossed it", { uncrossed: true }),
      this.picture.querySelector(".lacking") && key("hidden edge", { lacking: true }),
      labels.some((label) => label.matches(".price:not(.uncrossed)")) && html("span", null, html("b", { class: "price" }, "?"), "no evidence, and its delay"),
      this.picture.querySelector(".undrawn") && html("span", null, html("b", null, "+n"), "edges not drawn"),
    );
  }

  get scaleToFit() {
    return Math.min(1, this.frame.clientWidth / this.size.width, this.frame.clientHeight / this.size.height);
  }

  // Scales the picture to fit its frame. One that would be too small to read scrolls instead.
  resize() {
    const { width, height } = this.size;
    const across = Math.min(1, (this.frame.offsetWidth - 2) / width);
    const scale = Math.max(0.62, Math.min(across, Math.max(0.8, TALLEST_GRAPH / height)));
    const wanted = this.scope === "focus" ? 360 : clamp(Math.ceil(height * scale) + 16, 190, TALLEST_GRAPH);
    this.frame.style.height = `${wanted}px`;
    this.zoom(this.scope === "focus" ? Math.max(0.62, Math.min(across, wanted / height)) : scale);
    this.reveal(this.boxes.get(this.page.selected)?.element);
  }

  zoom(scale) {
    const { frame, size } = this;
    const centre = [(frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth, (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight];
    this.scale = clamp(scale, Math.min(this.scaleToFit, 0.4), 2.5);
    this.picture.setAttribute("width", Math.floor(size.width * this.scale));
    this.picture.setAttribute("height", Math.floor(size.height * this.scale));
    frame.scrollTo(centre[0] * frame.scrollWidth - frame.clientWidth / 2, centre[1] * frame.scrollHeight - frame.clientHeight / 2);
  }

  // Scrolls the picture to an element in it, and leaves the page where it is.
  reveal(element) {
    const box = element?.getBoundingClientRect();
    const view = this.frame.getBoundingClientRect();
    if (!box) return;
    const shift = (low, high) => (box[low] < view[low] || box[high] > view[high] ? (box[low] + box[high] - view[low] - view[high]) / 2 : 0);
    this.frame.scrollBy(shift("left", "right"), shift("top", "bottom"));
  }

  // Left and right follow an edge. Up and down stay in the column.
  walk(event) {
    const { run } = this.page;
    const [node, here] = [...this.boxes].find(([, box]) => box.element === event.target) ?? [];
    if (!here) return;
    const column = (side) => [...this.boxes].filter(([, box]) => box.x === here.x && Math.sign(box.y - here.y) === side).map(([other]) => other);
    const ways = {
      ArrowLeft: () => run.needs[node].map((edge) => run.edges.from[edge]),
      ArrowRight: () => run.neededBy[node].map((edge) => run.edges.to[edge]),
      ArrowUp: () => column(-1),
      ArrowDown: () => column(1),
      Enter: () => [node],
    };
    if (!Object.hasOwn(ways, event.key)) return;
    event.preventDefault();
    const distance = (other) => Math.hypot(this.boxes.get(other).x - here.x, this.boxes.get(other).y - here.y);
    const [nearest] = ways[event.key]().filter((other) => this.boxes.has(other)).sort((a, b) => distance(a) - distance(b));
    if (nearest !== undefined) this.page.select(nearest);
  }

  draw({ run }) {
    for (const [node, box] of this.boxes) {
      const state = run.state(node);
      const attempt = run.attemptsOf[node].findLast((attempt) => attempt.first < run.count);
      const share = state === "running" ? (run.time - attempt.start) / (attempt.end - attempt.start) || 0 : 0;
      box.bar.setAttribute("width", share * (box.width - 14));
      if (box.event === run.latest[node]) continue;
      box.event = run.latest[node];
      box.element.dataset.state = state;
      box.element.ariaLabel = `${run.ids[node]}: ${state}${run.onPath.has(node) ? ", on the critical path" : ""}`;
      box.mark.setAttribute("d", GLYPHS[state]);
      const took = run.timed && attempt?.last < run.count && state !== "retrying" && shortDuration(attempt.end - attempt.start);
      const extra = state === "running" ? attempt.number > 1 && `try ${attempt.number}` : took;
      if (box.detail) fill(box.detail, state, extra && ` · ${extra}`);
    }
  }
}
