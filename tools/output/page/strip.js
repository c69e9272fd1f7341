// The time strip: chooses an interval, zooms, and finds stalls. Times here are in slices.
import { Chart } from "./chart.js";
import { byId, clamp, element, muted } from "./dom.js";
import { formatInterval, formatTime, formatWeight } from "./format.js";
import { findStalls } from "./timeline.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./view.js").View} View */

const SHORTEST_DRAG = 3;
const FEWEST_SLICES = 10;
const ZOOM_STEP = 3;
/** Of the wheel's turning, for a zoom by a factor of two. */
const WHEEL_DOUBLING = 200;
/** How many times longer than a stall the strip's range is, around it. */
const ROOM_AROUND = 8;

export class Strip {
  /**
   * @param {import("./scope.js").Scope} scope
   * @param {View} view
   * @param {(change: Partial<View>, undoable?: boolean) => void} update
   */
  constructor(scope, view, update) {
    this.profile = scope.profile;
    this.scope = scope;
    this.view = view;
    this.update = update;
    /** @type {Chart | null} */
    this.chart = null;
    /** @type {number | null} */
    this.dragStart = null;

    byId("time").hidden = this.profile.sliceCount < 2;
    for (const canvas of [byId("strip"), byId("lanes")]) {
      canvas.onpointerdown = (event) => {
        this.dragStart = event.offsetX;
        canvas.setPointerCapture(event.pointerId);
      };
      canvas.onpointermove = (event) => this.hover(event);
      canvas.onpointerup = (event) => this.release(event);
      canvas.onpointercancel = () => (this.dragStart = null);
      canvas.onpointerleave = hideTooltip;
    }
    byId("strip").onwheel = (event) => this.turn(event);
    byId("strip").onkeydown = (event) => this.press(event);
    byId("time-in").onclick = () => this.zoomIn();
    byId("time-out").onclick = () => this.zoom(ZOOM_STEP);
    byId("lanes-button").onclick = () => update({ lanes: !this.view.lanes }, false);
    byId("stall").onclick = () => this.chooseStall();
    new ResizeObserver(() => {
      if (this.chart && this.chart.width !== byId("strip-space").clientWidth) {
        this.show(this.scope, this.view, true);
      }
    }).observe(byId("strip-space"));
  }

  get range() {
    return this.profile.slicesOf(this.view.range);
  }

  /** Empty for none. */
  get chosen() {
    return this.view.time.length > 0 ? this.profile.slicesOf(this.view.time) : [];
  }

  /** @param {number[]} slices */
  timesOf(slices) {
    return slices.map((slice) => this.profile.timeAt(slice));
  }

  /**
   * @param {import("./scope.js").Scope} scope
   * @param {View} view
   * @param {boolean} hasChanged Whether more than the chosen interval and the theme has.
   */
  show(scope, view, hasChanged) {
    this.scope = scope;
    this.view = view;
    if (byId("time").hidden) {
      return;
    }
    if (hasChanged || !this.chart) {
      this.chart = new Chart(scope, this.range, view.lanes);
    }
    this.chart.draw(this.chosen);
    byId("lanes-button").ariaPressed = String(view.lanes);
    byId("time-out").toggleAttribute("disabled", view.range.length === 0);
  }

  /**
   * A range for the view, moved to where it fits.
   * @param {number} from
   * @param {number} length
   */
  rangeFrom(from, length) {
    const { sliceCount } = this.profile;
    const slices = Math.max(Math.round(length), FEWEST_SLICES);
    const start = clamp(Math.round(from + (length - slices) / 2), 0, sliceCount - slices);
    return slices >= sliceCount ? [] : this.timesOf([start, start + slices]);
  }

  /**
   * @param {number} factor
   * @param {number} fixed The time that stays in its place.
   */
  zoom(factor, fixed = (this.range[0] + this.range[1]) / 2) {
    const [from, to] = this.range;
    this.update(
      { range: this.rangeFrom(fixed - (fixed - from) * factor, (to - from) * factor) },
      false,
    );
  }

  /** To the chosen interval, and then further. */
  zoomIn() {
    const [from, to] = this.chosen;
    if (to - from < this.range[1] - this.range[0]) {
      this.update({ range: this.rangeFrom(from, to - from) }, false);
    } else {
      this.zoom(1 / ZOOM_STEP);
    }
  }

  /** @param {WheelEvent} event */
  turn(event) {
    if (!this.chart) {
      return;
    }
    event.preventDefault();
    const [from, to] = this.range;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.update(
        { range: this.rangeFrom(from + event.deltaX / this.chart.scale, to - from) },
        false,
      );
    } else {
      this.zoom(2 ** (event.deltaY / WHEEL_DOUBLING), this.chart.sliceAt(event.offsetX));
    }
  }

  /** The longest, or the next after the chosen one. */
  chooseStall() {
    const stalls = findStalls(this.scope);
    const current = stalls.findLastIndex((stall) => String(stall) === String(this.chosen));
    const stall = stalls.at((current + 1) % stalls.length);
    if (!stall) {
      const { left, bottom } = byId("stall").getBoundingClientRect();
      showTooltip(
        [element("p", {}, "There is no collection, and no gap in the samples.")],
        left,
        bottom,
      );
      return;
    }
    const room = (stall[1] - stall[0]) * ROOM_AROUND;
    this.update({
      time: this.timesOf(stall),
      range: this.rangeFrom((stall[0] + stall[1] - room) / 2, room),
    });
  }

  /** @param {PointerEvent} event */
  dragged({ offsetX }) {
    const start = this.dragStart ?? offsetX;
    if (!this.chart || Math.abs(offsetX - start) < SHORTEST_DRAG) {
      return [];
    }
    return [
      this.chart.sliceAt(Math.min(start, offsetX)),
      this.chart.sliceAt(Math.max(start, offsetX)) + 1,
    ];
  }

  /** @param {PointerEvent} event */
  laneAt({ target, offsetY }) {
    return target === byId("lanes") ? this.chart?.laneAt(offsetY) : undefined;
  }

  /** @param {PointerEvent} event */
  release(event) {
    const dragged = this.dragged(event);
    const onName = dragged.length === 0 && event.offsetX < (this.chart?.left ?? 0);
    const pool = onName && this.laneAt(event)?.key;
    this.dragStart = null;
    this.update(
      pool ? { threads: [...this.scope.rules, `=${pool}`] } : { time: this.timesOf(dragged) },
    );
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { chart } = this;
    if (!chart) {
      return;
    }
    const dragged = this.dragged(event);
    const lane = this.laneAt(event);
    const bar = chart.barAt(event.offsetX);
    const interval = dragged.length > 0 ? dragged : chart.timeline.slicesOf(bar);
    let content = [element("h2", {}, formatInterval(this.timesOf(interval)))];
    const pauses = chart.pausesIn(interval);
    if (pauses.length > 0) {
      const paused = pauses.reduce((sum, { start, end }) => sum + end - start, 0);
      content.push(
        element("p", {}, `${formatWeight(pauses.length, "collections")}, ${formatTime(paused)}`),
      );
    }
    if (dragged.length > 0) {
      chart.draw(dragged);
    } else if (lane && event.offsetX < chart.left) {
      content = [
        element("h2", {}, lane.name),
        element("p", {}, muted("Click to show only this pool")),
      ];
    } else {
      const weight = formatWeight((lane?.bars ?? chart.totals)[bar], this.scope.unit);
      content.push(
        element(
          "p",
          {},
          lane ? `${lane.name}: ` : "",
          weight,
          muted("  ·  drag to choose an interval"),
        ),
      );
    }
    showTooltip(content, event.clientX, event.clientY);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    if (direction === 0 || event.altKey) {
      return;
    }
    event.preventDefault();
    const [first, end] = this.range;
    const step = direction * Math.ceil((end - first) / 32);
    const [from, to] = this.chosen;
    const shift = clamp(step, -from, this.profile.sliceCount - to);
    let interval = [from + shift, to + shift];
    if (this.chosen.length === 0) {
      interval = [first, first + Math.ceil((end - first) / 8)];
    } else if (event.shiftKey) {
      interval = [from, clamp(to + step, from + 1, this.profile.sliceCount)];
    }
    this.update({ time: this.timesOf(interval) });
  }
}
