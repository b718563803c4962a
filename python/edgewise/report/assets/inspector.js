// One node as it is at the cursor, and the box that finds it.

const LISTED_EDGES = 8;
const LISTED_MATCHES = 50;

const part = (title, ...children) => html("section", { "data-part": title }, html("h3", null, title), children);
const nothing = (text) => html("p", { class: "quiet" }, text);
const block = (text) => html("pre", { tabindex: 0 }, text);
const facts = (pairs) => html("dl", { class: "facts" },
  pairs.filter(([, value]) => value || value === 0).map(([name, value]) => [html("dt", null, name), html("dd", { "data-fact": name }, value)]));

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

function definitionValue(key, value) {
  if (key === "estimate" || key === "timeout") return duration(value);
  if (key === "run" || key === "call") return html("code", null, Array.isArray(value) ? value.map(shellWord).join(" ") : value);
  return value === true ? "yes" : [value].flat().join(", ");
}

class Inspector {
  constructor(page) {
    this.page = page;
  }

  // The parts that don't depend on the cursor are built once, so that they can be clicked during playback.
  select({ run, selected: node }) {
    this.event = null;
    this.neighbours = [];
    this.now = html("div");
    this.results = html("div");
    if (node === null) return fill($("inspector"), nothing("The plan has no nodes."));
    const { description, ...about } = run.about[node] ?? {};
    fill($("inspector"),
      html("h2", null, run.ids[node]),
      description && nothing(description),
      this.now,
      this.findings(run.findings[node]),
      this.results,
      this.reads(run.reads[node]),
      this.edges(run, "Needs", run.needs[node], run.edges.from),
      this.edges(run, "Needed by", run.neededBy[node], run.edges.to),
      Object.keys(about).length > 0 && part("Definition", facts(Object.entries(about).map(([key, value]) => [key, definitionValue(key, value)]))),
    );
  }

  findings(found) {
    const item = ([code, message, help]) => html("div", { class: "finding" }, html("span", { class: "tag" }, code), html("p", null, withCode(message)), html("small", null, withCode(help)));
    return found && part("Findings", found.map(item));
  }

  reads(reads) {
    if (!reads) return null;
    const item = ([path, kind, declared]) => html("li", null, html("code", null, path), html("span", { class: "quiet" }, declared ? `${kind}, declared` : kind));
    const rest = [reads.more > 0 && `${figure(reads.more)} more in the root`, reads.outside > 0 && `${counted(reads.outside, "path")} outside the root`, reads.partial && "observed only in part"];
    return part("Reads", html("ul", { class: "neighbours" }, reads.listed.map(item)), nothing(rest.filter(Boolean).join(" · ")));
  }

  edges(run, title, edges, ends) {
    if (!edges.length) return part(title, nothing("Nothing"));
    const list = html("ul", { class: "neighbours" });
    const item = (edge) => {
      const { gate, why, when } = run.terms(edge);
      const row = run.audited.get(edge);
      const notes = [
        gate && "cost gate", why, when && `when ${when.join(", ")}`, run.off.has(edge) && "switched off",
        ...(row?.evidence.length === 0 ? [row.uncrossed ? "nothing crossed it" : "no evidence", row.delay > 0 && `delay ${run.format(row.delay)}`] : []),
      ];
      const state = html("span");
      this.neighbours.push({ node: ends[edge], state });
      const visit = () => {
        this.page.select(ends[edge]);
        $("inspector").querySelector(`[data-part="${title}"] button`)?.focus({ preventScroll: true });
      };
      return html("li", null, html("button", { class: "link", click: visit }, run.ids[ends[edge]]), state, html("small", null, notes.filter(Boolean).join(" · ")));
    };
    const more = html("button", { class: "link quiet", click: () => {
      extend(100);
      this.draw(this.page);
    } });
    const extend = (count) => {
      list.append(...edges.slice(list.children.length, list.children.length + count).map(item));
      more.hidden = list.children.length === edges.length;
      fill(more, !more.hidden && `and ${figure(edges.length - list.children.length)} more`);
    };
    extend(LISTED_EDGES);
    return part(title, list, more);
  }

  draw({ run, selected: node }) {
    for (const neighbour of this.neighbours) {
      if (neighbour.event !== run.latest[neighbour.node]) fill(neighbour.state, badge(run.state(neighbour.node)));
      neighbour.event = run.latest[neighbour.node];
    }
    if (node === null || this.event === run.latest[node]) return;
    this.event = run.latest[node];
    const state = run.state(node);
    const attempts = run.attemptsOf[node].filter((attempt) => attempt.first < run.count);
    const last = attempts.at(-1);
    const hasEnded = (attempt) => attempt.last < run.count;
    const when = (attempt) => (run.timed ? `${duration(attempt.start)} to ${hasEnded(attempt) ? duration(attempt.end) : "…"}` : `step ${attempt.start + 1}`);
    const cause = run.cause(this.event) ?? (state === "held" ? "it waits for a gate that it raced" : null);
    const earlier = (attempt) => html("li", null, badge(attempt.outcome, `attempt ${attempt.number}`), html("span", { class: "quiet" }, when(attempt)),
      html("small", null, [`worker ${attempt.worker}`, run.cause(attempt.last)].filter(Boolean).join(" · ")));
    fill(this.now,
      html("p", { class: "standing" }, html("span", { "data-fact": "State" }, badge(state)), run.onPath.has(node) && html("span", { class: "tag" }, "critical path")),
      cause && html("p", { class: "cause", "data-state": state, "data-fact": "Cause" }, withCode(cause)),
      last && facts([["Attempt", last.number], ["Worker", `${last.worker}`], ["Time", when(last)]]),
      last && run.reasons[node] && part("Why it ran", run.reasons[node].map((text) => html("p", null, withCode(text)))),
      attempts.length > 1 && part("Earlier attempts", html("ul", { class: "neighbours" }, attempts.slice(-21, -1).map(earlier))),
    );
    fill(this.results, this.committed(run, node, state), this.logs(run, node, state, attempts.filter(hasEnded)));
    for (const log of this.results.querySelectorAll("[data-part=Log] pre")) log.scrollTop = log.scrollHeight;
  }

  committed(run, node, state) {
    const value = run.values[node];
    const files = run.artifacts[node];
    if (state !== "succeeded" && state !== "cached") {
      const isOpen = ["waiting", "running", "stopping", "retrying", "held"].includes(state);
      return part("Committed", nothing(isOpen ? "Nothing yet" : "Nothing"));
    }
    const file = ([path, digest]) => html("li", null, html("code", null, path), html("code", { class: "quiet", title: digest }, digest.slice(0, 10)));
    return part("Committed",
      value !== undefined && block(value),
      files && html("ul", { class: "neighbours" }, files.listed.map(file), files.more > 0 && html("li", { class: "quiet" }, `and ${figure(files.more)} more`)),
      value === undefined && !files && nothing(run.run_id ? "No value and no files" : "No value in this simulation"),
    );
  }

  logs(run, node, state, ended) {
    if (!run.run_id || run.barriers.has(node)) return null;
    if (run.about[node].interactive) return part("Log", nothing("It is interactive, so no log is kept"));
    const numbers = ended.map((attempt) => attempt.number).concat(state === "cached" ? [0] : []);
    const logs = numbers.filter((number) => run.logs[node]?.[number] !== undefined);
    const log = (number) => [run.attemptsOf[node].length > 1 && html("small", null, `attempt ${number}`), block(run.logs[node][number])];
    return part("Log", logs.length ? logs.flatMap(log) : nothing(numbers.length ? "It printed nothing" : "No attempt has ended"));
  }
}

function containsInOrder(text, pieces) {
  let from = 0;
  for (const piece of pieces) {
    const found = text.indexOf(piece, from);
    if (found < 0) return false;
    from = found + piece.length;
  }
  return true;
}

class Search {
  constructor(page) {
    this.page = page;
    const box = (this.box = $("search"));
    for (const type of ["input", "focus", "click"]) box.addEventListener(type, () => this.list());
    box.addEventListener("blur", () => this.open(false));
    // A press on the list must not take the focus, which would close it before the click.
    $("matches").addEventListener("mousedown", (event) => event.preventDefault());
    box.addEventListener("keydown", (event) => {
      const side = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (side && $("matches").hidden) this.list();
      else if (side) this.point(clamp(this.pointed + side, 0, this.matches.length - 1));
      else if (event.key === "Enter" && this.matches.length) this.choose(this.matches[this.pointed]);
      else if (event.key === "Escape") box.blur();
      else return;
      event.preventDefault();
    });
  }

  // Every word has to match: a part of the id, in which `*` is any text, or `tag:NAME`, or `state:NAME`.
  find(query) {
    const { run } = this.page;
    const fold = (text) => text.normalize().toLowerCase();
    const tests = fold(query).split(/\s+/).map((word) => {
      const [, key, name] = /^(tag|state):(.*)/.exec(word) ?? [];
      const pieces = word.split("*");
      return (node) => containsInOrder(fold(run.ids[node]), pieces)
        || (key === "tag" && run.about[node]?.tags?.some((tag) => fold(tag).startsWith(name)))
        || (key === "state" && run.state(node).startsWith(name));
    });
    const exact = run.ids.indexOf(query);
    const found = [...run.ids.keys()].filter((node) => node !== exact && tests.every((test) => test(node)));
    return exact < 0 ? found : [exact].concat(found);
  }

  list() {
    const { run } = this.page;
    const found = this.find(this.box.value);
    this.matches = found.slice(0, LISTED_MATCHES);
    const option = (node, place) => html("li", { id: `match-${place}`, role: "option", click: () => this.choose(node) }, html("span", null, run.ids[node]), badge(run.state(node)));
    const rest = found.length ? found.length > LISTED_MATCHES && `and ${figure(found.length - LISTED_MATCHES)} more` : "No node matches";
    fill($("matches"), this.matches.map(option), rest && html("li", { class: "quiet", role: "presentation" }, rest));
    this.open(true);
    // On a small screen the list may open below the window's edge.
    $("matches").scrollIntoView({ block: "nearest" });
    this.point(0);
  }

  point(place) {
    this.pointed = place;
    this.matches.forEach((_, other) => ($(`match-${other}`).ariaSelected = other === place));
    this.box.setAttribute("aria-activedescendant", this.matches.length ? `match-${place}` : "");
    $(`match-${place}`)?.scrollIntoView({ block: "nearest" });
  }

  open(isOpen) {
    $("matches").hidden = !isOpen;
    this.box.ariaExpanded = isOpen;
  }

  choose(node) {
    this.open(false);
    this.box.select();
    this.page.select(node);
  }
}
