// The tooltip, and the figures that it shares with the panel of the chosen method.
import { byId, dot, element } from "./dom.js";
import { formatPoints, formatShare, formatWeight } from "./format.js";
import { KINDS, KIND_TITLES } from "./palette.js";

/**
 * @typedef {import("./scope.js").Scope} Scope
 * @typedef {import("./scope.js").Amount} Amount
 */

const POINTER_GAP = 16;

/**
 * @param {HTMLElement[]} content
 * @param {number} x
 * @param {number} y
 */
export function showTooltip(content, x, y) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const left = Math.max(0, Math.min(x + POINTER_GAP, innerWidth - offsetWidth - POINTER_GAP));
  const fitsBelow = y + POINTER_GAP + offsetHeight < innerHeight;
  tooltip.style.translate = `${left}px ${fitsBelow ? y + POINTER_GAP : y - POINTER_GAP - offsetHeight}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * @param {(Node | string)[]} title
 * @param {string} middle
 * @param {string} last
 */
function factRow(title, middle, last) {
  return [element("dt", {}, ...title), element("dd", {}, middle), element("dd", {}, last)];
}

/**
 * @param {Scope} scope
 * @param {string} title
 * @param {Amount} amount
 */
function amountRow(scope, title, amount) {
  const share = formatShare(scope.share(amount));
  if (!scope.compared) {
    return factRow([title], formatWeight(amount.weight, scope.profile.facts.unit), share);
  }
  const verdict = scope.isReal(amount) ? "points" : "within noise";
  return factRow(
    [title],
    `${formatShare(scope.shareBefore(amount))} → ${share}`,
    `${formatPoints(scope.measure(amount))} ${verdict}`,
  );
}

/**
 * @param {Scope} scope
 * @param {number[]} kinds Weights.
 */
function kindSplit(scope, kinds) {
  const whole = kinds.reduce((sum, each) => sum + each);
  const bar = element("div", { className: "split" });
  const list = element("dl", {});
  kinds.forEach((weight, kind) => {
    if (weight > 0) {
      bar.appendChild(element("span", {})).style.cssText =
        `flex: ${weight / whole}; background: var(--${KINDS[kind]})`;
      list.append(
        ...factRow(
          [dot(KINDS[kind]), KIND_TITLES[kind]],
          formatWeight(weight, scope.profile.facts.unit),
          formatShare(weight / whole),
        ),
      );
    }
  });
  return [bar, list];
}

/**
 * Where a method is from, its amounts, and how it ran.
 * @param {Scope} scope
 * @param {number} method
 * @param {Record<string, Amount>} amounts By title.
 * @param {number[]} kinds
 */
export function methodFacts(scope, method, amounts, kinds) {
  const { frame, package: home } = scope.profile.methods[method];
  const place = [home, frame.file || frame.module.split("/").pop()].filter(Boolean).join("  ·  ");
  const rows = Object.entries(amounts).flatMap(([title, amount]) =>
    amountRow(scope, title, amount),
  );
  const split = scope.compared || method === 0 ? [] : kindSplit(scope, kinds);
  return element(
    "div",
    { className: "facts" },
    element("p", { className: "muted" }, place),
    element("dl", {}, ...rows),
    ...split,
  );
}
