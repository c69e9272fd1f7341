// Searching.
import assert from "node:assert/strict";
import { scenario } from "./scenario.mjs";

const MATCH = [238, 134, 228];

await scenario(
  "a search gives its share and steps through the matches",
  "shop.html",
  async (visit) => {
    assert.equal(await visit.search("price.g*t$"), "35.00% in 2 boxes");
    assert.deepEqual(await visit.colourAt(4, 0.3), [...MATCH, 255]);
    assert.deepEqual(await visit.rows("#methods"), ["Price.get app 35.00% 35.00%"]);
    for (const [key, weight] of [
      ["Shift+Enter", 150],
      ["Enter", 200],
      ["Enter", 150],
      ["Shift+Enter", 200],
    ]) {
      await visit.press(String(key));
      assert.match(await visit.text("#status"), new RegExp(`^Price.get: ${weight} samples`));
    }
    assert.equal(await visit.text("#matched"), "35.00% · 1 of 2");
  },
);

await scenario(
  "text matches what --include does, and expressions are a switch",
  "awkward.html",
  async (visit) => {
    const shares = {
      lambda$: "5.60% in 2 boxes",
      "_[k]": "6.60% in 1 box",
      "[unknown]": "no match",
      "operator|(int)": "1.00% in 1 box",
      "vfs_read ": "6.60% in 1 box",
      "^read$": "6.60% in 1 box",
      "Low.*1$": "0.40% in 4 boxes",
      "memcpy|vfs": "no match",
    };
    for (const [query, share] of Object.entries(shares)) {
      assert.equal(await visit.search(query), share, query);
    }
    await visit.page.click("#regex");
    assert.equal(await visit.text("#matched"), "26.60% in 2 boxes");
    assert.equal(await visit.search("run("), "not a regular expression");
  },
);

await scenario(
  "a match under a pixel is marked, and Next scrolls to it",
  "awkward.html",
  async (visit) => {
    assert.equal(await visit.search("needle"), "<0.01% in 1 box");
    assert.ok((await visit.countPixels("#flame", MATCH)) > 0);
    await visit.press("Enter");
    assert.match(await visit.text("#status"), /^Walker.needle: 1 sample/);
    assert.ok((await visit.countPixels("#flame", MATCH)) > 2000);
  },
);

await scenario("Next visits a match within a match", "awkward.html", async (visit) => {
  await visit.search("lambda$run");
  await visit.press("Enter", "Enter");
  assert.match(await visit.text("#status"), /^Main.lambda\$run\$1/);
});

await scenario("Back returns to a search that was typed over", "shop.html", async (visit) => {
  await visit.press("/", "C", "a", "r", "Escape", "/", "W", "o");
  await visit.back();
  assert.equal(await visit.text("#matched"), "60.00% in 1 box");
  await visit.back();
  assert.equal(await visit.text("#matched"), "");
});
