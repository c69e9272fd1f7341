// The table of methods, or of the classes, locks or states that stacks end in.
import { Change } from "./change.js";
import { byId, element } from "./dom.js";
import { formatCount } from "./format.js";
import { LABEL_KIND } from "./palette.js";
import { amountCell, appendRows, connectRows, longestMeasure, methodRow } from "./rows.js";

/**
 * @typedef {import("./figures.js").Figures} Figures
 * @typedef {import("./view.js").View} View
 */

const ROWS_AT_ONCE = 100;
/** @type {Record<string, string>} */
const COLUMN_TITLES = { name: "Method", self: "Self", total: "Total", calls: "Calls" };

/**
 * What the figures mean, where that is not the usual.
 * @param {import("./scope.js").Scope} scope
 * @param {View} view
 */
function tableCaption({ event, compared }, view) {
  const sentences = [compared && "Changes of share, in percentage points (pt)."];
  if (event.blamesCaller) {
    sentences.push("Self includes the JDK, native and kernel code that a method called.");
  } else if (event.traced) {
    sentences.push("Self includes the callees that were not traced.");
  } else if (view.javaOnly) {
    sentences.push("Self includes the native and kernel code that a method called.");
  }
  return sentences.filter(Boolean).join(" ");
}

export class Table {
  /**
   * @param {(change: Partial<View>) => void} update
   * @param {(method: number) => void} onChoose
   */
  constructor(update, onChoose) {
    this.update = update;
    this.body = byId("method-rows");
    /** @type {Figures | null} */
    this.figures = null;
    /** @type {number[]} The methods of the table, in its order. */
    this.listed = [];
    /** @type {string[]} */
    this.columns = [];
    this.chosen = 0;
    connectRows(this.body, onChoose);
    byId("more").onclick = () => this.addRows();
    byId("list-methods").onclick = () => update({ list: "methods", sort: "" });
    byId("list-labels").onclick = () => update({ list: "labels", sort: "" });
  }

  /**
   * @param {Figures} figures
   * @param {Uint8Array | undefined} matches By method. The table lists only these.
   * @param {View} view
   */
  show(figures, matches, view) {
    const { scope } = (this.figures = figures);
    const { event, profile } = scope;
    const isLabel = (/** @type {number} */ id) =>
      event.blamesCaller && profile.methods.all[id].frame.kind === LABEL_KIND;
    const { listed } = figures;
    const hasLabels = listed.some(isLabel);
    const ofLabels = hasLabels && (view.list ? view.list === "labels" : event.allocates);
    byId("lists").hidden = !hasLabels;
    byId("list-methods").ariaPressed = String(!ofLabels);
    Object.assign(byId("list-labels"), {
      ariaPressed: String(ofLabels),
      textContent: event.labels,
    });
    byId("caption").textContent = ofLabels ? "" : tableCaption(scope, view);
    byId("methods").classList.toggle("compared", scope.compared);

    this.listed = listed.filter((id) => isLabel(id) === ofLabels && (matches?.[id] ?? true));
    this.columns = ofLabels ? ["name", "total"] : ["name", "self", "total"];
    this.columns.push(...(event.traced && !scope.compared ? ["calls"] : []));
    const usual = scope.compared && !ofLabels ? "" : this.columns[1];
    const sort = this.columns.includes(view.sort.replace("-", "")) ? view.sort : usual;
    this.sortBy(figures, sort);
    this.showHeadings(sort, ofLabels ? "Name" : COLUMN_TITLES.name);
    this.replaceRows();
  }

  /**
   * @param {Figures} figures
   * @param {string} sort Empty for the order of a comparison's text table.
   */
  sortBy({ scope, self, total }, sort) {
    const { all } = scope.profile.methods;
    const column = sort.replace("-", "");
    /** @type {Record<string, (id: number) => number>} */
    const measures = {
      "": (id) => new Change(scope, self[id]).score(new Change(scope, total[id])),
      self: (id) => scope.measure(self[id]),
      total: (id) => scope.measure(total[id]),
      calls: (id) => self[id].calls,
    };
    if (column === "name") {
      this.listed.sort(
        (a, b) => Number(all[a].brief > all[b].brief) - Number(all[a].brief < all[b].brief),
      );
    } else {
      const keys = new Float64Array(all.length);
      this.listed.forEach((id) => (keys[id] = measures[column](id)));
      this.listed.sort((a, b) => keys[b] - keys[a] || total[b].weight - total[a].weight);
    }
    if (column !== sort) {
      this.listed.reverse();
    }
  }

  /**
   * @param {string} sort
   * @param {string} nameTitle
   */
  showHeadings(sort, nameTitle) {
    for (const button of byId("methods").querySelectorAll("button")) {
      const column = button.dataset.sort ?? "";
      const heading = /** @type {HTMLElement} */ (button.parentElement);
      const order = (column === "name") === (column === sort) ? "ascending" : "descending";
      heading.hidden = !this.columns.includes(column);
      heading.ariaSort = column === sort.replace("-", "") ? order : null;
      button.textContent = column === "name" ? nameTitle : COLUMN_TITLES[column];
      button.onclick = () => this.update({ sort: column === sort ? `-${column}` : column });
    }
  }

  /** The focus stays in its place, so that `x` can hide one row after the other. */
  replaceRows() {
    const focused = [...this.body.children].findIndex((row) => row === document.activeElement);
    this.body.replaceChildren();
    byId("table-space").scrollTop = 0;
    this.addRows();
    const rows = this.body.querySelectorAll("tr");
    rows[Math.min(focused, rows.length - 1)]?.focus();
  }

  addRows() {
    if (!this.figures) {
      return;
    }
    const { scope, self, total } = this.figures;
    const [longestSelf, longestTotal] = [self, total].map((amounts) =>
      longestMeasure(
        scope,
        this.listed.map((id) => amounts[id]),
      ),
    );
    /** @type {Record<string, (id: number) => HTMLElement>} */
    const cells = {
      self: (id) => amountCell(scope, self[id], longestSelf),
      total: (id) => amountCell(scope, total[id], longestTotal),
      calls: (id) =>
        element("td", { className: "share" }, self[id].calls ? formatCount(self[id].calls) : ""),
    };
    const shown = this.body.children.length;
    const rows = this.listed.slice(shown, shown + ROWS_AT_ONCE).map((id) =>
      methodRow(
        scope,
        id,
        total[id],
        this.columns.slice(1).map((column) => cells[column](id)),
      ),
    );
    appendRows(this.body, rows);
    const rest = this.listed.length - this.body.children.length;
    Object.assign(byId("more"), {
      hidden: rest === 0,
      textContent: `Show more (${formatCount(rest)} left)`,
    });
    this.markChosen(this.chosen);
  }

  /**
   * Returns its row, if it has one.
   * @param {number} method
   */
  markChosen(method) {
    this.chosen = method;
    const rows = [...this.body.querySelectorAll("tr")];
    rows.forEach((row) => (row.ariaSelected = String(row.dataset.method === String(method))));
    return rows.find((row) => row.ariaSelected === "true");
  }
}
