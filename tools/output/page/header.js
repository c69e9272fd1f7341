// What the profile is and how far it can be trusted, its events, and the legend.
import { byId, dot, element, muted } from "./dom.js";
import { formatTime, formatWeight, isScaled } from "./format.js";
import { JAVA_KIND, KINDS, KIND_TITLES, ROOT_KIND } from "./palette.js";

/**
 * @typedef {import("./decode.js").Profile} Profile
 * @typedef {import("./decode.js").Measure} Measure
 * @typedef {import("./scope.js").Scope} Scope
 */

/**
 * What the inputs say under one topic, such as "Filter".
 * @param {string} topic
 */
export function factsOn(topic) {
  const terms = [...document.querySelectorAll("section.input dt")];
  const own = terms.filter((term) => term.textContent === topic);
  return [...new Set(own.map((term) => term.nextElementSibling?.textContent ?? ""))];
}

/**
 * "1.2 GB from 300 samples in 10 s"
 * @param {Measure} event
 * @param {import("./decode.js").Side} side
 */
function describeSide(event, { unit, weight, samples, duration }) {
  const counted = formatWeight(samples, event.traced ? "calls" : "samples");
  const whole = unit === "samples" ? counted : formatWeight(weight, unit);
  const from = unit !== "samples" && samples > 0 ? ` from ${counted}` : "";
  return whole + from + (duration > 0 ? ` in ${formatTime(duration)}` : "");
}

/** @param {Profile} profile */
function fillAbout({ facts, events }) {
  const inputs = [...document.querySelectorAll("section.input")];
  const sections = [...document.querySelectorAll("section.event")];
  const note = (/** @type {Element} */ section, /** @type {string} */ text) =>
    section.querySelector("ul")?.append(element("li", {}, text));
  if (facts.compared) {
    inputs.forEach((input, i) =>
      input.querySelector("h2")?.prepend(muted(i ? "after: " : "before: ")),
    );
  } else if (facts.startTime > 0) {
    const started = new Date(facts.startTime / 1e6).toLocaleString();
    inputs[0].querySelector("dl")?.append(element("dt", {}, "Started"), element("dd", {}, started));
  }
  if (facts.coarser) {
    note(
      inputs[0],
      `Time was reduced to steps of ${formatTime(facts.sliceWidth)}, to keep this file small. For finer steps, make a page of a shorter interval.`,
    );
  }
  events.forEach((event, i) => {
    const amounts = event.sides.map((side) => describeSide(event, side)).reverse();
    sections[i].querySelector("h2")?.append(muted(` ${amounts.join(" → ")}`));
    if (facts.compared && !event.counted) {
      note(
        sections[i],
        "An input does not say how many samples it has, so changes cannot be told from sampling noise.",
      );
    }
  });
  byId("about").append(...inputs, ...sections);
}

/**
 * @param {Profile} profile
 * @param {(event: string) => void} onChoose
 */
export function buildHeader(profile, onChoose) {
  fillAbout(profile);
  const notes = byId("about").querySelectorAll("li").length;
  byId("about-button").append(
    dot(notes > 0 ? "warning" : "good"),
    notes > 0 ? `About · ${formatWeight(notes, "notes")}` : "About",
  );
  const buttons = profile.events.map(({ name, sides: [{ weight, unit }] }, i) => {
    const amount =
      isScaled(unit) && !profile.facts.compared ? ` ${formatWeight(weight, unit)}` : "";
    const title = `${document.querySelectorAll("section.event > p")[i].textContent} (${i + 1})`;
    return element("button", { title, onclick: () => onChoose(name) }, name, muted(amount));
  });
  byId("events").append(...buttons);
  byId("events").hidden = buttons.length < 2;
}

/** @param {Scope} scope */
export function showHeadline({ event, eventIndex, compared }) {
  [...byId("events").children].forEach(
    (button, i) => (button.ariaPressed = String(i === eventIndex)),
  );
  const name = event.name && !event.traced ? `${event.name}: ` : "";
  const amounts = event.sides.map((side) => name + describeSide(event, side)).reverse();
  const inputs = [...document.querySelectorAll("section.input h2")];
  const meaning = document.querySelectorAll("section.event > p")[eventIndex].textContent;
  const source = ["Host", "JVM", "Command"].flatMap(factsOn).join("  ·  ");
  const lines = compared
    ? inputs.map((input, i) => [
        muted(i ? "after: " : "before: "),
        amounts[i],
        muted(`  ${input.lastChild?.textContent}`),
      ])
    : [[amounts[0], muted(`  ${meaning}`)], [muted(source)]];
  const paragraphs = lines.map((line) => element("p", { className: "clip" }, ...line));
  paragraphs.forEach((paragraph) => (paragraph.title = paragraph.textContent ?? ""));
  byId("headline").replaceChildren(...paragraphs);
  document.title = `${amounts.join(" → ")} · perfmap`;
}

/**
 * Each colour, with the share of the samples in which a frame of that kind was running.
 * @param {Scope} scope
 */
export function showLegend({ profile, event, compared, kindWeights, whole }) {
  /** @type {(colour: string, title: string, aside?: string) => HTMLElement} */
  const entry = (colour, title, aside = "") => element("li", {}, dot(colour), title, muted(aside));
  if (compared) {
    byId("legend").replaceChildren(
      entry("grew", "Grew, or new"),
      entry("same", event.counted ? "Within sampling noise" : "Hardly changed"),
      entry("shrank", "Shrank, or gone"),
    );
    return;
  }
  const hasShares = !event.blamesCaller && !event.traced;
  const isListed = (/** @type {number} */ kind) =>
    kind !== ROOT_KIND &&
    profile.frameKind.includes(kind) &&
    (!hasShares || kind < JAVA_KIND || kindWeights[kind] > 0);
  const entries = [...KINDS.keys()].filter(isListed).map((kind) => {
    const share = ` ${((100 * kindWeights[kind]) / (whole.weight || 1)).toFixed(1)}%`;
    return entry(KINDS[kind], KIND_TITLES[kind], hasShares ? share : "");
  });
  byId("legend").title = hasShares
    ? "The share of the samples in which this kind of frame was running"
    : "";
  byId("legend").replaceChildren(
    ...entries,
    ...(profile.collections.length > 0 ? [entry("pause", "GC pause")] : []),
  );
}
