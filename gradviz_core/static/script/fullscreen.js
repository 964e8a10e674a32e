// Full screen. Where the browser has none to give, as on an iPhone or in a frame, the viewer fills the window.

import { iconButton, is, mark, onKeys, relabel } from "./controls.js";

/** @import { Stage } from "./stage.js" */

/** @type {(stage: Stage, fit: () => void) => HTMLElement} */
export function addFullScreen({ root }, fit) {
  const button = iconButton("full", "Full screen", () => set(!is(root, "full")));
  const figure = root.parentElement ?? root;

  /** @param {boolean} full */
  function set(full) {
    if (full === is(root, "full")) return false;
    figure.style.minHeight = full ? `${figure.offsetHeight}px` : ""; // so that the page keeps its place
    mark(root, "full", full);
    relabel(button, full ? "close" : "full", full ? "Exit full screen" : "Full screen");
    if (full && document.fullscreenEnabled) root.requestFullscreen().catch(fit);
    else if (document.fullscreenElement === root) document.exitFullscreen();
    fit();
    return true;
  }

  root.addEventListener("fullscreenchange", () => set(document.fullscreenElement === root) || fit());
  root.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget instanceof Node && !root.contains(relatedTarget)) set(false);
  });
  onKeys(root, { Escape: () => set(false) });
  return button;
}
