// The page's address. "#figure:pattern" lights a node, and "#figure:pattern/" opens its box. A fold that has no
// name of its own follows in numbers, as in "#figure:net.block/0.3/": the viewer's, then that of each fold.

import { elementsOf, markMatches } from "./glow.js";
import { drawnAmong } from "./sheets.js";
import { pickedBy } from "./matches.js";
import { headerHeight, pan, reveal } from "./scrolling.js";

/** @import { Sheet } from "./sheets.js" */
/** @import { Stage } from "./stage.js" */

/** @type {WeakMap<Element, Stage>} */
const stages = new WeakMap();
/** @type {Element | undefined} the one that the address names */
let addressed;
let pending = 0;

const figures = () => [...document.querySelectorAll("figure.gradviz")];

/** @param {Element} figure */
const idOf = (figure) => figure.id || `autograd-graph-${figures().indexOf(figure) + 1}`;

/** @param {Element} figure */
const stagesIn = (figure) =>
  [...figure.querySelectorAll("gradviz-viewer")].flatMap((root) => stages.get(root) ?? []);

/** @type {(top: Sheet, pattern: string) => Sheet | undefined} */
function openedBy(top, pattern) {
  if (!pattern) return top;
  const [match] = pickedBy(top, pattern);
  if (!match) return;
  const steps = match.sheet.children.filter(({ box }) => match.at.length === 1 && box === match.at[0]);
  const named = steps.filter(({ path }) => `${path}.`.startsWith(`${match.name}.`));
  return drawnAmong(named) ?? drawnAmong(steps);
}

/** @type {(stage: Stage, figure: Element, sheet: Sheet) => string} */
function fragmentOf(stage, figure, sheet) {
  const named = sheet.trail
    .filter((outer) => outer.isModule && openedBy(stage.top, outer.path) === outer)
    .at(-1);
  const numbers = sheet.trail
    .slice(named?.trail.length ?? 1)
    .map((inner) => inner.parent?.children.indexOf(inner));
  const rest = numbers.length ? `${[stagesIn(figure).indexOf(stage), ...numbers].join(".")}/` : "";
  return idOf(figure) + (sheet.parent ? `:${named?.path ?? ""}/${rest}` : "");
}

function currentFragment() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return "";
  }
}

/**
 * @param {Element} figure
 * @param {string} target
 * @param {HTMLElement | null} anchor the link's, if the site has such a link
 */
function showTarget(figure, target, anchor) {
  const [, pattern, opens, numbers = ""] = /^(.*?)(\/(?:([\d.]+)\/)?)?$/s.exec(target) ?? [];
  const [viewer, ...folds] = numbers ? numbers.split(".").map(Number) : [];
  const shown = stagesIn(figure).flatMap((stage, number) => {
    const start = opens && (viewer ?? number) === number ? openedBy(stage.top, pattern) : undefined;
    const sheet = start && folds.reduce((parent, fold) => parent.children[fold] ?? parent, start);
    const matches = sheet || numbers ? [] : pickedBy(stage.top, pattern);
    stage.enter(sheet ?? matches[0]?.sheet ?? stage.top);
    markMatches(stage, matches, matches[0]);
    const element = sheet ? stage.picture.stops[0].element : elementsOf(stage, matches[0])[0];
    return element ? [{ stage, element, sheet }] : [];
  });
  for (let up = figure.closest("details"); up; up = up.parentElement?.closest("details") ?? null)
    up.open = true;
  for (const { stage, element } of shown) reveal(stage, element, false);
  const [{ stage, element, sheet } = {}] = shown;
  if (!stage || !element) return figure.scrollIntoView();
  const focused = sheet ? stage.picture.svg : element;
  stage.focus(focused);
  const scroll = (/** @type {number} */ frames) => {
    stage.root.scrollIntoView({ behavior: "instant" }); // which ends a smooth scroll to the link's anchor
    const { top, bottom } = element.getBoundingClientRect();
    if (!sheet) pan(stage, 0, (top + bottom - innerHeight) / 2);
    reveal(stage, element);
    // A theme may still scroll to the anchor, so that moves to where the window now begins.
    if (anchor) {
      anchor.style.cssText = "position:relative";
      anchor.style.top = `${headerHeight(stage) - anchor.getBoundingClientRect().top}px`;
    }
    // Chromium may add what its own thread had scrolled by then, a frame later.
    if (frames) requestAnimationFrame(() => document.activeElement === focused && scroll(frames - 1));
  };
  scroll(3);
}

/**
 * After the theme has had its turn, and once for all the events of one navigation.
 * @param {boolean} closes whether a figure that the address no longer names goes back to its main picture
 */
function followAddress(closes) {
  pending ||= setTimeout(() => {
    pending = 0;
    const fragment = currentFragment();
    const figure = figures()
      .filter((candidate) => fragment.startsWith(`${idOf(candidate)}:`))
      .sort((a, b) => b.id.length - a.id.length)[0];
    const anchor = document.getElementById(fragment);
    for (const stage of addressed && addressed !== figure ? stagesIn(addressed) : []) {
      if (closes) stage.enter(stage.top);
      markMatches(stage, []);
    }
    addressed = figure;
    if (figure?.contains(anchor ?? figure))
      showTarget(figure, fragment.slice(idOf(figure).length + 1), anchor);
  });
}

export function listenToAddress() {
  addEventListener("popstate", () => followAddress(true));
  // Instant navigation changes the address with no event, and so does a second click on one link.
  addEventListener(
    "click",
    ({ target, ctrlKey, metaKey, shiftKey }) => {
      const link = target instanceof Element && target.closest("a");
      const isHere = link && link.hash && link.pathname === location.pathname;
      if (isHere && !(ctrlKey || metaKey || shiftKey)) followAddress(false);
    },
    true,
  );
}

/** @param {Stage} stage */
export function addAddress(stage) {
  const figure = stage.root.closest("figure.gradviz");
  if (!figure || figure.closest(".gradviz-live")) return; // a notebook's address is not ours to change
  stages.set(stage.root, stage);
  stage.onGo = (sheet) => {
    const url = `${location.href.split("#")[0]}#${encodeURI(fragmentOf(stage, figure, sheet))}`;
    if (url !== location.href) history.pushState(null, "", url);
    addressed = figure;
  };
  if (location.hash.includes(":")) followAddress(false);
}
