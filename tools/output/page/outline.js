// Which frames are shown. A frame that is not gives its place to its callees, so no total changes.
import { ROOT_KIND, isForeign } from "./palette.js";

const SHOWN = 0;
/** Shown only where a stack ends at it, so that it keeps its own weight. */
const FOLDED = 1;
const LEFT_OUT = 2;

export class Outline {
  /**
   * @param {import("./decode.js").Profile} profile
   * @param {import("./view.js").View} view
   */
  constructor(profile, view) {
    this.profile = profile;
    /** By node. */
    this.skipped = new Uint8Array(profile.nodeFrame.length);
    if (!view.plumbing) {
      this.foldPlumbing();
    }
    if (view.javaOnly) {
      const { nodeFrame, frameKind } = profile;
      for (let node = 1; node < nodeFrame.length; node++) {
        if (isForeign(frameKind[nodeFrame[node]])) {
          this.skipped[node] = LEFT_OUT;
        }
      }
    }
  }

  foldPlumbing() {
    const { frames, nodeFrame, nodeEnd } = this.profile;
    for (let node = 1; node < nodeFrame.length;) {
      const { kind, plumbing } = frames[nodeFrame[node]];
      this.skipped[node] = plumbing && kind !== ROOT_KIND ? FOLDED : SHOWN;
      node = plumbing || kind === ROOT_KIND ? node + 1 : nodeEnd[node];
    }
  }

  /** @param {number} node */
  callerOf(node) {
    const { nodeParent } = this.profile;
    let caller = nodeParent[node];
    while (this.skipped[caller]) {
      caller = nodeParent[caller];
    }
    return caller;
  }

  /**
   * The node that has the own weight of this one.
   * @param {number} node
   */
  standIn(node) {
    return this.skipped[node] === LEFT_OUT ? this.callerOf(node) : node;
  }

  /**
   * Visits the callees that a node has in its stacks up to `to`, each with its range of stacks.
   * @param {number} node
   * @param {number} to
   * @param {(callee: number, from: number, to: number) => void} visit
   */
  forEachCallee(node, to, visit) {
    const { nodeEnd, firstStack } = this.profile;
    for (let callee = node + 1; callee < nodeEnd[node] && firstStack[callee] < to;) {
      const next = this.skipped[callee] ? callee + 1 : nodeEnd[callee];
      if (this.skipped[callee] !== LEFT_OUT) {
        visit(callee, firstStack[callee], firstStack[next]);
      }
      callee = next;
    }
  }
}
