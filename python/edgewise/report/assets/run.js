// A run or a simulation, and a cursor in its events. The page only replays the scheduler's events: it decides nothing.

class Run {
  constructor(data) {
    Object.assign(this, data);
    const size = this.ids.length;
    const rows = () => Array.from({ length: size }, () => []);
    // By node: the edges into it, the edges out of it, and its attempts.
    this.needs = rows();
    this.neededBy = rows();
    this.attemptsOf = rows();
    this.edges.to.forEach((node, edge) => this.needs[node].push(edge));
    this.edges.from.forEach((node, edge) => this.neededBy[node].push(edge));
    this.attempts = data.attempts.map(([first, last, outcome]) => {
      const [node, number, worker, start] = ["node", "attempt", "worker", "time"].map((key) => this.events[key][first]);
      const attempt = { node, number, worker, first, last, outcome, start, end: this.events.time[last] ?? this.end };
      this.attemptsOf[node].push(attempt);
      return attempt;
    });
    this.off = new Set(data.off);
    // Barriers are drawn, but are no work: they are in no count, and their events are passed over.
    this.barriers = new Set(data.barriers);
    this.workCount = size - this.barriers.size;
    this.workEvents = [...this.events.node.keys()].filter((event) => !this.isBarrierEvent(event));
    this.onPath = new Map(this.critical.map((node, place) => [node, place]));
    this.ranked = (this.audit?.rows ?? []).map(([edge, delay, evidence, advice, reason, implied, conditional, relaxable, uncrossed]) =>
      ({ edge, delay, evidence, advice, reason, implied: !!implied, conditional: !!conditional, relaxable: !!relaxable, uncrossed: !!uncrossed }));
    this.audited = new Map(this.ranked.map((row) => [row.edge, row]));

    // The cursor has passed `count` events. Moving it costs only the events in between.
    this.length = this.events.time.length;
    this.latest = new Int32Array(size).fill(-1);
    this.before = new Int32Array(this.length);
    this.tally = { ...Object.fromEntries(STATES.map((state) => [state, 0])), waiting: this.workCount };
    this.count = 0;
    this.moveTo(this.length, this.end);
  }

  eventKind(event) {
    return this.events.kinds[this.events.kind[event]];
  }

  isBarrierEvent(event) {
    return this.barriers.has(this.events.node[event]);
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
      const weight = this.barriers.has(node) ? 0 : 1;
      this.tally[this.state(node)] -= weight;
      this.latest[node] = event;
      this.tally[this.state(node)] += weight;
    };
    for (; this.count < count; this.count++) {
      const node = this.events.node[this.count];
      this.before[this.count] = this.latest[node];
      set(node, this.count);
    }
    while (this.count > count) {
      this.count--;
      set(this.events.node[this.count], this.before[this.count]);
    }
    this.time = time;
  }

  seek(time) {
    this.moveTo(countWhile(this.length, (event) => this.events.time[event] <= time), time);
  }

  pass(count) {
    count = clamp(count, 0, this.length);
    this.moveTo(count, count === this.length ? this.end : (this.events.time[count - 1] ?? 0));
  }

  // How many of the events that are listed lie before the cursor.
  countPassed(events = this.workEvents) {
    return countWhile(events.length, (index) => events[index] < this.count);
  }

  // Moves by a number of events, not counting those of barriers.
  step(by) {
    const passed = this.countPassed() + by;
    this.pass(passed <= 0 ? 0 : (this.workEvents[passed] ?? this.length));
  }

  get isOver() {
    return this.count === this.length;
  }

  // A time or a delay, in seconds or in steps.
  format(amount) {
    return this.timed ? duration(amount) : `${amount < 0 ? "−" : ""}${counted(Math.floor(Math.abs(amount)), "step")}`;
  }

  // The most characters that `format` takes for a time in this run.
  get timeWidth() {
    if (!this.timed) return Math.max(this.format(this.end).length, 7);
    if (this.end < 59.95) return 7;
    return this.end < 3599.5 ? 11 : figure(Math.round(this.end / 3600)).length + 14;
  }

  terms(edge) {
    return this.edges.terms[edge] ?? {};
  }

  isUncrossed(edge) {
    return this.audited.get(edge)?.uncrossed ?? false;
  }

  isCritical(edge) {
    return this.onPath.get(this.edges.from[edge]) + 1 === this.onPath.get(this.edges.to[edge]) && !this.off.has(edge);
  }

  // The node that a reader would ask about first: a failure, a finding, the result, or what holds others up.
  get initialNode() {
    for (const kind of ["failed", "cancelled", "unfunded"]) {
      const event = this.workEvents.find((event) => this.eventKind(event) === kind);
      if (event !== undefined) return this.events.node[event];
    }
    const [withFinding] = Object.keys(this.findings);
    if (withFinding !== undefined) return Number(withFinding);
    const last = this.critical.at(-1) ?? (this.ids.length ? 0 : null);
    if (last in this.values) return last;
    const costly = this.audit?.groups[0]?.edges[0] ?? this.ranked.find((row) => row.relaxable && row.delay > 0)?.edge;
    return this.edges.from[costly] ?? last;
  }
}
