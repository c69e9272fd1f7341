// The samples of one event that pass the filters.
import { applyRules, rulesInForce } from "./groups.js";
import { KINDS } from "./palette.js";
import { Sums } from "./sums.js";

/**
 * @typedef {import("./decode.js").Profile} Profile
 * @typedef {import("./sums.js").Amount} Amount
 */

export class Scope {
  /**
   * @param {Profile} profile
   * @param {import("./view.js").View} view
   */
  constructor(profile, view) {
    this.profile = profile;
    this.compared = profile.facts.compared;
    const named = profile.events.findIndex(({ name }) => name === view.event);
    this.eventIndex = named >= 0 ? named : profile.facts.shown;
    this.event = profile.events[this.eventIndex];
    this.unit = this.event.sides[0].unit;
    this.rules = rulesInForce(profile, this.event, view.threads);
    this.keptThreads = applyRules(profile, this.rules);
    const hidden = new Set(view.hidden.map((key) => profile.methods.idOf(key)));
    this.hiddenStacks =
      hidden.size > 0
        ? profile.stacksWith(
            Uint8Array.from(profile.methods.ofFrame, (id) => Number(hidden.has(id))),
          )
        : new Uint8Array(profile.stackNode.length);
    const [from, to] = profile.slicesOf(view.time);
    this.from = from;
    this.to = to;

    this.sums = new Sums(profile.stackNode.length);
    /** Also of the threads that are left out. */
    this.threadWeights = new Float64Array(this.keptThreads.length);
    /** By the kind of the running frame. */
    this.kindWeights = new Float64Array(KINDS.length);
    this.addParts();
    this.whole = this.sums.whole;
  }

  /**
   * Visits the parts of the event whose stacks are not hidden, in any thread and at any time.
   * @param {(part: number, stack: number) => void} visit
   */
  forEachPart(visit) {
    const { firstPart, partEvent } = this.profile;
    const { hiddenStacks, eventIndex } = this;
    for (let stack = 0; stack < hiddenStacks.length; stack++) {
      for (let part = firstPart[stack]; part < firstPart[stack + 1]; part++) {
        if (partEvent[part] === eventIndex && !hiddenStacks[stack]) {
          visit(part, stack);
        }
      }
    }
  }

  /**
   * How much of a part's weight lies between two slices.
   * @param {number} part
   * @param {number} from
   * @param {number} to
   */
  weightIn(part, from, to) {
    const { partStart, partSlice, partWeight } = this.profile;
    const start = partStart[part];
    const end = partSlice[part] + 1;
    const overlap = Math.min(end, to) - Math.max(start, from);
    return overlap > 0 ? Math.round((partWeight[part] * overlap) / (end - start)) : 0;
  }

  addParts() {
    const { sums, keptThreads, threadWeights, kindWeights, compared, from, to } = this;
    const { partThread, partSamples, stackNode, nodeFrame, frameKind } = this.profile;
    this.forEachPart((part, stack) => {
      const thread = partThread[part];
      const weight = this.weightIn(part, from, to);
      threadWeights[thread] += weight;
      if (compared && thread === 1) {
        sums.before[stack + 1] += weight;
      } else if (keptThreads[thread] && weight > 0) {
        sums.weight[stack + 1] += weight;
        sums.calls[stack + 1] += partSamples[part];
        kindWeights[frameKind[nodeFrame[stackNode[stack]]]] += weight;
      }
    });
    sums.accumulate();
  }

  /**
   * The sums of each group.
   * @param {import("./groups.js").Dimension} dimension
   */
  splitBy({ groups, ofThread }) {
    const { partThread, partSamples } = this.profile;
    /** @type {Record<"stacks" | "weights" | "calls", number[]>[]} */
    const entries = groups.map(() => ({ stacks: [], weights: [], calls: [] }));
    this.forEachPart((part, stack) => {
      const weight = this.weightIn(part, this.from, this.to);
      if (this.keptThreads[partThread[part]] && weight > 0) {
        const { stacks, weights, calls } = entries[ofThread[partThread[part]]];
        stacks.push(stack);
        weights.push(weight);
        calls.push(partSamples[part]);
      }
    });
    return entries.map(({ stacks, weights, calls }) => {
      const sums = new Sums(stacks.length, stacks);
      sums.weight.set(weights, 1);
      sums.calls.set(calls, 1);
      return sums.accumulate();
    });
  }

  /** @param {Amount} amount */
  share(amount) {
    return amount.weight / (this.whole.weight || 1);
  }

  /** @param {Amount} amount */
  shareBefore(amount) {
    return amount.before / (this.whole.before || 1);
  }

  /**
   * What an amount is ranked by: its share or, in a comparison, the growth of its share.
   * @param {Amount} amount
   */
  measure(amount) {
    return this.share(amount) - this.shareBefore(amount);
  }
}
