// The page's address. "#figure:pattern" lights a node, and "#figure:pattern/" opens its box. A fold that has no
// name of its own follows in numbers, as in "#figure:net.block/0.3/": the viewer's, then that of each fold.

import { elementsOf, markMatches } from "./glow.js";
import { drawnAmong } from "./levels.js";
import { pickedBy } from "./matches.js";
import { pan, reveal } from "./scrolling.js";

/** @import { Level } from "./levels.js" */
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

/** @type {(top: Level, pattern: string) => Level | undefined} */
function openedBy(top, pattern) {
  if (!pattern) return top;
  const [match] = pickedBy(top, pattern);
  if (!match) return;
  const steps = match.level.children.filter(({ box }) => match.at.length === 1 && box === match.at[0]);
  const named = steps.filter(({ path }) => `${path}.`.startsWith(`${match.name}.`));
  return drawnAmong(named) ?? drawnAmong(steps);
}

/** @type {(stage: Stage, figure: Element, level: Level) => string} */
function fragmentOf(stage, figure, level) {
  const named = level.trail.filter((one) => one.isModule && openedBy(stage.top, one.path) === one).at(-1);
  const numbers = level.trail.slice(named?.trail.length ?? 1).map((one) => one.parent?.children.indexOf(one));
  const rest = numbers.length ? `${[stagesIn(figure).indexOf(stage), ...numbers].join(".")}/` : "";
  return idOf(figure) + (level.parent ? `:${named?.path ?? ""}/${rest}` : "");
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
 */
function showTarget(figure, target) {
  const [, pattern, opens, numbers = ""] = /^(.*?)(\/(?:([\d.]+)\/)?)?$/s.exec(target) ?? [];
  const [viewer, ...folds] = numbers ? numbers.split(".").map(Number) : [];
  const shown = stagesIn(figure).flatMap((stage, number) => {
    const start = opens && (viewer ?? number) === number ? openedBy(stage.top, pattern) : undefined;
    const level = start && folds.reduce((parent, fold) => parent.children[fold] ?? parent, start);
    const matches = level || numbers ? [] : pickedBy(stage.top, pattern);
    stage.enter(level ?? matches[0]?.level ?? stage.top);
    markMatches(stage, matches, matches[0]);
    const element = level ? stage.picture.stops[0].element : elementsOf(stage, matches[0])[0];
    return element ? [{ stage, element, level }] : [];
  });
  for (let up = figure.closest("details"); up; up = up.parentElement?.closest("details") ?? null)
    up.open = true;
  for (const { stage, element } of shown) reveal(stage, element, false);
  const [{ stage, element, level } = {}] = shown;
  if (!stage || !element) return figure.scrollIntoView();
  stage.root.scrollIntoView({ behavior: "instant" }); // which ends a smooth scroll to the link's anchor
  const { top, bottom } = element.getBoundingClientRect();
  if (!level) pan(stage, 0, (top + bottom - innerHeight) / 2);
  stage.focus(level ? stage.picture.svg : element);
  reveal(stage, element);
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
      .filter((one) => fragment.startsWith(`${idOf(one)}:`))
      .sort((a, b) => b.id.length - a.id.length)[0];
    const anchor = document.getElementById(fragment);
    for (const stage of addressed && addressed !== figure ? stagesIn(addressed) : []) {
      if (closes) stage.enter(stage.top);
      markMatches(stage, []);
    }
    addressed = figure;
    if (figure?.contains(anchor ?? figure)) showTarget(figure, fragment.slice(idOf(figure).length + 1));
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
  stage.onGo = (level) => {
    const url = `${location.href.split("#")[0]}#${encodeURI(fragmentOf(stage, figure, level))}`;
    if (url !== location.href) history.pushState(null, "", url);
    addressed = figure;
  };
  if (location.hash.includes(":")) followAddress(false);
}
