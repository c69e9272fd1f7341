// The time strip: samples over time by kind of frame, collections, and the chosen interval.
import { blankContext, byId, clamp, element, muted } from "./dom.js";
import { formatAmount, formatTime, formatWeight } from "./format.js";
import { KINDS, themeColour } from "./palette.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

// In CSS pixels, from the top.
const PAUSE_HEIGHT = 4;
const BARS_TOP = 7;
const BARS_BOTTOM = 49;
const AXIS_MIDDLE = 59;
const TICK_SPACING = 110;
const SHORTEST_DRAG = 3;

// With fewer samples to a bar, the bars would show the sampling rate's beat and not the load.
const PARTS_PER_BAR = 8;
const FEWEST_BARS = 24;

export class Strip {
  /**
   * @param {import("./decode.js").Profile} profile
   * @param {(time: number[]) => void} onChoose
   */
  constructor(profile, onChoose) {
    this.profile = profile;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("strip"));
    this.canvas.hidden = profile.sliceCount < 2;
    this.onChoose = onChoose;
    this.slicesPerBar = Math.ceil(
      profile.sliceCount / Math.max(profile.facts.parts / PARTS_PER_BAR, FEWEST_BARS),
    );
    /** @type {number[][]} Each bar's weight by kind. */
    this.bars = [];
    /** @type {number[]} */
    this.time = [];
    /** @type {number | null} */
    this.dragStart = null;

    this.canvas.onpointerdown = (event) => {
      this.dragStart = event.offsetX;
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerup = (event) => {
      const time = this.dragged(event);
      this.dragStart = null;
      onChoose(time);
    };
    this.canvas.onpointercancel = () => (this.dragStart = null);
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.draw(this.time)).observe(this.canvas);
  }

  /**
   * @param {import("./scope.js").Scope} scope
   * @param {number[]} time
   */
  show(scope, time) {
    const count = Math.ceil(this.profile.sliceCount / this.slicesPerBar);
    this.bars = Array.from({ length: count }, () => KINDS.map(() => 0));
    scope.timeline.forEach((weight, i) => {
      this.bars[Math.floor(i / KINDS.length / this.slicesPerBar)][i % KINDS.length] += weight;
    });
    this.time = time;
    this.draw(time);
  }

  /** @param {number} x */
  sliceAt(x) {
    const { sliceCount } = this.profile;
    return clamp(Math.floor((x / this.canvas.clientWidth) * sliceCount), 0, sliceCount - 1);
  }

  /** @param {PointerEvent} event */
  dragged({ offsetX }) {
    const start = this.dragStart ?? offsetX;
    if (Math.abs(offsetX - start) < SHORTEST_DRAG) {
      return [];
    }
    return [this.sliceAt(Math.min(start, offsetX)), this.sliceAt(Math.max(start, offsetX)) + 1];
  }

  /** @param {number[]} time */
  describeInterval(time) {
    const { sliceWidth } = this.profile.facts;
    return `${formatTime(time[0] * sliceWidth)} to ${formatTime(time[1] * sliceWidth)}`;
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { facts, collections, sliceCount } = this.profile;
    const dragged = this.dragged(event);
    const bar = Math.floor(this.sliceAt(event.offsetX) / this.slicesPerBar);
    const time =
      dragged.length > 0
        ? dragged
        : [bar * this.slicesPerBar, Math.min((bar + 1) * this.slicesPerBar, sliceCount)];
    const content = [element("h2", {}, this.describeInterval(time))];
    if (dragged.length > 0) {
      this.draw(dragged);
    } else {
      const weight = this.bars[bar].reduce((sum, each) => sum + each);
      content.push(
        element(
          "p",
          {},
          formatWeight(weight, facts.unit),
          muted("  ·  drag to choose an interval"),
        ),
      );
    }
    const pauses = collections.filter(
      ({ start, end }) => end >= time[0] * facts.sliceWidth && start < time[1] * facts.sliceWidth,
    );
    if (pauses.length > 0) {
      const paused = pauses.reduce((sum, { start, end }) => sum + end - start, 0);
      content.push(
        element("p", {}, `${formatAmount(pauses.length, "collection")}, ${formatTime(paused)}`),
      );
    }
    showTooltip(content, event.clientX, event.clientY);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { sliceCount } = this.profile;
    const direction = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    if (direction === 0 || event.altKey) {
      return;
    }
    event.preventDefault();
    const step = direction * Math.ceil(sliceCount / 32);
    const [from, to] = this.time;
    if (this.time.length === 0) {
      this.onChoose([0, Math.ceil(sliceCount / 8)]);
    } else if (event.shiftKey) {
      this.onChoose([from, clamp(to + step, from + 1, sliceCount)]);
    } else {
      const shift = clamp(step, -from, sliceCount - to);
      this.onChoose([from + shift, to + shift]);
    }
  }

  /** @param {number[]} time */
  draw(time) {
    const { clientWidth, clientHeight } = this.canvas;
    if (this.canvas.hidden) {
      return;
    }
    const context = blankContext(this.canvas, clientWidth, clientHeight);
    const perSlice = clientWidth / this.profile.sliceCount;
    this.drawBars(context, perSlice * this.slicesPerBar);
    this.drawTimes(context, perSlice / this.profile.facts.sliceWidth);
    if (time.length > 0) {
      const [left, right] = time.map((slice) => slice * perSlice);
      context.fillStyle = themeColour("page");
      context.globalAlpha = 0.7;
      context.fillRect(0, 0, left, BARS_BOTTOM);
      context.fillRect(right, 0, clientWidth - right, BARS_BOTTOM);
      context.globalAlpha = 1;
      context.strokeStyle = themeColour("accent");
      context.lineWidth = 1.5;
      context.roundRect(left + 0.75, 0.75, right - left - 1.5, BARS_BOTTOM, 3);
      context.stroke();
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width Of a bar.
   */
  drawBars(context, width) {
    const tallest = Math.max(1, ...this.bars.map((bar) => bar.reduce((sum, each) => sum + each)));
    this.bars.forEach((bar, index) => {
      const left = Math.round(index * width);
      let top = BARS_BOTTOM;
      bar.forEach((weight, kind) => {
        const height = (weight / tallest) * (BARS_BOTTOM - BARS_TOP);
        top -= height;
        context.fillStyle = themeColour(KINDS[kind]);
        context.fillRect(
          left,
          top,
          Math.max(Math.round((index + 1) * width) - left - 1, 1),
          height,
        );
      });
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} scale Pixels for a nanosecond.
   */
  drawTimes(context, scale) {
    context.fillStyle = themeColour("pause");
    for (const { start, end } of this.profile.collections) {
      context.fillRect(start * scale, 1, Math.max((end - start) * scale, 2), PAUSE_HEIGHT);
    }
    const least = TICK_SPACING / scale;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
    context.fillStyle = themeColour("muted");
    context.font = context.font.replace("12px", "11px");
    for (let time = 0; time * scale < this.canvas.clientWidth - TICK_SPACING / 2; time += step) {
      context.fillRect(Math.round(time * scale), BARS_BOTTOM + 2, 1, 6);
      context.fillText(formatTime(time), time * scale + 5, AXIS_MIDDLE);
    }
  }
}
