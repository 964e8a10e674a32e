// What a pattern names, in all of a figure's sheets. The rules are those of graph/patterns.py.

import { BOXES, OUTLINES, labelsOf } from "./picture.js";

/** @import { Sheet } from "./sheets.js" */

/**
 * `at` has the numbers of its boxes, and ~n for an outline.
 * @typedef {{sheet: Sheet, at: number[], name: string, rank: number, hasPath?: boolean, isLeftOut?: boolean}} Match
 */

// The whole of a path is an own name too, but comes first. The last two ranks are only for Find.
const [PATH, OWN, OPERATION, OWN_GLOB, OPERATION_GLOB, CLASS_END, TITLE, PART] = [0, 1, 2, 3, 4, 5, 6, 7];

/** @type {(a: Match, b: Match) => number} */
const byRank = (a, b) => a.rank - b.rank || Number(!!a.isLeftOut) - Number(!!b.isLeftOut);

/** @type {(path: string) => string[]} */
const tails = (path) => (path ? path.split(".").map((_, at, parts) => parts.slice(at).join(".")) : []);

/** @type {(path: string) => string} "layer3.2" for "layer3[2]" */
const dotted = (path) => path.replace(/\[(?:(\d+)|'([^']*)'|"([^"]*)")\]/g, ".$1$2$3");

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
 * Gives the endings of a path, and of those around it whose modules were never called.
 * @type {(path: string, modules: Set<string>) => string[]}
 */
function ownNames(path, modules) {
  const names = tails(path);
  const parts = path.split(".");
  while (parts.pop() && parts.length && !modules.has(parts.join("."))) names.push(...tails(parts.join(".")));
  return path.includes("[") ? [...names, ...names.map(dotted)] : names;
}

/**
 * Gives a match for each name that the pattern fits in any way. One that is not in the picture has no box.
 * @type {(top: Sheet, pattern: string) => Match[]}
 */
function namesFitting(top, pattern) {
  const [spellings, lower] = [[pattern, dotted(pattern)], pattern.toLowerCase()];
  const globs = spellings.map(globOf);
  const fits = (/** @type {string} */ name) => globs.some((glob) => glob(name));
  const mentions = (/** @type {string} */ name) => name.toLowerCase().includes(lower);
  const rows = top.all().flatMap((sheet) => sheet.rows);
  const modules = new Set(rows.flatMap(({ kind, paths }) => (kind === null ? [] : paths)));
  const isOperation = rows.some(({ words }) => words.includes(pattern));
  return rows.flatMap(({ sheet, at, paths, kind, words, isLeftOut }) => {
    const own = [...paths.flatMap((path) => ownNames(path, modules)), ...(kind ? [kind] : [])];
    const [path] = paths;
    const start = path.toLowerCase().lastIndexOf(lower);
    /** @type {[rank: number, holds: unknown][]} */
    const rules = [
      [PATH, spellings.includes(path)],
      [OWN, own.some((name) => spellings.includes(name))],
      [OPERATION, words.includes(pattern) || (isOperation && kind?.toLowerCase() === lower)],
      [OWN_GLOB, own.some(fits)],
      [OPERATION_GLOB, words.some(fits)],
      [CLASS_END, kind?.endsWith(pattern[0].toUpperCase() + pattern.slice(1))],
      // Only in the last part of a path, or a module would be found again in all that it holds.
      [
        PART,
        (start >= 0 && start + lower.length > path.lastIndexOf(".")) || [...words, kind ?? ""].some(mentions),
      ],
    ];
    const [rank] = rules.find(([, holds]) => holds) ?? [];
    if (rank === undefined) return [];
    const name = path || kind || (words.find(fits) ?? words[0]);
    const places = words.length ? at.map((box) => [box]) : [at];
    return places.map((boxes) => ({ sheet, at: boxes, name, rank, isLeftOut, hasPath: !!path }));
  });
}

/**
 * Gives a match for each box or outline on which the reader can see the text.
 * @type {(top: Sheet, pattern: string) => Match[]}
 */
function labelsFitting(top, pattern) {
  const [fits, lower] = [globOf(pattern), pattern.toLowerCase()];
  /** @type {Map<Element, {at: number[], name: string, rank: number}[]>} */
  const read = new Map();

  /** @param {Element} svg */
  function matchesIn(svg) {
    const boxes = [...svg.querySelectorAll(BOXES)].map((element, at) => ({ element, at }));
    const outlines = [...svg.querySelectorAll(OUTLINES)].map((element, at) => ({ element, at: ~at }));
    return [...boxes, ...outlines].flatMap(({ element, at }) => {
      const labels = labelsOf(element);
      const [name = ""] = labels;
      // A node goes by its short name too.
      const rank = [name, name.replace(/Backward\d*$/, "")].some(fits) ? TITLE : PART;
      const isMatch = rank === TITLE || labels.some((label) => label.toLowerCase().includes(lower));
      return isMatch ? [{ at: [at], name, rank }] : [];
    });
  }

  return top.all().flatMap((sheet) => {
    if (!read.has(sheet.svg)) read.set(sheet.svg, matchesIn(sheet.svg));
    return (read.get(sheet.svg) ?? []).map((match) => ({ ...match, sheet }));
  });
}

/**
 * Gives the sheet to open for a match. A repeat's box has the sizes of one step, so a layer that has others is
 * shown in a picture of its own.
 * @type {(match: Match) => Sheet}
 */
export const sheetFor = ({ sheet, at, name }) =>
  sheet.children.find(
    (step) =>
      step.box === at[0] &&
      step.path === name &&
      step.isModule &&
      step.drawnStep &&
      step.drawnStep === step.step,
  ) ?? sheet;

/** @param {Match} match */
function isInInset({ sheet: { trail }, at }) {
  const { boxes, outlines } = trail[0].picture;
  const number = trail.at(1)?.box ?? at[0];
  return !!(number < 0 ? outlines[~number] : boxes[number]?.element)?.closest(".gradviz-inset");
}

/**
 * Gives those that have a box, the best first, and among equals those behind the fewest folds.
 * @type {(matches: Match[]) => Match[]}
 */
function inOrder(matches) {
  /** @type {Map<Sheet, Set<number>>} */
  const taken = new Map();
  // What an inset has is also behind the box with that inset's letter.
  const inInsets = new Set(matches.filter(isInInset).map(({ name }) => name));
  const distinct = matches.sort(byRank).filter((match) => {
    const { sheet, at, name, hasPath } = match;
    const isTwice = hasPath && inInsets.has(name) && sheet.parent && !isInInset(match);
    // A box in a repeat counts once for each of its paths, and else only once.
    const boxes = taken.get(sheet) ?? new Set();
    const isNew = at.length > 0 && (hasPath || !boxes.has(at[0]));
    for (const box of at) boxes.add(box);
    taken.set(sheet, boxes);
    return isNew && !isTwice;
  });
  // What has no box of its own is worth a stop only if nothing that has one fits as well.
  return distinct.filter(({ isLeftOut }) => !isLeftOut || distinct[0].isLeftOut);
}

/**
 * Gives all that Find lists.
 * @type {(top: Sheet, pattern: string) => Match[]}
 */
export const matchesOf = (top, pattern) =>
  pattern ? inOrder([...namesFitting(top, pattern), ...labelsFitting(top, pattern)]) : [];

/**
 * Gives only what an option would pick: the matches of the first rule that has any.
 * @type {(top: Sheet, pattern: string) => Match[]}
 */
export function pickedBy(top, pattern) {
  if (!pattern) return [];
  const named = namesFitting(top, pattern).filter(({ rank }) => rank <= CLASS_END);
  // A figure with no links does not list the names that are the titles of its boxes.
  if (!named.length) return inOrder(labelsFitting(top, pattern).filter(({ rank }) => rank === TITLE));
  const best = named.reduce((least, { rank }) => Math.min(least, rank), CLASS_END);
  return inOrder(named.filter(({ rank }) => rank <= Math.max(best, OWN)));
}
