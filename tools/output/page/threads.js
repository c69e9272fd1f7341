// The chooser of services, containers, processes, pools and threads.
import { byId, element, muted } from "./dom.js";
import { formatShare, formatWeight } from "./format.js";
import { ALL_THREADS, APPLICATION_ONLY, poolsOf, threadKey } from "./groups.js";

/** @typedef {{key: string, name: string, threads: number[]}} Choice */

/**
 * The scope's threads in a few words; empty if it has all.
 * @param {import("./scope.js").Scope} scope
 */
export function describeThreads({ profile, rules, keptThreads }) {
  const kept = profile.threads.filter((_, id) => keptThreads[id]);
  if (kept.length === profile.threads.length) {
    return "";
  }
  if (String(rules) === APPLICATION_ONLY) {
    return "the application's threads";
  }
  const groups = rules.filter((rule) => rule !== APPLICATION_ONLY);
  if (kept.length > 1 && groups.every((rule) => rule[0] === "=")) {
    return groups.map((rule) => rule.slice(1).replace(":", " ")).join(", ");
  }
  return kept.length === 1 ? kept[0].name : `${kept.length} of ${profile.threads.length} threads`;
}

export class ThreadChooser {
  /**
   * @param {import("./scope.js").Scope} scope
   * @param {(rules: string[]) => void} onChange
   */
  constructor(scope, onChange) {
    this.scope = scope;
    this.onChange = onChange;
    /** @type {{box: HTMLInputElement, threads: number[]}[]} */
    this.checkboxes = [];
    const { threads, dimensions } = scope.profile;
    const title = dimensions.length > 1 ? "Processes" : "Threads";
    Object.assign(byId("threads-button"), { hidden: threads.length < 2, textContent: title });
    byId("all-threads").onclick = () => onChange([ALL_THREADS]);
    byId("application-threads").onclick = () => onChange([APPLICATION_ONLY]);
    byId("threads").addEventListener("beforetoggle", ({ newState }) => {
      if (newState === "open") {
        this.build();
      }
    });
  }

  /** @param {import("./scope.js").Scope} scope */
  show(scope) {
    this.scope = scope;
    for (const { box, threads } of this.checkboxes) {
      const kept = threads.filter((id) => scope.keptThreads[id]).length;
      box.checked = kept > 0;
      box.indeterminate = kept > 0 && kept < threads.length;
    }
  }

  /** @param {number[]} threads */
  weightOf(threads) {
    return threads.reduce((sum, id) => sum + this.scope.threadWeights[id], 0);
  }

  /**
   * Those with samples in the chosen interval, the busiest first.
   * @param {Choice[]} choices
   */
  ranked(choices) {
    return choices
      .map((choice) => ({ choice, weight: this.weightOf(choice.threads) }))
      .filter(({ weight }) => weight > 0)
      .sort((a, b) => b.weight - a.weight)
      .map(({ choice }) => choice);
  }

  build() {
    const { profile, threadWeights } = this.scope;
    this.checkboxes = [];
    const whole = threadWeights.reduce((sum, each) => sum + each);
    byId("application-threads").hidden = profile.applicationThreads.size === 0;
    const sections = profile.dimensions.map((dimension) => {
      const rows = this.ranked(dimension.groups).map((group) =>
        dimension === poolsOf(profile)
          ? this.poolRow(group, whole)
          : this.row("div", group, "", whole),
      );
      return element(
        "section",
        { ariaLabel: dimension.title },
        element("h3", {}, dimension.title),
        ...rows,
      );
    });
    byId("thread-list").replaceChildren(...sections);
    this.show(this.scope);
  }

  /**
   * A pool may have thousands of threads, so their rows are made when it is opened.
   * @param {Choice} pool
   * @param {number} whole
   */
  poolRow(pool, whole) {
    const { threads, dimensions } = this.scope.profile;
    const choices = pool.threads.map((id) => ({
      key: threadKey(threads[id]),
      name: threads[id].name,
      threads: [id],
    }));
    const threadRow = (/** @type {Choice} */ choice) => {
      const { pid, tid } = threads[choice.threads[0]];
      const ids = [dimensions.length > 1 ? pid : 0, tid].filter(Boolean).join("/");
      return this.row("div", choice, ids, whole);
    };
    if (choices.length === 1) {
      return threadRow({ ...choices[0], key: pool.key });
    }
    const details = element(
      "details",
      {},
      this.row("summary", pool, formatWeight(choices.length, "threads"), whole),
    );
    const fill = () => {
      details.append(...this.ranked(choices).map(threadRow));
      this.show(this.scope);
    };
    details.addEventListener("toggle", fill, { once: true });
    return details;
  }

  /**
   * @param {"div" | "summary"} tag
   * @param {Choice} choice
   * @param {string} aside
   * @param {number} whole
   */
  row(tag, { key, name, threads }, aside, whole) {
    const box = element("input", { type: "checkbox" });
    box.onchange = () => {
      const others = this.scope.rules.filter((rule) => rule !== `+${key}` && rule !== `-${key}`);
      this.onChange([...others, `${box.checked ? "+" : "-"}${key}`]);
    };
    // Within what is chosen already, so that a service and then one of its pools can be picked.
    const only = element("button", { className: "quiet" }, "only");
    only.onclick = () => this.onChange([...(box.checked ? this.scope.rules : []), `=${key}`]);
    this.checkboxes.push({ box, threads });
    const label = element("label", { className: "clip" }, box, name, muted(` ${aside}`));
    const share = element("span", {}, formatShare(this.weightOf(threads) / whole));
    return element(tag, { className: "thread" }, label, share, only);
  }
}
