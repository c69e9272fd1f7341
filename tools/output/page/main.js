// Loads the profile, and connects the buttons and the keys.
import { App, prefersDark } from "./app.js";
import { Profile } from "./decode.js";
import { byId } from "./dom.js";
import { buildHeader } from "./header.js";
import { setDarkTheme } from "./palette.js";
import { methodAt } from "./rows.js";
import { buildToolbar, groupSelect, searchInput, widthsSelect } from "./toolbar.js";

/** @param {App} app */
function connectButtons(app) {
  const findChosen = () => {
    const { frame } = app.profile.methods.all[app.chosen];
    app.update({ search: `^${app.profile.names[frame.name]}$`, regex: false, zoom: [] });
  };
  const clicks = {
    regex: () => app.update({ regex: !app.view.regex }),
    invert: () => app.update({ inverted: !app.view.inverted, zoom: [] }),
    flip: () => app.update({ flipped: !app.view.flipped }),
    plumbing: () => app.update({ plumbing: !app.view.plumbing }),
    "java-only": () => app.update({ javaOnly: !app.view.javaOnly }),
    theme: () => app.update({ theme: app.dark ? "light" : "dark" }, false),
    reset: () =>
      app.update({
        zoom: [],
        search: "",
        hidden: [],
        threads: [],
        time: [],
        range: [],
        method: "",
      }),
    next: () => app.zoomTo(app.search?.step(1)),
    previous: () => app.zoomTo(app.search?.step(-1)),
    "panel-button": () =>
      app.update({ wide: !app.view.wide, method: app.view.wide ? app.view.method : "" }, false),
    "details-find": findChosen,
    "details-hide": () => app.hide(app.chosen),
    "details-close": () => app.update({ method: "" }, false),
  };
  Object.entries(clicks).forEach(([id, action]) => (byId(id).onclick = action));
  widthsSelect.onchange = () => app.update({ widths: widthsSelect.value });
  groupSelect.onchange = () => app.update({ group: groupSelect.value, zoom: [] });
  prefersDark.onchange = () => app.render(app.view);
  addEventListener("popstate", () => app.restore());
}

/**
 * Typing a search is one step for Back. Typing over it, or after any other step, is another.
 * @param {App} app
 */
function connectSearch(app) {
  /** @type {import("./view.js").View | null} */
  let typed = null;
  searchInput.oninput = () => {
    const [old, search] = [app.view.search, searchInput.value];
    const goesOn = typed === app.view && (search.startsWith(old) || search === old.slice(0, -1));
    app.update({ search }, !goesOn);
    typed = app.view;
  };
  searchInput.onbeforeinput = () => {
    if (searchInput.selectionStart !== searchInput.selectionEnd) {
      typed = null;
    }
  };
  searchInput.onkeydown = (event) => {
    if (event.key === "Enter") {
      byId(event.shiftKey ? "previous" : "next").click();
    } else if (event.key === "Escape" || event.key === "ArrowDown") {
      event.preventDefault();
      byId("graph").focus();
    }
  };
}

/**
 * Undoes the zoom, then the search and the chosen method, and then the interval.
 * @param {App} app
 */
function stepBack(app) {
  const { zoom, search, method } = app.view;
  if (zoom.length > 0) {
    app.update({ zoom: [], method: "" });
  } else {
    app.update(search || method ? { search: "", method: "" } : { time: [], range: [] });
  }
}

/** The buttons that keys stand for. */
const BUTTON_OF_KEY = {
  "?": "help-button",
  0: "reset",
  "+": "time-in",
  "-": "time-out",
  a: "about-button",
  d: "theme",
  f: "flip",
  i: "invert",
  j: "java-only",
  l: "lanes-button",
  m: "panel-button",
  n: "next",
  N: "previous",
  p: "plumbing",
  r: "regex",
  s: "stall",
  t: "threads-button",
};

/** @param {App} app */
function connectKeys(app) {
  const { flame } = app;
  const events = byId("events").querySelectorAll("button");
  const press = (/** @type {HTMLElement} */ button) => () =>
    button.closest("[hidden]") || button.click();
  /** @type {Record<string, () => unknown>} */
  const anywhere = {
    ...Object.fromEntries(Object.entries(BUTTON_OF_KEY).map(([key, id]) => [key, press(byId(id))])),
    ...Object.fromEntries([...events].map((button, i) => [i + 1, press(button)])),
    "/": () => searchInput.select(),
    e: () => press(events[(app.scope.eventIndex + 1) % events.length])(),
    x: () => app.hide(flame.pointed?.method ?? (methodAt(document.activeElement) || app.chosen)),
    Backspace: () => app.zoomTo(app.zoomed.parent),
    Escape: () => stepBack(app),
  };
  /** @type {Record<string, () => unknown>} */
  const inGraph = {
    ArrowLeft: () => flame.move(-1, 0),
    ArrowRight: () => flame.move(1, 0),
    ArrowUp: () => flame.move(0, -1),
    ArrowDown: () => flame.move(0, 1),
    Enter: () => app.zoomTo(flame.pointed),
  };
  // A row that the keys have reached is what `x` means, wherever the mouse rests.
  byId("panel").addEventListener("focusin", () => flame.point(null, 0, 0));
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
  const profile = await Profile.load();
  buildHeader(profile, (event) => app.update({ event, list: "" }));
  buildToolbar(profile);
  const app = new App(profile);
  connectButtons(app);
  connectSearch(app);
  connectKeys(app);
  performance.mark("drawn");
} catch (error) {
  byId("message").textContent =
    `This profile cannot be shown. The file may be cut short, or the browser too old. (${error})`;
  throw error;
}
