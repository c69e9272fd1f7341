// Numbers as people read them. amount.c spells weights in the same way.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });

/** @type {Record<string, string[]>} */
const SCALES = { nanoseconds: ["ns", "µs", "ms", "s"], bytes: ["B", "kB", "MB", "GB", "TB"] };
/** From here on, three digits would round to a thousand. */
const NEXT_UNIT = 999.5;

/** @param {number} number */
export function formatCount(number) {
  return grouped.format(number);
}

/** @param {number} share From 0 to 1. */
export function formatShare(share) {
  return share > 0 && share < 0.00005 ? "<0.01%" : `${(100 * share).toFixed(2)}%`;
}

/** @param {number} difference Between two shares. */
export function formatPoints(difference) {
  const points = Math.abs(100 * difference).toFixed(2);
  const sign = difference > 0 ? "+" : "−";
  return `${Number(points) === 0 ? "" : sign}${points} pt`;
}

/** @param {number} milliseconds Into the recording. */
export function formatMoment(milliseconds) {
  return `${formatCount(milliseconds / 1000)} s`;
}

/** @param {number[]} interval In milliseconds. */
export function formatInterval([from, to]) {
  return `${formatCount(from / 1000)} to ${formatMoment(to)}`;
}

/** @param {string} unit */
export function isScaled(unit) {
  return unit in SCALES;
}

/**
 * "1.2 GB", "340 ms" or "412 samples".
 * @param {number} weight
 * @param {string} unit In the plural.
 */
export function formatWeight(weight, unit) {
  if (!isScaled(unit)) {
    return `${formatCount(weight)} ${weight === 1 ? unit.slice(0, -1) : unit}`;
  }
  const scale = SCALES[unit];
  let [value, step] = [weight, 0];
  for (; value >= NEXT_UNIT && step + 1 < scale.length; step++) {
    value /= 1000;
  }
  const rounded = value >= NEXT_UNIT ? Math.round(value) : Number(value.toPrecision(3));
  return weight === 0 ? "0" : `${formatCount(rounded)} ${scale[step]}`;
}

/**
 * The same, but a count is a bare number.
 * @param {number} weight
 * @param {string} unit
 */
export function formatBriefly(weight, unit) {
  return isScaled(unit) ? formatWeight(weight, unit) : formatCount(weight);
}

/** @param {number} nanoseconds */
export function formatTime(nanoseconds) {
  return formatWeight(nanoseconds, "nanoseconds");
}
