// Keeps the parts of the page in step with the view. Each change of view goes through `update`.
import { BoxTree } from "./boxes.js";
import { showDetails } from "./details.js";
import { byId, element } from "./dom.js";
import { Figures } from "./figures.js";
import { Flame } from "./flame.js";
import { formatWeight } from "./format.js";
import { showHeadline, showLegend } from "./header.js";
import { Outline } from "./outline.js";
import { setDarkTheme } from "./palette.js";
import { Scope } from "./scope.js";
import { Search } from "./search.js";
import { Strip } from "./strip.js";
import { isEmpty } from "./sums.js";
import { Table } from "./table.js";
import { ThreadChooser } from "./threads.js";
import { describeShare, showToolbar } from "./toolbar.js";
import { hideTooltip, kindSplit, methodFacts, showTooltip } from "./tooltip.js";
import { viewFromFragment, viewToFragment } from "./view.js";

/**
 * @typedef {import("./view.js").View} View
 * @typedef {import("./boxes.js").Box} Box
 */

export const prefersDark = matchMedia("(prefers-color-scheme: dark)");

// What each part of the page depends on.
/** @type {(keyof View)[]} */
const FILTER_KEYS = ["event", "hidden", "threads"];
/** @type {(keyof View)[]} */
const OUTLINE_KEYS = ["plumbing", "javaOnly"];
/** @type {(keyof View)[]} */
const FIGURE_KEYS = [...FILTER_KEYS, "time", ...OUTLINE_KEYS];

export class App {
  /** @param {import("./decode.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.view = viewFromFragment(location.hash, profile);
    this.scope = new Scope(profile, this.view);
    this.outline = new Outline(profile, this.view);
    this.tree = this.newTree();
    this.search = this.newSearch();
    this.zoomed = this.findZoomed();
    /** @type {Figures | null} */
    this.figures = null;
    /** @type {View | null} The view that the panel shows. */
    this.panelView = null;

    this.flame = new Flame(
      (box, hide) => (hide ? this.hide(box.method) : this.zoomTo(box)),
      (box, x, y) => this.explain(box, x, y),
    );
    this.strip = new Strip(this.scope, this.view, (change, undoable) =>
      this.update(change, undoable),
    );
    this.threads = new ThreadChooser(this.scope, (threads) => this.update({ threads }));
    this.table = new Table(
      (change) => this.update(change),
      (method) => this.choose(method),
    );
    this.render(null);
  }

  get dark() {
    return this.view.theme === "dark" || (this.view.theme !== "light" && prefersDark.matches);
  }

  get chosen() {
    return this.profile.methods.idOf(this.view.method);
  }

  newTree() {
    const { inverted, group } = this.view;
    const dimension = this.profile.dimensions.find(
      ({ id, groups }) => id === (group || "service") && groups.length > 1,
    );
    return new BoxTree(this.scope, this.outline, inverted, dimension);
  }

  newSearch() {
    return this.view.search ? new Search(this.tree, this.view) : null;
  }

  findZoomed() {
    return this.tree.find(this.view.zoom.map((key) => this.profile.methods.idOf(key)));
  }

  /**
   * @param {Partial<View>} change
   * @param {boolean} undoable Whether the browser's Back button undoes it.
   */
  update(change, undoable = true) {
    const view = { ...this.view, ...change };
    const [fragment, old] = [viewToFragment(view), viewToFragment(this.view)];
    this.apply(view);
    if (fragment !== old) {
      App.remember(fragment, undoable);
    }
  }

  /** Follows the address, as after Back. The theme and the layout are not steps to undo. */
  restore() {
    const { theme, wide } = this.view;
    this.apply({ ...viewFromFragment(location.hash, this.profile), theme, wide });
    App.remember(viewToFragment(this.view), false);
  }

  /**
   * @param {string} fragment
   * @param {boolean} isNewStep
   */
  static remember(fragment, isNewStep) {
    try {
      history[isNewStep ? "pushState" : "replaceState"](null, "", fragment);
    } catch {
      // A browser refuses this in a sandboxed frame, or when it comes too often. The view stands.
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
    if (this.changedSince(old, ...FILTER_KEYS, "time")) {
      this.scope = new Scope(this.profile, view);
    }
    if (this.changedSince(old, ...OUTLINE_KEYS)) {
      this.outline = new Outline(this.profile, view);
    }
    if (this.changedSince(old, ...FIGURE_KEYS, "inverted", "group")) {
      this.tree = this.newTree();
    }
    if (this.search?.tree !== this.tree || this.changedSince(old, "search", "regex")) {
      this.search = this.newSearch();
    }
    this.zoomed = this.findZoomed();
    this.render(old);
  }

  /** @param {View | null} old */
  render(old) {
    const { view, scope, tree, search, zoomed } = this;
    setDarkTheme(this.dark);
    showHeadline(scope);
    showToolbar(this);
    showLegend(scope);
    // A group is no method, and has no details.
    const hasDetails = this.chosen > 0 && this.profile.methods.ofFrame.includes(this.chosen);
    byId("details").hidden = !hasDetails;
    byId("table").hidden = view.wide;
    byId("panel").hidden = view.wide && !hasDetails;
    this.threads.show(scope);
    this.strip.show(scope, view, this.changedSince(old, ...FILTER_KEYS, "range", "lanes"));
    this.flame.show({ tree, zoomed, search, view });
    byId("status").textContent = this.describe(zoomed);
    byId("message").textContent = this.describeAbsence();
    // The panel reads every node, so it waits until the graph of the latest view is on the screen.
    byId("panel").ariaBusy = "true";
    requestAnimationFrame(() =>
      setTimeout(() => {
        if (this.view === view) {
          this.showPanel();
        }
      }),
    );
  }

  showPanel() {
    const { view, panelView, chosen } = this;
    if (!byId("panel").hidden) {
      if (!this.figures || this.changedSince(panelView, ...FIGURE_KEYS)) {
        this.figures = new Figures(this.scope, this.outline);
      }
      if (this.changedSince(panelView, ...FIGURE_KEYS, "search", "regex", "sort", "list")) {
        this.table.show(this.figures, this.search?.methods, view);
      }
      if (!byId("details").hidden && this.changedSince(panelView, ...FIGURE_KEYS, "method")) {
        showDetails(this.figures, chosen, (method) => this.choose(method));
      }
      if (this.changedSince(panelView, "method")) {
        this.table.markChosen(chosen)?.scrollIntoView({ block: "nearest" });
      }
      this.panelView = view;
    }
    byId("panel").ariaBusy = "false";
  }

  /** Why the graph lacks what the view asks for; empty if it does not. */
  describeAbsence() {
    const { view, scope, tree, zoomed } = this;
    const { methods } = this.profile;
    const { name } = scope.event;
    const samples = scope.event.traced ? "calls" : `samples${name && ` of ${name}`}`;
    if (isEmpty(scope.whole)) {
      return `There are no ${samples} to show.`;
    }
    const wanted = methods.idOf(view.zoom.at(-1) ?? "");
    if (wanted > 0 && wanted !== zoomed.method) {
      const [missing, shown] = [wanted, zoomed.method].map((id) => methods.all[id].brief);
      return `${missing} has no box in this view, so the graph shows ${shown}.`;
    }
    if (Flame.sizeOf({ tree, zoomed, search: null, view }, zoomed) === 0) {
      return `${methods.all[zoomed.method].brief} is absent from "${view.widths}", so it has no width.`;
    }
    return "";
  }

  /** @param {Box} box */
  describe(box) {
    const { scope } = this;
    const weight = scope.compared ? "" : `${formatWeight(box.weight, scope.unit)}, `;
    return `${this.profile.methods.all[box.method].brief}: ${weight}${describeShare(scope, box)}`;
  }

  /**
   * @param {Box | null} box
   * @param {number} x
   * @param {number} y
   */
  explain(box, x, y) {
    const { tree, scope } = this;
    byId("status").textContent = this.describe(box ?? this.zoomed);
    if (!box) {
      hideTooltip();
      return;
    }
    const isLeaf = box.parent?.members[0] === 0 && box.members[0] !== 0;
    /** @type {Record<string, import("./sums.js").Amount>} */
    const amounts = tree.inverted
      ? { [isLeaf ? "Self" : "This path"]: box }
      : { Total: box, Self: tree.selfOf(box) };
    const title = element("h2", {}, this.profile.methods.all[box.method].brief);
    const facts = methodFacts(scope, box.method, amounts, tree.callsOf(box));
    showTooltip([title, facts, ...kindSplit(scope, tree.kindsOf(box))], x, y);
  }

  /** @param {Box | null | undefined} box */
  zoomTo(box) {
    const { all } = this.profile.methods;
    if (box) {
      this.update({ zoom: box.path.map((id) => all[id].key), method: all[box.method].key });
    }
  }

  /** @param {number} method */
  choose(method) {
    if (method > 0) {
      this.update({ method: this.profile.methods.all[method].key });
    }
  }

  /** @param {number} method */
  hide(method) {
    const { view } = this;
    const { key } = this.profile.methods.all[method];
    const rest = {
      method: view.method === key ? "" : view.method,
      zoom: view.zoom.includes(key) ? view.zoom.slice(0, view.zoom.indexOf(key)) : view.zoom,
    };
    if (this.tree.dimension?.groups.some((group) => group.key === key)) {
      this.update({ threads: [...this.scope.rules, `-${key}`], ...rest });
    } else if (method > 0 && !view.hidden.includes(key)) {
      this.update({ hidden: [...view.hidden, key], ...rest });
    }
  }
}
