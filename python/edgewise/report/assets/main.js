// Holds the run and the selection, and tells the panels when either changes.

class Page {
  selected = null;
  // The edges of the audit's row that was clicked last.
  highlighted = new Set();

  constructor({ data, form }) {
    this.player = new Player(this);
    this.whatIf = form && new WhatIf(this, form);
    const panels = [Summary, GraphPanel, TimelinePanel, EventLog, AuditTable, Inspector, Search].map((Panel) => new Panel(this));
    this.panels = [this.player, this.whatIf, ...panels].filter(Boolean);
    this.load(data);
  }

  // A panel may have the methods `load`, `select`, `draw` and `showEdges`.
  notify(method) {
    for (const panel of this.panels) panel[method]?.(this);
  }

  // A run opens at its end, so that the result shows first.
  load(data) {
    const kept = data.ids.indexOf(this.run?.ids[this.selected]);
    this.run = new Run(data);
    this.selected = kept < 0 ? this.run.initialNode : kept;
    this.highlighted = new Set();
    this.notify("load");
    this.select(this.selected);
  }

  select(node, edges = []) {
    this.selected = node;
    this.highlighted = new Set(edges);
    this.notify("select");
    this.draw();
  }

  // Selects the node that the edges have in common, or else the first one's dependent.
  showEdges(edges) {
    const { from, to } = this.run.edges;
    const isFanOut = edges.length > 1 && edges.every((edge) => from[edge] === from[edges[0]]);
    this.select((isFanOut ? from : to)[edges[0]], edges);
    this.notify("showEdges");
  }

  move(how) {
    this.player.pause();
    how(this.run);
    this.draw();
  }

  draw() {
    this.notify("draw");
  }
}

new Page(JSON.parse($("data").textContent));
