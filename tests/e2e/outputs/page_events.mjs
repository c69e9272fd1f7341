// Several events, folded frames, time, many processes and traces.
import assert from "node:assert/strict";
import { scenario } from "./scenario.mjs";

const home = "com.example.commerce.platform.checkout.internal";

await scenario("the page names its command, JVM and events", "service.html", async (visit) => {
  assert.match(await visit.text("#headline"), /OpenJDK 64-Bit Server VM 21.* perfmap record -p 7/);
  assert.equal(await visit.text("#events"), "cpu wall 1,857 s alloc 1.5 GB lock 200 ms");
});

await scenario(
  "plumbing is folded and Java can stand alone, at equal totals",
  "service.html",
  async (visit) => {
    const handle = /^Handler.handle .* Total 29,990 samples/;
    assert.match(await visit.hover(2, 0.5), handle);
    assert.ok((await visit.rows("#methods")).includes("Thread.run java.lang 0.03% 100.00%"));
    assert.ok(!(await visit.text("#methods")).includes("start_thread"));
    await visit.click(3, 0.9);
    await visit.press("p");
    assert.match(await visit.hover(2, 0.5), /^start_thread Total 30,000 samples/);
    assert.match(await visit.hover(8, 0.5), /^Json.write .* Total 9,997 samples 33.32% Self 0 /);
    await visit.press("j");
    assert.match(await visit.hover(3, 0.5), handle);
    assert.match(
      await visit.hover(4, 0.5),
      /^Json.write .* Total 9,997 samples 33.32% Self 9,997 /,
    );
    assert.equal(await visit.hover(5, 0.5), "");
    assert.match(await visit.hover(0, 0.5), /Total 30,000 samples/);
  },
);

await scenario(
  "another event keeps the zoom, search, threads and interval",
  "service.html",
  async (visit) => {
    await visit.drag(0.6, 0.7);
    await visit.press("t");
    await visit.choose("[aria-label='Thread pool'] .thread", "http-worker-1", "button");
    await visit.press("Escape");
    await visit.search("Json");
    await visit.press("Enter", "Escape");
    const filters = await visit.text("#filters");
    assert.match(filters, /^3[56].* s http-worker-1$/);
    await visit.press("3");
    assert.equal(await visit.text("#status"), "Json.write: 1.2 GB, 100.00%");
    assert.equal(await visit.text("#matched"), "100.00% in 1 box");
    assert.equal(await visit.text("#filters"), filters);
    await visit.press("e");
    assert.match(await visit.text("#message"), /^Json.write has no box .* shows Handler.handle/);
    await visit.choose("#events button", "cpu");
    assert.match(await visit.text("#status"), /^Json.write: [\d,]+ samples/);
  },
);

await scenario(
  "waits open on the application, and blame its code",
  "service.html#event=wall",
  async (visit) => {
    assert.equal(await visit.text("#status"), "all: 60 s, 100.00%");
    assert.equal((await visit.rows("#methods"))[0], `Cart.total ${home} 60 s 60 s`);
    await visit.choose("#filters button", "the application's threads");
    assert.equal(await visit.text("#status"), "all: 1,857 s, 100.00%");
    assert.match(
      (await visit.rows("#methods"))[0],
      /^ThreadPoolExecutor.getTask .* 1,797 s 1,797 s/,
    );
  },
);

await scenario(
  "allocations list their classes, and then their methods",
  "service.html#event=alloc",
  async (visit) => {
    assert.deepEqual(await visit.rows("#methods"), [
      "new byte[] 1.2 GB",
      `new Item ${home} 300 MB`,
    ]);
    await visit.choose("#method-rows tr", "new Item");
    assert.deepEqual(await visit.rows("[aria-label=Callers]"), [
      `Cart.total ${home} 300 MB 100.00%`,
    ]);
    await visit.page.click("#list-methods");
    assert.equal((await visit.rows("#methods"))[0], `Json.write ${home} 1.2 GB 1.2 GB`);
  },
);

await scenario(
  "a stall of 200 ms in ten minutes is found, and explained",
  "service.html",
  async (visit) => {
    await visit.press("s");
    assert.equal(await visit.text("#filters"), "399.99 to 400.2 s");
    await visit.press("4");
    assert.equal(await visit.text("#status"), "all: 200 ms, 100.00%");
    await visit.press("1", "s");
    assert.equal(await visit.text("#filters"), "95 to 95.12 s");
    await visit.press("+");
    await visit.drag(0.51, 0.55);
    assert.equal(await visit.text("#filters"), "95.06 to 95.07 s");
    assert.equal(await visit.text("#status"), "all: 1 sample, 100.00%");
  },
);

await scenario("the wheel zooms the strip around the pointer", "service.html", async (visit) => {
  const { x, y, width } = await visit.bounds("#strip");
  await visit.moveTo(x + width / 2, y + 20);
  await visit.page.mouse.wheel({ deltaY: -1000 });
  await visit.page.waitForSelector("#time-out:enabled");
  await visit.drag(0.01, 0.99);
  assert.match(await visit.text("#filters"), /^2[89]\d[.\d]* to 3[01]\d[.\d]* s$/);
});

await scenario(
  "each pool has a lane, with the collections marked",
  "service.html",
  async (visit) => {
    await visit.press("l");
    const { x, y, width, height } = await visit.bounds("#lanes");
    assert.equal(height, 2 * 16);
    await visit.moveTo(x + width - 20, y + 8);
    assert.match(await visit.text("#tooltip"), /http-worker-\*: \d+ samples/);
    const [red, , blue] = await visit.pixel("#lanes", 151 + ((width - 150) * 95) / 600, 20);
    assert.ok(red > 200 && blue < 130);
    await visit.page.mouse.click(x + 20, Math.round(y + 24));
    assert.equal(await visit.text("#status"), "all: 10 samples, 100.00%");
  },
);

await scenario("a host is grouped by service, container or process", "host.html", async (visit) => {
  assert.match(await visit.hover(1, 0.7), /^shop Service Total 60 samples/);
  assert.match(await visit.hover(3, 0.2), /^Server.run .* Total 30 samples/);
  assert.match(await visit.hover(3, 0.7), /^Server.run .* Total 60 samples/);
  await visit.page.select("#group", "container");
  assert.match(await visit.hover(1, 0.2), /^a{12} Container Total 40 samples/);
  await visit.press("i");
  assert.match(await visit.hover(2, 0.5), /^Cart.total .* Self 20 samples/);
  await visit.page.select("#group", "process");
  assert.match(await visit.hover(1, 0.05), /^nginx 400 Process/);
  await visit.press("x", "i");
  await visit.page.select("#group", "none");
  assert.match(await visit.hover(2, 0.7), /^Server.run .* Total 90 samples 100.00%/);
});

await scenario("a host is filtered by service, and then further", "host.html", async (visit) => {
  await visit.press("t");
  await visit.choose("[aria-label=Service] .thread", "shop", "button");
  assert.equal(await visit.text("#filters"), "service shop");
  await visit.choose("[aria-label=Container] label", "bbbb");
  assert.equal(await visit.text("#status"), "all: 40 samples, 100.00%");
  await visit.choose("[aria-label=Process] .thread", "search 300", "button");
  assert.equal(await visit.text("#status"), "all: 30 samples, 100.00%");
});

await scenario(
  "a trace has calls, times and filters, and no tiers",
  "trace.html",
  async (visit) => {
    assert.match(await visit.text("#headline"), /^12 s from 5 calls in 10 s/);
    assert.equal(await visit.text("#filters"), "--slower-than 20ms --from 3");
    assert.equal(await visit.text("#caption"), "Self includes the callees that were not traced.");
    await visit.choose("#method-rows tr", "Shop.search");
    assert.deepEqual(await visit.rows("[aria-label=Callers]"), [
      `Api.find ${home} 3 calls 3 s 75.00%`,
      `Api.hint ${home} 1 call 1 s 25.00%`,
    ]);
    assert.match(await visit.hover(3, 0.1), /^Shop.search .* Total 3 s 25.00% .* Calls 3$/);
    assert.doesNotMatch(await visit.text("body"), /Compiled|sample|Hot lines/);
  },
);

await scenario(
  "an interval has the calls that ran then, by the recording's clock",
  "trace.html#time=3500&time=7000",
  async (visit) => {
    assert.match(await visit.text("#filters"), /3.5 to 7 s$/);
    assert.deepEqual((await visit.rows("#methods")).slice(0, 2), [
      `Shop.pay ${home} 3.5 s 3.5 s 1`,
      `Shop.search ${home} 3 s 3 s 3`,
    ]);
    await visit.drag(0.0505, 0.0995);
    assert.match(await visit.text("#filters"), /3\.(49|5|51) to (3\.99|4|4\.01) s$/);
  },
);
