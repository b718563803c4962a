// The audit table: what crosses each edge, and what it costs.

const AUDIT_ROWS = 8;

class AuditTable {
  most = AUDIT_ROWS;

  constructor(page) {
    this.page = page;
    $("audit-bare").addEventListener("change", () => this.load(page));
    $("audit-more").addEventListener("click", () => {
      this.most += 100;
      this.load(page);
    });
  }

  load({ story, whatIf }) {
    const { audit, texts } = story;
    $("audit-card").hidden = !story.ranked.length;
    if (!audit) return;
    const bare = story.ranked.filter((row) => !row.evidence.length);
    // In a long list, the edges that nothing accounts for are the news.
    if (!this.isLoaded) $("audit-bare").checked = story.ranked.length > 3 * AUDIT_ROWS && bare.length > 0 && bare.length < story.ranked.length;
    this.isLoaded = true;
    const listed = $("audit-bare").checked ? bare : story.ranked;
    const longest = Math.max(story.ranked[0]?.delay ?? 0, ...audit.groups.map((group) => group.delay));
    const name = (node) => html("button", { class: "link", click: () => this.page.select(node) }, story.ids[node]);
    const ends = (edges, side) => {
      const nodes = new Set(edges.map((edge) => story.edges[side][edge]));
      return nodes.size === 1 ? name([...nodes][0]) : counted(nodes.size, "node");
    };
    const delay = (row) => {
      if (row.delay === null) return html("span", { class: "quiet" }, "not priced");
      const meter = html("i", { class: "meter" });
      meter.style.width = `${(64 * row.delay) / longest}px`;
      return [html(row.delay > 0 ? "b" : "span", { class: row.delay > 0 ? null : "quiet" }, story.span(row.delay), row.conditional && "*"), row.delay > 0 && meter];
    };
    const toggle = (edges, key) => {
      const isOff = edges.every((edge) => story.off.has(edge));
      return html("button", { "data-key": key, click: () => whatIf.switchEdges(edges, !isOff) }, isOff ? "Restore" : "Try without");
    };
    const line = (row, edges, kind, evidence, key) => html("tr", null,
      html("td", null, html("div", { class: "ends" }, row.isAll ? html("b", null, "All that may be relaxed") : [ends(edges, "from"), " → ", ends(edges, "to")]), html("small", null, kind)),
      html("td", { class: "delay" }, delay(row)),
      html("td", null, evidence),
      html("td", null, texts[row.advice] && html("b", { class: texts[row.advice] === "keep" && "quiet" }, texts[row.advice]), html("small", null, spoken(texts[row.reason]))),
      whatIf && html("td", null, toggle(edges, key)),
    );
    const none = () => html("span", { class: "bare" }, html("b", { class: "price" }, "?"), "none found");
    const single = (row) => line(row, [row.edge],
      [story.terms(row.edge).gate ? "cost gate" : "correctness", row.implied && " · implied by another path"],
      row.evidence.length ? row.evidence.slice(0, 4).map((text) => html("div", null, spoken(texts[text]))).concat(row.evidence.length > 4 && `and ${row.evidence.length - 4} more`) : none(),
      `edge ${row.edge}`);
    const group = (row, at) => line(row, row.edges, `${counted(row.edges.length, "edge")} together`, none(), `group ${at}`);
    const headings = ["Edge", "Delay", "Evidence", "Suggestion"].map((text) => html("th", { scope: "col" }, text));
    const ranked = [...audit.groups.slice(0, this.most / 4).map((row, at) => [row, group(row, at)]), ...listed.slice(0, this.most).map((row) => [row, single(row)])];
    const focused = document.activeElement.dataset.key;
    fill($("audit"),
      html("thead", null, html("tr", null, headings, whatIf && html("th", { scope: "col" }, "What if"))),
      html("tbody", null, ranked.sort(([a], [b]) => (b.delay ?? -Infinity) - (a.delay ?? -Infinity) || 0).map(([, element]) => element)),
    );
    [...$("audit").querySelectorAll("[data-key]")].find((button) => button.dataset.key === focused)?.focus({ preventScroll: true });
    fill($("audit-summary"), `${figure(audit.bare)} of ${counted(audit.count, "edge")} without evidence`);
    $("audit-more").hidden = listed.length <= this.most;
    fill($("audit-more"), `Show more (${figure(listed.length - this.most)} left)`);
    fill($("audit-notes"), audit.notes.map((note) => html("p", null, spoken(note))));
  }
}
