// What the profile is and how far it can be trusted, and the legend.
import { byId, dot, element, muted } from "./dom.js";
import { formatAmount } from "./format.js";
import { KINDS, KIND_TITLES, ROOT_KIND } from "./palette.js";

/** @param {import("./decode.js").Facts} facts */
export function showSummary(facts) {
  const sections = [...document.querySelectorAll("section.summary")];
  const textOf = (/** @type {string} */ tag) =>
    sections.map((section) => section.querySelector(tag)?.textContent ?? "");
  const headline = textOf("h2").join("   →   ");
  const started =
    facts.startTime > 0 && !facts.compared ? new Date(facts.startTime / 1e6).toLocaleString() : "";
  document.title = `${headline} · perfmap`;
  byId("headline").append(headline, muted(started && `  ·  ${started}`));
  byId("headline").title = headline;
  byId("quality").append(...sections);
  const notes = byId("quality").querySelectorAll("li").length;
  const shares = facts.compared ? "Quality" : textOf("p")[0].replace(/, 0\.0% \w+/g, "");
  byId("quality-button").append(
    dot(notes > 0 ? "warning" : "good"),
    shares,
    notes > 0 ? `  ·  ${formatAmount(notes, "note")}` : "",
  );
}

/**
 * Each colour, with the share of the samples in which a frame of that kind was running.
 * @param {import("./scope.js").Scope} scope
 * @param {number[]} time
 */
export function showLegend(scope, time) {
  const { frameKind, sliceCount, collections } = scope.profile;
  /** @type {(colour: string, title: string, aside?: string) => HTMLElement} */
  const entry = (colour, title, aside = "") => element("li", {}, dot(colour), title, muted(aside));
  if (scope.compared) {
    byId("legend").replaceChildren(
      entry("grew", "Grew, or new"),
      entry("same", "Within sampling noise"),
      entry("shrank", "Shrank, or gone"),
    );
    return;
  }
  const [from = 0, to = sliceCount] = time;
  const weights = KINDS.map(() => 0);
  scope.timeline
    .subarray(from * KINDS.length, to * KINDS.length)
    .forEach((weight, i) => (weights[i % KINDS.length] += weight));
  const entries = [...KINDS.keys()]
    .filter((kind) => kind !== ROOT_KIND && frameKind.includes(kind))
    .map((kind) =>
      entry(
        KINDS[kind],
        KIND_TITLES[kind],
        ` ${((100 * weights[kind]) / (scope.whole.weight || 1)).toFixed(1)}%`,
      ),
    );
  entries.forEach(
    (item) => (item.title = "The share of the samples in which this kind of frame was running"),
  );
  byId("legend").replaceChildren(
    ...entries,
    ...(collections.length > 0 ? [entry("pause", "GC pause")] : []),
  );
}
