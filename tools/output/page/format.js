// Numbers as people read them.

const grouped = new Intl.NumberFormat("en-US");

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
  return Number(points) === 0 ? points : sign + points;
}

/** @param {number} nanoseconds */
export function formatTime(nanoseconds) {
  const inSeconds = nanoseconds >= 1e9 || nanoseconds === 0;
  const amount = Number((nanoseconds / (inSeconds ? 1e9 : 1e6)).toFixed(3));
  return `${formatCount(amount)} ${inSeconds ? "s" : "ms"}`;
}

/**
 * @param {number} weight
 * @param {string} unit
 */
export function formatExactly(weight, unit) {
  return `${formatCount(weight)} ${weight === 1 ? unit.replace(/s$/, "") : unit}`;
}

/**
 * @param {number} weight
 * @param {string} unit
 */
export function formatWeight(weight, unit) {
  return unit === "nanoseconds" && weight >= 1e4 ? formatTime(weight) : formatExactly(weight, unit);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatAmount(count, noun) {
  return formatExactly(count, `${noun}s`);
}
