// The methods that match a regular expression, their share, and their boxes.
import { Sums } from "./scope.js";

/** @typedef {import("./boxes.js").Box} Box */

/** @param {string} text */
export function literalPattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * Lower case matches either case. What is no regular expression, such as `run(`, is plain text.
 * @param {string} query
 */
function compileQuery(query) {
  const flags = query === query.toLowerCase() ? "i" : "";
  try {
    return new RegExp(query, flags);
  } catch {
    return new RegExp(literalPattern(query), flags);
  }
}

export class Search {
  /**
   * @param {import("./boxes.js").BoxTree} tree
   * @param {string} query
   */
  constructor(tree, query) {
    const { profile, scope } = tree;
    const pattern = compileQuery(query);
    this.tree = tree;
    /** By method. A pasted name such as `Outer$Inner` or `[unknown]` is meant literally. */
    this.matches = Uint8Array.from(profile.methods, ({ name }, id) =>
      Number(id > 0 && pattern.test(name)),
    );
    if (
      !this.matches.includes(1) ||
      profile.methods.some(({ name }) => name === query && name.startsWith("["))
    ) {
      this.matches = Uint8Array.from(profile.methods, ({ name }, id) =>
        Number(id > 0 && name.includes(query)),
      );
    }
    /** Of the stacks that have a match. */
    this.sums = new Sums(profile);
    const matched = profile.stacksWith(this.matches);
    const running = { weight: 0, before: 0 };
    for (let stack = 0; stack < matched.length; stack++) {
      scope.sums.addTo(running, stack, stack + matched[stack]);
      this.sums.weight[stack + 1] = running.weight;
      this.sums.before[stack + 1] = running.before;
    }
    /** @type {Box[]} The outermost matching boxes that have been found so far, widest first. */
    this.boxes = [];
    /** @type {{box: Box, share: number}[]} Boxes with matches below them; the most are last. */
    this.frontier = [];
    this.position = -1;
    this.enqueue(tree.root);
  }

  /** @param {Box} box */
  enqueue(box) {
    const amount = box.amountIn(this.sums);
    const share = this.tree.scope.share(amount) + this.tree.scope.shareBefore(amount);
    if (share > 0) {
      const place = this.frontier.findLastIndex((entry) => entry.share <= share) + 1;
      this.frontier.splice(place, 0, { box, share });
    }
  }

  /** No match is wider than what is matched in the box above it, so the first found is the widest. */
  findAnother() {
    for (let entry = this.frontier.pop(); entry; entry = this.frontier.pop()) {
      if (this.matches[entry.box.method]) {
        this.boxes.push(entry.box);
        return;
      }
      this.tree.childrenOf(entry.box).forEach((child) => this.enqueue(child));
    }
  }

  /**
   * The next match, and the first again after the last; or the previous one.
   * @param {1 | -1} direction
   * @returns {Box | undefined}
   */
  step(direction) {
    if (direction > 0 && this.position + 1 === this.boxes.length) {
      this.findAnother();
    }
    const count = this.boxes.length;
    this.position = count > 0 ? (this.position + direction + count) % count : -1;
    return this.boxes[this.position];
  }
}
