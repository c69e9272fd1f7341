// Reads the profile out of the document. html.c describes the encoding.
import { byId } from "./dom.js";
import { KERNEL_KIND, KINDS, KIND_TITLES, ROOT_KIND, isJava } from "./palette.js";

/**
 * @typedef {object} Facts
 * @property {number} nodes
 * @property {number} stacks
 * @property {number} parts
 * @property {string} unit
 * @property {number} startTime Unix time in nanoseconds, or 0.
 * @property {number} duration
 * @property {number} sliceWidth 0 when the profile has no time.
 * @property {number} byLine
 * @property {number} byTier
 * @property {number} compared
 * @property {[number, number]} samples After and before, as they count for sampling noise.
 * @property {number} noiseLimit In standard errors.
 * @property {number} noiseFloor A share.
 *
 * @typedef {{name: number, file: string, module: string, line: number, kind: number}} Frame
 * @typedef {{pid: number, tid: number, process: string, name: string}} Thread
 *
 * @typedef {object} Method What a box or a row stands for: frames that differ only in how they ran.
 * @property {string} name
 * @property {string} brief The name without its package.
 * @property {string} package
 * @property {Frame} frame One of its frames.
 */

/** By pm_frame_kind. */
const STORED_KINDS = [
  "root",
  "root",
  "compiled",
  "inlined",
  "interpreted",
  "jvm",
  "native",
  "kernel",
  "unknown",
];

class Numbers {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /** @param {string} name */
  static async unpack(name) {
    const text = atob(byId(`data-${name}`).textContent ?? "");
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) {
      packed[i] = text.charCodeAt(i);
    }
    const stream = new ReadableStream({
      start(controller) {
        controller.enqueue(packed);
        controller.close();
      },
    }).pipeThrough(new DecompressionStream("gzip"));
    return new Numbers(new Uint8Array(await new Response(stream).arrayBuffer()));
  }

  next() {
    let byte = this.bytes[this.at++];
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
    }
    return value;
  }

  /**
   * @template Row
   * @param {() => Row} readRow
   */
  table(readRow) {
    return Array.from({ length: this.next() }, readRow);
  }
}

/**
 * A call tree whose nodes are numbered depth first, from the root, 0. So the nodes below one node
 * are a range, and so are the stacks that pass through it: any total is a difference of two sums.
 */
export class Profile {
  static async load() {
    const names = ["stacks", "steps", "parts", "tables"];
    const [stacks, steps, parts, tables] = await Promise.all(names.map(Numbers.unpack));
    const profile = new Profile(JSON.parse(byId("data-facts").textContent ?? ""), tables);
    profile.readTree(stacks, steps);
    profile.readParts(parts);
    return profile;
  }

  /**
   * @param {Facts} facts
   * @param {Numbers} tables
   */
  constructor(facts, tables) {
    this.facts = facts;
    this.names = (byId("data-names").textContent ?? "").split("\n");
    const name = () => this.names[tables.next()];
    const kind = () => {
      const stored = STORED_KINDS[tables.next()];
      return KINDS.indexOf(tables.next() ? "c1" : stored);
    };
    /** @type {Frame[]} */
    this.frames = tables.table(() => ({
      name: tables.next(),
      file: name(),
      module: name(),
      line: tables.next(),
      kind: kind(),
    }));
    this.frames.unshift({ name: 0, file: "", module: "", line: 0, kind: ROOT_KIND });
    /** @type {Thread[]} */
    this.threads = tables.table(() => ({
      pid: tables.next(),
      tid: tables.next(),
      process: name(),
      name: name(),
    }));
    this.collections = tables.table(() => ({ start: tables.next(), end: tables.next() }));

    /** @type {Method[]} In the order of their names, after the root's. */
    this.methods = [{ name: "all", brief: "all", package: "", frame: this.frames[0] }];
    this.frameMethod = new Int32Array(this.frames.length);
    this.frameKind = Uint8Array.from(this.frames, (frame) => frame.kind);
    this.findMethods();

    this.nodeFrame = new Int32Array(facts.nodes);
    this.nodeParent = new Int32Array(facts.nodes);
    /** The first node that is not below this one. */
    this.nodeEnd = new Int32Array(facts.nodes);
    /** The first stack that ends at this node or a later one. */
    this.firstStack = new Int32Array(facts.nodes + 1);
    this.stackNode = new Int32Array(facts.stacks);
    /** A part is a stack's weight in one thread and time slice. In a comparison, thread 1 is "before". */
    this.firstPart = new Int32Array(facts.stacks + 1);
    this.partThread = new Int32Array(facts.parts);
    this.partSlice = new Uint8Array(facts.parts);
    this.partWeight = new Float64Array(facts.parts);
    this.threadWeights = new Float64Array(Math.max(this.threads.length, 2));
    this.sliceCount =
      facts.sliceWidth > 0 ? Math.max(1, Math.ceil(facts.duration / facts.sliceWidth)) : 1;
  }

  findMethods() {
    const { byLine, byTier } = this.facts;
    const lineOf = (/** @type {Frame} */ frame) => (byLine ? frame.line : 0);
    const variantOf = (/** @type {Frame} */ frame) =>
      frame.kind === KERNEL_KIND || (byTier && isJava(frame.kind)) ? frame.kind : -1;
    /** @type {(a: Frame, b: Frame) => number} */
    const compare = (a, b) =>
      a.name - b.name || lineOf(a) - lineOf(b) || variantOf(a) - variantOf(b);
    const ids = [...this.frames.keys()]
      .slice(1)
      .sort((a, b) => compare(this.frames[a], this.frames[b]));
    for (const id of ids) {
      const frame = this.frames[id];
      if (
        this.methods.length === 1 ||
        compare(frame, this.methods[this.methods.length - 1].frame) !== 0
      ) {
        const line = lineOf(frame) ? `:${frame.line}` : "";
        const tier = byTier && isJava(frame.kind) ? ` (${KIND_TITLES[frame.kind]})` : "";
        const name = this.names[frame.name] + line + tier;
        const prefix = isJava(frame.kind)
          ? /^([^(\s]+)\.([^.(\s]+\.[^.(\s]+(?:[(\s].*)?)$/.exec(name)
          : null;
        this.methods.push({ name, brief: prefix?.[2] ?? name, package: prefix?.[1] ?? "", frame });
      }
      this.frameMethod[id] = this.methods.length - 1;
    }
  }

  /**
   * @param {Numbers} stacks
   * @param {Numbers} steps
   */
  readTree(stacks, steps) {
    const { nodeFrame, nodeParent, nodeEnd, firstStack, stackNode, firstPart } = this;
    const lastCallee = new Int32Array(this.frames.length);
    let node = 0;
    let next = 1;
    for (let stack = 0; stack < stackNode.length; stack++) {
      for (let dropped = stacks.next(); dropped > 0; dropped--) {
        nodeEnd[node] = next;
        node = nodeParent[node];
      }
      let frame = nodeFrame[node];
      for (let added = stacks.next(); added > 0; added--) {
        frame = lastCallee[frame] = steps.next() || lastCallee[frame];
        nodeFrame[next] = frame;
        nodeParent[next] = node;
        firstStack[next] = stack;
        node = next++;
      }
      stackNode[stack] = node;
      firstPart[stack + 1] = firstPart[stack] + stacks.next();
    }
    for (; node > 0; node = nodeParent[node]) {
      nodeEnd[node] = next;
    }
    nodeEnd[0] = next;
    firstStack[next] = stackNode.length;
  }

  /** @param {Numbers} parts */
  readParts(parts) {
    const { partThread, partSlice, partWeight, threadWeights } = this;
    let lastSlice = 0;
    for (let part = 0; part < partWeight.length; part++) {
      partThread[part] = parts.next();
      partSlice[part] = parts.next();
      partWeight[part] = parts.next();
      threadWeights[partThread[part]] += partWeight[part];
      lastSlice = Math.max(lastSlice, partSlice[part]);
    }
    this.sliceCount = Math.max(this.sliceCount, lastSlice + 1);
  }

  /**
   * Flags the stacks that have one of the flagged methods.
   * @param {Uint8Array} flags By method.
   */
  stacksWith(flags) {
    const { nodeFrame, nodeEnd, firstStack } = this;
    const byFrame = Uint8Array.from(this.frameMethod, (method) => flags[method]);
    const found = new Uint8Array(this.stackNode.length);
    for (let node = 1; node < nodeFrame.length; node++) {
      if (byFrame[nodeFrame[node]]) {
        found.fill(1, firstStack[node], firstStack[nodeEnd[node]]);
        node = nodeEnd[node] - 1;
      }
    }
    return found;
  }
}
