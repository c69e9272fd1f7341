// The kinds of frame, and the colours of the current theme.

/** Each has a colour of its name in page.css. */
const TITLE_OF_KIND = {
  compiled: "Compiled",
  c1: "Compiled by C1",
  inlined: "Inlined",
  interpreted: "Interpreted",
  java: "Java",
  jvm: "JVM",
  native: "Native",
  kernel: "Kernel",
  unknown: "Unknown",
  label: "Class or state",
  root: "Process or thread",
};
export const KINDS = Object.keys(TITLE_OF_KIND);
export const KIND_TITLES = Object.values(TITLE_OF_KIND);
export const JAVA_KIND = KINDS.indexOf("java");
export const KERNEL_KIND = KINDS.indexOf("kernel");
export const LABEL_KIND = KINDS.indexOf("label");
export const ROOT_KIND = KINDS.indexOf("root");

/** @param {number} kind */
export function isJava(kind) {
  return kind <= JAVA_KIND;
}

/**
 * Whether it is code in another language.
 * @param {number} kind
 */
export function isForeign(kind) {
  return kind > JAVA_KIND && kind <= KERNEL_KIND;
}

/** @param {ArrayLike<number>} weights By kind. */
export function heaviestKind(weights) {
  let heaviest = ROOT_KIND;
  for (let kind = 0; kind < KINDS.length; kind++) {
    heaviest = weights[kind] > weights[heaviest] ? kind : heaviest;
  }
  return heaviest;
}

/** @type {Map<string, string>} */
const knownColours = new Map();

/** @param {boolean} dark */
export function setDarkTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  knownColours.clear();
}

/**
 * A colour of page.css, or its blend with another, for a canvas.
 * @param {string} name
 * @param {string} other
 * @param {number} amount Of the other, from 0 to 1.
 */
export function themeColour(name, other = name, amount = 0) {
  const key = `${name} ${other} ${amount.toFixed(2)}`;
  let colour = knownColours.get(key);
  if (!colour) {
    const style = getComputedStyle(document.documentElement);
    const [from, to] = [name, other].map((each) =>
      parseInt(style.getPropertyValue(`--${each}`).trim().slice(1), 16),
    );
    const channels = [16, 8, 0].map((shift) =>
      Math.round(((from >> shift) & 255) * (1 - amount) + ((to >> shift) & 255) * amount),
    );
    colour = `rgb(${channels.join()})`;
    knownColours.set(key, colour);
  }
  return colour;
}
