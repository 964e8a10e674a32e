// Zooming resizes the SVG, and dragging scrolls. The plain wheel and a finger are left to the browser.

import { iconButton, is, mark, onKeys } from "./controls.js";
import { pan } from "./scrolling.js";
import { stagesIn } from "./stage.js";

/** @import { Stage } from "./stage.js" */

const ZOOM_STEP = 1.25;
const MOST_ZOOM = 4;
const MOST_FITTED = 1.5;
const LEAST_FITTED = 10 / 12; // as in picture/page.py
const DRAG_START = 4; // pixels

/** @type {(stage: Stage, scale: number, sizing?: string) => void} */
function resize({ picture: { svg, width } }, scale, sizing = "") {
  svg.style.cssText = `min-width:0;${sizing};width:${width * scale}px;max-width:none`;
}

/**
 * Pictures that stand together get one scale, whichever of their boxes are open. Zoomed ones keep their own.
 * @param {Stage} stage
 */
function fitTogether(stage) {
  const { isFull, root, figure } = stage;
  const group = isFull ? figure : (root.closest(".gradviz-sides") ?? root.closest(".gradviz-panels"));
  const members = (group ? stagesIn(group) : [stage]).filter(({ view }) => !is(view, "zoomed"));
  const scales = members.map(({ view, picture }) => {
    if (!group) return 1;
    const { width, height } = view.getBoundingClientRect();
    return isFull
      ? Math.min((width - 16) / picture.width, (height - 16) / picture.height)
      : width / picture.width;
  });
  for (const member of members) {
    const { svg, sizing } = member.picture;
    if (isFull) resize(member, Math.min(...scales, MOST_FITTED));
    else if (group && !sizing.startsWith("width"))
      resize(member, Math.max(Math.min(...scales, 1), LEAST_FITTED), sizing);
    else svg.style.cssText = sizing;
  }
}

/**
 * @param {Stage} stage
 * @returns {{buttons: HTMLElement[], fit: () => void}}
 */
export function addZoom(stage) {
  const { view } = stage;

  function fit() {
    mark(view, "zoomed", false);
    fitTogether(stage);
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
      y: stage.isFull || before.top < 0 ? Math.min(innerHeight / 2, before.bottom) : before.top,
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
        stage,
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
  // A frame later, since the view that is watched changes its height.
  new ResizeObserver(() => requestAnimationFrame(() => fitTogether(stage))).observe(view);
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
