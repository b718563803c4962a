// The what-if controls. The page sends their changes, and the server simulates them, and says which controls can matter.

const LISTED_CHOICES = 200;

// Resolves once the pointer is released, and the click that follows has been handled.
function endOfClick() {
  return new Promise((resolve) => {
    const listening = new AbortController();
    const end = () => {
      listening.abort();
      setTimeout(resolve);
    };
    for (const type of ["pointerup", "pointercancel", "contextmenu", "keydown"]) addEventListener(type, end, { signal: listening.signal });
  });
}

class WhatIf {
  asked = 0;
  fields = {};
  changes = {};

  constructor(page, form) {
    this.page = page;
    const panel = $("what-if");
    panel.hidden = false;
    panel.addEventListener("submit", (event) => event.preventDefault());
    const number = (least, step, more) => html("input", { type: "number", min: least, step, ...more });
    const options = (pairs) => html("select", null, pairs.map(([value, text = value]) => html("option", { value }, text)));
    const group = (title, ...children) => html("fieldset", null, html("legend", null, title), children);
    const set = (key) => (value) => (this.changes[key] = value);
    const ofNode = (key) => (value) => this.setIn(key, page.run.ids[page.selected], value);
    this.problem = html("pre", { class: "problem", role: "alert", hidden: true });
    this.changeList = html("ul", { class: "changes", "aria-label": "Changes" });
    this.needs = html("div", { class: "switches" });
    this.reset = html("button", { type: "button", click: () => this.ask(() => (this.changes = {})) }, "Reset");
    this.picker = html("select", { id: "control-node", change: () => page.select(+this.picker.value) });
    fill(panel,
      html("header", null, html("h2", null, "What if"), this.reset),
      form.params.length > 0 && group("Parameters", form.params.map((param) => this.parameter(param, options, number))),
      group("Host",
        this.field("profile", "Profile", options(form.profiles.map((name) => [name])), (name) => {
          for (const key of ["workers", "budget", "gates"]) delete this.changes[key];
          this.changes.profile = name;
        }),
        this.field("workers", "Workers", number(1, 1, { placeholder: "unlimited" }), set("workers")),
        this.field("budget", "Budget", number(0, "any", { placeholder: "no limit" }), set("budget")),
        this.field("gates", "Gate policy", options([["honor"], ["race"], ["relax"]]), set("gates")),
      ),
      group("One node",
        html("div", { class: "field" }, html("label", { for: "control-node" }, "Node"), this.picker),
        this.field("duration", "Duration (s)", number(0, "any"), (value) => ofNode("durations")(value ?? undefined)),
        this.field("fail", "Fails", options([["", "never"], ["first", "first attempt"], ["always"]]), (value) => ofNode("fail")(value || undefined)),
        this.field("choice", "Chooses", options([]), (value) => ofNode("choose")(value || undefined)),
        this.needs,
      ),
      group("Failures",
        this.field("attempts", "Attempts", number(1, 1, { max: form.most_attempts, placeholder: "as written" }), set("attempts")),
        this.field("retry_delay", "Retry delay (s)", number(0, "any", { placeholder: "as written" }), set("retry_delay")),
        this.field("fail_fast", "Fail fast", html("input", { type: "checkbox" }), set("fail_fast")),
        this.field("deadline", "Deadline (s)", number(0, "any", { placeholder: "none" }), set("deadline")),
      ),
    );
    // At the foot of the window, they are always in sight and move no control.
    const tray = html("div", { class: "tray" }, this.problem, this.changeList);
    document.body.append(tray);
    trackHeight(tray, "--tray-height");
    document.addEventListener("pointerdown", (event) => {
      // A list's own menu swallows the release.
      if (event.button === 0 && !event.target.closest("select")) this.clickEnded = endOfClick();
    }, true);
  }

  field(key, label, input, change) {
    const reason = html("small", { id: `reason-${key}` });
    configure(input, { id: `control-${key}`, "aria-describedby": reason.id, change: () => {
      if (input.validity.badInput) return this.showError(`${label} takes a number.`);
      const typed = { checkbox: input.checked, number: input.value === "" ? null : input.valueAsNumber };
      this.ask(() => change(input.type in typed ? typed[input.type] : input.value));
    } }, []);
    const element = html("div", { class: "field" }, html("label", { for: input.id }, label), input, reason);
    this.fields[key] = { input, reason, element };
    return element;
  }

  // Values go as text, which the server reads and checks just as it does `--param`.
  parameter({ name, type, choices, min, max, description }, options, number) {
    const kinds = {
      boolean: () => html("input", { type: "checkbox" }),
      integer: () => number(min, 1, { max }),
      number: () => number(min, "any", { max }),
    };
    const input = choices.length && type !== "list" ? options(choices.map((choice) => [`${choice}`])) : (kinds[type]?.() ?? html("input", { type: "text", spellcheck: "false" }));
    const element = this.field(`param-${name}`, name, input, (value) => this.setIn("params", name, value === null ? undefined : `${value}`));
    element.classList.toggle("long", input.type === "text");
    element.title = description ?? "";
    return element;
  }

  // These maps are keyed by the user's ids, which may be any text, `__proto__` too.
  setIn(key, name, value) {
    const map = (this.changes[key] ??= Object.create(null));
    if (value === undefined) delete map[name];
    else map[name] = value;
  }

  switchEdges(edges, isOff) {
    const { ids, edges: { from, to } } = this.page.run;
    this.ask(() => {
      const off = new Set((this.changes.off ?? []).map((pair) => JSON.stringify(pair)));
      for (const edge of edges) off[isOff ? "add" : "delete"](JSON.stringify([ids[from[edge]], ids[to[edge]]]));
      this.changes.off = [...off].map((pair) => JSON.parse(pair));
    });
  }

  async ask(change) {
    change();
    const number = ++this.asked;
    document.body.ariaBusy = true;
    const headers = { "Content-Type": "application/json", "X-Edgewise-Token": new URLSearchParams(location.search).get("token") };
    const answer = await fetch("simulate", { method: "POST", headers, body: JSON.stringify(this.changes) })
      .then((response) => response.json())
      .catch(() => ({ error: "The server does not answer. Is `edgewise view` still running?" }));
    // A press elsewhere commits a typed value. If the answer redrew the page before the release, that click would be lost.
    await this.clickEnded;
    // A later question has made this answer stale.
    if (number !== this.asked) return;
    if (answer.error) this.showError(answer.error);
    else this.page.load(answer);
    document.body.ariaBusy = false;
  }

  showError(message) {
    fill(this.problem, message ?? "", message && html("small", null, "The page shows the last answer that worked."));
    this.problem.hidden = !message;
    document.body.classList.toggle("stale", !!message);
    this.listChanges();
  }

  show(key, value, reason) {
    const field = this.fields[key];
    const { input } = field;
    // An answer to an earlier change must not undo what is being typed now.
    const isTyping = input === document.activeElement && input.value !== field.shown && input.value !== "" && input.matches("[type=text], [type=number]");
    if (input.type === "checkbox") input.checked = value;
    else if (!isTyping) input.value = value ?? "";
    field.shown = input.value;
    input.disabled = !!reason;
    fill(field.reason, reason);
  }

  load({ run }) {
    const { values, disabled, params } = run.controls;
    this.showError(null);
    for (const [key, value] of Object.entries(values)) this.show(key, value, disabled[key]);
    for (const [name, value] of params) if (this.fields[`param-${name}`]) this.show(`param-${name}`, value);
  }

  select({ run, selected: node }) {
    this.picker.closest("fieldset").hidden = node === null;
    if (node === null) return;
    const id = run.ids[node];
    const own = (key) => new Map(run.controls[key]).get(id);
    const near = run.ids.length <= LISTED_CHOICES ? [...run.ids.keys()] : neighbourhood(run, node).nodes;
    fill(this.picker, near.map((other) => html("option", { value: other, selected: other === node }, run.ids[other])));
    const idle = !run.attemptsOf[node].length && "It never starts.";
    const { estimate = 0, choices } = run.about[node] ?? {};
    this.show("duration", run.timed ? estimate : null, run.controls.disabled.duration ?? (own("durations") === undefined && idle));
    this.show("fail", own("fail"), !own("fail") && idle);
    this.fields.choice.element.hidden = !choices;
    fill(this.fields.choice.input, html("option", { value: "" }, "by itself"), (choices ?? []).map((choice) => html("option", { value: choice }, choice)));
    this.show("choice", own("choose"), !own("choose") && idle);

    const focused = [...this.needs.querySelectorAll("input")].indexOf(document.activeElement);
    const toggle = (edge) => html("label", { class: "check" },
      html("input", { type: "checkbox", checked: !run.off.has(edge), change: (event) => this.switchEdges([edge], !event.target.checked) }),
      html("span", null, "needs ", html("b", null, run.ids[run.edges.from[edge]])));
    fill(this.needs, run.needs[node].slice(0, LISTED_CHOICES).map(toggle));
    this.needs.querySelectorAll("input")[focused]?.focus();
  }

  // Changes to single nodes and edges are out of sight once another node is selected, so they are listed.
  listChanges() {
    const { off = [] } = this.changes;
    const item = (text, undo) => html("li", null, html("span", null, text),
      html("button", { type: "button", class: "link", "aria-label": `Undo: ${text}`, click: () => this.ask(undo) }, glyph("failed")));
    const each = (key, say) => Object.entries(this.changes[key] ?? {}).map(([id, value]) => item(`${id} ${say(value)}`, () => this.setIn(key, id, undefined)));
    fill(this.changeList,
      each("durations", (seconds) => `takes ${duration(seconds)}`),
      each("fail", (how) => (how === "always" ? "always fails" : "fails once")),
      each("choose", (choice) => `chooses ${choice}`),
      off.length > 5
        ? item(`${counted(off.length, "edge")} off`, () => (this.changes.off = []))
        : off.map((pair) => item(`${pair.join(" → ")} off`, () => (this.changes.off = off.filter((other) => other !== pair)))),
    );
    this.reset.ariaDisabled = !Object.keys(this.changes).length;
  }
}
