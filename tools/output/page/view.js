// Everything that the user has chosen. It lives in the URL's fragment.

/** Methods and threads are indices, which are the same whenever the same file is opened. */
export function defaultView() {
  return {
    /** @type {number[]} The methods on the way to the zoomed box. */
    zoom: [],
    search: "",
    inverted: false,
    flipped: false,
    /** @type {number[]} Methods whose stacks are left out. */
    hidden: [],
    /** @type {number[]} Threads that are left out. */
    without: [],
    /** @type {number[]} The first time slice and the one after the last; empty for all. */
    time: [],
    /** The chosen method; 0 for none. */
    method: 0,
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
    .map(([key, value]) => [key, Array.isArray(value) ? value.join(".") : String(value)]);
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
  const text = (/** @type {keyof View} */ key) => fields.get(key) ?? "";
  /** @type {(key: keyof View, limit: number) => number[]} */
  const indices = (key, limit) =>
    (text(key).match(/\d+/g) ?? []).map(Number).filter((index) => index < limit);
  const time = indices("time", profile.sliceCount + 1);
  return {
    zoom: indices("zoom", profile.methods.length),
    search: text("search"),
    inverted: text("inverted") === "true",
    flipped: text("flipped") === "true",
    hidden: indices("hidden", profile.methods.length),
    without: indices("without", profile.facts.compared ? 0 : profile.threads.length),
    time: time.length === 2 && time[0] < time[1] ? time : [],
    method: indices("method", profile.methods.length)[0] ?? 0,
    sort: /^-?(name|self|total)$/.test(text("sort")) ? text("sort") : "",
    wide: text("wide") === "true",
    widths: /^(before|after)$/.test(text("widths")) ? text("widths") : "both",
    theme: text("theme"),
  };
}
