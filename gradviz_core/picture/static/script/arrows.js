// Arrow keys. Along the picture they follow edges. Across it they go in reading order, so they reach every box.

import { onKeys } from "./controls.js";
import { reveal } from "./scrolling.js";

/** @import { Box } from "./picture.js" */
/** @import { Stage } from "./stage.js" */

/** @param {Stage} stage */
export function addArrows(stage) {
  const axis = stage.sideways ? "x" : "y";

  /** @type {(find: (box: Box, stops: Box[]) => Box | undefined) => (event: Event) => void} */
  const move = (find) => (event) => {
    const { picture } = stage;
    const from = picture.boxAt(event.target);
    const to = from ? find(from, picture.stops) : picture.stops[0];
    if (to) {
      reveal(stage, to.element);
      to.element.focus({ preventScroll: true });
    }
  };
  const across = (/** @type {number} */ sign) => move((box, stops) => stops[stops.indexOf(box) + sign]);
  const along = (/** @type {number} */ sign) =>
    move((box, stops) => {
      const joined = new Set([...box.into, ...box.out].flatMap((edge) => [edge.tail, edge.head]));
      const distance = (/** @type {Box} */ other) => Math.hypot(other.x - box.x, other.y - box.y);
      const ahead = stops
        .filter((other) => other.inset === box.inset && (other[axis] - box[axis]) * sign > 4)
        .sort((a, b) => distance(a) - distance(b));
      // From the end of the overview or of an inset, the way goes on in the next.
      const beyond = stops
        .filter((other) => other.inset.localeCompare(box.inset) * sign > 0)
        .at(sign > 0 ? 0 : -1);
      return ahead.find((other) => joined.has(other)) ?? ahead[0] ?? beyond;
    });

  const [vertical, horizontal] = stage.sideways ? [across, along] : [along, across];
  onKeys(stage.view, {
    ArrowUp: vertical(-1),
    ArrowDown: vertical(1),
    ArrowLeft: horizontal(-1),
    ArrowRight: horizontal(1),
    Home: move((_, stops) => stops[0]),
    End: move((_, stops) => stops.at(-1)),
  });
  stage.view.addEventListener("focusin", ({ target }) => stage.picture.enterAt(stage.picture.boxAt(target)));
}
