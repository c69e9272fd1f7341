// Times a page, for the benchmark: node timing.mjs CHROMIUM FILE
// Prints the milliseconds until the graph is drawn, and those of the slowest of a series of zooms.
import { Visit, launch } from "./visit.mjs";

const [chromium, file] = process.argv.slice(2);
const browser = await launch(chromium);
const visit = await Visit.start(browser);
await visit.open(file);
const drawn = await visit.page.evaluate(() => performance.getEntriesByName("drawn")[0].startTime);

// From the click until the frame that shows its result has been painted.
await visit.page.evaluate(() => {
  const measure = (/** @type {Event} */ { timeStamp }) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = () => performance.measure("zoom", { start: timeStamp });
    requestAnimationFrame(() => channel.port2.postMessage(null));
  };
  addEventListener("click", measure, true);
});
for (const across of [0.1, 0.3, 0.5, 0.7, 0.9]) {
  for (const depth of [2, 8, 16, 0]) {
    await visit.click(depth, across);
  }
}
await visit.settle();
const zooms = await visit.page.evaluate(() =>
  performance.getEntriesByName("zoom").map((entry) => entry.duration),
);
console.log(drawn, Math.max(...zooms));
await browser.close();
