// What the player says at each turn.

import { is } from "./controls.js";
import { rowOf } from "./picture.js";
import { gradientsIn } from "./schedule.js";

/** @import { Box, Edge, Picture } from "./picture.js" */

/** @type {(part: Box | Edge) => string} */
const written = ({ element }) =>
  gradientsIn(element)
    .map((text) => text.textContent)
    .join(", ");

/**
 * The outputs that backward() was called on.
 * @param {Picture} picture
 */
export function startsOf(picture) {
  const outputs = picture.stops.filter((box) => is(box.element, "output") && box.turn === undefined);
  const seeded = outputs.filter((box) => box.into.some(written));
  return seeded.length ? seeded : outputs;
}

/** @param {Box[]} boxes */
export function startSentence(boxes) {
  const seeds = boxes.map((box) => [box.name, ...box.into.map(written)].filter(Boolean).join(" with "));
  return seeds.length ? `Start at ${seeds.join(", ")}` : "Start";
}

/**
 * A box of one operation brings its rules. Of any other, the edges tell what came in and went out.
 * @param {Box} box
 */
export function sentencesOf(box) {
  const told = box.details.find(({ role }) => role === "got")?.value;
  const got = told ?? [...new Set(box.out.map(written))].filter(Boolean).join(" and ");
  const rules = box.details.filter(({ role }) => told && role === "sent").map(rowOf);
  const sent = told ? [] : box.into.filter(written).map((edge) => `to ${edge.source.name}: ${written(edge)}`);
  const own = gradientsIn(box.element).filter((text) => !told || is(text, "alert"));
  return [
    got ? `${box.name} got ${got}` : box.name,
    ...rules,
    ...sent.slice(0, 3),
    own.map((text) => text.textContent).join(" "),
  ].filter(Boolean);
}
