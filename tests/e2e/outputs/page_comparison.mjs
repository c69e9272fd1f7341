// Comparisons.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { folder, scenario } from "./scenario.mjs";

const GREY = [224, 227, 233, 255];

await scenario("a comparison shows growth, noise and what vanished", "diff.html", async (visit) => {
  assert.equal(
    await visit.hover(2, 0.3).then((text) => text.split(" Self")[0]),
    "grows Total 50.00% → 75.00% +25.00 pt 500 → 1,500",
  );
  assert.match(
    await visit.hover(2, 0.75),
    /^same Total 20.00% → 20.00% 0.00 pt 200 → 400 within noise/,
  );
  assert.match(await visit.hover(2, 0.95), /^vanishes Total 30.00% → 0.00% −30.00 pt 300 → 0 gone/);
  assert.match(await visit.legendEntryFor(2, 0.3), /^Grew/);
  assert.match(await visit.legendEntryFor(2, 0.75), /^Within/);
  assert.match(await visit.legendEntryFor(2, 0.95), /^Shrank/);
  await visit.page.select("#widths", "after");
  assert.match(await visit.hover(2, 0.95), /^same/);
  await visit.page.select("#widths", "before");
  assert.match(await visit.hover(2, 0.75), /^vanishes/);
});

await scenario(
  "its table has units, counts and fates, and regains its order",
  "diff.html",
  async (visit) => {
    const rows = await visit.rows("#methods");
    assert.equal(rows[0], "grows +25.00 pt 500 → 1,500 +25.00 pt 500 → 1,500");
    assert.match(rows[1], /^new </);
    assert.match(rows.at(-1) ?? "", /^gone vanishes −30.00 pt/);
    await visit.page.click("[data-sort=name]");
    assert.notDeepEqual(await visit.rows("#methods"), rows);
    await visit.choose("#filters button", "sorted by name");
    assert.deepEqual(await visit.rows("#methods"), rows);
  },
);

await scenario("its table is in the order of the text table", "diff-ranks.html", async (visit) => {
  const [, table] = readFileSync(`${folder}/diff-ranks.txt`, "utf8").split("METHOD\n");
  const names = (await visit.rows("#methods")).map((row) => row.split(" ")[0]);
  assert.deepEqual(names, table.match(/\w+$/gm));
  assert.deepEqual(names, ["often", "own", "calls", "slight", "rest"]);
});

await scenario("noise is grey, however large", "diff-few.html", async (visit) => {
  for (const across of [0.2, 0.7, 0.994]) {
    assert.match(await visit.hover(1, across), /within noise/);
    await visit.hover(0, across);
    assert.deepEqual(await visit.colourAt(1, across), GREY);
  }
});

await scenario(
  "a small new method among many samples is no noise",
  "diff-many.html",
  async (visit) => {
    await visit.search("young");
    await visit.press("Enter");
    assert.match(
      await visit.hover(2, 0.5),
      /^young Total 0.00% → 0.45% \+0.45 pt 0 → 4,500 new Self/,
    );
    assert.match(await visit.legendEntryFor(2, 0.5), /^Grew/);
    await visit.page.select("#widths", "before");
    assert.equal(
      await visit.text("#message"),
      'young is absent from "before", so it has no width.',
    );
    assert.equal(await visit.hover(2, 0.5), "");
  },
);

await scenario(
  "without sample counts, nothing is called noise",
  "diff-weights.html",
  async (visit) => {
    assert.doesNotMatch(await visit.hover(2, 0.75), /noise/);
    assert.doesNotMatch(await visit.text("#legend"), /noise/);
    await visit.press("a");
    assert.match(await visit.text("#about"), /does not say how many samples/);
  },
);

await scenario(
  "each event is compared with its like",
  "diff-events.html#event=alloc",
  async (visit) => {
    assert.equal((await visit.rows("#methods"))[0], "new byte[] 0.00 pt 1.2 GB → 1.2 GB");
  },
);

await scenario("a match keeps its red or blue", "diff.html", async (visit) => {
  const colours = () => Promise.all([0.3, 0.95].map((across) => visit.colourAt(2, across)));
  const before = await colours();
  assert.equal(await visit.search("s$"), "80.00% → 75.00% in 2 boxes");
  assert.deepEqual(await colours(), before);
});
