// When each box runs in the backward pass, and when each gradient is known.

import { is } from "./controls.js";

/** @import { Box, Edge, Picture } from "./picture.js" */

export const SEED = -1; // before any turn

/** @param {Element} element */
export const gradientsIn = (element) => [
  ...element.querySelectorAll(".gradviz-grad,.gradviz-zero,.gradviz-alert"),
];

/** @param {Box} box */
const neverRan = ({ element, turn }) => turn === undefined && (is(element, "op") || is(element, "module"));

/** @param {Edge} edge */
const carriesGradient = ({ element, head }) =>
  gradientsIn(element).length > 0 || // in an opened box, an input stands for what lies before it
  (!neverRan(head) &&
    !["saved", "input", "cut", "detach", "view"].some((kind) => is(element, `edge-${kind}`)));

/**
 * @param {Picture} picture
 * @returns {Map<Element, number>} the turn of each box and edge that has a part in the pass
 */
export function scheduleOf(picture) {
  /** @type {Map<Element, number>} */
  const times = new Map();

  // A box with no turn of its own has its gradient once all its uses have sent theirs.
  /** @type {(box: Box) => number} */
  const timeOf = (box) => {
    if (!times.has(box.element)) {
      times.set(box.element, box.turn ?? SEED);
      const uses = box.turn === undefined ? box.out.filter(carriesGradient) : [];
      times.set(
        box.element,
        uses.reduce((last, edge) => Math.max(last, timeOf(edge.head)), box.turn ?? SEED),
      );
    }
    return times.get(box.element) ?? SEED;
  };

  for (const { element, source, head } of picture.edges.filter(carriesGradient)) {
    if (!neverRan(source)) timeOf(source);
    // A folded head has its last turn, which may come after the tail has used what it sent.
    times.set(element, Math.min(timeOf(head), source.turn ?? Infinity));
  }
  for (const box of picture.boxes) if (box.turn !== undefined) timeOf(box);
  return times;
}
