// The page's address, as in "#figure:target", and the browser's history. A link brings its target into view.
// Back and Forward bring the page back as it was left: its open boxes, its place and its focus.

import { markMatches } from "./glow.js";
import { headerHeight, pan, reveal } from "./scrolling.js";
import { stagesIn } from "./stage.js";
import { openTarget, targetOf } from "./targets.js";

/** @import { Stage } from "./stage.js" */

/**
 * How an entry of the history was left. `mark` is an element that was then `top` px down the window.
 * @typedef {{targets: string[], y: number, mark?: Element, top: number, focused: Element | null}} Place
 */

// Themes write over history.state, so that only has a copy for after the page is loaded again.
/** @type {Map<string, Place>} */
const places = new Map();
const entryKey = () => window.navigation?.currentEntry?.key ?? location.href;

let entry = entryKey(); // the one that the page shows
// The search script of Sphinx 7 empties the state as soon as the page is parsed.
places.set(entry, history.state?.gradviz);
let scrolled = 0; // in that entry. At "popstate", the browser may have moved on
/** @type {Element | undefined} the figure that the address names */
let addressed;
let isReturn = performance.navigation.type === 2; // by Back or Forward
let pending = 0;

const figures = () => [...document.querySelectorAll("figure.gradviz")];

/** @param {Element} figure */
const idOf = (figure) => figure.id || `autograd-graph-${figures().indexOf(figure) + 1}`;

function currentFragment() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return "";
  }
}

/** @param {Element} [mark] */
function notePlace(mark) {
  const targets = figures().map((figure) => targetOf(figure));
  const top = mark?.getBoundingClientRect().top ?? 0;
  const place = { targets, y: scrolled, mark, top, focused: document.activeElement };
  places.set(entry, place);
  return place;
}

/**
 * Before a step that the reader takes from that element.
 * @param {Element} mark
 */
function leaveEntry(mark) {
  [entry, scrolled, isReturn] = [entryKey(), scrollY, false];
  const { targets, y } = notePlace(mark);
  // Material reads "y" from any state that it finds.
  if (addressed) history.replaceState({ ...history.state, y, gradviz: { targets, y } }, "");
}

/**
 * Chromium may add what its own thread had scrolled by then, a frame later.
 * @type {(scroll: () => void, anchor: HTMLElement | null, frames?: number) => void}
 */
function scrollFirmly(scroll, anchor, frames = 3) {
  const { activeElement } = document;
  scroll();
  // A theme may still scroll to the anchor, so that moves to where the window now begins.
  const [stage] = stagesIn(anchor?.closest("figure"));
  if (anchor && stage && anchor !== stage.figure) {
    anchor.style.cssText = "position:relative";
    anchor.style.top = `${headerHeight(stage) - anchor.getBoundingClientRect().top}px`;
  }
  if (frames) {
    requestAnimationFrame(
      () => document.activeElement === activeElement && scrollFirmly(scroll, anchor, frames - 1),
    );
  }
}

/** @type {(figure: Element, target: string, anchor: HTMLElement | null, scrolls: boolean) => void} */
function showTarget(figure, target, anchor, scrolls) {
  if (stagesIn(figure).some((stage) => stage.load(() => showTarget(figure, target, anchor, scrolls)))) return;
  const shown = openTarget(figure, target);
  for (let up = figure.closest("details"); up; up = up.parentElement?.closest("details") ?? null)
    up.open = true;
  for (const { stage, element } of shown) reveal(stage, element, false);
  if (!scrolls) return;
  if (!shown.length) return figure.scrollIntoView();
  const [{ stage, element, isOpened }] = shown;
  stage.focus(isOpened ? stage.picture.svg : element);
  scrollFirmly(() => {
    stage.root.scrollIntoView({ behavior: "instant" }); // which ends a smooth scroll to the link's anchor
    const { top, bottom } = element.getBoundingClientRect();
    if (!isOpened) pan(stage, 0, (top + bottom - innerHeight) / 2);
    reveal(stage, element);
  }, anchor);
}

/** @type {(place: Place, anchor: HTMLElement | null) => void} */
function returnTo({ targets, y, mark, top, focused }, anchor) {
  figures().forEach(
    (figure, at) => targetOf(figure) === targets[at] || openTarget(figure, targets[at] ?? ""),
  );
  /** @type {HTMLElement | null} */ (focused)?.focus({ preventScroll: true });
  scrollFirmly(() => {
    const now = mark?.isConnected ? scrollY + mark.getBoundingClientRect().top - top : y;
    scrollTo({ top: now, behavior: "instant" });
  }, anchor);
}

/**
 * After the theme has had its turn, and once for all the events of one navigation.
 * @param {boolean} closes whether a figure that the address no longer names goes back to its main picture
 */
function followAddress(closes = false) {
  pending ||= setTimeout(() => {
    [pending, entry] = [0, entryKey()];
    const fragment = currentFragment();
    const anchor = document.getElementById(fragment);
    const [figure] = figures()
      .filter((named) => fragment.startsWith(`${idOf(named)}:`) && named.contains(anchor ?? named))
      .sort((a, b) => b.id.length - a.id.length);
    /** @type {Place | false | undefined} */
    const place = isReturn && (places.get(entry) ?? history.state?.gradviz);
    const left = addressed?.isConnected && addressed !== figure ? addressed : undefined;
    addressed = figure;
    for (const stage of stagesIn(left)) {
      if (closes) stage.enter(stage.top);
      markMatches(stage, []);
      stage.remark.textContent = "";
    }
    if (figure) showTarget(figure, fragment.slice(idOf(figure).length + 1), anchor, !place);
    const isOurs = place && place.targets.length === figures().length;
    if (isOurs && (figure || left || place.targets.some(Boolean))) returnTo(place, anchor);
    scrolled = scrollY;
  });
}

export function listenToAddress() {
  addEventListener("scroll", () => pending || ([entry, scrolled] = [entryKey(), scrollY]), { passive: true });
  addEventListener("popstate", () => {
    if (!pending && entryKey() !== entry) {
      notePlace();
      isReturn = true;
    }
    followAddress(true);
  });
  addEventListener("pagehide", () => leaveEntry(document.body));
  // Instant navigation changes the address with no event, and so does a second click on one link.
  addEventListener(
    "click",
    ({ target, ctrlKey, metaKey, shiftKey }) => {
      const link = target instanceof Element && target.closest("a");
      if (!link || ctrlKey || metaKey || shiftKey) return;
      leaveEntry(link);
      if (link.hash && link.pathname === location.pathname) followAddress();
    },
    true,
  );
}

/** @param {Stage} stage */
export function addAddress(stage) {
  const { figure } = stage;
  if (figure.closest(".gradviz-live")) return; // a notebook's address is not ours to change
  stage.onGo = (sheet) => {
    const target = targetOf(figure, stage, sheet);
    const fragment = idOf(figure) + (target && `:${target}`);
    const url = `${location.href.split("#")[0]}#${encodeURI(fragment)}`;
    leaveEntry(stage.isFull ? document.body : figure);
    if (url !== location.href) history.pushState(null, "", url);
    [entry, addressed] = [entryKey(), figure];
  };
  if (currentFragment().startsWith(`${idOf(figure)}:`)) followAddress();
}
