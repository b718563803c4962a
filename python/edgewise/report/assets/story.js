// What happened, and a cursor in it. The page only replays the scheduler's events: it decides nothing.

class Story {
  constructor(data) {
    Object.assign(this, data);
    const size = this.ids.length;
    const rows = () => Array.from({ length: size }, () => []);
    // By node: the edges into it, the edges out of it, and its attempts.
    [this.needs, this.neededBy, this.attemptsOf] = [rows(), rows(), rows()];
    this.edges.to.forEach((node, edge) => this.needs[node].push(edge));
    this.edges.from.forEach((node, edge) => this.neededBy[node].push(edge));
    this.attempts = data.attempts.map(([first, last, outcome]) => {
      const [node, number, worker, start] = ["node", "attempt", "worker", "time"].map((key) => this.events[key][first]);
      const attempt = { node, number, worker, first, last, outcome, start, end: this.events.time[last] ?? this.end };
      this.attemptsOf[node].push(attempt);
      return attempt;
    });
    this.off = new Set(data.off);
    this.onPath = new Map(this.critical.map((node, place) => [node, place]));
    this.ranked = (this.audit?.rows ?? []).map(([edge, delay, evidence, advice, reason, implied, conditional, relaxable]) =>
      ({ edge, delay, evidence, advice, reason, implied: !!implied, conditional: !!conditional, relaxable: !!relaxable }));
    this.audited = new Map(this.ranked.map((row) => [row.edge, row]));

    // The cursor has passed `count` events. Moving it costs only the events in between.
    this.length = this.events.time.length;
    this.latest = new Int32Array(size).fill(-1);
    this.before = new Int32Array(this.length);
    this.tally = { ...Object.fromEntries(STATES.map((state) => [state, 0])), waiting: size };
    this.count = 0;
    this.moveTo(this.length, this.end);
  }

  eventKind(event) {
    return this.events.kinds[this.events.kind[event]];
  }

  stateAfter(event) {
    const kind = event < 0 ? "waiting" : this.eventKind(event);
    return kind === "started" ? "running" : kind;
  }

  state(node) {
    return this.stateAfter(this.latest[node]);
  }

  cause(event) {
    return this.texts[this.events.cause[event]];
  }

  moveTo(count, time) {
    const set = (node, event) => {
      this.tally[this.state(node)]--;
      this.latest[node] = event;
      this.tally[this.state(node)]++;
    };
    for (; this.count < count; this.count++) {
      const node = this.events.node[this.count];
      this.before[this.count] = this.latest[node];
      set(node, this.count);
    }
    while (this.count > count) set(this.events.node[--this.count], this.before[this.count]);
    this.time = time;
  }

  seek(time) {
    this.moveTo(countWhile(this.length, (event) => this.events.time[event] <= time), time);
  }

  pass(count) {
    count = clamp(count, 0, this.length);
    this.moveTo(count, count === this.length ? this.end : (this.events.time[count - 1] ?? 0));
  }

  get isOver() {
    return this.count === this.length;
  }

  span(amount) {
    return this.timed ? duration(amount) : `${amount < 0 ? "−" : ""}${counted(Math.floor(Math.abs(amount)), "step")}`;
  }

  terms(edge) {
    return this.edges.terms[edge] ?? {};
  }

  isCritical(edge) {
    return this.onPath.get(this.edges.from[edge]) + 1 === this.onPath.get(this.edges.to[edge]) && !this.off.has(edge);
  }

  // The node that a reader would ask about first: a failure, the result, or what holds others up.
  get firstConcern() {
    const troubled = ["failed", "cancelled", "unfunded"].map((kind) => this.events.kind.indexOf(this.events.kinds.indexOf(kind)));
    const costly = this.audit?.groups[0]?.edges[0] ?? this.ranked.find((row) => row.relaxable && row.delay > 0)?.edge;
    const last = this.critical.at(-1) ?? (this.ids.length ? 0 : null);
    return this.events.node[troubled.find((event) => event >= 0)] ?? (last in this.values ? last : this.edges.from[costly]) ?? last;
  }
}
