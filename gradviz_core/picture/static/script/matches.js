// What a pattern names, in all of a figure's levels. The first ranks follow graph/patterns.py.

import { BOXES, OUTLINES, linesOf } from "./picture.js";

/** @import { Level } from "./levels.js" */

/**
 * `at` has the numbers of its boxes, and ~n for an outline.
 * @typedef {{level: Level, at: number[], name: string, rank: number,
 *   hasPath?: boolean, isModule?: boolean, isLeftOut?: boolean}} Match
 */

// 0 is for the whole of a path.
const [EXACT, GLOB, IN_LIST, CLASS_END, TITLE, PART] = [1, 2, 3, 4, 5, 6];

/** @type {(a: Match, b: Match) => number} */
const byRank = (a, b) => a.rank - b.rank || Number(!!a.isLeftOut) - Number(!!b.isLeftOut);

/** @type {(path: string) => string[]} */
const tails = (path) => (path ? path.split(".").map((_, at, steps) => steps.slice(at).join(".")) : []);

/** @type {(pattern: string) => (name: string) => boolean} */
function globOf(pattern) {
  const source = pattern.replace(/\[(!?)([\w.,-]+)\]|\*+|\W/g, (sign, not, set) =>
    set ? `[${not && "^"}${set}]` : sign[0] === "*" ? ".*" : sign === "?" ? "." : `\\${sign}`,
  );
  let glob = /$./;
  try {
    glob = new RegExp(`^${source}$`, "i");
  } catch {
    // A range that runs backward matches nothing.
  }
  return (name) => name.toLowerCase() === pattern.toLowerCase() || glob.test(name);
}

/**
 * The best first, and among equals those behind the fewest folds.
 * @type {(top: Level, pattern: string) => Match[]}
 */
export function matchesOf(top, pattern) {
  const [fits, lower] = [globOf(pattern), pattern.toLowerCase()];
  const mentions = (/** @type {string} */ text) => text.toLowerCase().includes(lower);
  /** @type {Map<Element, {at: number[], name: string, rank: number}[]>} */
  const read = new Map();

  /** @param {Element} svg */
  function textsOf(svg) {
    const boxes = [...svg.querySelectorAll(BOXES)].map((element, at) => ({ element, at }));
    const outlines = [...svg.querySelectorAll(OUTLINES)].map((element, at) => ({ element, at: ~at }));
    return [...boxes, ...outlines].flatMap(({ element, at }) => {
      const lines = linesOf(element);
      const [name = ""] = lines;
      const rank = [name, name.replace(/Backward\d*$/, "")].some(fits) ? TITLE : PART;
      return rank === TITLE || lines.some(mentions) ? [{ at: [at], name, rank }] : [];
    });
  }

  /** @type {(level: Level) => Match[]} */
  const namesIn = (level) =>
    level.rows.flatMap(([at, short = "", kind, words = [], isLeftOut]) => {
      const [path, isModule] = [level.full(short), typeof kind === "string"];
      const names = [...tails(path), ...words, ...(kind ? [kind] : [])];
      const start = path.toLowerCase().lastIndexOf(lower);
      const rank = [
        path === pattern,
        names.includes(pattern),
        names.some(fits),
        isModule && tails(path.replace(/\.?[^.]*$/, "")).some(fits),
        kind?.endsWith(pattern[0].toUpperCase() + pattern.slice(1)),
        false,
        // Only in the last step of a path, or a module would be found again in all that it holds.
        (start >= 0 && start + lower.length > path.lastIndexOf(".")) || [...words, kind ?? ""].some(mentions),
      ].findIndex(Boolean);
      const name = path || kind || (words.find(fits) ?? words[0]);
      return rank < 0 ? [] : [{ level, at, name, rank, isLeftOut, isModule, hasPath: !!path }];
    });

  const found = (pattern ? top.all() : []).flatMap((level) => {
    if (!read.has(level.svg)) read.set(level.svg, textsOf(level.svg));
    /** @type {Match[]} */
    const all = [...namesIn(level), ...(read.get(level.svg) ?? []).map((text) => ({ ...text, level }))];
    // A box in a repeat counts once for each of its paths, and else only once.
    const taken = new Set();
    return all.sort(byRank).filter(({ at, hasPath }) => {
      const isNew = hasPath || !taken.has(at[0]);
      for (const box of at) taken.add(box);
      return isNew;
    });
  });
  const isModuleNamed = found.some(({ isModule, rank }) => isModule && rank < IN_LIST);
  const sorted = found.filter(({ rank }) => rank !== IN_LIST || !isModuleNamed).sort(byRank);
  // What has no box is worth a stop only if nothing that has one fits as well.
  return sorted.filter(({ isLeftOut }) => !isLeftOut || sorted[0].isLeftOut);
}

/**
 * Only those that an option would pick. Among modules, the first rule that picks any is the one that counts.
 * @type {(top: Level, pattern: string) => Match[]}
 */
export function pickedBy(top, pattern) {
  const all = matchesOf(top, pattern);
  const best = Math.max(all.find(({ isModule }) => isModule)?.rank ?? EXACT, EXACT);
  const picked = all.filter(({ rank, isModule }) => rank <= (isModule ? Math.min(best, CLASS_END) : GLOB));
  return picked.length ? picked : all.filter(({ rank }) => rank === TITLE);
}
