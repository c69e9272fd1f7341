// A scope's weights over time, whatever interval is chosen. Times here are in slices.
import { poolsOf } from "./groups.js";
import { JAVA_KIND, KINDS } from "./palette.js";

/** @typedef {import("./scope.js").Scope} Scope */

const MOST_LANES = 100;
const MOST_STALLS = 20;
const SHORTEST_GAP = 3;

export class Timeline {
  /**
   * @param {Scope} scope
   * @param {number[]} range
   * @param {number} barWidth
   */
  constructor(scope, [from, to], barWidth) {
    this.scope = scope;
    this.from = from;
    this.to = to;
    this.barWidth = barWidth;
    this.barCount = Math.ceil((to - from) / barWidth);
  }

  /** @param {number} bar */
  slicesOf(bar) {
    const start = this.from + bar * this.barWidth;
    return [start, Math.min(start + this.barWidth, this.to)];
  }

  /**
   * The weights by row and then by bar.
   * @param {number} rowCount
   * @param {(part: number, stack: number) => number} rowOf
   */
  rows(rowCount, rowOf) {
    const { scope, from, to, barWidth, barCount } = this;
    const { partStart, partSlice, partThread } = scope.profile;
    const rows = Array.from({ length: rowCount }, () => new Float64Array(barCount));
    scope.forEachPart((part, stack) => {
      if (scope.keptThreads[partThread[part]] && partSlice[part] >= from && partStart[part] < to) {
        const row = rows[rowOf(part, stack)];
        const last = Math.min(Math.floor((partSlice[part] - from) / barWidth), barCount - 1);
        for (
          let bar = Math.max(Math.floor((partStart[part] - from) / barWidth), 0);
          bar <= last;
          bar++
        ) {
          const start = from + bar * barWidth;
          row[bar] += scope.weightIn(part, start, Math.min(start + barWidth, to));
        }
      }
    });
    return rows;
  }

  /** By the kind of the running frame. Where that says nothing, all is in one row. */
  byKind() {
    const { profile, event } = this.scope;
    const { frameKind, nodeFrame, stackNode } = profile;
    const isPlain = event.blamesCaller || event.traced;
    return this.rows(KINDS.length, (_, stack) =>
      isPlain ? JAVA_KIND : frameKind[nodeFrame[stackNode[stack]]],
    );
  }

  /** One lane for each pool that has samples at any time, the busiest first. */
  lanes() {
    const { profile, keptThreads } = this.scope;
    const { groups, ofThread } = poolsOf(profile);
    const poolOf = (/** @type {number} */ part) => ofThread[profile.partThread[part]];
    const weights = new Float64Array(groups.length);
    this.scope.forEachPart((part) => {
      weights[poolOf(part)] += keptThreads[profile.partThread[part]] * profile.partWeight[part];
    });
    const pools = [...groups.keys()].filter((pool) => weights[pool] > 0);
    pools.sort((a, b) => weights[b] - weights[a]);
    const laneOf = new Int32Array(groups.length);
    pools.forEach((pool, place) => (laneOf[pool] = Math.min(place, MOST_LANES)));
    const rows = this.rows(MOST_LANES + 1, (part) => laneOf[poolOf(part)]);
    return pools.slice(0, MOST_LANES + 1).map((pool, lane) => {
      const { name, key } = lane < MOST_LANES ? groups[pool] : { name: "other pools", key: "" };
      return { name, key, bars: rows[lane] };
    });
  }
}

/**
 * The longest collections, and the longest times without a sample, the longest first.
 * @param {Scope} scope
 */
export function findStalls(scope) {
  const { collections, sliceCount, facts } = scope.profile;
  const stalls = collections.map(({ start, end }) => {
    const first = Math.min(Math.floor(start / facts.sliceWidth), sliceCount - 1);
    return [first, Math.max(Math.ceil(end / facts.sliceWidth), first + 1)];
  });
  // Where the weights are waits, a time without any is no stall.
  const [weights] = scope.event.elapsed
    ? [[]]
    : new Timeline(scope, [0, sliceCount], 1).rows(1, () => 0);
  let last = Infinity;
  weights.forEach((weight, slice) => {
    if (weight > 0) {
      if (slice - last > SHORTEST_GAP) {
        stalls.push([last + 1, slice]);
      }
      last = slice;
    }
  });
  return stalls.sort((a, b) => b[1] - b[0] - (a[1] - a[0])).slice(0, MOST_STALLS);
}
