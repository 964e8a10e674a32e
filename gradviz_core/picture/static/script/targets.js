// What follows a figure's name in an address. "pattern" lights a node, and "pattern/" opens its box. Where that
// does not say it all, each panel that has an open box is listed, as in "net.block/0.3/net.head/1/": a module,
// then the panel's number, and that of each further fold that has no name.

import { elementsOf, markMatches } from "./glow.js";
import { pickedBy, sheetFor } from "./matches.js";
import { drawnAmong } from "./sheets.js";
import { stagesIn } from "./stage.js";

/** @import { Match } from "./matches.js" */
/** @import { Sheet } from "./sheets.js" */
/** @import { Stage } from "./stage.js" */

/** @type {(top: Sheet, pattern: string) => Sheet | undefined} */
function openedBy(top, pattern) {
  if (!pattern) return top;
  const [match] = pickedBy(top, pattern);
  if (!match) return;
  const steps = match.sheet.children.filter(({ box }) => match.at.length === 1 && box === match.at[0]);
  const named = steps.filter(({ path }) => `${path}.`.startsWith(`${match.name}.`));
  return drawnAmong(named) ?? drawnAmong(steps);
}

/**
 * Gives the target that opens what the figure shows, or would show with that sheet in that stage.
 * @type {(figure: Element, going?: Stage, to?: Sheet) => string}
 */
export function targetOf(figure, going, to) {
  const panels = stagesIn(figure).map((stage, number) => {
    const sheet = (stage === going && to) || stage.sheet;
    const named = sheet.trail
      .filter((outer) => outer.isModule && openedBy(stage.top, outer.path) === outer)
      .at(-1);
    const folds = sheet.trail
      .slice(named?.trail.length ?? 1)
      .map((inner) => inner.parent?.children.indexOf(inner));
    const path = `${named?.path ?? ""}/`;
    return {
      short: named && !folds.length && path,
      long: sheet.parent ? `${path}${[number, ...folds].join(".")}/` : "",
    };
  });
  const [{ short } = {}] = panels;
  return short && panels.every((panel) => panel.short === short)
    ? short
    : panels.map(({ long }) => long).join("");
}

/**
 * Says which of its modules is meant, if the match's box stands for several.
 * @param {Match} match
 */
function remarkOn({ sheet, at, name }) {
  const rows = sheet.rows.filter((row) => row.kind && !row.isLeftOut && `${row.at}` === `${at}`);
  const own = rows.find(({ paths }) => paths[0] === name);
  const alike = rows.filter(({ kind }) => kind === own?.kind);
  return own && alike.length > 1
    ? `${name} is number ${alike.indexOf(own) + 1} of the ${alike.length} drawn as one`
    : "";
}

/**
 * Opens and marks, and moves nothing. It gives the element to look at in each panel that has one.
 * @type {(figure: Element, target: string) => {stage: Stage, element: SVGGElement, isOpened: boolean}[]}
 */
export function openTarget(figure, target) {
  const listed = [...target.matchAll(/(.*?)\/([\d.]+)\//gs)].map(([, path, numbers]) => {
    const [panel, ...folds] = numbers.split(".").map(Number);
    return { path, panel, folds };
  });
  const pattern = listed.length ? "" : target.replace(/\/$/, "");
  return stagesIn(figure).flatMap((stage, number) => {
    const { path = pattern, folds = [] } = listed.find(({ panel }) => panel === number) ?? {};
    const start = target.endsWith("/") ? openedBy(stage.top, path) : undefined;
    const opened = start && folds.reduce((parent, fold) => parent.children[fold] ?? parent, start);
    const matches = opened ? [] : pickedBy(stage.top, pattern);
    const [match] = matches;
    stage.enter(opened ?? (match ? sheetFor(match) : stage.top));
    markMatches(stage, matches, match);
    const [lit] = elementsOf(stage, match);
    stage.remark.textContent = lit ? remarkOn(match) : "";
    const element = lit ?? (stage.sheet.parent && stage.picture.stops[0].element);
    return element ? [{ stage, element, isOpened: !lit }] : [];
  });
}
