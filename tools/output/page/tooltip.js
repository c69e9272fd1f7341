// The tooltip, and the figures that it shares with the panel of the chosen method.
import { Change } from "./change.js";
import { byId, dot, element } from "./dom.js";
import { formatBriefly, formatCount, formatPoints, formatShare, formatWeight } from "./format.js";
import { JAVA_KIND, KERNEL_KIND, KINDS, KIND_TITLES } from "./palette.js";

/**
 * @typedef {import("./scope.js").Scope} Scope
 * @typedef {import("./sums.js").Amount} Amount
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
 * "500 → 1,500"
 * @param {Scope} scope
 * @param {Amount} amount
 */
export function beforeAndAfter({ event: { sides } }, { weight, before }) {
  return `${formatBriefly(before, sides[1].unit)} → ${formatBriefly(weight, sides[0].unit)}`;
}

/**
 * @param {Scope} scope
 * @param {string} title
 * @param {Amount} amount
 */
function amountRows(scope, title, amount) {
  if (!scope.compared) {
    return factRow(
      [title],
      formatWeight(amount.weight, scope.unit),
      formatShare(scope.share(amount)),
    );
  }
  const { before, after, growth, isNoise, fate } = new Change(scope, amount);
  const verdict = [fate, isNoise ? "within noise" : ""].filter(Boolean).join(", ");
  return [
    ...factRow([title], `${formatShare(before)} → ${formatShare(after)}`, formatPoints(growth)),
    ...factRow([], beforeAndAfter(scope, amount), verdict),
  ];
}

/**
 * How a Java method ran, where that is known.
 * @param {Scope} scope
 * @param {number[]} kinds Weights.
 */
export function kindSplit(scope, kinds) {
  const whole = kinds.reduce((sum, each) => sum + each);
  const bar = element("div", { className: "split" });
  const list = element("dl", {});
  kinds.forEach((weight, kind) => {
    if (weight > 0 && kind < JAVA_KIND) {
      bar.appendChild(element("span", {})).style.cssText =
        `flex: ${weight / whole}; background: var(--${KINDS[kind]})`;
      const title = [dot(KINDS[kind]), KIND_TITLES[kind]];
      list.append(...factRow(title, formatWeight(weight, scope.unit), formatShare(weight / whole)));
    }
  });
  const isKnown = bar.children.length > 0 && !scope.compared && !scope.event.traced;
  return isKnown ? [element("div", { className: "facts" }, bar, list)] : [];
}

/**
 * Where a method is from, and its amounts.
 * @param {Scope} scope
 * @param {number} method
 * @param {Record<string, Amount>} amounts By title.
 * @param {number} calls
 */
export function methodFacts(scope, method, amounts, calls) {
  const { frame, package: home } = scope.profile.methods.all[method];
  const source = (frame.file || frame.module).split("/").pop();
  const place = [home, source || (frame.kind === KERNEL_KIND && "kernel")].filter(Boolean);
  const rows = Object.entries(amounts).flatMap(([title, amount]) =>
    amountRows(scope, title, amount),
  );
  if (scope.event.traced && !scope.compared && calls > 0) {
    rows.push(...factRow(["Calls"], formatCount(calls), ""));
  }
  return element(
    "div",
    { className: "facts" },
    element("p", { className: "muted" }, place.join("  ·  ")),
    element("dl", {}, ...rows),
  );
}
