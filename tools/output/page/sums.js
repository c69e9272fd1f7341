// Running sums over the stacks: the weight of stacks `from` up to `to` is one subtraction.

/** @typedef {{weight: number, before: number}} Amount `before` is 0 unless this is a comparison. */

/** @param {Amount} amount */
export function isEmpty(amount) {
  return amount.weight === 0 && amount.before === 0;
}

/**
 * How many items pass the test, when all that do come first.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => boolean} test
 */
export function countWhile(items, test) {
  let low = 0;
  for (let high = items.length; low < high;) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

export class Sums {
  /**
   * @param {number} size
   * @param {number[] | null} stacks Those that have an entry, in order; null for all.
   */
  constructor(size, stacks = null) {
    this.stacks = stacks;
    /** These hold each entry's own value at the next index, until `accumulate` is called. */
    this.weight = new Float64Array(size + 1);
    this.before = new Float64Array(size + 1);
    this.calls = new Float64Array(size + 1);
  }

  accumulate() {
    for (const sums of [this.weight, this.before, this.calls]) {
      for (let i = 1; i < sums.length; i++) {
        sums[i] += sums[i - 1];
      }
    }
    return this;
  }

  /**
   * The number of entries before this stack.
   * @param {number} stack
   */
  entryOf(stack) {
    return this.stacks ? countWhile(this.stacks, (each) => each < stack) : stack;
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
    const first = this.entryOf(from);
    const end = this.entryOf(to);
    amount.weight += this.weight[end] - this.weight[first];
    amount.before += this.before[end] - this.before[first];
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  callsIn(from, to) {
    return this.calls[this.entryOf(to)] - this.calls[this.entryOf(from)];
  }

  /**
   * Whether one of these stacks has a weight and passes the test.
   * @param {number} from
   * @param {number} to
   * @param {(stack: number) => boolean | void} test
   */
  some(from, to, test) {
    const { weight, before, stacks } = this;
    for (let entry = this.entryOf(from), end = this.entryOf(to); entry < end; entry++) {
      const weighs = weight[entry + 1] > weight[entry] || before[entry + 1] > before[entry];
      if (weighs && test(stacks ? stacks[entry] : entry)) {
        return true;
      }
    }
    return false;
  }
}

/** An amount that counts each stack once, however often recursion brings it back. */
export class Tally {
  weight = 0;
  before = 0;
  /** Of a traced method. */
  calls = 0;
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
