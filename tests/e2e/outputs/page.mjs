// Uses the page in Chromium as a person would. formats_test.cc writes the pages of examples.h, and
// runs: node page.mjs CHROMIUM FOLDER HOSTILE-NAME
import assert from "node:assert/strict";
import { test } from "node:test";
import { Visit, launch } from "./visit.mjs";

const [chromium, folder, hostile] = process.argv.slice(2);
const browser = await launch(chromium);
const tab = await Visit.start(browser);

/**
 * @param {string} title
 * @param {(visit: Visit) => Promise<void>} steps
 */
async function scenario(title, steps, file = "shop.html") {
  await test(title, async () => {
    await tab.open(`${folder}/${file}`);
    await steps(tab);
    assert.deepEqual(tab.problems, []);
  });
}

await scenario("the event, unit, duration and quality are shown", async (visit) => {
  assert.match(
    await visit.text("#headline"),
    /1000 samples of cpu-clock in 10.00 s; unit: samples/,
  );
  assert.match(await visit.text("#quality-button"), /^3 lost · 1 note/);
  assert.equal(await visit.text("#status"), "all: 1,000 samples, 100.00%");
});

await scenario("hostile names stay text", async (visit) => {
  assert.ok((await visit.hover(2, 0.02)).startsWith(hostile));
  await visit.click(2, 0.02);
  assert.equal(await visit.text("#details-name"), hostile);
  await visit.page.click("#quality-button");
  assert.ok((await visit.text("#quality")).includes(`A note on ${hostile}`));
  await visit.press("t");
  assert.ok((await visit.text("#thread-list")).includes(hostile));
  assert.equal(await visit.page.locator("img").count(), 0);
});

await scenario("each kind has the colour of its legend entry", async (visit) => {
  assert.equal(
    await visit.text("#legend"),
    "Compiled 45.0% Compiled by C1 0.0% Inlined 20.0% Interpreted 10.0% JVM 10.0% Native 5.0% Kernel 10.0% GC pause",
  );
  assert.match(await visit.legendEntryFor(2, 0.02), /^Native/);
  assert.match(await visit.legendEntryFor(2, 0.1), /^JVM/);
  assert.match(await visit.legendEntryFor(3, 0.5), /^Compiled 4/);
  assert.match(await visit.legendEntryFor(4, 0.3), /^Inlined/);
  assert.match(await visit.legendEntryFor(4, 0.98), /^Kernel/);
  await visit.drag(0.01, 0.2);
  assert.match(await visit.legendEntryFor(3, 0.5), /^Interpreted/);
});

await scenario("one method is one box, with its tiers in the tooltip", async (visit) => {
  const expected =
    "Cart.total app · Cart.java Total 600 samples 60.00% Self 400 samples 40.00% " +
    "Compiled 300 samples 50.00% Compiled by C1 200 samples 33.33% Interpreted 100 samples 16.67%";
  assert.equal(await visit.hover(3, 0.16), expected);
  assert.equal(await visit.hover(3, 0.74), expected);
});

await scenario("a click zooms, an ancestor zooms out, and Back undoes", async (visit) => {
  await visit.click(2, 0.9);
  assert.match(await visit.hover(3, 0.05), /^Work.run .* Total 150 samples/);
  assert.match(await visit.hover(3, 0.65), /^write libc.so.6 Total 100 samples/);
  await visit.click(0, 0.5);
  assert.match(await visit.hover(3, 0.65), /^Cart.total/);
  await visit.page.goBack();
  assert.match(await visit.hover(3, 0.65), /^write/);
});

await scenario("search gives the matched share and steps through the matches", async (visit) => {
  const before = await visit.colourAt(4, 0.3);
  await visit.page.fill("#search", "price\\.g.t$");
  assert.equal(await visit.text("#matched"), "35.00% matched");
  assert.notDeepEqual(await visit.colourAt(4, 0.3), before);
  assert.deepEqual(await visit.rows("#methods"), ["Price.get app 35.00% 35.00%"]);
  for (const [key, weight] of [
    ["Enter", 200],
    ["Enter", 150],
    ["Enter", 200],
    ["Shift+Enter", 150],
  ]) {
    await visit.press(String(key));
    assert.match(await visit.text("#status"), new RegExp(`^Price.get: ${weight} samples`));
  }
  const shares = { "Work|write": "25.00% matched", "alert('1": "5.00% matched", PRICE: "no match" };
  for (const [query, share] of Object.entries(shares)) {
    await visit.page.fill("#search", query);
    assert.equal(await visit.text("#matched"), share);
  }
});

await scenario("the inverted view starts from the running methods", async (visit) => {
  await visit.page.click("#invert");
  assert.match(await visit.hover(1, 0.6), /^Price.get .* Self 350 samples/);
  assert.match(await visit.hover(2, 0.6), /^Cart.total .* This path 200 samples/);
  assert.match(await visit.hover(2, 0.85), /^Work.run .* This path 150 samples/);
  await visit.page.fill("#search", "Work");
  await visit.press("Enter");
  assert.match(await visit.text("#status"), /^Work.run: 150 samples/);
});

await scenario("flipping puts the root at the bottom", async (visit) => {
  await visit.press("f");
  const graph = await visit.bounds("#flame");
  await visit.page.mouse.move(graph.x + 100, graph.y + graph.height - 15);
  assert.match(await visit.text("#tooltip"), /^all/);
});

await scenario("hiding a frame leaves out all its stacks", async (visit) => {
  await visit.page.keyboard.down("Alt");
  await visit.click(4, 0.3);
  await visit.page.keyboard.up("Alt");
  assert.match(await visit.hover(0, 0.5), /Total 650 samples/);
  assert.equal(await visit.text("#filters"), "without Price.get");
  await visit.page.click("#filters button");
  assert.match(await visit.hover(0, 0.5), /Total 1,000 samples/);
});

await scenario("threads are filtered by pool and one by one", async (visit) => {
  await visit.page.click("#threads-button");
  assert.match(await visit.text("#thread-list summary"), /^pool-1-thread-\* 2 threads 25.00%/);
  await visit.page.click("#thread-list summary button");
  assert.match(await visit.text("#status"), /^all: 250 samples/);
  await visit.page.click("#thread-list summary > span");
  await visit.page.getByLabel("pool-1-thread-1").uncheck();
  assert.match(await visit.text("#status"), /^all: 100 samples/);
  assert.equal(await visit.text("#filters"), "pool-1-thread-2");
  await visit.page.click("#all-threads");
  assert.match(await visit.text("#status"), /^all: 1,000 samples/);
});

await scenario("the table sorts, and counts recursion once", async (visit) => {
  assert.equal((await visit.rows("#methods"))[0], "Cart.total app 40.00% 60.00%");
  await visit.page.click("[data-sort=total]");
  assert.deepEqual((await visit.rows("#methods")).slice(2, 4), [
    "Price.get app 35.00% 35.00%",
    "Work.run app 0.00% 25.00%",
  ]);
  await visit.page.click("[data-sort=total]");
  assert.ok((await visit.rows("#methods"))[0].startsWith(hostile));
  await visit.page.click("[data-sort=name]");
  assert.match((await visit.rows("#methods")).at(-1) ?? "", /^write/);
});

await scenario("a chosen method shows its callers, callees and hot lines", async (visit) => {
  await visit.page.click("#methods >> text=Price.get");
  assert.deepEqual(await visit.rows("[aria-label=Callers]"), [
    "Cart.total app 20.00%",
    "Work.run app 15.00%",
  ]);
  await visit.page.click("[aria-label=Callers] >> text=Cart.total");
  assert.deepEqual(await visit.rows("[aria-label='Hot lines']"), [
    "Cart.java:12 30.00%",
    "Cart.java:10 10.00%",
  ]);
  await visit.page.click("#methods >> text=Work.run");
  assert.deepEqual(await visit.rows("[aria-label=Callees]"), [
    "Work.run app 15.00%",
    "Price.get app 15.00%",
    "write 10.00%",
  ]);
  await visit.page.click("#details-find");
  assert.equal(await visit.text("#matched"), "25.00% matched");
  await visit.page.click("#details-hide");
  assert.match(await visit.text("#status"), /^all: 750 samples/);
});

await scenario("the time strip chooses an interval and marks collections", async (visit) => {
  const strip = await visit.bounds("#strip");
  assert.deepEqual(await visit.pixel("#strip", strip.width * 0.51, 2), [217, 54, 107, 255]);
  assert.equal((await visit.pixel("#strip", strip.width * 0.3, 2))[3], 0);
  await visit.page.mouse.move(strip.x + strip.width * 0.505, strip.y + 20);
  assert.match(await visit.text("#tooltip"), /1 collection, 200 ms/);
  await visit.drag(0.6, 0.05);
  assert.match(await visit.text("#status"), /^all: 200 samples/);
  await visit.drag(0.2, 0.3);
  assert.equal(await visit.text("#message"), "There are no samples to show.");
  await visit.drag(0.5, 0.5);
  assert.match(await visit.text("#status"), /^all: 1,000 samples/);
  await visit.press("ArrowRight");
  assert.match(await visit.text("#status"), /^all: 100 samples/);
});

await scenario("the keyboard moves, zooms, searches and resets", async (visit) => {
  await visit.press("ArrowDown", "ArrowDown", "ArrowRight");
  assert.match(await visit.text("#tooltip"), /^Work.run/);
  await visit.press("Enter", "ArrowDown", "ArrowRight", "Enter", "Backspace");
  assert.match(await visit.text("#status"), /^Work.run: 250/);
  await visit.press("Escape", "/", "G", "1", "Escape", "n");
  assert.match(await visit.text("#status"), /^G1::collect: 100/);
  await visit.press("x");
  assert.equal(await visit.text("#filters"), "without G1::collect");
  await visit.press("0", "m", "?");
  assert.match(await visit.text("#status"), /^all: 1,000/);
  assert.ok(await visit.page.isHidden("#panel"));
  assert.ok(await visit.page.isVisible("#help"));
});

await scenario("the theme follows the system until it is chosen", async (visit) => {
  const light = await visit.colourAt(3, 0.5);
  await visit.page.emulateMedia({ colorScheme: "dark" });
  await visit.page.waitForSelector("[data-theme=dark]");
  assert.notDeepEqual(await visit.colourAt(3, 0.5), light);
  await visit.page.click("#theme");
  assert.deepEqual(await visit.colourAt(3, 0.5), light);
  await visit.page.emulateMedia({ colorScheme: "light" });
});

await scenario("the URL holds the view", async (visit) => {
  await visit.drag(0.7, 0.9);
  await visit.press("i", "d");
  await visit.click(1, 0.6);
  await visit.page.fill("#search", "a&b=#|Cart");
  const shown = () =>
    Promise.all([
      visit.hover(2, 0.9),
      ...["nav", "#panel", "header"].map((each) => visit.text(each)),
    ]);
  const before = await shown();
  assert.match(before[0], /^Work.run .* This path 150/);
  await visit.page.reload();
  assert.deepEqual(await shown(), before);
});

await scenario(
  "a fragment that does not fit is ignored",
  async (visit) => assert.match(await visit.text("#status"), /^all: 1,000 samples/),
  "shop.html#zoom=999.x&time=9.3&hidden=77&without=99&method=1e9&sort=%&widths=before",
);

await scenario(
  "an empty profile says so",
  async (visit) => {
    await visit.press("i", "ArrowDown", "/", "a", "Enter");
    assert.equal(await visit.text("#message"), "There are no samples to show.");
  },
  "empty.html",
);

await scenario(
  "a comparison shows growth, noise and what vanished",
  async (visit) => {
    assert.match(await visit.hover(2, 0.3), /^grows Total 50.00% → 75.00% \+25.00 points/);
    assert.match(await visit.hover(2, 0.75), /^same Total 20.00% → 20.00% 0.00 within noise/);
    assert.match(await visit.hover(2, 0.95), /^vanishes Total 30.00% → 0.00% −30.00 points/);
    assert.match(await visit.legendEntryFor(2, 0.3), /^Grew/);
    assert.match(await visit.legendEntryFor(2, 0.75), /^Within/);
    assert.match(await visit.legendEntryFor(2, 0.95), /^Shrank/);
    const rows = await visit.rows("#methods");
    assert.deepEqual([rows[0], rows.at(-1)], ["grows +25.00 +25.00", "vanishes −30.00 −30.00"]);
    await visit.page.selectOption("#widths", "after");
    assert.match(await visit.hover(2, 0.95), /^same/);
    await visit.page.selectOption("#widths", "before");
    assert.match(await visit.hover(2, 0.75), /^vanishes/);
  },
  "diff.html",
);

await browser.close();
