// Shows the view in the search field, the buttons and the list of filters.
import { byId, element } from "./dom.js";
import { formatCount, formatInterval, formatShare } from "./format.js";
import { ALL_THREADS } from "./groups.js";
import { factsOn } from "./header.js";
import { isForeign, isJava } from "./palette.js";
import { MOST_PLACES } from "./search.js";
import { isEmpty } from "./sums.js";
import { describeThreads } from "./threads.js";

/**
 * @typedef {import("./app.js").App} App
 * @typedef {import("./view.js").View} View
 */

export const searchInput = /** @type {HTMLInputElement} */ (byId("search"));
export const groupSelect = /** @type {HTMLSelectElement} */ (byId("group"));
export const widthsSelect = /** @type {HTMLSelectElement} */ (byId("widths"));

/**
 * Leaves out the controls that this profile has no use for.
 * @param {import("./decode.js").Profile} profile
 */
export function buildToolbar({ facts, frames, frameKind, dimensions }) {
  const ways = dimensions.filter(({ groups }) => groups.length > 1);
  groupSelect.append(...ways.map(({ id, title }) => new Option(`By ${title.toLowerCase()}`, id)));
  groupSelect.hidden = ways.length === 0;
  widthsSelect.hidden = !facts.compared;
  byId("plumbing").hidden = !frames.some(({ plumbing }) => plumbing);
  byId("java-only").hidden = !frameKind.some(isJava) || !frameKind.some(isForeign);
}

/**
 * @param {import("./scope.js").Scope} scope
 * @param {import("./sums.js").Amount} amount
 */
export function describeShare(scope, amount) {
  const before = scope.compared ? `${formatShare(scope.shareBefore(amount))} → ` : "";
  return before + formatShare(scope.share(amount));
}

/** @param {App} app */
function describeMatches({ search, scope, zoomed }) {
  if (!search || isEmpty(search.amount)) {
    return search ? (search.isFaulty ? "not a regular expression" : "no match") : "";
  }
  const { places, position } = search;
  const count = formatCount(places.length) + (places.length === MOST_PLACES ? "+" : "");
  let where = places.length === 1 ? "in 1 box" : `in ${count} boxes`;
  if (places.length === 0) {
    where = "in hidden frames";
  } else if (places[position] === zoomed) {
    where = `· ${position + 1} of ${count}`;
  }
  return `${describeShare(scope, search.amount)} ${where}`;
}

/** @param {App} app */
function showFilters(app) {
  const { view, scope, profile } = app;
  /** @type {[string, Partial<View>][]} */
  const filters = [
    [view.time.length > 0 ? formatInterval(view.time) : "", { time: [] }],
    [describeThreads(scope), { threads: scope.event.countsIdleThreads ? [ALL_THREADS] : [] }],
    [scope.compared && view.sort ? `sorted by ${view.sort.replace("-", "")}` : "", { sort: "" }],
  ];
  for (const key of view.hidden) {
    const { brief } = profile.methods.all[profile.methods.idOf(key)];
    filters.push([`without ${brief}`, { hidden: view.hidden.filter((other) => other !== key) }]);
  }
  const clipped = (/** @type {string} */ text) => element("span", { className: "clip" }, text);
  const fixed = factsOn("Filter").map((text) =>
    element(
      "span",
      { className: "fixed", title: `This page holds only what passed ${text}` },
      clipped(text),
    ),
  );
  const chips = filters
    .filter(([text]) => text !== "")
    .map(([text, undo]) =>
      element("button", { title: "Undo this", onclick: () => app.update(undo) }, clipped(text)),
    );
  byId("filters").replaceChildren(...fixed, ...chips);
}

/** @param {App} app */
export function showToolbar(app) {
  const { view, search, tree } = app;
  const pressed = {
    regex: view.regex,
    invert: view.inverted,
    flip: view.flipped,
    plumbing: view.plumbing,
    "java-only": view.javaOnly,
    "panel-button": !view.wide,
    "threads-button": describeThreads(app.scope) !== "",
  };
  Object.entries(pressed).forEach(([id, on]) => (byId(id).ariaPressed = String(on)));
  byId("theme").textContent = app.dark ? "Light" : "Dark";
  widthsSelect.value = view.widths;
  groupSelect.value = tree.dimension?.id ?? "none";
  if (searchInput.value !== view.search) {
    searchInput.value = view.search;
  }
  ["next", "previous"].forEach((id) =>
    byId(id).toggleAttribute("disabled", !search?.places.length),
  );
  byId("matched").textContent = describeMatches(app);
  const { zoom, hidden, threads, time, range, method } = view;
  const isReset = [zoom, view.search, hidden, threads, time, range, method].every(
    ({ length }) => length === 0,
  );
  byId("reset").toggleAttribute("disabled", isReset);
  showFilters(app);
}
