// Which frames a search matches.

/** @typedef {(text: string) => boolean} Matcher */

/**
 * As --include reads it: `*` is any text, a leading `^` the start, and a final `$` the end.
 * @param {string} pattern
 * @param {boolean} anchorsEnd If not, a final `$` is literal.
 * @returns {Matcher}
 */
function textMatcher(pattern, anchorsEnd) {
  const start = pattern.startsWith("^") ? pattern.slice(1) : `*${pattern}`;
  const pieces = (anchorsEnd && start.endsWith("$") ? start.slice(0, -1) : `${start}*`).split("*");
  const [first, last] = [pieces[0], pieces[pieces.length - 1]];
  const middle = pieces.slice(1, -1);
  if (pieces.length === 1) {
    return (text) => text === first;
  }
  return (text) => {
    let at = text.startsWith(first) ? first.length : -1;
    for (const piece of middle) {
      const found = at < 0 ? -1 : text.indexOf(piece, at);
      at = found < 0 ? -1 : found + piece.length;
    }
    return at >= 0 && text.length - at >= last.length && text.endsWith(last);
  };
}

/**
 * The readings of a query, to be tried in turn until one matches. None, if it is a faulty regular
 * expression. Text matches what --include would, and only then is it read more loosely.
 * @param {string} query
 * @param {boolean} isRegex
 * @returns {Matcher[]}
 */
export function readingsOf(query, isRegex) {
  if (isRegex) {
    try {
      const expression = new RegExp(query, query === query.toLowerCase() ? "i" : "");
      return [(text) => expression.test(text)];
    } catch {
      return [];
    }
  }
  const loose = textMatcher(query.trim().toLowerCase() || query, true);
  return [
    textMatcher(query, true),
    ...(query.endsWith("$") ? [textMatcher(query, false)] : []),
    (text) => loose(text.toLowerCase()),
  ];
}

/**
 * Flags the frames whose name or folded form, such as `a.B.run:7_[j]`, matches.
 * @param {import("./decode.js").Profile} profile
 * @param {Matcher[]} readings
 */
export function matchFrames({ frames, names, facts }, readings) {
  for (const matches of readings) {
    const byName = names.map(matches);
    const flags = Uint8Array.from(frames, ({ name, line, mark }, id) => {
      const ending = facts.byLine && line > 0 ? `:${line}${mark}` : mark;
      return Number(id > 0 && (byName[name] || (ending !== "" && matches(names[name] + ending))));
    });
    if (flags.includes(1)) {
      return flags;
    }
  }
  return new Uint8Array(frames.length);
}
