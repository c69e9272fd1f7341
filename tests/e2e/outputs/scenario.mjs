// Runs each scenario on a fresh page. They take the window sizes in turn; with PERFMAP_ALL_SIZES
// set, each runs at all of them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Visit, launch } from "./visit.mjs";

/** @typedef {(visit: Visit) => Promise<void>} Steps */

export const [browserPath, folder, hostile] = process.argv.slice(2);
export const browser = await launch(browserPath);
export const isFirefox = browserPath.includes("firefox");
const tab = await Visit.start(browser);

const SIZES = [
  { width: 800, height: 600 },
  { width: 1280, height: 720 },
  { width: 1920, height: 1080 },
];
let turn = Number(isFirefox);

/**
 * @param {string} title
 * @param {string} file
 * @param {Steps} steps
 */
export async function atEverySize(title, file, steps, sizes = SIZES) {
  for (const size of sizes) {
    await test(`${title} (${size.width}x${size.height})`, async () => {
      await tab.page.setViewport(size);
      await tab.open(`${folder}/${file}`);
      await steps(tab);
      assert.deepEqual(tab.problems, []);
    });
  }
}

/**
 * @param {string} title
 * @param {string} file
 * @param {Steps} steps
 */
export function scenario(title, file, steps) {
  const sizes = process.env.PERFMAP_ALL_SIZES ? SIZES : [SIZES[turn++ % SIZES.length]];
  return atEverySize(title, file, steps, sizes);
}
