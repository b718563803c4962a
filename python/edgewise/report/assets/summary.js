// The masthead, and the count of nodes in each state.

const EDITED = "The graph file, its settings or its timings changed after this page was loaded. "
  + "These figures include that edit, so they are not compared with the first. Reload the page to compare again.";

class Summary {
  constructor(page) {
    $("theme").append(glyph("theme"));
    const system = matchMedia("(prefers-color-scheme: dark)");
    const apply = (isDark) => {
      document.documentElement.dataset.theme = isDark ? "dark" : "light";
      if (page.run) page.draw();
    };
    $("theme").addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
    system.addEventListener("change", () => apply(system.matches));
    apply(system.matches);
  }

  load({ run }) {
    const { profile } = run;
    // What-if answers are compared with the first, unless the graph has been edited since.
    const first = (this.first ??= { end: run.end, verdict: run.verdict, revision: run.revision });
    const isEdited = run.revision !== first.revision;
    const change = isEdited ? 0 : run.end - first.end;
    const [less, more] = first.verdict === run.verdict ? ["sooner", "later"] : ["shorter", "longer"];
    const basis = run.run_id ? "measured" : "modelled";
    const busy = run.attempts.reduce((sum, attempt) => sum + attempt.end - attempt.start, 0);
    const share = run.end && profile.workers ? `${Math.round((100 * busy) / run.end / profile.workers)}% busy` : null;
    const most = run.attempts.reduce((most, attempt) => Math.max(most, attempt.worker + 1), 0);
    const troubled = ["failed", "cancelled", "blocked", "unfunded"].filter((state) => run.tally[state]);
    const pathNodes = run.critical.filter((node) => !run.barriers.has(node));
    const findingCount = Object.values(run.findings).flat().length;
    const troubles = troubled.map((state) => `${figure(run.tally[state])} ${state}`).concat(findingCount ? counted(findingCount, "finding") : []);
    const tile = (name, value, note) => html("div", null, html("dt", null, name), html("dd", { "data-figure": name }, value), html("dd", { class: "quiet" }, note));
    fill(
      $("figures"),
      tile("Verdict", badge(run.verdict), troubles.join(", ") || counted(run.workCount, "node")),
      tile("Makespan", run.format(run.end), change ? html("b", null, `${run.format(Math.abs(change))} ${change < 0 ? less : more}`) : basis),
      tile("Critical path", run.format(run.critical_length), counted(pathNodes.length, "node")),
      tile("Workers", profile.workers ? figure(profile.workers) : "unlimited", share ?? `${figure(most)} at once`),
      (run.spent > 0 || profile.budget !== null) && tile("Spent", figure(run.spent), profile.budget === null ? "no limit" : `of ${figure(profile.budget)}`),
    );
    fill($("kind"), run.run_id ? `Run ${run.run_id}` : "Simulation");
    fill($("title"), run.title);
    const setting = [counted(run.workCount, "node"), counted(run.edges.to.length, "edge"), `profile ${profile.name}`, `gates: ${profile.gates}`];
    fill($("setting"), setting.join(" · "));
    const notes = isEdited ? [EDITED, ...run.notes] : run.notes;
    fill($("notice"), withCode(notes.join(" ")));
    $("notice").hidden = !notes.length;
    const short = ([name, hex]) => html("span", { title: hex }, `${name} `, html("code", null, hex.slice(0, 12)), " ");
    fill($("fingerprints"), Object.entries(run.fingerprints).map(short));
  }

  draw({ run }) {
    const item = (state) => html("li", null, badge(state, `${figure(run.tally[state])} ${state}`));
    fill($("tally"), STATES.filter((state) => run.tally[state]).map(item));
  }
}
