// The table of methods, and the callers, callees and hot lines of the chosen one.
import { byId, element, muted } from "./dom.js";
import { formatCount, formatPoints, formatShare, formatWeight } from "./format.js";
import { KERNEL_KIND, ROOT_KIND } from "./palette.js";
import { isEmpty } from "./scope.js";
import { methodFacts } from "./tooltip.js";

/**
 * @typedef {import("./scope.js").Scope} Scope
 * @typedef {import("./scope.js").Amount} Amount
 */

const ROWS_AT_ONCE = 100;
const DETAIL_ROWS = 6;

/**
 * @param {Scope} scope
 * @param {Amount} amount
 * @param {number} longest The measure that fills the cell's bar.
 */
function shareCell(scope, amount, longest) {
  const measure = scope.measure(amount);
  const cell = element(
    "td",
    { className: "share" },
    scope.compared ? formatPoints(measure) : formatShare(measure),
  );
  cell.style.setProperty("--share", `${(100 * Math.abs(measure)) / (longest || 1)}%`);
  if (scope.compared) {
    const real = scope.isReal(amount);
    const colour = measure > 0 ? "grew" : "shrank";
    cell.title = `${formatShare(scope.shareBefore(amount))} → ${formatShare(scope.share(amount))}${real ? "" : ", within noise"}`;
    cell.classList.toggle("muted", !real);
    cell.style.setProperty(
      "--bar",
      real ? `color-mix(in srgb, var(--${colour}) 40%, transparent)` : "var(--page)",
    );
  } else {
    cell.title = formatWeight(amount.weight, scope.profile.facts.unit);
  }
  return cell;
}

/**
 * @param {Scope} scope
 * @param {Amount[]} amounts
 */
function longestMeasure(scope, amounts) {
  return amounts.reduce((longest, amount) => Math.max(longest, Math.abs(scope.measure(amount))), 0);
}

/** @param {KeyboardEvent} event */
function pressOnRow(event) {
  const row = /** @type {HTMLElement} */ (event.currentTarget);
  const neighbour = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[
    event.key
  ];
  if (event.key === "Enter") {
    row.click();
  } else if (neighbour instanceof HTMLElement) {
    neighbour.focus();
  } else {
    return;
  }
  event.preventDefault();
}

export class Panel {
  /** @param {(change: Partial<import("./view.js").View>) => void} update */
  constructor(update) {
    this.update = update;
    /** @type {{scope: Scope, self: Amount[], total: Amount[]} | null} */
    this.counts = null;
    /** @type {number[]} The methods of the table, in its order. */
    this.listed = [];
    this.sort = "";
    this.chosen = 0;
    this.sortButtons = [...byId("methods").querySelectorAll("button")];
    for (const button of this.sortButtons) {
      const column = button.dataset.sort;
      button.onclick = () => update({ sort: column === this.sort ? `-${column}` : column });
    }
    byId("more").onclick = () => this.addRows();
  }

  /**
   * @param {Scope} scope
   * @param {number} method
   * @param {HTMLElement[]} cells
   */
  methodRow(scope, method, cells) {
    const { name, brief, package: home, frame } = scope.profile.methods[method];
    const aside = muted(` ${frame.kind === KERNEL_KIND ? "kernel" : home}`);
    const row = element(
      "tr",
      { tabIndex: 0, onkeydown: pressOnRow },
      element("td", { className: "clip", title: name }, brief, aside),
      ...cells,
    );
    row.onclick = () => this.update({ method });
    row.dataset.method = String(method);
    return row;
  }

  /**
   * @param {Scope} scope
   * @param {Uint8Array | undefined} matches The table lists only these.
   * @param {string} sort
   */
  showTable(scope, matches, sort) {
    if (this.counts?.scope !== scope) {
      this.counts = { scope, ...scope.countMethods() };
    }
    const { self, total } = this.counts;
    const { methods } = scope.profile;
    this.sort = sort || (scope.compared ? "" : "self");
    const column = this.sort.replace("-", "");
    // A comparison starts in the order of its text table.
    const sorted = column === "total" ? total : self;
    const keys = sorted.map((amount, id) =>
      column ? scope.measure(amount) : scope.score(self[id], total[id]),
    );
    const isMethod = (/** @type {number} */ id) =>
      methods[id].frame.kind !== ROOT_KIND || !isEmpty(self[id]);
    this.listed = [...methods.keys()].filter(
      (id) => !isEmpty(total[id]) && isMethod(id) && (matches?.[id] ?? true),
    );
    if (column === "name") {
      this.listed.sort(
        (a, b) =>
          Number(methods[a].brief > methods[b].brief) - Number(methods[a].brief < methods[b].brief),
      );
    } else {
      this.listed.sort((a, b) => keys[b] - keys[a] || total[b].weight - total[a].weight);
    }
    if (column !== this.sort) {
      this.listed.reverse();
    }
    const order = (column === "name") === (column === this.sort) ? "ascending" : "descending";
    for (const button of this.sortButtons) {
      /** @type {HTMLElement} */ (button.parentElement).ariaSort =
        button.dataset.sort === column ? order : null;
    }
    byId("method-rows").replaceChildren();
    byId("table-space").scrollTop = 0;
    this.addRows();
  }

  addRows() {
    if (!this.counts) {
      return;
    }
    const { scope, self, total } = this.counts;
    const longest = [self, total].map((amounts) => longestMeasure(scope, amounts));
    const rows = byId("method-rows");
    for (const id of this.listed.slice(rows.children.length, rows.children.length + ROWS_AT_ONCE)) {
      rows.append(
        this.methodRow(scope, id, [
          shareCell(scope, self[id], longest[0]),
          shareCell(scope, total[id], longest[1]),
        ]),
      );
    }
    const rest = this.listed.length - rows.children.length;
    Object.assign(byId("more"), {
      hidden: rest === 0,
      textContent: `Show more (${formatCount(rest)} left)`,
    });
    this.markChosen();
  }

  markChosen() {
    for (const row of byId("method-rows").querySelectorAll("tr")) {
      row.ariaSelected = String(row.dataset.method === String(this.chosen));
    }
  }

  /**
   * @param {Scope} scope
   * @param {number} method 0 for none.
   */
  showDetails(scope, method) {
    this.chosen = method;
    this.markChosen();
    byId("details").hidden = method === 0;
    if (method === 0) {
      return;
    }
    const { self, total, kinds, callers, callees, lines } = scope.describe(method);
    const { brief, frame } = scope.profile.methods[method];
    callers.delete(0);
    /** @type {(id: number, cell: HTMLElement) => HTMLElement} */
    const callRow = (id, cell) => this.methodRow(scope, id, [cell]);
    /** @type {(line: number, cell: HTMLElement) => HTMLElement} */
    const lineRow = (line, cell) =>
      element(
        "tr",
        {},
        element("td", { className: "clip" }, frame.file ? `${frame.file}:${line}` : `line ${line}`),
        cell,
      );
    byId("details-name").textContent = brief;
    byId("details-body").replaceChildren(
      methodFacts(scope, method, { Total: total, Self: self }, [...kinds]),
      Panel.ranking(scope, "Hot lines", lines, lineRow),
      Panel.ranking(scope, "Callers", callers, callRow),
      Panel.ranking(scope, "Callees", callees, callRow),
    );
    byId("details-body").scrollTop = 0;
  }

  /**
   * @param {Scope} scope
   * @param {string} title
   * @param {Map<number, Amount>} amounts
   * @param {(key: number, cell: HTMLElement) => HTMLElement} makeRow
   */
  static ranking(scope, title, amounts, makeRow) {
    const entries = [...amounts].filter(([, amount]) => !isEmpty(amount));
    entries.sort(([, a], [, b]) => Math.abs(scope.measure(b)) - Math.abs(scope.measure(a)));
    const longest = longestMeasure(scope, [...amounts.values()]);
    const rowsOf = (/** @type {typeof entries} */ part) =>
      part.map(([key, amount]) => makeRow(key, shareCell(scope, amount, longest)));
    const table = element("table", {}, ...rowsOf(entries.slice(0, DETAIL_ROWS)));
    const more = element(
      "button",
      { className: "quiet", hidden: entries.length <= DETAIL_ROWS },
      `${formatCount(entries.length - DETAIL_ROWS)} more`,
    );
    more.onclick = () => {
      table.append(...rowsOf(entries.slice(DETAIL_ROWS)));
      more.hidden = true;
    };
    return element(
      "section",
      { ariaLabel: title, hidden: entries.length === 0 },
      element("h3", {}, title),
      table,
      more,
    );
  }
}
