// A flame graph page in a browser, seen only as a person sees it: by position, colour and text.
import { createRequire } from "node:module";

/** @type {typeof import("puppeteer-core")} */
const puppeteer = createRequire(new URL("../../../tools/dev.d/", import.meta.url))(
  "puppeteer-core",
);

const PATIENCE = 300_000;
// The graph's geometry, in CSS pixels.
const ROW = 19;
const EDGE = 8;

/** @param {string} executablePath */
export function launch(executablePath) {
  const isFirefox = /firefox[^/]*$/.test(executablePath);
  return puppeteer.launch({
    executablePath,
    browser: isFirefox ? "firefox" : "chrome",
    // Chromium's sandbox does not start for root, which the other tests need.
    args: isFirefox ? [] : ["--disable-gpu", "--no-sandbox"],
    timeout: PATIENCE,
    protocolTimeout: PATIENCE,
  });
}

/** @param {string} text */
function oneLine(text) {
  return text.replace(/\s+/g, " ").trim();
}

/** Runs in the page. */
async function settled() {
  while (document.querySelector("#panel")?.ariaBusy !== "false") {
    await new Promise((done) => setTimeout(done, 5));
  }
}

export class Visit {
  /** @param {import("puppeteer-core").Browser} browser */
  static async start(browser) {
    const page = await browser.newPage();
    await page.setViewport({ width: 1280, height: 720 });
    return new Visit(page);
  }

  /** @param {import("puppeteer-core").Page} page */
  constructor(page) {
    this.page = page;
    this.opened = 0;
    /** @type {string[]} Errors, dialogs, and requests for anything but the page. */
    this.problems = [];
    page.setDefaultTimeout(PATIENCE);
    page.on("pageerror", (error) => this.problems.push(String(error)));
    page.on("console", (message) => {
      if (message.type() === "error") {
        this.problems.push(message.text());
      }
    });
    page.on("dialog", (dialog) => {
      this.problems.push(dialog.message());
      dialog.dismiss();
    });
    page.on("request", (request) => {
      // Firefox loads its bullets' font from a data: URL.
      if (!request.isNavigationRequest() && !request.url().startsWith("data:")) {
        this.problems.push(request.url());
      }
    });
  }

  /** @param {string} path */
  async open(path) {
    // With a query of its own, the same file is loaded anew.
    const url = new URL(`file://${path}`);
    url.search = String(++this.opened);
    this.problems = [];
    await this.moveTo(0, 0);
    await this.page.goto(url.href);
    await this.settle();
  }

  async settle() {
    await this.page.evaluate(settled);
  }

  /**
   * Once the page has settled, runs a function in it. That takes one exchange with the browser,
   * where puppeteer's $eval takes several.
   * @template Result
   * @param {string} selector
   * @param {(first: HTMLElement, all: HTMLElement[], numbers: number[]) => Result} reader
   * @param {number[]} numbers
   */
  async read(selector, reader, ...numbers) {
    const all = `[...document.querySelectorAll(${JSON.stringify(selector)})]`;
    const script = `(${settled})().then(() => (${reader})(${all}[0], ${all}, [${numbers}]))`;
    return /** @type {Result} */ (await this.page.evaluate(script));
  }

  /** @param {string} selector */
  async text(selector) {
    return oneLine(await this.read(selector, (found) => found.innerText));
  }

  /** @param {string} selector Of a table, or of what holds one. */
  async rows(selector) {
    const texts = await this.read(`${selector} tr:has(td)`, (_, rows) =>
      rows.map((row) => row.innerText),
    );
    return texts.map(oneLine);
  }

  /** @param {string[]} keys Each may have modifiers, as in "Shift+Enter". */
  async press(...keys) {
    for (const key of keys) {
      const held = /** @type {import("puppeteer-core").KeyInput[]} */ (key.split(/\+(?=.)/));
      for (const each of held) {
        await this.page.keyboard.down(each);
      }
      for (const each of held.reverse()) {
        await this.page.keyboard.up(each);
      }
    }
  }

  /**
   * Pastes over what is in the search field, and returns what the page says of the matches.
   * @param {string} query
   */
  async search(query) {
    await this.page.$eval(
      "input#search",
      (input, text) => {
        input.focus();
        input.value = text;
        input.dispatchEvent(new Event("input"));
      },
      query,
    );
    return this.text("#matched");
  }

  /**
   * Clicks the first element whose text starts so.
   * @param {string} selector
   * @param {string} text
   * @param {string} [part] A selector for what to click within it.
   */
  async choose(selector, text, part) {
    await this.settle();
    const found = await this.page.waitForFunction(
      (all, start) =>
        [...document.querySelectorAll(all)].find((each) => each.textContent?.startsWith(start)),
      { polling: 10 },
      selector,
      text,
    );
    const target = /** @type {import("puppeteer-core").ElementHandle} */ (found);
    await (part ? await target.$(part) : target)?.click();
  }

  async back() {
    await this.page.evaluate(
      () =>
        new Promise((done) => {
          addEventListener("popstate", () => done(null), { once: true });
          history.back();
        }),
    );
  }

  /**
   * Whether all of the element is on the screen, and nothing covers it.
   * @param {string} selector
   */
  isInSight(selector) {
    return this.read(selector, (found) => {
      const { left, right, top, bottom } = found.getBoundingClientRect();
      const ends = [
        [left + 3, top + 3],
        [right - 3, bottom - 3],
      ];
      return (
        right > left && ends.every(([x, y]) => found.contains(document.elementFromPoint(x, y)))
      );
    });
  }

  /** @param {string} selector */
  async isShown(selector) {
    return (await this.bounds(selector)).height > 0;
  }

  /** @param {string} selector */
  bounds(selector) {
    return this.read(selector, (found) => found.getBoundingClientRect().toJSON());
  }

  /**
   * @param {number} depth
   * @param {number} across From 0 to 1.
   */
  async position(depth, across) {
    const { left, top, width } = await this.bounds("#flame");
    return { left, top, x: EDGE + across * (width - 2 * EDGE), y: EDGE + (depth + 0.5) * ROW };
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  moveTo(x, y) {
    return this.page.mouse.move(Math.round(x), Math.round(y));
  }

  /**
   * Returns the tooltip.
   * @param {number} depth
   * @param {number} across
   */
  async hover(depth, across) {
    const { left, top, x, y } = await this.position(depth, across);
    await this.moveTo(left + x + 1, top + y);
    await this.moveTo(left + x, top + y);
    return oneLine(await this.read("#tooltip", (found) => (found.hidden ? "" : found.innerText)));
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
    await this.moveTo(x + from * width, y + 20);
    await this.page.mouse.down();
    await this.moveTo(x + to * width, y + 20);
    await this.page.mouse.up();
  }

  /**
   * @param {string} selector Of a canvas.
   * @param {number} x
   * @param {number} y
   */
  pixel(selector, x, y) {
    return this.read(
      selector,
      (canvas, _, [left, top]) => {
        const context = /** @type {HTMLCanvasElement} */ (canvas).getContext("2d");
        return [...(context?.getImageData(left, top, 1, 1).data ?? [])];
      },
      x,
      y,
    );
  }

  /**
   * How many pixels of a canvas have this colour.
   * @param {string} selector
   * @param {number[]} colour
   */
  countPixels(selector, colour) {
    return this.read(
      selector,
      (found, _, [red, green, blue]) => {
        const canvas = /** @type {HTMLCanvasElement} */ (found);
        const data =
          canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
        let count = 0;
        for (let i = 0; i < data.length; i += 4) {
          count += Number(
            data[i] === red && data[i + 1] === green && data[i + 2] === blue && data[i + 3] === 255,
          );
        }
        return count;
      },
      ...colour,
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
    const entries = await this.read("#legend li", (_, items) =>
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
