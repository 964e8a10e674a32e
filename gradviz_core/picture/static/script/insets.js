// In a narrow column, insets go under their overview. drawing/framing.py has worked out how.

import { assign } from "./controls.js";

/** @import { Stage } from "./stage.js" */

/**
 * @param {Stage} stage
 * @param {() => void} fit
 */
export function addInsets(stage, fit) {
  const { picture } = stage.top;
  const { svg } = picture;
  const insets = /** @type {SVGGElement | null} */ (svg.querySelector(".gradviz-insets"));
  // Below this width it would have to scroll. An author's own width has none.
  const least = parseFloat(svg.style.minWidth);
  if (!insets?.dataset.stacked || !least) return;
  const views = [`0 0 ${picture.width} ${picture.height}`, insets.dataset.stacked];
  const scale = least / picture.width;
  let isStacked = false;

  /** @param {boolean} stacks */
  function arrange(stacks) {
    if (stacks === isStacked) return;
    isStacked = stacks;
    const viewBox = views[Number(stacks)];
    const [, , width, height] = viewBox.split(" ").map(Number);
    assign(svg, { viewBox, width, height });
    for (const part of svg.querySelectorAll("[data-stacked]:not(.gradviz-insets)")) {
      assign(part, { transform: `translate(${stacks ? part.getAttribute("data-stacked") : 0})` });
    }
    Object.assign(picture, { width, height, sizing: `min-width:${Math.round(width * scale)}px` });
    if (stage.picture === picture) fit();
  }

  const paper = matchMedia("print");
  const update = () => stage.view.clientWidth && arrange(!paper.matches && stage.view.clientWidth < least);
  // A frame later, since the view that is watched changes its height.
  new ResizeObserver(() => requestAnimationFrame(update)).observe(stage.view);
  paper.addEventListener("change", update);
  update();
}
