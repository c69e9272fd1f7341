// Draws the time strip: its bars, lanes, collections and axis. Times here are in slices.
import { blankContext, byId, clamp } from "./dom.js";
import { formatMoment, formatTime } from "./format.js";
import { KINDS, themeColour } from "./palette.js";
import { Timeline } from "./timeline.js";

// In CSS pixels.
const PAUSE_HEIGHT = 4;
const BARS_TOP = 7;
const BARS_BOTTOM = 41;
const AXIS_MIDDLE = 51;
const STRIP_HEIGHT = 58;
const TICK_SPACING = 100;
const LANE_HEIGHT = 16;
const LANE_NAMES_WIDTH = 150;
const NARROWEST_BAR = 2;

// With fewer samples to a bar, the bars would show the sampling rate's beat and not the load.
const SAMPLES_PER_BAR = 8;
const FEWEST_BARS = 50;
/** In nanoseconds. A pause this long is drawn across the bars at full strength. */
const LONG_PAUSE = 200e6;

export class Chart {
  /**
   * @param {import("./scope.js").Scope} scope
   * @param {number[]} range
   * @param {boolean} hasLanes
   */
  constructor(scope, range, hasLanes) {
    this.profile = scope.profile;
    this.width = byId("strip-space").clientWidth;
    this.left = hasLanes ? LANE_NAMES_WIDTH : 0;
    const slices = range[1] - range[0];
    this.scale = (this.width - this.left) / slices;
    const samples = (scope.event.sides[0].samples * slices) / this.profile.sliceCount;
    const barWidth = Math.max(
      Math.ceil(NARROWEST_BAR / this.scale),
      Math.floor(slices / Math.max(samples / SAMPLES_PER_BAR, FEWEST_BARS)),
    );
    this.timeline = new Timeline(scope, range, clamp(barWidth, 1, slices));
    this.kinds = this.timeline.byKind();
    this.totals = this.kinds[0].map((_, bar) => this.kinds.reduce((sum, row) => sum + row[bar], 0));
    this.lanes = hasLanes ? this.timeline.lanes() : [];
  }

  /** @param {number} slice */
  xOf(slice) {
    return this.left + (slice - this.timeline.from) * this.scale;
  }

  /** @param {number} x */
  sliceAt(x) {
    const { from, to } = this.timeline;
    return clamp(from + Math.floor((x - this.left) / this.scale), from, to - 1);
  }

  /** @param {number} x */
  barAt(x) {
    return Math.floor((this.sliceAt(x) - this.timeline.from) / this.timeline.barWidth);
  }

  /** @param {number} y On the lanes' canvas. */
  laneAt(y) {
    return this.lanes.at(Math.max(y, 0) / LANE_HEIGHT);
  }

  /** @param {number[]} interval */
  pausesIn([from, to]) {
    const { collections, facts } = this.profile;
    return collections.filter(
      ({ start, end }) => end >= from * facts.sliceWidth && start < to * facts.sliceWidth,
    );
  }

  /** @param {number[]} chosen The interval; empty for none. */
  draw(chosen) {
    const strip = this.blank("strip", STRIP_HEIGHT);
    this.drawBars(strip);
    this.drawPauses(strip, BARS_BOTTOM, PAUSE_HEIGHT);
    this.drawChoice(strip, chosen, BARS_BOTTOM);
    this.drawAxis(strip);

    const height = this.lanes.length * LANE_HEIGHT;
    const lanes = this.blank("lanes", height);
    this.lanes.forEach(({ bars }, lane) => this.drawLane(lanes, bars, lane * LANE_HEIGHT));
    this.drawPauses(lanes, height, 0);
    this.drawChoice(lanes, chosen, height);
    lanes.clearRect(0, 0, this.left, height);
    lanes.fillStyle = themeColour("text");
    this.lanes.forEach(({ name }, lane) => {
      lanes.fillText(name, 0, (lane + 0.5) * LANE_HEIGHT, LANE_NAMES_WIDTH - 8);
    });
  }

  /**
   * @param {string} id
   * @param {number} height
   */
  blank(id, height) {
    const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    canvas.style.height = `${height}px`;
    const context = blankContext(canvas, this.width, height);
    context.font = context.font.replace("12px", "11px");
    return context;
  }

  /**
   * Its left edge and width, and what makes up for a last bar that is cut short.
   * @param {number} bar
   */
  placeOf(bar) {
    const [from, to] = this.timeline.slicesOf(bar);
    const left = Math.round(this.xOf(from));
    const width = Math.round(this.xOf(to)) - left;
    return {
      left,
      width: width > 3 ? width - 1 : width,
      stretch: this.timeline.barWidth / (to - from),
    };
  }

  /** @param {CanvasRenderingContext2D} context */
  drawBars(context) {
    const tallest = Math.max(1, ...this.totals);
    this.totals.forEach((total, bar) => {
      const { left, width, stretch } = this.placeOf(bar);
      const scale = (BARS_BOTTOM - BARS_TOP) * Math.min(stretch / tallest, 1 / total);
      let top = BARS_BOTTOM;
      this.kinds.forEach((row, kind) => {
        top -= row[bar] * scale;
        context.fillStyle = themeColour(KINDS[kind]);
        context.fillRect(left, top, width, row[bar] * scale);
      });
    });
  }

  /**
   * Each lane has its own scale, so that a small pool's stall shows too.
   * @param {CanvasRenderingContext2D} context
   * @param {Float64Array} bars
   * @param {number} top
   */
  drawLane(context, bars, top) {
    const tallest = Math.max(1, ...bars);
    const bottom = top + LANE_HEIGHT - 1;
    context.fillStyle = themeColour("line");
    context.fillRect(this.left, bottom, this.width, 1);
    context.fillStyle = themeColour("accent", "surface", 0.3);
    bars.forEach((weight, bar) => {
      const { left, width, stretch } = this.placeOf(bar);
      const height = Math.ceil(Math.min((weight * stretch) / tallest, 1) * (LANE_HEIGHT - 3));
      context.fillRect(left, bottom - height, width, height);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   * @param {number} markHeight
   */
  drawPauses(context, height, markHeight) {
    const { sliceWidth } = this.profile.facts;
    context.fillStyle = themeColour("pause");
    for (const { start, end } of this.pausesIn([this.timeline.from, this.timeline.to])) {
      const left = Math.max(this.xOf(start / sliceWidth), this.left);
      const width = Math.max(this.xOf(end / sliceWidth) - left, 2);
      const strength = Math.min((end - start) / LONG_PAUSE, 1);
      context.globalAlpha = 1;
      context.fillRect(left, 1, width, markHeight);
      // A wide band is seen anyway, and must not hide the bars.
      context.globalAlpha = width > 4 ? 0.15 : 0.5 * strength;
      context.fillRect(left, 1 + markHeight, width, height - 1 - markHeight);
    }
    context.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number[]} chosen
   * @param {number} height
   */
  drawChoice(context, chosen, height) {
    if (chosen.length === 0) {
      return;
    }
    const [left, right] = chosen.map((slice) => clamp(this.xOf(slice), this.left, this.width));
    context.fillStyle = themeColour("page");
    context.globalAlpha = 0.6;
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, this.width - right, height);
    context.globalAlpha = 1;
    context.strokeStyle = themeColour("accent");
    context.lineWidth = 1.5;
    context.strokeRect(left, 0.75, right - left, height - 1.5);
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxis(context) {
    const { profile } = this;
    const { sliceWidth, coarser } = profile.facts;
    context.fillStyle = themeColour("muted");
    const note = coarser ? `reduced to steps of ${formatTime(sliceWidth)}` : "";
    const end = this.width - context.measureText(note).width;
    context.fillText(note, end, AXIS_MIDDLE);

    const [first, last] = [profile.timeAt(this.timeline.from), profile.timeAt(this.timeline.to)];
    const perPixel = (last - first) / (this.width - this.left);
    const least = TICK_SPACING * perPixel;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
    for (let time = Math.ceil(first / step) * step; time < last; time += step) {
      const x = this.left + (time - first) / perPixel;
      if (x < end - TICK_SPACING / 2) {
        context.fillRect(Math.round(x), BARS_BOTTOM + 2, 1, 6);
        context.fillText(formatMoment(time), x + 5, AXIS_MIDDLE);
      }
    }
  }
}
