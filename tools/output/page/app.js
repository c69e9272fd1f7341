// Keeps the parts of the page in step with the view. Each change of view goes through `update`.
import { BoxTree } from "./boxes.js";
import { byId, element } from "./dom.js";
import { Flame } from "./flame.js";
import { formatExactly, formatShare } from "./format.js";
import { showLegend } from "./header.js";
import { setDarkTheme } from "./palette.js";
import { Panel } from "./panel.js";
import { Scope, isEmpty } from "./scope.js";
import { Search } from "./search.js";
import { Strip } from "./strip.js";
import { ThreadFilter } from "./threads.js";
import { hideTooltip, methodFacts, showTooltip } from "./tooltip.js";
import { viewFromFragment, viewToFragment } from "./view.js";

/**
 * @typedef {import("./view.js").View} View
 * @typedef {import("./boxes.js").Box} Box
 */

export const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export class App {
  /** @param {import("./decode.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.flame = new Flame(
      (box, hide) => (hide ? this.hide(box.method) : this.zoomTo(box)),
      (box, x, y) => this.explain(box, x, y),
    );
    this.strip = new Strip(profile, (time) => this.update({ time }));
    this.threads = new ThreadFilter(profile, (without) => this.update({ without }));
    this.panel = new Panel((change) => this.update(change));

    this.view = viewFromFragment(location.hash, profile);
    this.scope = new Scope(profile, this.view);
    this.tree = new BoxTree(this.scope, this.view.inverted);
    this.search = this.view.search ? new Search(this.tree, this.view.search) : null;
    /** @type {View | null} The view that the panel shows. */
    this.panelView = null;
    this.render();
  }

  get dark() {
    return this.view.theme === "dark" || (this.view.theme !== "light" && prefersDark.matches);
  }

  get zoomed() {
    return this.tree.find(this.view.zoom);
  }

  /**
   * @param {Partial<View>} change
   * @param {boolean} undoable Whether the browser's Back button undoes it.
   */
  update(change, undoable = true) {
    const view = { ...this.view, ...change };
    const [fragment, old] = [viewToFragment(view), viewToFragment(this.view)];
    this.apply(view);
    // Last, because a browser may refuse it, as in a sandboxed frame.
    if (fragment !== old) {
      history[undoable ? "pushState" : "replaceState"](null, "", fragment);
    }
  }

  /**
   * @param {View | null} old
   * @param {(keyof View)[]} keys
   */
  changedSince(old, ...keys) {
    return !old || keys.some((key) => String(old[key]) !== String(this.view[key]));
  }

  /** @param {View} view */
  apply(view) {
    const old = this.view;
    this.view = view;
    if (this.changedSince(old, "hidden", "without", "time")) {
      this.scope = new Scope(this.profile, view);
    }
    if (this.tree.scope !== this.scope || this.tree.inverted !== view.inverted) {
      this.tree = new BoxTree(this.scope, view.inverted);
    }
    if (this.search?.tree !== this.tree || old.search !== view.search) {
      this.search = view.search ? new Search(this.tree, view.search) : null;
    }
    this.render();
  }

  render() {
    const { view, scope, tree, search, zoomed } = this;
    setDarkTheme(this.dark);
    this.threads.show(view.without);
    this.showControls();
    this.showFilters();
    showLegend(scope, view.time);
    this.strip.show(scope, view.time);
    this.flame.show({ tree, zoomed, matches: search?.matches, view });
    byId("status").textContent = this.describe(zoomed);
    Object.assign(byId("message"), {
      hidden: !isEmpty(scope.whole),
      textContent: "There are no samples to show.",
    });
    // The panel reads every node, so it waits until the graph is on the screen.
    byId("panel").ariaBusy = "true";
    requestAnimationFrame(() => setTimeout(() => this.showPanel()));
  }

  showPanel() {
    const { view, scope, panelView } = this;
    if (!view.wide) {
      if (this.changedSince(panelView, "hidden", "without", "time", "search", "sort")) {
        this.panel.showTable(scope, this.search?.matches, view.sort);
      }
      if (this.changedSince(panelView, "hidden", "without", "time", "method")) {
        this.panel.showDetails(scope, view.method);
      }
      this.panelView = view;
    }
    byId("panel").ariaBusy = "false";
  }

  showControls() {
    const { view, scope, search } = this;
    const pressed = {
      invert: view.inverted,
      flip: view.flipped,
      "panel-button": !view.wide,
      "threads-button": view.without.length > 0,
    };
    Object.entries(pressed).forEach(([id, on]) => (byId(id).ariaPressed = String(on)));
    byId("panel").hidden = view.wide;
    byId("theme").textContent = this.dark ? "Light" : "Dark";
    byId("widths-label").hidden = !scope.compared;
    /** @type {HTMLSelectElement} */ (byId("widths")).value = view.widths;
    const input = /** @type {HTMLInputElement} */ (byId("search"));
    if (input.value !== view.search) {
      input.value = view.search;
    }
    const found = search !== null && !isEmpty(search.sums.whole);
    ["next", "previous"].forEach((id) => byId(id).toggleAttribute("disabled", !found));
    byId("matched").textContent = search && (found ? this.describeMatches(search) : "no match");
  }

  /** @param {Search} search */
  describeMatches(search) {
    const place =
      search.boxes[search.position] === this.zoomed ? `  ·  #${search.position + 1}` : "";
    return `${this.describeShare(search.sums.whole)} matched${place}`;
  }

  /** @param {import("./scope.js").Amount} amount */
  describeShare(amount) {
    const { scope } = this;
    return (
      (scope.compared ? `${formatShare(scope.shareBefore(amount))} → ` : "") +
      formatShare(scope.share(amount))
    );
  }

  /** @param {Box} box */
  describe(box) {
    const weight = this.scope.compared
      ? ""
      : `${formatExactly(box.weight, this.profile.facts.unit)}, `;
    return `${this.profile.methods[box.method].brief}: ${weight}${this.describeShare(box)}`;
  }

  showFilters() {
    const { view } = this;
    /** @type {(text: string, undo: Partial<View>) => HTMLElement} */
    const chip = (text, undo) =>
      element(
        "button",
        { title: "Remove this filter", onclick: () => this.update(undo) },
        element("span", { className: "clip" }, text),
      );
    const chips = view.hidden.map((method) =>
      chip(`without ${this.profile.methods[method].brief}`, {
        hidden: view.hidden.filter((other) => other !== method),
      }),
    );
    if (view.without.length > 0) {
      chips.unshift(chip(this.threads.describeChoice(), { without: [] }));
    }
    if (view.time.length > 0) {
      chips.unshift(chip(this.strip.describeInterval(view.time), { time: [] }));
    }
    byId("filters").replaceChildren(...chips);
    byId("reset").toggleAttribute(
      "disabled",
      chips.length + view.zoom.length + view.search.length + view.method === 0,
    );
  }

  /**
   * @param {Box | null} box
   * @param {number} x
   * @param {number} y
   */
  explain(box, x, y) {
    const { tree } = this;
    byId("status").textContent = this.describe(box ?? this.zoomed);
    if (!box) {
      hideTooltip();
      return;
    }
    /** @type {Record<string, import("./scope.js").Amount>} */
    const amounts = tree.inverted
      ? { [box.depth === 1 ? "Self" : "This path"]: box }
      : { Total: box, Self: tree.selfOf(box) };
    const title = element("h2", {}, this.profile.methods[box.method].brief);
    showTooltip([title, methodFacts(this.scope, box.method, amounts, tree.kindsOf(box))], x, y);
  }

  /** @param {Box | null | undefined} box */
  zoomTo(box) {
    if (box) {
      this.update({ zoom: box.path, method: box.method });
    }
  }

  /** @param {number} method */
  hide(method) {
    if (method > 0 && !this.view.hidden.includes(method)) {
      this.update({ hidden: [...this.view.hidden, method], method: 0 });
    }
  }
}
