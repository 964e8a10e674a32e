// A picture scrolls sideways in its figure. Up and down it moves with the page, so it never takes the wheel.

import { mark } from "./controls.js";

/** @import { Stage } from "./stage.js" */

/** @type {(stage: Stage, x: number, y: number) => void} */
export function pan(stage, x, y) {
  const { view } = stage;
  view.scrollLeft += x;
  /** @type {Element | null} */
  let owner = view;
  while (owner && !scrollsDown(owner)) owner = owner.parentElement;
  if (y) (owner ?? window).scrollBy({ top: y, behavior: "instant" });
  placeBar(stage);
}

/**
 * While a figure is in use, its toolbar sticks under the site's header. Some themes give a narrow page an
 * overflow, in which nothing sticks, so any distance that is left is made up here.
 * @param {Stage} stage
 */
function placeBar(stage) {
  const { bar, view } = stage;
  const top = windowTop(stage) + 4;
  bar.style.cssText = `top:${top}px;--shift:0px`;
  const now = bar.getBoundingClientRect();
  const shift = Math.min(top - now.top, view.getBoundingClientRect().bottom - now.bottom);
  bar.style.setProperty("--shift", `${Math.max(shift, 0)}px`);
}

/** @param {Element} element */
function scrollsDown(element) {
  const isPage = element === document.body || element === document.documentElement;
  const isTaller = element.scrollHeight > element.clientHeight + 1;
  return !isPage && isTaller && /auto|scroll/.test(getComputedStyle(element).overflowY);
}

/**
 * How far down the window the site's own header reaches.
 * @param {Stage} stage
 */
export function headerHeight({ root, isFull }) {
  if (isFull) return 0;
  const { left, width } = root.getBoundingClientRect();
  const bottoms = document
    .elementsFromPoint(left + width / 2, 2)
    .filter((element) => !root.contains(element) && /fixed|sticky/.test(getComputedStyle(element).position))
    .map((element) => element.getBoundingClientRect().bottom);
  return Math.max(0, ...bottoms.filter((bottom) => bottom < innerHeight / 3));
}

// A phone's keyboard leaves only a part of the window in sight.
export const windowTop = (/** @type {Stage} */ stage) =>
  Math.max(headerHeight(stage), visualViewport?.offsetTop ?? 0);
export const windowBottom = () =>
  visualViewport ? visualViewport.offsetTop + visualViewport.height : innerHeight;

/** @type {(stage: Stage, element: Element, movePage?: boolean) => void} */
export function reveal(stage, element, movePage = true) {
  const frame = stage.view.getBoundingClientRect();
  const { left, right, top, bottom } = element.getBoundingClientRect();
  const x = left < frame.left || right > frame.right ? (left + right - frame.left - frame.right) / 2 : 0;
  // With room for the toolbar above it and the player below.
  const above = top - windowTop(stage) - stage.bar.offsetHeight - 16;
  const y = movePage ? Math.min(above, Math.max(0, bottom + 96 - windowBottom())) : 0;
  pan(stage, x, y);
}

/**
 * Fades the sides where there is more, and starts at the first box, since corners are often empty.
 * @param {Stage} stage
 */
export function addScrolling(stage) {
  const { view, root } = stage;
  const started = new WeakSet();
  const update = () => {
    const { picture } = stage;
    if (view.clientWidth && !started.has(picture)) {
      started.add(picture);
      reveal(stage, picture.stops[0]?.element ?? view, false);
    }
    mark(view, "more-left", view.scrollLeft > 1);
    mark(view, "more-right", view.scrollLeft + view.clientWidth < view.scrollWidth - 1);
  };
  const sizes = new ResizeObserver(update);
  stage.onShow(() => {
    sizes.disconnect();
    sizes.observe(view);
    sizes.observe(stage.picture.svg);
  });
  view.addEventListener("scroll", update, { passive: true });
  const follow = () => {
    const isInUse = root.matches(":hover,:focus-within");
    document[isInUse ? "addEventListener" : "removeEventListener"]("scroll", follow, true);
    if (isInUse) placeBar(stage);
  };
  for (const type of ["pointerenter", "focusin"]) root.addEventListener(type, follow);
}
