// The boxes of the graph. A profile may have millions of nodes and a screen has room for a few
// thousand boxes, so nodes are merged into boxes only when those are about to be seen.
import { KINDS, heaviestKind } from "./palette.js";

/** @typedef {import("./scope.js").Scope} Scope */

export class Box {
  /**
   * @param {number} method
   * @param {Box | null} parent
   */
  constructor(method, parent) {
    this.method = method;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.weight = 0;
    this.before = 0;
    /** @type {number[]} Three numbers for each node in this box: the node, and its stacks from and to. */
    this.members = [];
    /** @type {Box[] | null} */
    this.children = null;
    this.kind = -1;
  }

  /** The methods on the way here from the root. */
  get path() {
    const methods = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) {
      methods.push(box.method);
    }
    return methods.reverse();
  }

  /** @param {import("./scope.js").Sums} sums */
  amountIn(sums) {
    const amount = { weight: 0, before: 0 };
    for (let i = 0; i < this.members.length; i += 3) {
      sums.addTo(amount, this.members[i + 1], this.members[i + 2]);
    }
    return amount;
  }
}

export class BoxTree {
  /**
   * @param {Scope} scope
   * @param {boolean} inverted Whether a box's children are its callers.
   */
  constructor(scope, inverted) {
    this.scope = scope;
    this.profile = scope.profile;
    this.inverted = inverted;
    this.root = Object.assign(new Box(0, null), scope.whole);
    this.root.members.push(0, 0, this.profile.stackNode.length);
    /** @type {(Box | null)[]} By method: the children of the box that is being opened. */
    this.found = this.profile.methods.map(() => null);
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (!box.children) {
      /** @type {Box[]} */
      const children = (box.children = []);
      if (this.inverted) {
        this.addCallers(box);
      } else {
        this.addCallees(box);
      }
      children.forEach((child) => (this.found[child.method] = null));
      children.sort((a, b) => a.method - b.method);
    }
    return box.children;
  }

  /** @param {Box} box */
  addCallees(box) {
    const { nodeEnd, firstStack } = this.profile;
    for (let i = 0; i < box.members.length; i += 3) {
      const node = box.members[i];
      for (let child = node + 1; child < nodeEnd[node]; child = nodeEnd[child]) {
        this.addMember(box, child, firstStack[child], firstStack[nodeEnd[child]]);
      }
    }
  }

  /** @param {Box} box */
  addCallers(box) {
    const { nodeParent, stackNode } = this.profile;
    if (box === this.root) {
      stackNode.forEach((node, stack) => this.addMember(box, node, stack, stack + 1));
      return;
    }
    for (let i = 0; i < box.members.length; i += 3) {
      this.addMember(box, nodeParent[box.members[i]], box.members[i + 1], box.members[i + 2]);
    }
  }

  /**
   * @param {Box} parent
   * @param {number} node
   * @param {number} from
   * @param {number} to
   */
  addMember(parent, node, from, to) {
    const { sums } = this.scope;
    const weight = sums.weight[to] - sums.weight[from];
    const before = this.scope.compared ? sums.before[to] - sums.before[from] : 0;
    if (node === 0 || weight + before === 0) {
      return;
    }
    const method = this.profile.frameMethod[this.profile.nodeFrame[node]];
    let child = this.found[method];
    if (!child) {
      child = this.found[method] = new Box(method, parent);
      parent.children?.push(child);
    }
    child.weight += weight;
    child.before += before;
    child.members.push(node, from, to);
  }

  /**
   * The box at the end of a path, or the last one on the way that exists.
   * @param {number[]} path
   */
  find(path) {
    let box = this.root;
    for (const method of path) {
      const child = this.childrenOf(box).find((each) => each.method === method);
      if (!child) {
        break;
      }
      box = child;
    }
    return box;
  }

  /**
   * The box's weight by kind of frame.
   * @param {Box} box
   */
  kindsOf(box) {
    const { frameKind, nodeFrame } = this.profile;
    const { weight } = this.scope.sums;
    const { members } = box;
    const kinds = KINDS.map(() => 0);
    for (let i = 0; i < members.length; i += 3) {
      kinds[frameKind[nodeFrame[members[i]]]] += weight[members[i + 2]] - weight[members[i + 1]];
    }
    return kinds;
  }

  /** @param {Box} box */
  kindOf(box) {
    if (box.kind < 0) {
      box.kind = heaviestKind(this.kindsOf(box));
    }
    return box.kind;
  }

  /**
   * What the box has beyond its children.
   * @param {Box} box
   */
  selfOf(box) {
    const self = { weight: box.weight, before: box.before };
    for (const child of this.childrenOf(box)) {
      self.weight -= child.weight;
      self.before -= child.before;
    }
    return self;
  }
}
