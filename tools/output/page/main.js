// Loads the profile, and connects the buttons and the keys.
import { App, prefersDark } from "./app.js";
import { Profile } from "./decode.js";
import { byId } from "./dom.js";
import { showSummary } from "./header.js";
import { setDarkTheme } from "./palette.js";
import { literalPattern } from "./search.js";
import { viewFromFragment } from "./view.js";

const searchInput = /** @type {HTMLInputElement} */ (byId("search"));

/** @param {App} app */
function connectControls(app) {
  const clicks = {
    invert: () => app.update({ inverted: !app.view.inverted, zoom: [] }),
    flip: () => app.update({ flipped: !app.view.flipped }),
    theme: () => app.update({ theme: app.dark ? "light" : "dark" }, false),
    reset: () => app.update({ zoom: [], search: "", hidden: [], without: [], time: [], method: 0 }),
    next: () => app.zoomTo(app.search?.step(1)),
    previous: () => app.zoomTo(app.search?.step(-1)),
    "panel-button": () => app.update({ wide: !app.view.wide }, false),
    "details-find": () =>
      app.update({
        search: `^${literalPattern(app.profile.methods[app.view.method].name)}$`,
        zoom: [],
      }),
    "details-hide": () => app.hide(app.view.method),
    "details-close": () => app.update({ method: 0 }, false),
  };
  Object.entries(clicks).forEach(([id, action]) => (byId(id).onclick = action));
  const widths = /** @type {HTMLSelectElement} */ (byId("widths"));
  widths.onchange = () => app.update({ widths: widths.value });
  searchInput.oninput = () => app.update({ search: searchInput.value }, app.view.search === "");
  searchInput.onkeydown = (event) => {
    if (event.key === "Enter") {
      byId(event.shiftKey ? "previous" : "next").click();
    } else if (event.key === "Escape" || event.key === "ArrowDown") {
      event.preventDefault();
      byId("graph").focus();
    }
  };
  prefersDark.onchange = () => app.render();
  addEventListener("popstate", () => app.apply(viewFromFragment(location.hash, app.profile)));
}

/** @param {App} app */
function connectKeys(app) {
  const { flame } = app;
  const click = (/** @type {string} */ id) => () => byId(id).hidden || byId(id).click();
  /** @type {Record<string, () => unknown>} */
  const anywhere = {
    "/": () => searchInput.select(),
    "?": click("help-button"),
    0: click("reset"),
    n: click("next"),
    N: click("previous"),
    i: click("invert"),
    f: click("flip"),
    t: click("threads-button"),
    m: click("panel-button"),
    d: click("theme"),
    x: () => app.hide(flame.pointed?.method ?? app.view.method),
    Backspace: () => app.zoomTo(app.zoomed.parent),
    Escape: () => app.update(app.view.zoom.length > 0 ? { zoom: [] } : { search: "", method: 0 }),
  };
  /** @type {Record<string, () => unknown>} */
  const inGraph = {
    ArrowLeft: () => flame.move(-1, 0),
    ArrowRight: () => flame.move(1, 0),
    ArrowUp: () => flame.move(0, -1),
    ArrowDown: () => flame.move(0, 1),
    Enter: () => app.zoomTo(flame.pointed),
  };
  addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    const closesPopover = key === "Escape" && document.querySelector(":popover-open");
    const typed = target === searchInput || ctrlKey || metaKey || altKey || closesPopover;
    const forGraph = target === byId("graph") || target === document.body;
    const usual = anywhere[key] ?? (forGraph ? inGraph[key] : undefined);
    // The browser's own search cannot see into a canvas.
    const action = key === "f" && (ctrlKey || metaKey) ? anywhere["/"] : !typed && usual;
    if (action) {
      event.preventDefault();
      action();
    }
  });
}

setDarkTheme(prefersDark.matches);
try {
  const app = new App(await Profile.load());
  showSummary(app.profile.facts);
  connectControls(app);
  connectKeys(app);
  performance.mark("drawn");
} catch (error) {
  byId("message").textContent =
    `This profile cannot be shown. The file may be cut short, or the browser too old. (${error})`;
  throw error;
}
