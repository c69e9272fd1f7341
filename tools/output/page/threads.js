// The thread filter. Threads whose names differ only in their last number are one pool.
import { byId, element, muted } from "./dom.js";
import { formatAmount, formatShare } from "./format.js";

export class ThreadFilter {
  /**
   * @param {import("./decode.js").Profile} profile
   * @param {(without: number[]) => void} onChange
   */
  constructor(profile, onChange) {
    this.profile = profile;
    this.onChange = onChange;
    const { threads, threadWeights, facts } = profile;
    /** Those with samples, busiest first. */
    this.all = [...threads.keys()].filter((id) => threadWeights[id] > 0 && !facts.compared);
    this.all.sort((a, b) => threadWeights[b] - threadWeights[a]);
    this.whole = this.weightOf(this.all);
    this.manyProcesses = new Set(this.all.map((id) => threads[id].pid)).size > 1;
    /** @type {Set<number>} */
    this.without = new Set();
    /** @type {{box: HTMLInputElement, ids: number[]}[]} */
    this.checkboxes = [];

    byId("threads-button").hidden = this.all.length < 2;
    byId("all-threads").onclick = () => onChange([]);
    byId("threads").addEventListener("beforetoggle", () => this.build(), { once: true });
  }

  /** @param {number[]} ids */
  weightOf(ids) {
    return ids.reduce((sum, id) => sum + this.profile.threadWeights[id], 0);
  }

  build() {
    /** @type {Map<string, number[]>} */
    const pools = new Map();
    for (const id of this.all) {
      const name = this.profile.threads[id].name.replace(/\d+(\W*)$/, "*$1");
      const pool = pools.get(name) ?? [];
      pool.push(id);
      pools.set(name, pool);
    }
    for (const [name, ids] of [...pools].sort(
      ([, a], [, b]) => this.weightOf(b) - this.weightOf(a),
    )) {
      const rows = ids.map((id) => this.threadRow(id));
      const summary =
        ids.length > 1 && this.row("summary", name, formatAmount(ids.length, "thread"), ids);
      byId("thread-list").append(summary ? element("details", {}, summary, ...rows) : rows[0]);
    }
    this.show([...this.without]);
  }

  /** @param {number} id */
  threadRow(id) {
    const { name, process, pid, tid } = this.profile.threads[id];
    const owner = this.manyProcesses ? `${process} ${pid}/` : "";
    return this.row("div", name, tid > 0 ? owner + tid : "", [id]);
  }

  /**
   * @param {"div" | "summary"} tag
   * @param {string} name
   * @param {string} aside
   * @param {number[]} ids
   */
  row(tag, name, aside, ids) {
    const box = element("input", { type: "checkbox" });
    const own = new Set(ids);
    box.onchange = () =>
      this.onChange(this.all.filter((id) => (own.has(id) ? !box.checked : this.without.has(id))));
    const only = element("button", { className: "quiet" }, "only");
    only.onclick = () => this.onChange(this.all.filter((id) => !own.has(id)));
    this.checkboxes.push({ box, ids });
    const label = element("label", { className: "clip" }, box, name, muted(` ${aside}`));
    return element(
      tag,
      { className: "thread" },
      label,
      element("span", {}, formatShare(this.weightOf(ids) / this.whole)),
      only,
    );
  }

  /** @param {number[]} without */
  show(without) {
    this.without = new Set(without);
    for (const { box, ids } of this.checkboxes) {
      const kept = ids.filter((id) => !this.without.has(id)).length;
      box.checked = kept > 0;
      box.indeterminate = kept > 0 && kept < ids.length;
    }
  }

  describeChoice() {
    const kept = this.all.filter((id) => !this.without.has(id));
    return kept.length === 1
      ? this.profile.threads[kept[0]].name
      : `${kept.length} of ${this.all.length} threads`;
  }
}
