// The audit table: what crosses each edge, and what it costs.

const AUDIT_ROWS = 8;
const LISTED_EVIDENCE = 4;

const byDelay = (a, b) => (b.delay ?? -Infinity) - (a.delay ?? -Infinity) || 0;
const noEvidence = () => html("span", { class: "bare" }, html("b", { class: "price" }, "?"), "none found");
const nothingCrossed = () => html("span", { class: "bare" }, html("b", { class: "price" }, "∅"), "nothing crossed it");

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

  load({ run, whatIf }) {
    const { audit } = run;
    $("audit-card").hidden = !run.ranked.length;
    if (!audit) return;
    const bare = run.ranked.filter((row) => !row.evidence.length);
    if (!this.isLoaded) {
      // A long list starts with only the edges that have no evidence.
      $("audit-bare").checked = run.ranked.length > 3 * AUDIT_ROWS && bare.length > 0 && bare.length < run.ranked.length;
      this.isLoaded = true;
    }
    const singles = $("audit-bare").checked ? bare : run.ranked;
    // Groups cost more than their edges, and must not crowd those out.
    const listed = [...audit.groups.slice(0, this.most), ...singles.slice(0, this.most)].sort(byDelay);
    const left = audit.groups.length + singles.length - listed.length;
    const longest = Math.max(run.ranked[0]?.delay ?? 0, audit.groups[0]?.delay ?? 0);
    const headings = ["Edge", "Delay", "Evidence", "Suggestion", whatIf && "What if"].filter(Boolean);
    const focused = document.activeElement.dataset.key;
    fill($("audit"),
      html("thead", null, html("tr", null, headings.map((text) => html("th", { scope: "col" }, text)))),
      html("tbody", null, listed.map((row) => this.row(row, longest))),
    );
    [...$("audit").querySelectorAll("[data-key]")].find((button) => button.dataset.key === focused)?.focus({ preventScroll: true });
    fill($("audit-summary"), `${figure(audit.bare)} of ${counted(audit.count, "edge")} without evidence`);
    $("audit-more").hidden = left === 0;
    fill($("audit-more"), `Show more (${figure(left)} left)`);
    fill($("audit-notes"), audit.notes.map((note) => html("p", null, withCode(note))));
  }

  // A row is for one edge, or for a group, which has `edges`.
  row(row, longest) {
    const { run, whatIf } = this.page;
    const edges = row.edges ?? [row.edge];
    const key = row.edges ? `group ${run.audit.groups.indexOf(row)}` : `edge ${row.edge}`;
    const name = row.isAll ? "All that may be relaxed" : `${this.ends(edges, "from")} → ${this.ends(edges, "to")}`;
    const advice = row.advice === null ? html("b", { class: "quiet" }, "keep") : html("b", null, run.texts[row.advice]);
    const show = () => {
      // A drag that selects text in the row ends with a click too.
      if (getSelection().isCollapsed) this.page.showEdges(edges);
    };
    return html("tr", { click: show },
      html("td", null, html("button", { class: "link", title: "Show in the graph", "data-key": `show ${key}` }, name), html("small", null, this.kind(row))),
      html("td", { class: "delay" }, this.delay(row, longest)),
      html("td", { class: "evidence" }, row.uncrossed ? nothingCrossed() : this.evidence(row.evidence ?? [])),
      html("td", { class: "advice" }, advice, html("small", null, withCode(run.texts[row.reason]))),
      whatIf && html("td", { class: "switch" }, this.switchButton(edges, key)),
    );
  }

  ends(edges, side) {
    const { run } = this.page;
    const nodes = [...new Set(edges.map((edge) => run.edges[side][edge]))];
    return nodes.length === 1 ? run.ids[nodes[0]] : counted(nodes.length, "node");
  }

  kind(row) {
    if (row.edges) return `${counted(row.edges.length, "edge")} together`;
    const intent = this.page.run.terms(row.edge).gate ? "cost gate" : "correctness";
    return row.implied ? `${intent} · implied by another path` : intent;
  }

  delay(row, longest) {
    if (row.delay === null) return html("span", { class: "quiet" }, "not priced");
    const text = [this.page.run.format(row.delay), row.conditional && "*"];
    if (row.delay <= 0) return html("span", { class: "quiet" }, text);
    const meter = html("i", { class: "meter" });
    meter.style.width = `${(64 * row.delay) / longest}px`;
    return [html("b", null, text), meter];
  }

  evidence(found) {
    if (!found.length) return noEvidence();
    const listed = found.slice(0, LISTED_EVIDENCE).map((text) => html("div", null, withCode(this.page.run.texts[text])));
    return [...listed, found.length > listed.length && `and ${found.length - listed.length} more`];
  }

  switchButton(edges, key) {
    const isOff = edges.every((edge) => this.page.run.off.has(edge));
    const click = (event) => {
      event.stopPropagation();
      this.page.whatIf.switchEdges(edges, !isOff);
    };
    return html("button", { "data-key": key, click }, isOff ? "Restore" : "Try without");
  }
}
