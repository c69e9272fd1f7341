// The ways to group threads, and the rules that choose among them.

/**
 * @typedef {import("./decode.js").Profile} Profile
 * @typedef {import("./decode.js").Thread} Thread
 * @typedef {{key: string, name: string, threads: number[], method: number}} Group
 * @typedef {{id: string, title: string, groups: Group[], ofThread: Int32Array}} Dimension
 */

export const APPLICATION_ONLY = "=application";
export const ALL_THREADS = "+all";
const SHORT_CONTAINER_ID = 12;

/** @type {[string, string, (thread: Thread) => string][]} */
const WAYS_TO_GROUP = [
  ["service", "Service", (thread) => thread.service],
  ["container", "Container", (thread) => thread.container.slice(0, SHORT_CONTAINER_ID)],
  ["pod", "Pod", (thread) => thread.pod],
  ["unit", "Systemd unit", (thread) => thread.unit],
  ["process", "Process", (thread) => `${thread.service || thread.process} ${thread.pid}`],
  // Threads whose names differ only in their last number are one pool.
  ["pool", "Thread pool", (thread) => thread.name.replace(/\d+(\W*)$/, "*$1")],
];

/**
 * The ways that tell some threads apart, and always the pools. Each group also becomes a method,
 * so that it can have a box.
 * @param {Thread[]} threads
 * @param {import("./methods.js").Methods} methods
 * @returns {Dimension[]}
 */
export function findDimensions(threads, methods) {
  // A JVM's service is known only once it has started.
  const services = new Map(
    threads.filter(({ service }) => service).map(({ pid, service }) => [pid, service]),
  );
  const named = threads.map((thread) => ({
    ...thread,
    service: thread.service || (services.get(thread.pid) ?? ""),
  }));
  const isOneProcess = threads.every(({ pid }) => pid === threads[0].pid);
  return WAYS_TO_GROUP.flatMap(([id, title, nameOf]) => {
    const names = named.map((thread) => nameOf(thread) || `no ${title.toLowerCase()}`);
    const places = new Map([...new Set(names)].sort().map((name, place) => [name, place]));
    if ((places.size < 2 || isOneProcess) && id !== "pool") {
      return [];
    }
    /** @type {Group[]} */
    const groups = [...places.keys()].map((name) => {
      const key = `${id}:${name}`;
      const { frame } = methods.all[0];
      const method = methods.add({ key, name, brief: name, package: title, frame });
      return { key, name, threads: [], method };
    });
    const ofThread = Int32Array.from(names, (name) => places.get(name) ?? 0);
    ofThread.forEach((group, thread) => groups[group].threads.push(thread));
    return [{ id, title, groups, ofThread }];
  });
}

/** @param {Profile} profile */
export function poolsOf(profile) {
  return profile.dimensions[profile.dimensions.length - 1];
}

/** @param {Thread} thread */
export function threadKey({ name, pid, tid }) {
  return `thread:${name} ${pid}/${tid}`;
}

/**
 * Empty if the profile has no such threads.
 * @param {Profile} profile
 * @param {string} key A group's or a thread's, "application" or "all".
 */
export function threadsOf(profile, key) {
  const all = [...profile.threads.keys()];
  if (key === "all" || key === "application") {
    return all.filter((id) => key === "all" || profile.applicationThreads.has(id));
  }
  const group = profile.dimensions.flatMap(({ groups }) => groups).find((each) => each.key === key);
  return group?.threads ?? all.filter((id) => threadKey(profile.threads[id]) === key);
}

/**
 * The rules that are in force. Until the user chooses, waits show the application's threads.
 * @param {Profile} profile
 * @param {import("./decode.js").Measure} event
 * @param {string[]} chosen
 */
export function rulesInForce(profile, event, chosen) {
  if (chosen.length > 0 || !event.countsIdleThreads || profile.facts.compared) {
    return chosen;
  }
  const { size } = profile.applicationThreads;
  return size > 0 && size < profile.threads.length ? [APPLICATION_ONLY] : [];
}

/**
 * Flags by thread. From all threads on, `+KEY` adds some, `-KEY` takes them away, and `=KEY` takes
 * away the others.
 * @param {Profile} profile
 * @param {string[]} rules
 */
export function applyRules(profile, rules) {
  // A comparison has its two sides in place of threads.
  let kept = new Uint8Array(Math.max(profile.threads.length, 2)).fill(1);
  for (const rule of rules) {
    const before = kept;
    kept = rule[0] === "=" ? new Uint8Array(kept.length) : kept;
    for (const id of threadsOf(profile, rule.slice(1))) {
      kept[id] = rule[0] === "=" ? before[id] : Number(rule[0] === "+");
    }
  }
  return kept;
}
