// Everything that the user has chosen. It lives in the URL's fragment, by names and times that mean
// the same on any page.
import { threadsOf } from "./groups.js";

export function defaultView() {
  return {
    /** Empty for the one that the page starts with. */
    event: "",
    /** @type {string[]} The keys of the methods on the way to the zoomed box. */
    zoom: [],
    search: "",
    regex: false,
    inverted: false,
    flipped: false,
    plumbing: false,
    javaOnly: false,
    /** A dimension's id, or "none". Empty means by service, if there are several. */
    group: "",
    /** @type {string[]} Methods whose stacks are left out. */
    hidden: [],
    /** @type {string[]} Rules, as in groups.js. */
    threads: [],
    /** @type {number[]} The chosen interval, in milliseconds into the recording; empty for all. */
    time: [],
    /** @type {number[]} The interval that the strip shows, likewise. */
    range: [],
    lanes: false,
    /** The chosen method's key. */
    method: "",
    /** What the table lists: "methods" or "labels". Empty for what suits the event. */
    list: "",
    /** A column of the table, with "-" in front for the opposite of its usual order. */
    sort: "",
    wide: false,
    widths: "both",
    theme: "",
  };
}

/** @typedef {ReturnType<typeof defaultView>} View */

/** @param {View} view */
export function viewToFragment(view) {
  const usual = new Map(Object.entries(defaultView()));
  const fields = Object.entries(view)
    .filter(([key, value]) => String(value) !== String(usual.get(key)))
    .flatMap(([key, value]) => [value].flat().map((item) => [key, String(item)]));
  return `#${new URLSearchParams(fields)}`;
}

/**
 * A fragment may come from another profile, or from anywhere: what does not fit is dropped.
 * @param {string} fragment
 * @param {import("./decode.js").Profile} profile
 * @returns {View}
 */
export function viewFromFragment(fragment, profile) {
  const fields = new URLSearchParams(fragment.slice(1));
  /** @type {(key: keyof View, form?: RegExp) => string} */
  const text = (key, form = /^/) => fields.getAll(key).find((value) => form.test(value)) ?? "";
  const flag = (/** @type {keyof View} */ key) => text(key) === "true";
  const isMethod = (/** @type {string} */ key) => profile.methods.idOf(key) > 0;
  const isRule = (/** @type {string} */ rule) =>
    /^[-+=]/.test(rule) && threadsOf(profile, rule.slice(1)).length > 0;
  const interval = (/** @type {keyof View} */ key) => {
    const times = fields.getAll(key).map(Number);
    const [from, to] = profile.slicesOf(times);
    return times.length === 2 && profile.sliceCount > 1 && from < to ? times : [];
  };
  return {
    event: text("event"),
    zoom: fields.getAll("zoom").every(isMethod) ? fields.getAll("zoom") : [],
    search: text("search"),
    regex: flag("regex"),
    inverted: flag("inverted"),
    flipped: flag("flipped"),
    plumbing: flag("plumbing"),
    javaOnly: flag("javaOnly"),
    group: text("group"),
    hidden: fields.getAll("hidden").filter(isMethod),
    threads: profile.facts.compared ? [] : fields.getAll("threads").filter(isRule),
    time: interval("time"),
    range: interval("range"),
    lanes: flag("lanes"),
    method: fields.getAll("method").find(isMethod) ?? "",
    list: text("list", /^(methods|labels)$/),
    sort: text("sort", /^-?(name|self|total|calls)$/),
    wide: flag("wide"),
    widths: text("widths", /^(before|after)$/) || "both",
    theme: text("theme"),
  };
}
