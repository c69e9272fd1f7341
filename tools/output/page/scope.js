// The samples that pass the filters, and the figures of methods within them.
import { KINDS } from "./palette.js";

/**
 * @typedef {import("./decode.js").Profile} Profile
 * @typedef {{weight: number, before: number}} Amount `before` is 0 unless this is a comparison.
 */

const FAINTEST_NEW_OR_GONE = 0.25;

/** Running sums over the stacks: the weight of stacks `from` up to `to` is one subtraction. */
export class Sums {
  /** @param {Profile} profile */
  constructor(profile) {
    this.weight = new Float64Array(profile.stackNode.length + 1);
    this.before = new Float64Array(profile.stackNode.length + 1);
  }

  /** @returns {Amount} */
  get whole() {
    const last = this.weight.length - 1;
    return { weight: this.weight[last], before: this.before[last] };
  }

  /**
   * @param {Amount} amount
   * @param {number} from
   * @param {number} to
   */
  addTo(amount, from, to) {
    amount.weight += this.weight[to] - this.weight[from];
    amount.before += this.before[to] - this.before[from];
  }
}

/** An amount that counts each stack once, however often recursion brings it back. */
class Tally {
  weight = 0;
  before = 0;
  counted = 0;

  /**
   * Ranges must come in the order of their nodes.
   * @param {Sums} sums
   * @param {number} from
   * @param {number} to
   */
  add(sums, from, to) {
    if (from >= this.counted) {
      sums.addTo(this, from, to);
      this.counted = to;
    }
  }
}

/**
 * @param {Map<number, Tally>} tallies
 * @param {number} key
 */
function tallyFor(tallies, key) {
  const tally = tallies.get(key) ?? new Tally();
  tallies.set(key, tally);
  return tally;
}

/** @param {Amount} amount */
export function isEmpty(amount) {
  return amount.weight === 0 && amount.before === 0;
}

export class Scope {
  /**
   * @param {Profile} profile
   * @param {import("./view.js").View} view
   */
  constructor(profile, view) {
    this.profile = profile;
    this.compared = Boolean(profile.facts.compared);
    this.sums = new Sums(profile);
    /** By time slice and then by the kind of the running frame, also outside the chosen interval. */
    this.timeline = new Float64Array(profile.sliceCount * KINDS.length);
    this.addParts(view);
    this.whole = this.sums.whole;
  }

  /** @param {import("./view.js").View} view */
  addParts(view) {
    const { profile, timeline, compared } = this;
    const { firstPart, partThread, partSlice, partWeight, stackNode, nodeFrame, frameKind } =
      profile;
    const hiddenMethods = new Uint8Array(profile.methods.length);
    view.hidden.forEach((method) => (hiddenMethods[method] = 1));
    const hidden =
      view.hidden.length > 0 ? profile.stacksWith(hiddenMethods) : new Uint8Array(stackNode.length);
    const without = new Uint8Array(profile.threadWeights.length);
    view.without.forEach((thread) => (without[thread] = 1));
    const [from = 0, to = profile.sliceCount] = view.time;
    const sides = new Float64Array(2);
    for (let stack = 0; stack < stackNode.length; stack++) {
      const kind = frameKind[nodeFrame[stackNode[stack]]];
      for (let part = firstPart[stack]; part < firstPart[stack + 1] && !hidden[stack]; part++) {
        const slice = partSlice[part];
        const weight = without[partThread[part]] ? 0 : partWeight[part];
        timeline[slice * KINDS.length + kind] += weight;
        sides[compared ? partThread[part] : 0] += slice >= from && slice < to ? weight : 0;
      }
      this.sums.weight[stack + 1] = sides[0];
      this.sums.before[stack + 1] = sides[1];
    }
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

  /**
   * The size of a change in standard errors. This and the next three follow profile/change.c.
   * @param {Amount} amount
   */
  errors(amount) {
    const { facts, threadWeights } = this.profile;
    const after = (facts.samples[0] * this.whole.weight) / threadWeights[0];
    const before = (facts.samples[1] * this.whole.before) / threadWeights[1];
    const pooled =
      (this.share(amount) * after + this.shareBefore(amount) * before) / (after + before);
    const variance = pooled * (1 - pooled) * (1 / after + 1 / before);
    return variance > 0 ? Math.abs(this.measure(amount)) / Math.sqrt(variance) : 0;
  }

  /**
   * Whether a change is more than sampling noise.
   * @param {Amount} amount
   * @param {number} limit In standard errors.
   */
  isReal(amount, limit = this.profile.facts.noiseLimit) {
    return (
      this.errors(amount) > limit && Math.abs(this.measure(amount)) > this.profile.facts.noiseFloor
    );
  }

  /**
   * How strong a change's colour is, from 0 to 1.
   * @param {Amount} amount
   */
  strength(amount) {
    const certainty = Math.min(this.errors(amount) / this.profile.facts.noiseLimit, 1) ** 2;
    if (amount.before === 0 || amount.weight === 0) {
      return Math.max(certainty, FAINTEST_NEW_OR_GONE);
    }
    const larger = Math.max(this.share(amount), this.shareBefore(amount));
    return certainty * Math.cbrt(Math.abs(this.measure(amount)) / larger);
  }

  /**
   * What a comparison ranks a method by.
   * @param {Amount} self
   * @param {Amount} total
   */
  score(self, total) {
    const own = this.measure(self);
    const likely = this.isReal(self, this.profile.facts.noiseLimit / 2);
    return own + (likely ? 2 * Math.sign(own) : this.measure(total) / 2);
  }

  /** Self and total, by method. */
  countMethods() {
    const { sums } = this;
    const { methods, stackNode, nodeFrame, nodeEnd, firstStack, frameMethod } = this.profile;
    const self = methods.map(() => new Tally());
    const total = methods.map(() => new Tally());
    for (let stack = 0; stack < stackNode.length; stack++) {
      self[frameMethod[nodeFrame[stackNode[stack]]]].add(sums, stack, stack + 1);
    }
    for (let node = 1; node < nodeFrame.length; node++) {
      total[frameMethod[nodeFrame[node]]].add(sums, firstStack[node], firstStack[nodeEnd[node]]);
    }
    return { self, total };
  }

  /**
   * Who calls a method, what it calls, and where in it the time goes.
   * @param {number} method
   */
  describe(method) {
    const { sums } = this;
    const { frames, methods, nodeFrame, nodeEnd, nodeParent, firstStack, frameMethod } =
      this.profile;
    const [self, total] = [new Tally(), new Tally()];
    const kinds = new Float64Array(KINDS.length);
    /** @type {Map<number, Tally>[]} */
    const [callers, callees, lines] = [new Map(), new Map(), new Map()];
    const named = new Uint8Array(frames.length);
    frames.forEach((frame, id) => (named[id] = Number(frame.name === methods[method].frame.name)));
    for (let node = 1; node < nodeFrame.length; node++) {
      if (frameMethod[nodeFrame[nodeParent[node]]] === method) {
        tallyFor(callees, frameMethod[nodeFrame[node]]).add(
          sums,
          firstStack[node],
          firstStack[nodeEnd[node]],
        );
      }
      if (!named[nodeFrame[node]]) {
        continue;
      }
      const frame = frames[nodeFrame[node]];
      const [from, to] = [firstStack[node], firstStack[nodeEnd[node]]];
      if (frame.line > 0) {
        tallyFor(lines, frame.line).add(sums, from, to);
      }
      if (frameMethod[nodeFrame[node]] !== method) {
        continue;
      }
      const outer = total.weight;
      total.add(sums, from, to);
      kinds[frame.kind] += total.weight - outer;
      sums.addTo(self, from, firstStack[node + 1]);
      tallyFor(callers, frameMethod[nodeFrame[nodeParent[node]]]).add(sums, from, to);
    }
    return { self, total, kinds, callers, callees, lines };
  }
}
