// The chosen method's hot lines, callers and callees.
import { byId, element, muted } from "./dom.js";
import { formatBriefly, formatCount, formatShare, formatWeight } from "./format.js";
import { LABEL_KIND } from "./palette.js";
import { amountCell, appendRows, barCell, connectRows, longestMeasure, methodRow } from "./rows.js";
import { isEmpty } from "./sums.js";
import { kindSplit, methodFacts } from "./tooltip.js";

/**
 * @typedef {import("./sums.js").Tally} Tally
 *
 * @typedef {object} Ranking
 * @property {string} title
 * @property {string} note What its shares are of.
 * @property {number} whole That weight.
 * @property {Map<number, Tally>} amounts
 * @property {(key: number, cells: HTMLElement[]) => HTMLElement} makeRow
 */

const DETAIL_ROWS = 6;

/**
 * @param {import("./scope.js").Scope} scope
 * @param {Tally} amount
 * @param {number} whole
 * @param {number} longest
 */
function rankingCells(scope, amount, whole, longest) {
  if (scope.compared) {
    return [amountCell(scope, amount, longest)];
  }
  const figure = (/** @type {string} */ text) => element("td", { className: "share muted" }, text);
  const calls = amount.calls > 0 ? formatWeight(amount.calls, "calls") : "";
  return [
    ...(scope.event.traced
      ? [Object.assign(figure(calls), { className: "share muted calls" })]
      : []),
    figure(formatBriefly(amount.weight, scope.unit)),
    barCell(scope.share(amount) / longest, formatShare(amount.weight / whole)),
  ];
}

/**
 * @param {import("./scope.js").Scope} scope
 * @param {Ranking} ranking
 * @param {(method: number) => void} onChoose
 */
function rankingSection(scope, { title, note, whole, amounts, makeRow }, onChoose) {
  const entries = [...amounts].filter(([, amount]) => !isEmpty(amount));
  entries.sort(([, a], [, b]) => Math.abs(scope.measure(b)) - Math.abs(scope.measure(a)));
  const longest = longestMeasure(scope, [...amounts.values()]);
  const table = element("table", { className: scope.compared ? "compared" : "" });
  const add = (/** @type {typeof entries} */ part) =>
    appendRows(
      table,
      part.map(([key, amount]) => makeRow(key, rankingCells(scope, amount, whole, longest))),
    );
  add(entries.slice(0, DETAIL_ROWS));
  connectRows(table, onChoose);
  const more = element(
    "button",
    { className: "quiet", hidden: entries.length <= DETAIL_ROWS },
    `${formatCount(entries.length - DETAIL_ROWS)} more`,
  );
  more.onclick = () => {
    add(entries.slice(DETAIL_ROWS));
    more.hidden = true;
  };
  const heading = element("h3", {}, title, muted(scope.compared ? "" : note));
  return element(
    "section",
    { ariaLabel: title, hidden: entries.length === 0 },
    heading,
    table,
    more,
  );
}

/**
 * @param {import("./figures.js").Figures} figures
 * @param {number} method
 * @param {(method: number) => void} onChoose
 */
export function showDetails(figures, method, onChoose) {
  const { scope } = figures;
  const { name, brief, frame } = scope.profile.methods.all[method];
  const [self, total] = [figures.self[method], figures.total[method]];
  const { callers, callees, kinds } = figures.relativesOf(method);
  const file = frame.file.split("/").pop();
  const ofLines = {
    note: "with callees, share of all",
    whole: scope.whole.weight,
    /** @type {Ranking["makeRow"]} */
    makeRow: (line, cells) =>
      element(
        "tr",
        {},
        element("td", { className: "clip" }, `Line ${line}`, muted(` ${file}`)),
        ...cells,
      ),
  };
  const ofCalls = {
    note: "share of this method",
    whole: total.weight,
    /** @type {Ranking["makeRow"]} */
    makeRow: (id, cells) => methodRow(scope, id, figures.total[id], cells),
  };
  const rankings = [
    { title: "Hot lines", amounts: figures.linesOf(method), ...ofLines },
    { title: "Callers", amounts: callers, ...ofCalls },
    { title: "Callees", amounts: callees, ...ofCalls },
  ];
  const amounts = { Total: total, ...(frame.kind === LABEL_KIND ? {} : { Self: self }) };
  Object.assign(byId("details-name"), { textContent: brief, title: name });
  byId("details-body").replaceChildren(
    methodFacts(scope, method, amounts, self.calls),
    ...rankings.map((ranking) => rankingSection(scope, ranking, onChoose)),
    ...kindSplit(scope, kinds),
  );
  byId("details-body").scrollTop = 0;
}
