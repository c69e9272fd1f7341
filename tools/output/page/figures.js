// The figures of methods, within a scope.
import { KINDS, ROOT_KIND } from "./palette.js";
import { Tally, isEmpty } from "./sums.js";

/**
 * @param {Map<number, Tally>} tallies
 * @param {number} key
 */
function tallyFor(tallies, key) {
  const tally = tallies.get(key) ?? new Tally();
  tallies.set(key, tally);
  return tally;
}

export class Figures {
  /**
   * @param {import("./scope.js").Scope} scope
   * @param {import("./outline.js").Outline} outline
   */
  constructor(scope, outline) {
    this.scope = scope;
    this.outline = outline;
    const { sums, profile } = scope;
    const { methods, stackNode, nodeFrame, nodeEnd, firstStack } = profile;
    /** By method. */
    this.self = methods.all.map(() => new Tally());
    this.total = methods.all.map(() => new Tally());
    this.shown = new Uint8Array(methods.all.length);

    const blamed = scope.event.blamesCaller ? profile.blamedNodes : null;
    sums.some(0, stackNode.length, (stack) => {
      const owner = outline.standIn(blamed ? blamed[stackNode[stack]] : stackNode[stack]);
      const self = this.self[methods.ofFrame[nodeFrame[owner]]];
      self.add(sums, stack, stack + 1);
      self.calls += sums.callsIn(stack, stack + 1);
    });
    for (let node = 1; node < nodeFrame.length; node++) {
      const method = methods.ofFrame[nodeFrame[node]];
      this.total[method].add(sums, firstStack[node], firstStack[nodeEnd[node]]);
      this.shown[method] |= Number(!outline.skipped[node]);
    }
  }

  /** The methods that deserve a row. */
  get listed() {
    const { all } = this.scope.profile.methods;
    return [...all.keys()].filter((id) => {
      const isShown = this.shown[id] && all[id].frame.kind !== ROOT_KIND;
      return !isEmpty(this.total[id]) && (isShown || !isEmpty(this.self[id]));
    });
  }

  /**
   * Who calls a method, what it calls, and how it ran.
   * @param {number} method
   */
  relativesOf(method) {
    const { outline } = this;
    const { sums, profile } = this.scope;
    const { nodeFrame, nodeEnd, firstStack, frameKind } = profile;
    const methodOf = (/** @type {number} */ node) => profile.methods.ofFrame[nodeFrame[node]];
    /** @type {Map<number, Tally>[]} */
    const [callers, callees] = [new Map(), new Map()];
    const kinds = KINDS.map(() => 0);
    const total = new Tally();
    /** @type {(tally: Tally, node: number) => void} */
    const count = (tally, node) => {
      tally.add(sums, firstStack[node], firstStack[nodeEnd[node]]);
      tally.calls += sums.callsIn(firstStack[node], firstStack[node + 1]);
    };
    for (let node = 1; node < nodeFrame.length; node++) {
      const caller = methodOf(outline.callerOf(node));
      if (caller === method && !outline.skipped[node]) {
        count(tallyFor(callees, methodOf(node)), node);
      }
      if (methodOf(node) === method) {
        const outer = total.weight;
        count(total, node);
        kinds[frameKind[nodeFrame[node]]] += total.weight - outer;
        count(tallyFor(callers, caller), node);
      }
    }
    callers.delete(0);
    return { callers, callees, kinds };
  }

  /**
   * Each line's weight, with that of its callees.
   * @param {number} method
   */
  linesOf(method) {
    const { sums, profile, event } = this.scope;
    const { frames, nodeFrame, nodeEnd, firstStack } = profile;
    const { name } = profile.methods.all[method].frame;
    const lineOf = Uint32Array.from(frames, (frame) => (frame.name === name ? frame.line : 0));
    /** @type {Map<number, Tally>} */
    const lines = new Map();
    for (let node = 1; node < nodeFrame.length; node++) {
      if (lineOf[nodeFrame[node]] > 0) {
        // A traced call's own time belongs to no line.
        const from = firstStack[event.traced ? node + 1 : node];
        tallyFor(lines, lineOf[nodeFrame[node]]).add(sums, from, firstStack[nodeEnd[node]]);
      }
    }
    return lines;
  }
}
