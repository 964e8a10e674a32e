// Full screen, for the whole figure with its texts and all its panels. Where the browser has none to give, as on
// an iPhone or in a frame, the figure fills the window.

import { iconButton, make, mark, onKeys, relabel } from "./controls.js";
import { reveal } from "./scrolling.js";

/** @import { Stage } from "./stage.js" */

/** @type {(stage: Stage, fit: () => void) => HTMLElement} */
export function addFullScreen(stage, fit) {
  const { figure } = stage;
  let { sheet } = stage;
  const button = iconButton("full", "Full screen", () => set(!stage.isFull));

  /** @param {boolean} full */
  function set(full) {
    if (full === stage.isFull) return false;
    if (full) lift(figure);
    else figure.parentElement?.querySelector(".gradviz-stand-in")?.remove();
    mark(figure, "full", full);
    if (full && document.fullscreenEnabled) figure.requestFullscreen().catch(fit);
    else if (document.fullscreenElement === figure) document.exitFullscreen();
    figure.dispatchEvent(new Event("gradviz-full"));
    return true;
  }

  function settle() {
    fit();
    // The page was left where another picture was, which may have been much taller.
    if (sheet !== stage.sheet) reveal(stage, stage.picture.stops[0].element);
  }

  figure.addEventListener("gradviz-full", () => {
    const { isFull } = stage;
    relabel(button, isFull ? "close" : "full", isFull ? "Exit full screen" : "Full screen");
    if (isFull) sheet = stage.sheet;
    settle();
  });
  figure.addEventListener("fullscreenchange", () => set(document.fullscreenElement === figure) || settle());
  figure.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget instanceof Node && !figure.contains(relatedTarget)) set(false);
  });
  onKeys(figure, { Escape: () => set(false) });
  return button;
}

/**
 * Takes the figure out of the page, and leaves an empty element that keeps the page's layout as it is.
 * @param {HTMLElement} figure
 */
function lift(figure) {
  const standIn = make("div", "stand-in");
  const { width, height, margin, float, gridRow } = getComputedStyle(figure);
  const { scrollHeight } = document.body;
  Object.assign(standIn.style, { width, height, margin, float, gridRow });
  figure.before(standIn);
  mark(figure, "full", true);
  // A caption's margin reaches out of its figure.
  standIn.style.height = `${standIn.offsetHeight + scrollHeight - document.body.scrollHeight}px`;
}
