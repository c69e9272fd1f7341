// Reads the profile out of the document. html.c describes the encoding.
import { byId } from "./dom.js";
import { findDimensions } from "./groups.js";
import { Methods } from "./methods.js";
import { KINDS, ROOT_KIND } from "./palette.js";

/**
 * @typedef {object} Side One event of one input.
 * @property {string} unit
 * @property {number} weight
 * @property {number} samples 0 when unknown.
 * @property {number} duration
 *
 * @typedef {object} Measure An event. See profile/measure.h.
 * @property {string} name
 * @property {string} labels A heading for its label frames.
 * @property {boolean} elapsed A weight is time that ended at its sample.
 * @property {boolean} traced Samples are calls.
 * @property {boolean} allocates
 * @property {boolean} blamesCaller
 * @property {boolean} countsIdleThreads
 * @property {boolean} counted Whether a comparison can tell changes from noise.
 * @property {number[]} noise Of a comparison: pm_noise at the squares of even steps from 0 to 1.
 * @property {Side[]} sides The profile's and, in a comparison, the one before it.
 *
 * @typedef {object} Facts Times are in nanoseconds.
 * @property {number} nodes
 * @property {number} stacks
 * @property {number} parts
 * @property {number} startTime Unix time, or 0.
 * @property {number} timeOffset From the recording's start to the profile's.
 * @property {number} sliceWidth 0 when the profile has no time.
 * @property {boolean} coarser Whether slices were widened to keep the file small.
 * @property {boolean} byLine
 * @property {boolean} byTier
 * @property {boolean} compared
 * @property {number} faintest See profile/change.h.
 * @property {number} likelyChange
 * @property {Measure[]} events
 * @property {number} shown The event to start with.
 *
 * @typedef {object} Frame
 * @property {number} name
 * @property {string} file
 * @property {string} module
 * @property {number} line
 * @property {number} kind
 * @property {string} mark As in folded text.
 * @property {number} role A pm_role.
 * @property {boolean} plumbing
 *
 * @typedef {object} Thread
 * @property {number} pid
 * @property {number} tid
 * @property {string} process
 * @property {string} name
 * @property {string} service
 * @property {string} container
 * @property {string} pod
 * @property {string} unit
 */

/** By pm_frame_kind. */
const STORED_KINDS =
  "root root compiled inlined interpreted jvm native kernel unknown label java".split(" ");
/** By pm_mark. */
const MARKS = ["", "_[j]", "_[i]", "_[0]", "_[1]", "_[k]"];
const APPLICATION_ROLE = 4;
const MILLISECOND = 1e6;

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
    this.events = facts.events;
    document.querySelectorAll("section.event h2").forEach((heading, i) => {
      this.events[i].name = heading.textContent ?? "";
    });
    this.names = (byId("data-names").textContent ?? "").split("\n");
    this.frames = tables.table(() => this.readFrame(tables));
    this.frames.unshift({
      name: 0,
      file: "",
      module: "",
      line: 0,
      kind: ROOT_KIND,
      mark: "",
      role: 0,
      plumbing: false,
    });
    this.threads = tables.table(() => this.readThread(tables));
    this.collections = tables.table(() => ({ start: tables.next(), end: tables.next() }));
    this.frameKind = Uint8Array.from(this.frames, (frame) => frame.kind);
    this.methods = new Methods(this.frames, this.names, facts);
    this.dimensions = findDimensions(this.threads, this.methods);

    this.nodeFrame = new Int32Array(facts.nodes);
    this.nodeParent = new Int32Array(facts.nodes);
    /** The first node that is not below this one. */
    this.nodeEnd = new Int32Array(facts.nodes);
    /** The first stack that ends at this node or a later one. */
    this.firstStack = new Int32Array(facts.nodes + 1);
    this.stackNode = new Int32Array(facts.stacks);
    /** A part is a stack's weight for one event, thread and time slice. */
    this.firstPart = new Int32Array(facts.stacks + 1);
    this.partEvent = new Uint16Array(facts.parts);
    /** In a comparison, 1 is "before". */
    this.partThread = new Int32Array(facts.parts);
    /** A part lasts from its start to the end of its slice: long, if it is a long wait or call. */
    this.partStart = new Float32Array(facts.parts);
    this.partSlice = new Int32Array(facts.parts);
    this.partWeight = new Float64Array(facts.parts);
    /** Only where time elapsed. */
    this.partSamples = new Float64Array(facts.parts);
    const { duration } = this.events[0].sides[0];
    this.sliceCount =
      facts.sliceWidth > 0 ? Math.max(1, Math.ceil(duration / facts.sliceWidth)) : 1;
    /** @type {Int32Array | undefined} */
    this.blamed = undefined;
    /** @type {Set<number> | undefined} */
    this.application = undefined;
  }

  /**
   * @param {Numbers} tables
   * @returns {Frame}
   */
  readFrame(tables) {
    const name = tables.next();
    const [file, module] = [this.names[tables.next()], this.names[tables.next()]];
    const [line, stored, mark] = [tables.next(), STORED_KINDS[tables.next()], MARKS[tables.next()]];
    const isTier = mark === "_[0]" || mark === "_[1]";
    return {
      name,
      file,
      module,
      line,
      kind: KINDS.indexOf(mark === "_[1]" ? "c1" : stored),
      mark: isTier && !this.facts.byTier ? "_[j]" : mark,
      role: tables.next(),
      plumbing: tables.next() > 0,
    };
  }

  /**
   * @param {Numbers} tables
   * @returns {Thread}
   */
  readThread(tables) {
    const text = () => this.names[tables.next()];
    const [pid, tid] = [tables.next(), tables.next()];
    return {
      pid,
      tid,
      process: text(),
      name: text(),
      service: text(),
      container: text(),
      pod: text(),
      unit: text(),
    };
  }

  /**
   * @param {Numbers} stacks
   * @param {Numbers} steps
   */
  readTree(stacks, steps) {
    const { nodeFrame, nodeParent, nodeEnd, firstStack, stackNode } = this;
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
    }
    for (; node > 0; node = nodeParent[node]) {
      nodeEnd[node] = next;
    }
    nodeEnd[0] = next;
    firstStack[next] = stackNode.length;
  }

  /** @param {Numbers} parts */
  readParts(parts) {
    const { events, firstPart, partEvent, partThread, partSlice, partStart, partWeight } = this;
    const width = this.facts.sliceWidth || Infinity;
    let slice = 0;
    let part = 0;
    for (let stack = 1; stack < firstPart.length; stack++) {
      for (firstPart[stack] = part + parts.next(); part < firstPart[stack]; part++) {
        const event = events[(partEvent[part] = parts.next())];
        partThread[part] = parts.next();
        const step = parts.next();
        slice += step % 2 === 0 ? step / 2 : -(step + 1) / 2;
        partStart[part] = partSlice[part] = slice;
        partWeight[part] = parts.next();
        if (event.elapsed) {
          this.partSamples[part] = parts.next();
          const slices = partWeight[part] / (this.partSamples[part] || 1) / width;
          partStart[part] = Math.max(0, slice + 1 - Math.max(slices, 1));
        }
        this.sliceCount = Math.max(this.sliceCount, slice + 1);
      }
    }
  }

  /**
   * Milliseconds into the recording.
   * @param {number} slice
   */
  timeAt(slice) {
    return (this.facts.timeOffset + slice * this.facts.sliceWidth) / MILLISECOND;
  }

  /**
   * An interval of the view as its first slice and the one after its last.
   * @param {number[]} interval In milliseconds; empty for all.
   */
  slicesOf(interval) {
    const { timeOffset, sliceWidth } = this.facts;
    const [from = 0, to = this.sliceCount] = interval.map((time) =>
      Math.round((time * MILLISECOND - timeOffset) / sliceWidth),
    );
    return [Math.max(from, 0), Math.min(to, this.sliceCount)];
  }

  /**
   * Flags the stacks that have one of the flagged frames.
   * @param {Uint8Array} flags By frame.
   */
  stacksWith(flags) {
    const { nodeFrame, nodeEnd, firstStack } = this;
    const found = new Uint8Array(this.stackNode.length);
    for (let node = 1; node < nodeFrame.length; node++) {
      if (flags[nodeFrame[node]]) {
        found.fill(1, firstStack[node], firstStack[nodeEnd[node]]);
        node = nodeEnd[node] - 1;
      }
    }
    return found;
  }

  /** By node: the innermost frame of the highest role, from there to the root. */
  get blamedNodes() {
    if (!this.blamed) {
      const { nodeFrame, nodeParent } = this;
      const roles = Uint8Array.from(this.frames, (frame) => frame.role);
      const blamed = (this.blamed = new Int32Array(nodeFrame.length));
      for (let node = 1; node < blamed.length; node++) {
        const outer = blamed[nodeParent[node]];
        blamed[node] = roles[nodeFrame[outer]] > roles[nodeFrame[node]] ? outer : node;
      }
    }
    return this.blamed;
  }

  /** The threads that were ever seen in the application's code. */
  get applicationThreads() {
    if (!this.application) {
      const { firstPart, partThread } = this;
      const flags = Uint8Array.from(this.frames, ({ role }) => Number(role === APPLICATION_ROLE));
      const threads = (this.application = new Set());
      this.stacksWith(flags).forEach((found, stack) => {
        for (let part = firstPart[stack]; found && part < firstPart[stack + 1]; part++) {
          threads.add(partThread[part]);
        }
      });
    }
    return this.application;
  }
}
