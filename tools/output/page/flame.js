// Draws the flame graph, and turns the mouse and the arrow keys into boxes.
import { blankContext, byId, clamp } from "./dom.js";
import { KINDS, themeColour } from "./palette.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {import("./boxes.js").BoxTree} BoxTree
 * @typedef {{box: Box, left: number, width: number}} Placed
 *
 * @typedef {object} Scene
 * @property {BoxTree} tree
 * @property {Box} zoomed
 * @property {Uint8Array | undefined} matches By method.
 * @property {import("./view.js").View} view
 */

// In CSS pixels.
const ROW = 19;
const EDGE = 8;
const TEXT_INSET = 5;
const NARROWEST = 0.75;
const NARROWEST_WITH_TEXT = 30;

const SHADES = 4;

export class Flame {
  /**
   * @param {(box: Box, hide: boolean) => void} onPick
   * @param {(box: Box | null, x: number, y: number) => void} onPoint
   */
  constructor(onPick, onPoint) {
    this.scroller = byId("graph");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
    this.onPoint = onPoint;
    /** @type {Scene | null} */
    this.scene = null;
    /** @type {Placed[][]} By depth, from left to right. */
    this.rows = [];
    /** @type {{left: number, width: number}[][]} By depth: runs of boxes too narrow to draw. */
    this.slivers = [];
    /** @type {Box | null} Under the mouse, or reached with the keys. */
    this.pointed = null;
    this.height = 0;

    this.canvas.onpointermove = (event) =>
      this.point(this.boxAt(event), event.clientX, event.clientY);
    this.canvas.onpointerleave = () => this.point(null, 0, 0);
    this.canvas.onclick = (event) => {
      const box = this.boxAt(event);
      if (box) {
        onPick(box, event.altKey);
      }
    };
    this.scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.resize()).observe(this.scroller);
  }

  resize() {
    const { clientWidth, clientHeight } = this.scroller;
    const { width, height } = this.canvas.style;
    if (this.scene && (width !== `${clientWidth}px` || height !== `${clientHeight}px`)) {
      this.show(this.scene);
    }
  }

  /** @param {Scene} scene */
  show(scene) {
    const { scroller } = this;
    const old = this.scene;
    // The distance from the root's edge, which must survive a change of height.
    const scrolled = old?.view.flipped
      ? this.height - scroller.clientHeight - scroller.scrollTop
      : scroller.scrollTop;
    this.scene = scene;
    this.layOut(scene);
    this.height = Math.max(this.rows.length * ROW + 2 * EDGE, scroller.clientHeight);
    byId("graph-space").style.height = `${this.height}px`;
    this.canvas.style.width = `${scroller.clientWidth}px`;
    this.canvas.style.height = `${scroller.clientHeight}px`;
    const kept = old?.view.inverted === scene.view.inverted ? scrolled : 0;
    scroller.scrollTop = scene.view.flipped ? this.height - scroller.clientHeight - kept : kept;
    if (old?.zoomed !== scene.zoomed) {
      this.point(null, 0, 0);
      this.reveal(scene.zoomed, scroller.clientHeight / 3);
    }
    this.draw();
  }

  /** @param {Scene} scene */
  layOut({ tree, zoomed, view }) {
    const { scope } = tree;
    const after = view.widths === "before" && scope.compared ? 0 : 1;
    const before = view.widths === "after" ? 0 : 1;
    const sizeOf = (/** @type {Box} */ box) =>
      after * scope.share(box) + before * scope.shareBefore(box);
    const full = this.scroller.clientWidth - 2 * EDGE;
    const scale = full / sizeOf(zoomed);
    this.rows = [];
    this.slivers = [];
    for (let box = /** @type {Box | null} */ (zoomed); box; box = box.parent) {
      this.rows[box.depth] = [{ box, left: EDGE, width: full }];
    }
    for (let row = this.rows[zoomed.depth]; row.length > 0;) {
      /** @type {Placed[]} */
      const next = [];
      const slivers = (this.slivers[this.rows.length] ??= []);
      for (const parent of row) {
        let { left } = parent;
        let run = null;
        for (const box of tree.childrenOf(parent.box)) {
          const width = sizeOf(box) * scale;
          if (width >= NARROWEST) {
            next.push({ box, left, width });
            run = null;
          } else if (run) {
            run.width += width;
          } else {
            slivers.push((run = { left, width }));
          }
          left += width;
        }
      }
      this.rows.push((row = next));
    }
  }

  /**
   * The top of a row, on the canvas.
   * @param {number} depth
   */
  rowTop(depth) {
    const fromRoot = EDGE + depth * ROW;
    return (
      (this.scene?.view.flipped ? this.height - fromRoot - ROW : fromRoot) -
      Math.round(this.scroller.scrollTop)
    );
  }

  /**
   * Scrolls until the box is seen, with some room for its children.
   * @param {Box} box
   * @param {number} room
   */
  reveal(box, room) {
    const top = this.rowTop(box.depth);
    const [above, below] = this.scene?.view.flipped ? [room, EDGE] : [EDGE, room];
    this.scroller.scrollTop += top - clamp(top, above, this.scroller.clientHeight - ROW - below);
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = this.rows.find(
      (_, depth) => offsetY >= this.rowTop(depth) && offsetY < this.rowTop(depth) + ROW,
    );
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.box ?? null;
  }

  /**
   * @param {Box | null} box
   * @param {number} x Where in the window.
   * @param {number} y
   */
  point(box, x, y) {
    if (box !== this.pointed) {
      this.pointed = box;
      this.canvas.style.cursor = box ? "pointer" : "";
      this.draw();
    }
    this.onPoint(box, x, y);
  }

  /**
   * Moves along the row, or to the parent, or to the widest child.
   * @param {number} right -1, 0 or 1.
   * @param {number} down On the screen.
   */
  move(right, down) {
    const box = this.pointed ?? this.scene?.zoomed;
    if (!box) {
      return;
    }
    const deeper = this.scene?.view.flipped ? -down : down;
    const row = this.rows[box.depth + deeper] ?? [];
    const related = row.filter((each) => each.box.parent === box || each.box === box.parent);
    const target =
      deeper === 0
        ? row[row.findIndex((each) => each.box === box) + right]
        : related.sort((a, b) => b.width - a.width)[0];
    if (target) {
      this.reveal(target.box, EDGE);
      const { x, y } = this.canvas.getBoundingClientRect();
      this.point(
        target.box,
        x + target.left + Math.min(target.width / 2, 80),
        y + this.rowTop(target.box.depth) + ROW / 2,
      );
    }
  }

  /**
   * @param {Scene} scene
   * @param {Box} box
   */
  static fillOf({ tree, matches }, box) {
    if (matches?.[box.method]) {
      return themeColour("match");
    }
    if (tree.scope.compared) {
      const direction = tree.scope.measure(box) > 0 ? "grew" : "shrank";
      return themeColour("same", direction, tree.scope.strength(box));
    }
    // Neighbours of one kind stand apart, and a method has the same shade everywhere.
    const shade = (Math.imul(box.method, 0x9e3779b1) >>> 16) % SHADES;
    return themeColour(KINDS[tree.kindOf(box)], "surface", shade * 0.05);
  }

  draw() {
    const { scene } = this;
    if (!scene) {
      return;
    }
    const { clientWidth, clientHeight } = this.scroller;
    const context = blankContext(this.canvas, clientWidth, clientHeight);
    this.rows.forEach((row, depth) => {
      const top = this.rowTop(depth);
      if (top > -ROW && top < clientHeight) {
        // Left blank, they would pass for their parent's own time.
        context.globalAlpha = 1;
        context.fillStyle = themeColour("line");
        this.slivers[depth]?.forEach(({ left, width }) =>
          context.fillRect(left, top, width, ROW - 1),
        );
        row.forEach((placed) => this.drawBox(context, scene, placed, top));
      }
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Placed} placed
   * @param {number} top
   */
  drawBox(context, scene, { box, left, width }, top) {
    const faded = !scene.matches?.[box.method] && (scene.matches || box.depth < scene.zoomed.depth);
    context.globalAlpha = faded ? 0.3 : 1;
    context.fillStyle = Flame.fillOf(scene, box);
    if (width < 4) {
      context.fillRect(left, top, width * 0.85, ROW - 1);
    } else {
      context.beginPath();
      context.roundRect(left, top, width - 1, ROW - 1, 2.5);
      context.fill();
    }
    context.globalAlpha = faded ? 0.8 : 1;
    if (width >= NARROWEST_WITH_TEXT) {
      context.fillStyle = themeColour(faded ? "text" : "frame-text");
      const method = scene.tree.profile.methods[box.method];
      context.fillText(
        Flame.caption(context, method, width - 2 * TEXT_INSET),
        left + TEXT_INSET,
        top + ROW / 2,
      );
    }
    // The same method elsewhere gets a thinner outline than the box that is pointed at.
    if (box.method > 0 && box.method === (this.pointed?.method ?? scene.view.method)) {
      context.strokeStyle = themeColour("text");
      context.globalAlpha = box === this.pointed ? 1 : 0.55;
      context.strokeRect(left + 0.5, top + 0.5, Math.max(width - 2, 0.5), ROW - 2);
    }
  }

  /**
   * The full name if it fits, else the name without its package, else the start of that.
   * @param {CanvasRenderingContext2D} context
   * @param {import("./decode.js").Method} method
   * @param {number} room
   */
  static caption(context, { name, brief }, room) {
    if (context.measureText(name).width <= room) {
      return name;
    }
    const letters = [...brief];
    let text = brief;
    for (
      let width = context.measureText(text).width;
      width > room && letters.length > 1;
      width = context.measureText(text).width
    ) {
      letters.length = clamp(Math.floor((letters.length * room) / width), 1, letters.length - 1);
      text = `${letters.join("")}…`;
    }
    return text;
  }
}
