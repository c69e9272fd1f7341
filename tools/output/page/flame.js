// Draws the flame graph, and turns the mouse and the arrow keys into boxes.
import { Change } from "./change.js";
import { blankContext, byId, clamp } from "./dom.js";
import { KINDS, themeColour } from "./palette.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {import("./boxes.js").BoxTree} BoxTree
 * @typedef {{box: Box, left: number, width: number, matches: boolean}} Placed
 * @typedef {{left: number, width: number, marks: number[]}} Sliver Boxes too narrow to draw.
 *
 * @typedef {object} Scene
 * @property {BoxTree} tree
 * @property {Box} zoomed
 * @property {import("./search.js").Search | null} search
 * @property {import("./view.js").View} view
 */

// In CSS pixels.
const ROW = 19;
const EDGE = 8;
const TEXT_INSET = 5;
const NARROWEST = 0.75;
const NARROWEST_WITH_TEXT = 30;

const MARK_WIDTH = 2;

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
    /** @type {Sliver[][]} By depth. A mark is where one leads to a match. */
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

  /**
   * What a box's width stands for. In a comparison it can be 0.
   * @param {Scene} scene
   * @param {Box} box
   */
  static sizeOf({ tree: { scope }, view }, box) {
    const after = view.widths === "before" && scope.compared ? 0 : scope.share(box);
    return after + (view.widths === "after" ? 0 : scope.shareBefore(box));
  }

  /** @param {Scene} scene */
  layOut(scene) {
    const { zoomed, search } = scene;
    const full = this.scroller.clientWidth - 2 * EDGE;
    this.rows = [];
    this.slivers = [];
    for (let box = /** @type {Box | null} */ (zoomed); box; box = box.parent) {
      const placed = { box, left: EDGE, width: full, matches: search?.matches(box) ?? false };
      this.rows[box.depth] = Flame.sizeOf(scene, box) > 0 || !box.parent ? [placed] : [];
    }
    const scale = full / Flame.sizeOf(scene, zoomed);
    for (let row = this.rows[zoomed.depth]; row.length > 0;) {
      this.slivers[this.rows.length] = [];
      row = row.flatMap((parent) => this.placeChildren(scene, parent, scale));
      this.rows.push(row);
    }
  }

  /**
   * @param {Scene} scene
   * @param {Placed} parent
   * @param {number} scale
   */
  placeChildren(scene, parent, scale) {
    const { tree, search } = scene;
    /** @type {Placed[]} */
    const placed = [];
    let { left } = parent;
    /** @type {Sliver | null} */
    let run = null;
    for (const box of tree.childrenOf(parent.box)) {
      const width = Flame.sizeOf(scene, box) * scale;
      if (width >= NARROWEST) {
        placed.push({ box, left, width, matches: search?.matches(box) ?? false });
        run = null;
      } else if (width > 0) {
        if (!run) {
          this.slivers[box.depth].push((run = { left, width: 0, marks: [] }));
        }
        run.width += width;
        if (search?.leadsToMatch(box)) {
          run.marks.push(left);
        }
      }
      left += width;
    }
    return placed;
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
   * @param {Placed} placed
   */
  static fillOf({ tree }, { box, matches }) {
    if (tree.scope.compared) {
      const change = new Change(tree.scope, box);
      return themeColour("same", change.colour, change.strength);
    }
    if (matches) {
      return themeColour("match");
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
        row.forEach((placed) => this.drawBox(context, scene, placed, top));
        Flame.drawSlivers(context, this.slivers[depth] ?? [], top);
      }
    });
  }

  /**
   * Left blank, they would pass for their parent's own time.
   * @param {CanvasRenderingContext2D} context
   * @param {Sliver[]} slivers
   * @param {number} top
   */
  static drawSlivers(context, slivers, top) {
    context.globalAlpha = 1;
    context.fillStyle = themeColour("line");
    slivers.forEach(({ left, width }) => context.fillRect(left, top, width, ROW - 1));
    context.fillStyle = themeColour("match");
    for (const left of slivers.flatMap(({ marks }) => marks)) {
      context.fillRect(Math.floor(left) - 1, top, MARK_WIDTH, ROW - 1);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Placed} placed
   * @param {number} top
   */
  drawBox(context, scene, placed, top) {
    const { box, left, width, matches } = placed;
    const { methods } = scene.tree.profile;
    const faded = !matches && (scene.search || box.depth < scene.zoomed.depth);
    context.globalAlpha = faded ? 0.3 : 1;
    context.fillStyle = Flame.fillOf(scene, placed);
    if (width < 4) {
      context.fillRect(left, top, matches ? Math.max(width, MARK_WIDTH) : width * 0.85, ROW - 1);
    } else {
      context.beginPath();
      context.roundRect(left, top, width - 1, ROW - 1, 2.5);
      context.fill();
    }
    context.globalAlpha = faded ? 0.8 : 1;
    if (width >= NARROWEST_WITH_TEXT) {
      context.fillStyle = themeColour(faded ? "text" : "frame-text");
      context.fillText(
        Flame.caption(context, methods.all[box.method], width - 2 * TEXT_INSET),
        left + TEXT_INSET,
        top + ROW / 2,
      );
    }
    // A comparison's matches keep their colour.
    if (matches && scene.tree.scope.compared) {
      context.fillStyle = themeColour("match");
      context.fillRect(
        left,
        top + ROW - 1 - MARK_WIDTH,
        Math.max(width - 1, MARK_WIDTH),
        MARK_WIDTH,
      );
    }
    // The same method elsewhere gets a thinner outline than the box that is pointed at.
    if (
      box.method > 0 &&
      box.method === (this.pointed?.method ?? methods.idOf(scene.view.method))
    ) {
      context.strokeStyle = themeColour("text");
      context.globalAlpha = box === this.pointed ? 1 : 0.55;
      context.strokeRect(left + 0.5, top + 0.5, Math.max(width - 2, 0.5), ROW - 2);
    }
  }

  /**
   * The full name if it fits, else the name without its package, else the start of that.
   * @param {CanvasRenderingContext2D} context
   * @param {import("./methods.js").Method} method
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
