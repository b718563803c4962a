// The event log. Only the rows in sight exist, so its length costs nothing.

const ROW = 28;
const ROWS_IN_SIGHT = 11;
// Browsers limit an element's height.
const TALLEST_LIST = 8e6;

class EventLog {
  constructor(page) {
    this.page = page;
    this.frame = $("events");
    this.rows = Array.from({ length: ROWS_IN_SIGHT }, (_, place) => html("div", { class: "event", click: () => this.visit(this.top + place) }));
    fill(this.frame.querySelector(".rows"), this.rows);
    this.frame.addEventListener("scroll", () => this.paint());
    this.frame.addEventListener("keydown", (event) => {
      const side = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!side) return;
      event.preventDefault();
      this.visit(clamp(this.passed - 1 + side, 0, this.length - 1));
    });
    $("events-own").addEventListener("change", () => {
      this.load(page);
      this.draw(page);
    });
  }

  visit(row) {
    const event = this.eventAt(row);
    if (row < 0 || row >= this.length) return;
    this.page.move((story) => story.pass(event + 1));
    this.page.select(this.page.story.events.node[event]);
  }

  eventAt(row) {
    return this.own ? this.own[row] : row;
  }

  get passed() {
    return countWhile(this.length, (row) => this.eventAt(row) < this.page.story.count);
  }

  load({ story, selected }) {
    this.own = $("events-own").checked ? story.events.node.flatMap((node, event) => (node === selected ? [event] : [])) : null;
    this.length = this.own?.length ?? story.length;
    this.hidden = Math.max(0, this.length - ROWS_IN_SIGHT);
    this.pitch = Math.min(ROW, TALLEST_LIST / this.length);
    const height = (this.length - this.hidden) * ROW;
    this.frame.style.height = `${height}px`;
    this.frame.firstElementChild.style.height = `${height + Math.ceil(this.hidden * this.pitch)}px`;
    this.count = null;
  }

  select(page) {
    if (this.own) this.load(page);
    this.shown = null;
  }

  get top() {
    return Math.min(Math.round(this.frame.scrollTop / this.pitch), this.hidden);
  }

  draw({ story }) {
    if (this.count !== story.count) {
      const [current, top] = [this.passed - 1, this.top];
      if (current < top || current >= top + ROWS_IN_SIGHT) this.frame.scrollTop = (current - ROWS_IN_SIGHT + 3) * this.pitch;
      fill($("events-summary"), `${figure(story.count)} of ${counted(story.length, "event")}`);
      [this.count, this.shown] = [story.count, null];
    }
    if (this.shown === null) this.paint();
  }

  paint() {
    const { story, selected } = this.page;
    const top = (this.shown = this.top);
    this.rows.forEach((row, place) => {
      row.hidden = top + place >= this.length;
      if (row.hidden) return;
      const event = this.eventAt(top + place);
      const [time, node, attempt, worker] = ["time", "node", "attempt", "worker"].map((key) => story.events[key][event]);
      const cell = (text, kind) => html("span", { class: kind, title: text }, text);
      row.classList.toggle("coming", event >= story.count);
      row.ariaCurrent = event === story.count - 1;
      fill(row,
        cell(story.span(time), "time"), badge(story.stateAfter(event), story.eventKind(event)),
        cell(story.ids[node], node === selected ? "own" : null),
        cell([worker !== null && `worker ${worker}`, attempt > 1 && `attempt ${attempt}`, story.cause(event)].filter(Boolean).join(" · "), "quiet"),
      );
    });
  }
}
