// What a box or a row stands for: the frames that differ only in how they ran.
import { KERNEL_KIND, KIND_TITLES, LABEL_KIND, isJava } from "./palette.js";

/**
 * @typedef {import("./decode.js").Frame} Frame
 *
 * @typedef {object} Method
 * @property {string} key What the view calls it. It is the same on every page.
 * @property {string} name
 * @property {string} brief The name without its package.
 * @property {string} package
 * @property {Frame} frame One of its frames.
 */

/**
 * @param {string} name
 * @param {number} kind
 */
function splitPackage(name, kind) {
  const ofLabel = kind === LABEL_KIND && /^(\w+ )(\S+)\.([^.\s]+)$/.exec(name);
  if (ofLabel) {
    return { brief: ofLabel[1] + ofLabel[3], package: ofLabel[2] };
  }
  const ofMethod = isJava(kind) && /^([^(\s]+)\.([^.(\s]+\.[^.(\s]+(?:[(\s].*)?)$/.exec(name);
  return ofMethod ? { brief: ofMethod[2], package: ofMethod[1] } : { brief: name, package: "" };
}

export class Methods {
  /**
   * @param {Frame[]} frames The first is the root's.
   * @param {string[]} names In alphabetical order.
   * @param {import("./decode.js").Facts} facts
   */
  constructor(frames, names, { byLine, byTier }) {
    /** @type {Method[]} The root's, the frames' in the order of their names, and then groups. */
    this.all = [{ key: "", name: "all", brief: "all", package: "", frame: frames[0] }];
    /** @type {Map<string, number>} */
    this.ofKey = new Map();
    this.ofFrame = new Int32Array(frames.length);

    const lineOf = (/** @type {Frame} */ frame) => (byLine ? frame.line : 0);
    const variantOf = (/** @type {Frame} */ frame) =>
      frame.kind === KERNEL_KIND || (byTier && isJava(frame.kind)) ? frame.kind : -1;
    /** @type {(a: Frame, b: Frame) => number} */
    const compare = (a, b) =>
      a.name - b.name || lineOf(a) - lineOf(b) || variantOf(a) - variantOf(b);
    const ids = [...frames.keys()].slice(1);
    ids.sort((a, b) => compare(frames[a], frames[b]) || frames[a].kind - frames[b].kind);
    ids.forEach((id, place) => {
      const frame = frames[id];
      if (place === 0 || compare(frame, frames[ids[place - 1]]) !== 0) {
        const line = lineOf(frame) ? `:${frame.line}` : "";
        const tier = byTier && isJava(frame.kind) ? ` (${KIND_TITLES[frame.kind]})` : "";
        const name = names[frame.name] + line + tier;
        const key = frame.kind === KERNEL_KIND ? name + frame.mark : name;
        this.add({ key, name, ...splitPackage(name, frame.kind), frame });
      }
      this.ofFrame[id] = this.all.length - 1;
    });
  }

  /**
   * Returns its id.
   * @param {Method} method
   */
  add(method) {
    this.ofKey.set(method.key, this.all.length);
    return this.all.push(method) - 1;
  }

  /**
   * 0 for none.
   * @param {string} key
   */
  idOf(key) {
    return this.ofKey.get(key) ?? 0;
  }
}
