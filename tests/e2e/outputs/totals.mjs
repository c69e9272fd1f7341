// Prints a page's total, and what is left of it once a method is hidden:
// node totals.mjs CHROMIUM FILE METHOD
import { Visit, launch } from "./visit.mjs";

const [chromium, file, method] = process.argv.slice(2);
const browser = await launch(chromium);
const visit = await Visit.start(browser);
await visit.open(file);
console.log(await visit.text("#status"));
await visit.search(`^${method}$`);
await visit.page.click("#method-rows tr");
await visit.settle();
await visit.page.click("#details-hide");
console.log("hidden:", await visit.text("#status"));
await browser.close();
