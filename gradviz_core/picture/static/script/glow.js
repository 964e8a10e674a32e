// Marking matches in the picture on show: their own boxes, or the folded ones that hold them.

import { assign, mark } from "./controls.js";

/** @import { Match } from "./matches.js" */
/** @import { Stage } from "./stage.js" */

/** @type {(stage: Stage, match: Match | undefined) => SVGGElement[]} */
export function elementsOf({ sheet, picture }, match) {
  const { trail = [] } = match?.sheet ?? {};
  const depth = trail.indexOf(sheet);
  const at = !match || depth < 0 ? [] : sheet === match.sheet ? match.at : [trail[depth + 1].box];
  return at.map((number) => (number < 0 ? picture.outlines[~number] : picture.boxes[number].element));
}

/**
 * The glow is a shape of its own, since WebKit has no filters for the parts of an SVG.
 * @type {(stage: Stage, matches: Match[], current?: Match) => void}
 */
export function markMatches(stage, matches, current) {
  const { svg, boxes, outlines } = stage.picture;
  const found = new Set(matches.flatMap((match) => elementsOf(stage, match)));
  const chosen = elementsOf(stage, current);
  stage.match = current;
  for (const glow of svg.querySelectorAll(".gradviz-glow")) glow.remove();
  for (const element of [...boxes.map((box) => box.element), ...outlines]) {
    mark(element, "found", found.has(element));
    mark(element, "current", chosen.includes(element));
  }
  // Behind everything, since the boxes of a model touch.
  for (const element of found) {
    const glow = /** @type {Element} */ (element.querySelector("rect")?.cloneNode());
    (element.closest(".gradviz-inset") ?? svg).prepend(assign(glow, { class: "gradviz-glow" }));
  }
}
