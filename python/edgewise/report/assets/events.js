// The event log. Only the rows in sight exist, so its length costs nothing.

const ROWS_IN_SIGHT = 11;
// In a log narrower than this, a row has a second line for its cause.
const NARROW_LOG = 620;
const ROW_HEIGHTS = { wide: 28, narrow: 46 };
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
      this.visit(clamp(page.run.countPassed(this.events) - 1 + side, 0, this.events.length - 1));
    });
    const reload = () => {
      this.load(page);
      this.draw(page);
    };
    $("events-own").addEventListener("change", reload);
    addEventListener("resize", () => this.isNarrow !== this.frame.classList.contains("narrow") && reload());
  }

  get isNarrow() {
    return this.frame.offsetWidth < NARROW_LOG;
  }

  // The index of the first row in sight.
  get top() {
    return Math.min(Math.round(this.frame.scrollTop / this.pixelsPerRow), this.outOfSight);
  }

  visit(row) {
    const event = this.events[row];
    if (event === undefined) return;
    this.page.move((run) => run.pass(event + 1));
    this.page.select(this.page.run.events.node[event]);
  }

  load({ run, selected }) {
    const isOwn = (event) => run.events.node[event] === selected;
    this.events = $("events-own").checked ? [...run.events.node.keys()].filter(isOwn) : run.workEvents;
    const rowHeight = ROW_HEIGHTS[this.isNarrow ? "narrow" : "wide"];
    this.frame.classList.toggle("narrow", this.isNarrow);
    this.frame.style.setProperty("--row-height", `${rowHeight}px`);
    this.frame.style.setProperty("--time-width", `${run.timeWidth}ch`);
    this.outOfSight = Math.max(0, this.events.length - ROWS_IN_SIGHT);
    this.pixelsPerRow = Math.min(rowHeight, TALLEST_LIST / this.events.length);
    const height = (this.events.length - this.outOfSight) * rowHeight;
    this.frame.style.height = `${height}px`;
    this.frame.firstElementChild.style.height = `${height + Math.ceil(this.outOfSight * this.pixelsPerRow)}px`;
    this.drawnCount = null;
  }

  select(page) {
    if ($("events-own").checked) this.load(page);
    this.isPainted = false;
  }

  draw({ run }) {
    if (this.drawnCount !== run.count) {
      const current = run.countPassed(this.events) - 1;
      const isInSight = current >= this.top && current < this.top + ROWS_IN_SIGHT;
      if (!isInSight) this.frame.scrollTop = (current - ROWS_IN_SIGHT + 3) * this.pixelsPerRow;
      fill($("events-summary"), `${figure(run.countPassed())} of ${counted(run.workEvents.length, "event")}`);
      this.drawnCount = run.count;
      this.isPainted = false;
    }
    if (!this.isPainted) this.paint();
  }

  paint() {
    const { run, selected } = this.page;
    const { top } = this;
    const current = run.countPassed(this.events) - 1;
    const cell = (text, kind) => html("span", { class: kind, title: text }, text);
    this.rows.forEach((row, place) => {
      const event = this.events[top + place];
      row.hidden = event === undefined;
      if (row.hidden) return;
      const [time, node, attempt, worker] = ["time", "node", "attempt", "worker"].map((key) => run.events[key][event]);
      // The cause comes first, since the end of the text may not fit.
      const details = [run.cause(event), worker !== null && `worker ${worker}`, attempt > 1 && `attempt ${attempt}`];
      row.classList.toggle("coming", event >= run.count);
      row.ariaCurrent = top + place === current;
      fill(row,
        cell(run.format(time), "time"),
        badge(run.stateAfter(event), run.eventKind(event)),
        cell(run.ids[node], node === selected ? "own" : null),
        cell(details.filter(Boolean).join(" · "), "quiet"),
      );
    });
    this.isPainted = true;
  }
}
