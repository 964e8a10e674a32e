// A box's details, beside it.

import { is, make } from "./controls.js";
import { headerHeight, windowBottom, windowTop } from "./scrolling.js";

/** @import { Box } from "./picture.js" */
/** @import { Stage } from "./stage.js" */

const GAP = 8;
const [NARROWEST, WIDEST] = [200, 340];

/**
 * Rows break between the parts of a path, and between settings. A longer piece breaks where it must.
 * @param {string} text
 */
const piecesOf = (text) =>
  (text.match(/(?:\([^()]{0,20}\)|\.(?![A-Za-z_])|[^ .])*[ .]*/g) ?? [])
    .filter(Boolean)
    .map((piece) => make("span", "piece", {}, piece));

/** @type {(card: HTMLElement, box: Box, hint: string) => void} */
export function fillCard(card, box, hint) {
  const details = box.details.map(({ term, value }) =>
    term
      ? make(
          "span",
          "fact",
          {},
          make("span", "term", {}, term),
          make("span", "value", {}, ...piecesOf(value)),
        )
      : make("span", "line", {}, ...piecesOf(value)),
  );
  const labels = box.labels.filter((label, row) => !row || !box.details.some(({ value }) => value === label));
  card.replaceChildren(
    ...labels.map((label, row) => make("span", row ? "line" : "name", {}, label)),
    ...details,
    ...(box.opens ? [make("span", "hint", {}, hint)] : []),
  );
}

/**
 * Clear of the whole picture if there is room, since it would hide the paths. Never past the figure's sides.
 * @type {(card: HTMLElement, box: Box, stage: Stage) => void}
 */
export function placeCard(card, box, stage) {
  const frame = stage.root.getBoundingClientRect();
  const whole = stage.picture.svg.getBoundingClientRect();
  const near = box.element.getBoundingClientRect();
  const rooms = [frame.right - whole.right, frame.right - near.right, near.left - frame.left];
  const room = rooms.find((free) => free - GAP >= NARROWEST) ?? frame.width + GAP;
  card.style.cssText = `left:0;max-width:${Math.min(Math.floor(room - GAP), WIDEST)}px`;
  const { width, height } = card.getBoundingClientRect();
  const sides = [whole.right + GAP, near.right + GAP, near.left - GAP - width];
  const side = sides.find((left) => left >= frame.left && left + width <= frame.right);
  const fitsBelow = near.bottom + GAP + height < innerHeight;
  const fitsAbove = near.top - GAP - height > headerHeight(stage);
  const beside = Math.min(near.top, Math.max(innerHeight - GAP, near.bottom) - height);
  const next = fitsBelow || !fitsAbove ? near.bottom + GAP : near.top - GAP - height;
  const top = side !== undefined ? beside : is(card, "touched") ? farFrom(near, height, stage) : next;
  const left =
    side ?? Math.max(frame.left, Math.min((near.left + near.right - width) / 2, frame.right - width));
  card.style.left = `${left - frame.left}px`;
  card.style.top = `${top - frame.top}px`;
  if (is(card, "touched") && (near.bottom < 0 || near.top > innerHeight)) card.style.visibility = "hidden";
}

/**
 * A finger can't reach a box through the card. So that goes under the picture, or else to an end of the window.
 * @type {(near: DOMRect, height: number, stage: Stage) => number}
 */
function farFrom(near, height, stage) {
  const under = stage.picture.svg.getBoundingClientRect().bottom + GAP;
  const low = windowBottom() - GAP - height;
  const high = Math.max(windowTop(stage), stage.bar.getBoundingClientRect().bottom) + GAP;
  return under <= low ? under : low - near.bottom > near.top - high - height ? low : high;
}
