// A flame graph page in Chromium, seen only as a person sees it: by position, colour and text.
import { createRequire } from "node:module";

/** @type {typeof import("playwright-core")} */
const playwright = createRequire(new URL("../../../tools/dev.d/", import.meta.url))(
  "playwright-core",
);

// The graph's geometry, in CSS pixels.
const ROW = 19;
const EDGE = 8;

/** @param {string} executablePath */
export function launch(executablePath) {
  return playwright.chromium.launch({ executablePath, args: ["--disable-gpu"] });
}

/** @param {string} text */
function oneLine(text) {
  return text.replace(/\s+/g, " ").trim();
}

export class Visit {
  /** @param {import("playwright-core").Browser} browser */
  static async start(browser) {
    return new Visit(await browser.newPage({ viewport: { width: 1440, height: 800 } }));
  }

  /** @param {import("playwright-core").Page} page */
  constructor(page) {
    this.page = page;
    this.opened = 0;
    /** @type {string[]} Errors, dialogs, and requests for anything but the page. */
    this.problems = [];
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => this.problems.push(String(error)));
    page.on(
      "console",
      (message) => message.type() === "error" && this.problems.push(message.text()),
    );
    page.on("dialog", (dialog) => this.problems.push(dialog.message()) && dialog.dismiss());
    page.on(
      "request",
      (request) => request.isNavigationRequest() || this.problems.push(request.url()),
    );
  }

  /** @param {string} path */
  async open(path) {
    // With a query of its own, the same file is loaded anew.
    const url = new URL(`file://${path}`);
    url.search = String(++this.opened);
    this.problems = [];
    await this.page.mouse.move(0, 0);
    await this.page.goto(url.href);
    await this.settle();
  }

  async settle() {
    await this.page.waitForFunction(() => document.querySelector("#panel[aria-busy=false]"));
  }

  /** @param {string} selector */
  async text(selector) {
    await this.settle();
    return oneLine(await this.page.innerText(selector));
  }

  /** @param {string} selector Of a table, or of what holds one. */
  async rows(selector) {
    await this.settle();
    return (await this.page.locator(`${selector} tr:has(td)`).allInnerTexts()).map(oneLine);
  }

  /** @param {string[]} keys */
  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
    }
  }

  /** @param {string} selector */
  async bounds(selector) {
    await this.settle();
    return this.page.$eval(selector, (found) => found.getBoundingClientRect().toJSON());
  }

  /**
   * @param {number} depth
   * @param {number} across From 0 to 1.
   */
  async position(depth, across) {
    const { width } = await this.bounds("#flame");
    return { x: EDGE + across * (width - 2 * EDGE), y: EDGE + (depth + 0.5) * ROW };
  }

  /**
   * Returns the tooltip.
   * @param {number} depth
   * @param {number} across
   */
  async hover(depth, across) {
    const [{ left, top }, { x, y }] = [
      await this.bounds("#flame"),
      await this.position(depth, across),
    ];
    await this.page.mouse.move(left + x + 1, top + y);
    await this.page.mouse.move(left + x, top + y);
    return (await this.page.isVisible("#tooltip")) ? this.text("#tooltip") : "";
  }

  /**
   * @param {number} depth
   * @param {number} across
   */
  async click(depth, across) {
    await this.hover(depth, across);
    await this.page.mouse.down();
    await this.page.mouse.up();
  }

  /**
   * On the time strip.
   * @param {number} from From 0 to 1.
   * @param {number} to
   */
  async drag(from, to) {
    const { x, y, width } = await this.bounds("#strip");
    await this.page.mouse.move(x + from * width, y + 20);
    await this.page.mouse.down();
    await this.page.mouse.move(x + to * width, y + 20, { steps: 2 });
    await this.page.mouse.up();
  }

  /**
   * @param {string} selector Of a canvas.
   * @param {number} x
   * @param {number} y
   */
  pixel(selector, x, y) {
    return this.page.$eval(
      selector,
      (/** @type {HTMLCanvasElement} */ canvas, [left, top]) => [
        ...(canvas.getContext("2d")?.getImageData(left, top, 1, 1).data ?? []),
      ],
      [x, y],
    );
  }

  /**
   * Above the box's text.
   * @param {number} depth
   * @param {number} across
   */
  async colourAt(depth, across) {
    const { x, y } = await this.position(depth, across);
    return this.pixel("#flame", x, y - ROW / 2 + 1);
  }

  /**
   * The entry whose colour is nearest to the box's.
   * @param {number} depth
   * @param {number} across
   */
  async legendEntryFor(depth, across) {
    const colour = await this.colourAt(depth, across);
    const entries = await this.page.$$eval("#legend li", (items) =>
      items.map((item) => [
        item.textContent ?? "",
        getComputedStyle(item.children[0]).backgroundColor,
      ]),
    );
    const distance = (/** @type {string} */ rgb) =>
      Math.hypot(...(rgb.match(/\d+/g) ?? []).map((value, i) => Number(value) - colour[i]));
    return entries.sort(([, a], [, b]) => distance(a) - distance(b))[0][0];
  }
}
