// Holds the story and the selection, and tells the panels when either changes.

class Page {
  selected = null;

  constructor({ story, offer }) {
    this.player = new Player(this);
    this.whatIf = offer && new WhatIf(this, offer);
    const panels = [Summary, GraphPanel, Timeline, EventLog, AuditTable, Inspector, Search].map((Panel) => new Panel(this));
    this.panels = [this.player, this.whatIf, ...panels].filter(Boolean);
    this.load(story);
  }

  tell(what) {
    for (const panel of this.panels) panel[what]?.(this);
  }

  // A story opens at its end, so that the result shows first.
  load(data) {
    const kept = data.ids.indexOf(this.story?.ids[this.selected]);
    this.story = new Story(data);
    this.selected = kept < 0 ? this.story.firstConcern : kept;
    this.tell("load");
    this.select(this.selected);
  }

  select(node) {
    this.selected = node;
    this.tell("select");
    this.draw();
  }

  move(how) {
    this.player.pause();
    how(this.story);
    this.draw();
  }

  draw() {
    this.tell("draw");
  }
}

new Page(JSON.parse($("data").textContent));
