// Full screen. Where the browser has none to give, as on an iPhone or in a frame, the viewer fills the window.

import { iconButton, is, make, mark, onKeys, relabel } from "./controls.js";
import { reveal } from "./scrolling.js";

/** @import { Stage } from "./stage.js" */

/** @type {(stage: Stage, fit: () => void) => HTMLElement} */
export function addFullScreen(stage, fit) {
  const { root } = stage;
  let { sheet } = stage;
  const button = iconButton("full", "Full screen", () => set(!is(root, "full")));
  const standIn = make("div", "stand-in"); // so that the page keeps its layout

  /** @param {boolean} full */
  function set(full) {
    if (full === is(root, "full")) return false;
    standIn.style.cssText = `width:${root.offsetWidth}px;height:${root.offsetHeight}px`;
    if (full) root.before(standIn);
    else standIn.remove();
    mark(root, "full", full);
    relabel(button, full ? "close" : "full", full ? "Exit full screen" : "Full screen");
    if (full && document.fullscreenEnabled) root.requestFullscreen().catch(fit);
    else if (document.fullscreenElement === root) document.exitFullscreen();
    if (full) sheet = stage.sheet;
    settle();
    return true;
  }

  function settle() {
    fit();
    // The page was left where another picture was, which may have been much taller.
    if (sheet !== stage.sheet) reveal(stage, stage.picture.stops[0].element);
  }

  root.addEventListener("fullscreenchange", () => set(document.fullscreenElement === root) || settle());
  root.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget instanceof Node && !root.contains(relatedTarget)) set(false);
  });
  onKeys(root, { Escape: () => set(false) });
  return button;
}
