// The frames that match a search: their share, and their boxes.
import { matchFrames, readingsOf } from "./pattern.js";
import { countWhile } from "./sums.js";

/** @typedef {import("./boxes.js").Box} Box */

export const MOST_PLACES = 500;

export class Search {
  /**
   * @param {import("./boxes.js").BoxTree} tree
   * @param {import("./view.js").View} view
   */
  constructor(tree, view) {
    const { profile, scope } = tree;
    this.tree = tree;
    const readings = readingsOf(view.search, view.regex);
    this.isFaulty = readings.length === 0;
    this.frames = matchFrames(profile, readings);
    this.methods = new Uint8Array(profile.methods.all.length);
    this.frames.forEach((flag, frame) => (this.methods[profile.methods.ofFrame[frame]] |= flag));

    /** Of the stacks that have a match, shown or not. */
    this.amount = { weight: 0, before: 0 };
    profile.stacksWith(this.frames).forEach((found, stack) => {
      scope.sums.addTo(this.amount, stack, stack + found);
    });
    this.lastMatch = this.findLastMatches();
    /** The matching boxes, widest first. */
    this.places = this.findPlaces();
    this.position = -1;
  }

  /** By node: the match on the way to it that is drawn farthest from the root, or 0. */
  findLastMatches() {
    const { profile, outline, inverted } = this.tree;
    const { nodeFrame, nodeParent } = profile;
    const last = new Int32Array(nodeFrame.length);
    for (let node = 1; node < last.length; node++) {
      const outer = last[nodeParent[node]];
      const matches = this.frames[nodeFrame[node]] && !outline.skipped[node];
      last[node] = matches && !(inverted && outer > 0) ? node : outer;
    }
    return last;
  }

  /** @param {Box} box */
  matches(box) {
    const { nodeFrame } = this.tree.profile;
    return (
      this.methods[box.method] > 0 && box.someMember((node) => this.frames[nodeFrame[node]] > 0)
    );
  }

  /**
   * Whether the box or one beyond it matches.
   * @param {Box} box
   */
  leadsToMatch(box) {
    const { profile, inverted } = this.tree;
    return box.someMember((node, from, to) =>
      box.sums.some(from, to, (stack) => {
        const match = this.lastMatch[profile.stackNode[stack]];
        return match > 0 && (inverted && node > 0 ? match <= node : match >= node);
      }),
    );
  }

  /** No box is wider than its parent, so opening the widest first finds the matches in order. */
  findPlaces() {
    const { tree } = this;
    /** @type {Box[]} */
    const places = [];
    /** The widest is last. */
    const frontier = [tree.root];
    for (let box = frontier.pop(); box && places.length < MOST_PLACES; box = frontier.pop()) {
      if (this.matches(box)) {
        places.push(box);
      }
      for (const child of tree.childrenOf(box).filter((each) => this.leadsToMatch(each))) {
        const size = tree.sizeOf(child);
        frontier.splice(
          countWhile(frontier, (each) => tree.sizeOf(each) <= size),
          0,
          child,
        );
      }
    }
    return places;
  }

  /**
   * The next or the previous match. The first follows the last.
   * @param {1 | -1} direction
   * @returns {Box | undefined}
   */
  step(direction) {
    const count = this.places.length;
    const from = direction < 0 ? Math.max(this.position, 0) : this.position;
    this.position = count > 0 ? (from + direction + count) % count : -1;
    return this.places[this.position];
  }
}
