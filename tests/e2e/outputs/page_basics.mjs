// The graph, the table, the filters and the keys, on a profile of one event.
import assert from "node:assert/strict";
import { folder, hostile, isFirefox, scenario } from "./scenario.mjs";

await scenario("the event, unit, duration and doubts are shown", "shop.html", async (visit) => {
  assert.match(
    await visit.text("#headline"),
    /^cpu-clock: 1,000 samples in 10 s Where threads were running/,
  );
  assert.equal(await visit.text("#status"), "all: 1,000 samples, 100.00%");
  assert.equal(await visit.text("#about-button"), "About · 2 notes");
  await visit.press("a");
  assert.match(await visit.text("#about"), /0.3% of the samples were lost/);
});

await scenario("hostile names stay text", "shop.html", async (visit) => {
  assert.ok((await visit.hover(2, 0.02)).startsWith(hostile));
  await visit.click(2, 0.02);
  assert.equal(await visit.text("#details-name"), hostile);
  assert.ok((await visit.text("#headline")).includes(`run ${hostile}`));
  await visit.page.click("#about-button");
  assert.ok((await visit.text("#about")).includes(`A note on ${hostile}`));
  await visit.press("t");
  assert.ok((await visit.text("#thread-list")).includes(hostile));
  assert.equal(await visit.page.$("img"), null);
});

await scenario("each kind has the colour of its legend entry", "shop.html", async (visit) => {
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

await scenario(
  "one method is one box, with its tiers in the tooltip",
  "shop.html",
  async (visit) => {
    const expected =
      "Cart.total app · Cart.java Total 600 samples 60.00% Self 400 samples 40.00% " +
      "Compiled 300 samples 50.00% Compiled by C1 200 samples 33.33% Interpreted 100 samples 16.67%";
    assert.equal(await visit.hover(3, 0.16), expected);
    assert.equal(await visit.hover(3, 0.74), expected);
  },
);

await scenario(
  "a click zooms, an ancestor zooms out, and Back undoes",
  "shop.html",
  async (visit) => {
    await visit.click(2, 0.9);
    assert.match(await visit.hover(3, 0.05), /^Work.run .* Total 150 samples/);
    assert.match(await visit.hover(3, 0.65), /^write libc.so.6 Total 100 samples/);
    await visit.click(0, 0.5);
    assert.match(await visit.hover(3, 0.65), /^Cart.total/);
    await visit.back();
    assert.match(await visit.hover(3, 0.65), /^write/);
  },
);

await scenario("the inverted view starts from the running methods", "shop.html", async (visit) => {
  await visit.page.click("#invert");
  assert.match(await visit.hover(1, 0.6), /^Price.get .* Self 350 samples/);
  assert.match(await visit.hover(2, 0.6), /^Cart.total .* This path 200 samples/);
  assert.match(await visit.hover(2, 0.85), /^Work.run .* This path 150 samples/);
  await visit.search("Work");
  await visit.press("Enter");
  assert.match(await visit.text("#status"), /^Work.run: 150 samples/);
});

await scenario("flipping puts the root at the bottom", "shop.html", async (visit) => {
  await visit.press("f");
  const graph = await visit.bounds("#flame");
  await visit.moveTo(graph.x + 100, graph.y + graph.height - 15);
  assert.match(await visit.text("#tooltip"), /^all/);
});

await scenario("hiding a frame leaves out all its stacks", "shop.html", async (visit) => {
  await visit.page.keyboard.down("Alt");
  await visit.click(4, 0.3);
  await visit.page.keyboard.up("Alt");
  assert.match(await visit.hover(0, 0.5), /Total 650 samples/);
  assert.equal(await visit.text("#filters"), "without Price.get");
  await visit.page.click("#filters button");
  assert.match(await visit.hover(0, 0.5), /Total 1,000 samples/);
});

await scenario("threads are filtered by pool and one by one", "shop.html", async (visit) => {
  await visit.page.click("#threads-button");
  assert.match(await visit.text("#thread-list summary"), /^pool-1-thread-\* 2 threads 25.00%/);
  await visit.page.click("#thread-list summary button");
  assert.match(await visit.text("#status"), /^all: 250 samples/);
  await visit.page.click("#thread-list summary > span");
  await visit.choose("#thread-list label", "pool-1-thread-1");
  assert.match(await visit.text("#status"), /^all: 100 samples/);
  assert.equal(await visit.text("#filters"), "pool-1-thread-2");
  await visit.page.click("#all-threads");
  assert.match(await visit.text("#status"), /^all: 1,000 samples/);
});

await scenario("the table sorts, and counts recursion once", "shop.html", async (visit) => {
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

await scenario(
  "a chosen method shows its callers, callees, and lines with their callees",
  "shop.html",
  async (visit) => {
    await visit.choose("#methods tr", "Price.get");
    assert.deepEqual(await visit.rows("[aria-label=Callers]"), [
      "Cart.total app 200 57.14%",
      "Work.run app 150 42.86%",
    ]);
    await visit.choose("[aria-label=Callers] tr", "Cart.total");
    assert.deepEqual(await visit.rows("[aria-label='Hot lines']"), [
      "Line 12 Cart.java 300 30.00%",
      "Line 97 Cart.java 200 20.00%",
      "Line 10 Cart.java 100 10.00%",
    ]);
    await visit.choose("#methods tr", "Work.run");
    assert.deepEqual(await visit.rows("[aria-label=Callees]"), [
      "Work.run app 150 60.00%",
      "Price.get app 150 60.00%",
      "write 100 40.00%",
    ]);
    await visit.page.click("#details-find");
    assert.equal(await visit.text("#matched"), "25.00% in 2 boxes");
    await visit.page.click("#details-hide");
    assert.match(await visit.text("#status"), /^all: 750 samples/);
  },
);

await scenario(
  "the time strip chooses an interval and marks collections",
  "shop.html",
  async (visit) => {
    const strip = await visit.bounds("#strip");
    assert.deepEqual(await visit.pixel("#strip", strip.width * 0.51, 2), [217, 54, 107, 255]);
    assert.equal((await visit.pixel("#strip", strip.width * 0.3, 2))[3], 0);
    await visit.moveTo(strip.x + strip.width * 0.505, strip.y + 20);
    assert.match(await visit.text("#tooltip"), /1 collection, 200 ms/);
    await visit.drag(0.6, 0.05);
    assert.match(await visit.text("#status"), /^all: 200 samples/);
    await visit.drag(0.2, 0.3);
    assert.equal(await visit.text("#message"), "There are no samples of cpu-clock to show.");
    await visit.drag(0.5, 0.5);
    assert.match(await visit.text("#status"), /^all: 1,000 samples/);
    await visit.press("ArrowRight");
    assert.match(await visit.text("#status"), /^all: 100 samples/);
  },
);

await scenario("the keyboard moves, zooms, searches and resets", "shop.html", async (visit) => {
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
  assert.ok(!(await visit.isShown("#panel")));
  assert.ok(await visit.isShown("#help"));
});

await scenario(
  "the theme follows the system until it is chosen, and Back leaves it",
  "shop.html",
  async (visit) => {
    const light = await visit.colourAt(3, 0.5);
    await visit.press("i", "d");
    await visit.back();
    const dark = await visit.colourAt(3, 0.5);
    assert.notDeepEqual(dark, light);
    assert.match(await visit.hover(3, 0.5), /^Cart.total/);
    // Firefox cannot be told to pretend.
    if (!isFirefox) {
      await visit.page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
      await visit.open(`${folder}/shop.html`);
      assert.deepEqual(await visit.colourAt(3, 0.5), dark);
      await visit.page.click("#theme");
      assert.deepEqual(await visit.colourAt(3, 0.5), light);
      await visit.page.emulateMediaFeatures([]);
    }
  },
);

await scenario("the URL holds the view", "shop.html", async (visit) => {
  await visit.drag(0.7, 0.9);
  await visit.press("i", "d");
  await visit.click(1, 0.6);
  await visit.search("a&b=#|Cart");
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
  "shop.html#zoom=999&time=9&time=3&hidden=77&threads=%3Dx&method=1e9&sort=%&widths=before&event=x&range=a&range=b",
  async (visit) => {
    assert.match(await visit.text("#status"), /^all: 1,000 samples/);
  },
);

await scenario(
  "on another page, a fragment names the same method or none",
  "host.html",
  async (visit) => {
    await visit.search("Cart.total");
    await visit.press("Enter");
    const fragment = await visit.page.evaluate(() => location.hash);
    await visit.open(`${folder}/service.html${fragment}`);
    assert.equal(await visit.text("#details-name"), "Cart.total");
    assert.match(await visit.text("#status"), /^all: /);
    await visit.open(`${folder}/shop.html${fragment}`);
    assert.ok(!(await visit.isShown("#details")));
    assert.match(await visit.text("#status"), /^all: /);
  },
);

await scenario("an empty profile says so", "empty.html", async (visit) => {
  await visit.press("i", "ArrowDown", "t", "s", "j", "e", "/", "a", "Enter");
  assert.equal(await visit.text("#message"), "There are no samples to show.");
});

await scenario("the threads' shares are of the chosen interval", "shop.html", async (visit) => {
  await visit.drag(0.05, 0.6);
  await visit.press("t");
  assert.match(await visit.text("#thread-list"), /main 8 50.00%/);
  assert.ok(await visit.page.$("#threads :focus"));
  await visit.press("Escape", "Escape");
  assert.equal(await visit.text("#filters"), "");
});

await scenario(
  "the table is one tab stop, and x hides the focused row",
  "shop.html",
  async (visit) => {
    await visit.choose("#method-rows tr", "Cart.total");
    await visit.press("ArrowDown", "x");
    assert.equal(await visit.text("#filters"), "without Price.get");
    assert.equal(await visit.text("#details-name"), "Cart.total");
    assert.ok(await visit.page.$("#method-rows tr:nth-child(2):focus"));
    await visit.press("Tab");
    assert.equal(await visit.page.$("#method-rows :focus"), null);
  },
);

await scenario(
  "with the table hidden, a click still shows the callers",
  "shop.html",
  async (visit) => {
    await visit.press("m");
    await visit.click(3, 0.5);
    assert.deepEqual(await visit.rows("[aria-label=Callers]"), ["Main.main app 600 100.00%"]);
    assert.ok(await visit.isInSight("[aria-label=Callers] tr"));
    assert.ok(!(await visit.isShown("#table")));
  },
);
