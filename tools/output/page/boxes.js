// The boxes of the graph. A profile may have millions of nodes and a screen has room for a few
// thousand boxes, so nodes are merged into boxes only when those are about to be seen.
import { KINDS, heaviestKind, isJava } from "./palette.js";
import { isEmpty } from "./sums.js";

/** When a path is followed round frames that it lacks, narrower boxes are not looked into. */
const NARROWEST_DETOUR = 0.01;

export class Box {
  /**
   * @param {number} method
   * @param {Box | null} parent
   * @param {import("./sums.js").Sums} sums Of all threads, or of the group that it is in.
   */
  constructor(method, parent, sums) {
    this.method = method;
    this.parent = parent;
    this.sums = sums;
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

  /**
   * Whether the test holds for one of its nodes. It stops at the first.
   * @param {(node: number, from: number, to: number) => boolean | void} test
   */
  someMember(test) {
    const { members } = this;
    for (let i = 0; i < members.length; i += 3) {
      if (test(members[i], members[i + 1], members[i + 2])) {
        return true;
      }
    }
    return false;
  }
}

export class BoxTree {
  /**
   * @param {import("./scope.js").Scope} scope
   * @param {import("./outline.js").Outline} outline
   * @param {boolean} inverted Whether a box's children are its callers.
   * @param {import("./groups.js").Dimension | undefined} dimension Its groups are the first row.
   */
  constructor(scope, outline, inverted, dimension) {
    this.scope = scope;
    this.outline = outline;
    this.profile = scope.profile;
    this.inverted = inverted;
    this.dimension = dimension;
    this.root = this.wholeBox(0, null, scope.sums);
    if (dimension) {
      this.root.children = scope
        .splitBy(dimension)
        .map((sums, group) => this.wholeBox(dimension.groups[group].method, this.root, sums))
        .filter((box) => !isEmpty(box));
    }
    /** @type {(Box | null)[]} By method: the children of the box that is being opened. */
    this.found = this.profile.methods.all.map(() => null);
  }

  /**
   * @param {number} method
   * @param {Box | null} parent
   * @param {import("./sums.js").Sums} sums
   */
  wholeBox(method, parent, sums) {
    const box = Object.assign(new Box(method, parent, sums), sums.whole);
    box.members.push(0, 0, this.profile.stackNode.length);
    return box;
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (!box.children) {
      const { outline } = this;
      /** @type {Box[]} */
      const children = (box.children = []);
      const add = this.addMember.bind(this, box);
      box.someMember((node, from, to) => {
        if (!this.inverted) {
          outline.forEachCallee(node, to, add);
        } else if (node > 0) {
          add(outline.callerOf(node), from, to);
        } else {
          this.addLeaves(box);
        }
      });
      children.forEach((child) => (this.found[child.method] = null));
      children.sort((a, b) => a.method - b.method);
    }
    return box.children;
  }

  /** @param {Box} box */
  addLeaves(box) {
    const { stackNode } = this.profile;
    let last = -1;
    box.sums.some(0, stackNode.length, (stack) => {
      // A group's sums may have several entries for a stack.
      if (stack !== last) {
        this.addMember(box, this.outline.standIn(stackNode[stack]), stack, stack + 1);
      }
      last = stack;
    });
  }

  /**
   * @param {Box} parent
   * @param {number} node
   * @param {number} from
   * @param {number} to
   */
  addMember(parent, node, from, to) {
    const amount = { weight: 0, before: 0 };
    parent.sums.addTo(amount, from, to);
    if (node === 0 || isEmpty(amount)) {
      return;
    }
    const method = this.profile.methods.ofFrame[this.profile.nodeFrame[node]];
    let child = this.found[method];
    if (!child) {
      child = this.found[method] = new Box(method, parent, parent.sums);
      parent.children?.push(child);
    }
    child.weight += amount.weight;
    child.before += amount.before;
    child.members.push(node, from, to);
  }

  /**
   * The box at the end of a path, or the last one on the way that exists. The path may come from
   * another event or outline, so it may differ in the frames that are not the user's.
   * @param {number[]} path
   */
  find(path) {
    let box = this.root;
    for (const method of path) {
      const next = this.findBelow(box, method, NARROWEST_DETOUR * this.sizeOf(box));
      if (!next && !this.isIncidental(method)) {
        break;
      }
      box = next ?? box;
    }
    return box;
  }

  /**
   * @param {Box} box
   * @param {number} method
   * @param {number} narrowest
   * @returns {Box | undefined}
   */
  findBelow(box, method, narrowest) {
    const children = this.childrenOf(box);
    let found = children.find((child) => child.method === method);
    const detours = children
      .filter((child) => this.isIncidental(child.method) && this.sizeOf(child) >= narrowest)
      .sort((a, b) => this.sizeOf(b) - this.sizeOf(a));
    for (const detour of detours) {
      found ??= this.findBelow(detour, method, narrowest);
    }
    return found;
  }

  /** @param {number} method */
  isIncidental(method) {
    const { kind, plumbing } = this.profile.methods.all[method].frame;
    return plumbing || !isJava(kind);
  }

  /** @param {Box} box */
  sizeOf(box) {
    return this.scope.share(box) + this.scope.shareBefore(box);
  }

  /**
   * The box's weight by kind of frame.
   * @param {Box} box
   */
  kindsOf(box) {
    const { frameKind, nodeFrame } = this.profile;
    const amounts = KINDS.map(() => ({ weight: 0, before: 0 }));
    box.someMember((node, from, to) =>
      box.sums.addTo(amounts[frameKind[nodeFrame[node]]], from, to),
    );
    return amounts.map(({ weight }) => weight);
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

  /**
   * The traced calls of the box's method, or in an inverted tree those of its first method.
   * @param {Box} box
   */
  callsOf(box) {
    let calls = 0;
    box.someMember((node, from, to) => {
      calls += box.sums.callsIn(from, this.inverted ? to : this.profile.firstStack[node + 1]);
    });
    return calls;
  }
}
