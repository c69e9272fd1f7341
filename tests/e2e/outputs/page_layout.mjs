// The answer is in sight, whatever the window's size and the names' length.
import assert from "node:assert/strict";
import { atEverySize } from "./scenario.mjs";

/**
 * Whether the element's first piece of text is cut off.
 * @param {import("./visit.mjs").Visit} visit
 * @param {string} selector
 */
function isCutOff(visit, selector) {
  return visit.read(selector, (found) => {
    const range = document.createRange();
    range.selectNode(found.firstChild ?? found);
    return range.getBoundingClientRect().right - found.getBoundingClientRect().right >= 1;
  });
}

await atEverySize(
  "a method's lines, the table and the status are in sight",
  "service.html",
  async (visit) => {
    await visit.choose("#method-rows tr", "Cart.total");
    const line = "[aria-label='Hot lines'] td";
    assert.equal(await visit.text(line), "Line 97 Source.java");
    for (const selector of [
      line,
      "[aria-label=Callers] tr",
      "#method-rows tr:nth-child(4)",
      "#status",
      "#panel-button",
      "#stall",
    ]) {
      assert.ok(await visit.isInSight(selector), selector);
    }
    assert.ok(!(await isCutOff(visit, line)) && !(await isCutOff(visit, "#status")));
    assert.ok((await visit.bounds("#flame")).height > 300);
  },
);

await atEverySize(
  "neither a long name nor a low row hides anything",
  "awkward.html",
  async (visit) => {
    await visit.choose("#method-rows tr", "Map<");
    assert.ok(await visit.isInSight("[aria-label=Callees] tr"));
    await visit.page.click("#details-close");
    await visit.choose("#method-rows tr", "Low.row49");
    assert.ok(await visit.isInSight("#method-rows [aria-selected=true]"));
  },
);

await atEverySize("a comparison's header shows both sides", "diff.html", async (visit) => {
  assert.equal(await visit.text("#headline"), "before: 1,000 samples old after: 2,000 samples new");
  assert.ok(await visit.isInSight("#headline p:last-child"));
});
