// Uses the page as a person would. page_test.cc writes the pages of examples.h, and runs:
// node page.mjs BROWSER FOLDER HOSTILE-NAME
import { browser } from "./scenario.mjs";

try {
  await import("./page_basics.mjs");
  await import("./page_events.mjs");
  await import("./page_search.mjs");
  await import("./page_comparison.mjs");
  await import("./page_layout.mjs");
} finally {
  await browser.close();
}
