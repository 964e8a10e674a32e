// Zooming resizes the SVG, and dragging scrolls. The plain wheel and a finger are left to the browser.

import { iconButton, is, mark, onKeys } from "./controls.js";
import { pan } from "./scrolling.js";

/** @import { Stage } from "./stage.js" */

const ZOOM_STEP = 1.25;
const MOST_ZOOM = 4;
const MOST_FITTED = 1.5;
const DRAG_START = 4; // pixels

/**
 * @param {Stage} stage
 * @returns {{buttons: HTMLElement[], fit: () => void}}
 */
export function addZoom(stage) {
  const { root, view } = stage;

  /** @param {number} scale */
  function resize(scale) {
    const { svg, width } = stage.picture;
    svg.style.cssText = `width:${width * scale}px;max-width:none`;
  }

  function fit() {
    const { svg, width, height, sizing } = stage.picture;
    svg.style.cssText = sizing;
    mark(view, "zoomed", false);
    if (is(root, "full")) {
      resize(Math.min((view.clientWidth - 16) / width, (view.clientHeight - 16) / height, MOST_FITTED));
    }
  }

  /**
   * The point stays where it is. Without one, the top of the picture does, and so do the buttons.
   * @type {(change: (width: number) => void, point?: {x: number, y: number}) => void}
   */
  function around(change, point) {
    const { svg } = stage.picture;
    const before = svg.getBoundingClientRect();
    const frame = view.getBoundingClientRect();
    const { x, y } = point ?? {
      x: frame.left + frame.width / 2,
      y: is(root, "full") || before.top < 0 ? Math.min(innerHeight / 2, before.bottom) : before.top,
    };
    change(before.width);
    const after = svg.getBoundingClientRect();
    const ratio = after.width / before.width;
    pan(stage, after.left + (x - before.left) * ratio - x, after.top + (y - before.top) * ratio - y);
  }

  /** @type {(factor: number, point?: {x: number, y: number}) => void} */
  const zoom = (factor, point) =>
    around((before) => {
      const { width } = stage.picture;
      resize(
        Math.max(Math.min(0.25, view.clientWidth / width), Math.min((before / width) * factor, MOST_ZOOM)),
      );
      mark(view, "zoomed", true);
    }, point);
  const reset = () => around(fit);
  const zoomIn = () => zoom(ZOOM_STEP);
  const zoomOut = () => zoom(1 / ZOOM_STEP);
  onKeys(view, { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: reset });
  view.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // a pinch on a trackpad comes with ctrlKey
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 16 : 1);
      zoom(Math.exp(-Math.max(-22, Math.min(pixels, 22)) / 100), event);
    },
    { passive: false },
  );
  addDragging(stage);
  stage.onShow(fit);
  const buttons = [
    iconButton("out", "Zoom out", zoomOut),
    iconButton("in", "Zoom in", zoomIn),
    iconButton("fit", "Reset zoom", reset),
  ];
  return { buttons, fit };
}

/** @param {Stage} stage */
function addDragging(stage) {
  const { view } = stage;
  /** @type {PointerEvent | undefined} */
  let last;
  let wasDragged = false;
  // WebKit ends a drag with a click on the box where it began.
  view.addEventListener("click", (event) => wasDragged && event.detail && event.stopPropagation(), true);
  view.addEventListener("pointerdown", (event) => {
    wasDragged = false;
    // Where all of it is in sight, a drag selects text as usual.
    const canMove = getComputedStyle(stage.picture.svg).cursor === "grab";
    last =
      canMove && event.pointerType === "mouse" && !event.button && event.target !== view ? event : undefined;
  });
  view.addEventListener("pointermove", (event) => {
    if (!last || event.buttons !== 1) return;
    const [x, y] = [last.x - event.x, last.y - event.y];
    if (!is(view, "dragging") && Math.hypot(x, y) < DRAG_START) return;
    view.setPointerCapture(event.pointerId);
    mark(view, "dragging", (wasDragged = true));
    pan(stage, x, y);
    last = event;
  });
  view.addEventListener("lostpointercapture", () => mark(view, "dragging", (last = undefined)));
}
