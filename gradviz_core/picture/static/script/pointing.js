// The box under the pointer, or else the one in focus, shows its details, its paths and its code.

import { fillCard, placeCard } from "./card.js";
import { is, make, mark, onKeys } from "./controls.js";
import { pathsThrough } from "./paths.js";

/** @import { Box } from "./picture.js" */
/** @import { Stage } from "./stage.js" */

// Long enough to cross from one box to the next, or to the card, without a flicker.
const LINGER_MS = 200;

/** @type {(stage: Stage, lightRows: (rows: number[]) => void, open: (box: Box) => void) => void} */
export function addPointing(stage, lightRows, open) {
  const { root, view } = stage;
  const card = make("div", "card", { role: "tooltip", hidden: "" });
  /** @type {Box | undefined} */
  let shown;
  /** @type {Box | undefined} */
  let dismissed;
  let picture = stage.picture;
  let hint = "";
  let timer = 0;

  /** @param {Box} [box] */
  function show(box) {
    clearTimeout(timer);
    timer = 0;
    if (box === shown) return;
    shown = box;
    const lit = box && pathsThrough(box);
    for (const { element } of [...picture.boxes, ...picture.edges]) {
      mark(element, "lit", lit?.has(element));
      mark(element, "faded", lit && !lit.has(element));
      mark(element, "here", element === box?.element);
    }
    lightRows(box?.rows ?? []);
    card.hidden = !box;
    // On the document, since a box can be under the pointer while the focus is anywhere.
    document[box ? "addEventListener" : "removeEventListener"]("keydown", dismiss);
    document[box ? "addEventListener" : "removeEventListener"]("scroll", follow, true);
    if (box) {
      fillCard(card, box, hint);
      placeCard(card, box, stage);
    }
  }

  /** @param {Event} event */
  function dismiss(event) {
    if (/** @type {KeyboardEvent} */ (event).key !== "Escape" || !shown) return false;
    dismissed = shown;
    show();
    return true;
  }

  /** @type {(box: Box | undefined, how: string) => void} */
  function choose(box, how) {
    hint = how;
    dismissed = undefined;
    show(box);
  }

  function follow() {
    if (shown) placeCard(card, shown, stage);
  }

  function leave() {
    const focused = picture.boxAt(document.activeElement);
    timer ||= setTimeout(() => show(focused === dismissed ? undefined : focused), LINGER_MS);
  }

  root.append(card);
  mark(card, "touched", matchMedia("(hover: none)").matches);
  root.addEventListener("pointerover", ({ pointerType }) => mark(card, "touched", pointerType === "touch"));
  root.addEventListener("pointermove", (event) => {
    if (event.pointerType === "touch" || event.buttons) return;
    const box = picture.boxAt(event.target);
    const { left, right, top, bottom } = card.getBoundingClientRect();
    if (box) {
      if (box !== dismissed) choose(box, "Click to open");
    } else if (event.x > left && event.x < right && event.y > top && event.y < bottom) show(shown);
    else leave();
  });
  root.addEventListener("pointerleave", (event) => event.pointerType === "touch" || leave());
  view.addEventListener("focusin", ({ target }) => {
    const box = picture.boxAt(target);
    // On a phone, the focus that a link or Find gives is visible too.
    const how = box?.element.matches(":focus-visible") ? "Enter opens it" : "Click to open";
    choose(box, is(card, "touched") ? "Tap to open" : how);
  });
  view.addEventListener("focusout", () => show());
  view.addEventListener("click", ({ target }) => {
    if (picture.svg.contains(/** @type {Node} */ (target))) choose(picture.boxAt(target), hint);
  });
  // Only a finger meets the card. The box keeps the focus, or the card would be gone before the click.
  card.addEventListener("mousedown", (event) => event.preventDefault());
  card.addEventListener("click", () => {
    if (shown?.opens) open(shown);
    else shown?.element.blur();
  });
  view.addEventListener("keydown", () => mark(card, "touched", false), true);
  const sizes = new ResizeObserver(follow);
  onKeys(view, {
    Escape: dismiss,
    " ": ({ target }) => !!picture.boxAt(target) && choose(picture.boxAt(target), hint),
  });
  stage.onShow(() => {
    show();
    picture = stage.picture;
    sizes.disconnect();
    sizes.observe(picture.svg);
  });
}
