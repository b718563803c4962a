// The masthead, and the count of nodes in each state.

class Summary {
  constructor(page) {
    $("theme").append(glyph("theme"));
    const system = matchMedia("(prefers-color-scheme: dark)");
    const apply = (isDark) => {
      document.documentElement.dataset.theme = isDark ? "dark" : "light";
      if (page.story) page.draw();
    };
    $("theme").addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
    system.addEventListener("change", () => apply(system.matches));
    apply(system.matches);
  }

  load({ story }) {
    const { profile } = story;
    // What-if answers are compared with the first.
    const first = (this.first ??= { end: story.end, verdict: story.verdict });
    const change = story.end - first.end;
    const word = first.verdict === story.verdict ? (change < 0 ? "sooner" : "later") : change < 0 ? "shorter" : "longer";
    const busy = story.attempts.reduce((sum, attempt) => sum + attempt.end - attempt.start, 0);
    const share = story.end && profile.workers ? `${Math.round((100 * busy) / story.end / profile.workers)}% busy` : null;
    const most = story.attempts.reduce((most, attempt) => Math.max(most, attempt.worker + 1), 0);
    const troubled = ["failed", "cancelled", "blocked", "unfunded"].filter((state) => story.tally[state]);
    const isCutShort = !story.run_id && story.critical.some((node) => story.state(node) !== "succeeded");
    const tile = (name, value, note) => html("div", null, html("dt", null, name), html("dd", { "data-figure": name }, value), html("dd", { class: "quiet" }, note));
    fill(
      $("figures"),
      tile("Verdict", badge(story.verdict), troubled.map((state) => `${figure(story.tally[state])} ${state}`).join(", ") || counted(story.ids.length, "node")),
      tile("Makespan", story.span(story.end), change ? html("b", null, `${story.span(Math.abs(change))} ${word}`) : story.run_id ? "measured" : "modelled"),
      tile("Critical path", story.span(story.critical_length), [counted(story.critical.length, "node"), isCutShort && ", if all succeed"]),
      tile("Workers", profile.workers ? figure(profile.workers) : "unlimited", share ?? `${figure(most)} at once`),
      (story.spent > 0 || profile.budget !== null) && tile("Spent", figure(story.spent), profile.budget === null ? "no limit" : `of ${figure(profile.budget)}`),
    );
    fill($("kind"), story.run_id ? `Run ${story.run_id}` : "Simulation");
    fill($("title"), story.title);
    const setting = [counted(story.ids.length, "node"), counted(story.edges.to.length, "edge"), `profile ${profile.name}`, `gates: ${profile.gates}`];
    fill($("setting"), setting.join(" · "));
    fill($("notice"), spoken(story.notes.join(" ")));
    $("notice").hidden = !story.notes.length;
    const short = ([name, hex]) => html("span", { title: hex }, `${name} `, html("code", null, hex.slice(0, 12)), " ");
    fill($("fingerprints"), Object.entries(story.fingerprints).map(short));
  }

  draw({ story }) {
    const item = (state) => html("li", null, badge(state, `${figure(story.tally[state])} ${state}`));
    fill($("tally"), STATES.filter((state) => story.tally[state]).map(item));
  }
}
