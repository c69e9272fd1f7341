// The rows and cells that the table and the chosen method's lists are made of.
import { Change } from "./change.js";
import { element, muted } from "./dom.js";
import { formatPoints, formatShare, formatWeight, isScaled } from "./format.js";
import { KERNEL_KIND, ROOT_KIND } from "./palette.js";
import { beforeAndAfter } from "./tooltip.js";

/**
 * @typedef {import("./scope.js").Scope} Scope
 * @typedef {import("./sums.js").Amount} Amount
 */

/**
 * @param {number} filled From 0 to 1.
 * @param {(Node | string)[]} content
 */
export function barCell(filled, ...content) {
  const cell = element("td", { className: "share" }, ...content);
  cell.style.setProperty("--share", `${100 * filled}%`);
  return cell;
}

/**
 * A time or a size, the share of a count, or a change.
 * @param {Scope} scope
 * @param {Amount} amount
 * @param {number} longest The measure that fills the cell's bar.
 */
export function amountCell(scope, amount, longest) {
  const filled = Math.abs(scope.measure(amount)) / (longest || 1);
  if (!scope.compared) {
    const texts = [formatShare(scope.share(amount)), formatWeight(amount.weight, scope.unit)];
    const [text, title] = isScaled(scope.unit) ? texts.reverse() : texts;
    return Object.assign(barCell(filled, text), { title });
  }
  const change = new Change(scope, amount);
  const counts = element("small", { className: "clip" }, beforeAndAfter(scope, amount));
  const cell = barCell(filled, formatPoints(change.growth), counts);
  cell.title = `${formatShare(change.before)} → ${formatShare(change.after)}`;
  cell.title += change.isNoise ? ", within noise" : "";
  cell.classList.toggle("muted", !change.stands);
  const colour = `color-mix(in srgb, var(--${change.colour}) 35%, transparent)`;
  cell.style.setProperty("--bar", change.stands ? colour : "var(--page)");
  return cell;
}

/**
 * @param {Scope} scope
 * @param {Amount[]} amounts
 */
export function longestMeasure(scope, amounts) {
  return amounts.reduce((longest, amount) => Math.max(longest, Math.abs(scope.measure(amount))), 0);
}

/**
 * @param {Scope} scope
 * @param {number} method
 * @param {Amount} total
 * @param {HTMLElement[]} cells
 */
export function methodRow(scope, method, total, cells) {
  const { name, brief, package: home, frame } = scope.profile.methods.all[method];
  const aside = { [KERNEL_KIND]: "kernel", [ROOT_KIND]: "process or thread" }[frame.kind] ?? home;
  const fate = scope.compared ? new Change(scope, total).fate : "";
  const badge = fate ? [element("b", { className: "fate" }, fate), " "] : [];
  const title = element(
    "td",
    { className: "clip", title: name },
    ...badge,
    brief,
    muted(` ${aside}`),
  );
  const row = element("tr", { tabIndex: -1 }, title, ...cells);
  row.dataset.method = String(method);
  return row;
}

/**
 * The method of the row that an event happened in, or 0.
 * @param {EventTarget | null} target
 */
export function methodAt(target) {
  return Number((target instanceof Element && target.closest("tr")?.dataset.method) || 0);
}

/**
 * Makes a list of rows one stop of the Tab key. The arrows move within it.
 * @param {HTMLElement} list
 * @param {(method: number) => void} onChoose
 */
export function connectRows(list, onChoose) {
  list.onclick = ({ target }) => onChoose(methodAt(target));
  list.addEventListener("focusin", ({ target }) => {
    list.querySelectorAll("tr").forEach((row) => (row.tabIndex = row === target ? 0 : -1));
  });
  list.onkeydown = (event) => {
    const row = /** @type {HTMLElement} */ (event.target);
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[
      event.key
    ];
    if (event.key === "Enter") {
      row.click();
    } else if (next instanceof HTMLElement) {
      event.preventDefault();
      next.focus();
    }
  };
}

/**
 * @param {HTMLElement} list
 * @param {HTMLElement[]} rows
 */
export function appendRows(list, rows) {
  if (list.children.length === 0 && rows[0]?.dataset.method) {
    rows[0].tabIndex = 0;
  }
  list.append(...rows);
}
