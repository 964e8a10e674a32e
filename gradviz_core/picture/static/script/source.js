// Ties the shown code to the boxes that it made. Each host marks code up its own way, and some do it again in
// the browser, so lines are found by their text and lit by bands laid over them.

import { make, mark, onKeys, rove } from "./controls.js";
import { reveal } from "./scrolling.js";

/** @import { Stage } from "./stage.js" */

/**
 * @param {Element} code
 * @returns {Range[]} one for each line
 */
function rangesOf(code) {
  const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT);
  const ranges = [];
  let range;
  while (walker.nextNode()) {
    const node = /** @type {Text} */ (walker.currentNode);
    if (node.parentElement?.closest(".md-annotation")) continue; // Material puts its text in the code
    for (const { 0: piece, index } of node.data.matchAll(/[^\n]+|\n/g)) {
      if (!range) {
        ranges.push((range = new Range()));
        range.setStart(node, index);
      }
      if (piece === "\n") range = undefined;
      else range.setEnd(node, index + piece.length);
    }
  }
  return ranges;
}

/**
 * @param {Stage} stage
 * @returns {(rows: number[]) => void} lights those lines
 */
export function addSource(stage) {
  const listing = stage.root.closest("figure")?.previousElementSibling;
  const block = "source" in stage.root.dataset && listing?.firstElementChild;
  // The last, since line numbers may come in one of their own.
  const all = block ? [block, ...block.querySelectorAll("pre:not(pre *)")] : [];
  const code = all.filter((element) => element instanceof HTMLPreElement).at(-1);
  if (!code) return () => {};
  /** @type {Map<number, HTMLElement>} */
  const bands = new Map();
  const boxesOf = (/** @type {number} */ row) => stage.picture.stops.filter((box) => box.rows.includes(row));

  /** @param {number[]} rows */
  const light = (rows) => {
    const ranges = rows.length ? rangesOf(code) : [];
    for (const [row, band] of bands) {
      const line = rows.includes(row) && ranges[row]?.getBoundingClientRect();
      mark(band, "lit", line);
      if (line) {
        const top = line.top - code.getBoundingClientRect().top - code.clientTop + code.scrollTop;
        band.style.cssText = `top:${top - 1}px;height:${line.height + 2}px;left:${code.scrollLeft}px`;
      }
    }
  };

  const choose = (row = -1) => {
    light(row < 0 ? [] : [row]);
    for (const box of stage.picture.stops) mark(box.element, "here", box.rows.includes(row));
    for (const box of boxesOf(row).slice(0, 1)) reveal(stage, box.element, false);
  };

  /** @param {PointerEvent} event */
  const point = ({ y }) => {
    const distances = rangesOf(code).map((range) => {
      const { top, bottom } = range.getBoundingClientRect();
      return Math.max(top - y, y - bottom);
    });
    choose(distances.findIndex((distance) => distance < 2));
  };

  mark(code, "code", true);
  code.addEventListener("pointermove", point);
  code.addEventListener("pointerdown", point);
  code.addEventListener("pointerleave", (event) => event.pointerType === "touch" || choose());
  stage.onShow(() => {
    for (const band of bands.values()) band.remove();
    bands.clear();
    for (const row of [...new Set(stage.picture.stops.flatMap((box) => box.rows))].sort((a, b) => a - b)) {
      const boxes = boxesOf(row);
      const names = [...new Set(boxes.map((box) => box.name))].slice(0, 8).join(", ");
      const band = make("span", "row", { role: "button", "aria-label": `Line ${row + 1} made ${names}` });
      const go = () => boxes[0].element.focus();
      band.addEventListener("focus", () => choose(row));
      band.addEventListener("blur", () => choose());
      band.addEventListener("click", go);
      onKeys(band, { Enter: go, " ": go });
      bands.set(row, band);
    }
    code.append(...bands.values());
    rove([...bands.values()], "ArrowUp", "ArrowDown");
  });
  return light;
}
