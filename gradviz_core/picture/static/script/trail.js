// Opening a folded box in place, and the breadcrumb back.

import { is, make, onKeys } from "./controls.js";
import { drawnAmong } from "./levels.js";
import { reveal } from "./scrolling.js";

/** @import { Level } from "./levels.js" */
/** @import { Box } from "./picture.js" */
/** @import { Stage } from "./stage.js" */

/**
 * @param {Stage} stage
 * @returns {(box: Box) => void} opens the box
 */
export function addTrail(stage) {
  const { view } = stage;
  const crumbs = make("div", "crumbs", { role: "group", "aria-label": "Breadcrumb" });
  let needsSecondTap = false;

  /** @type {(level: Level | undefined, byKey: boolean) => boolean} */
  function go(level, byKey) {
    if (!level) return false;
    const left = stage.level.trail[level.trail.length];
    stage.go(level);
    const { boxes, stops, svg } = stage.picture;
    const start = left ? boxes[left.box] : stops[0];
    (byKey ? start.element : svg).focus({ preventScroll: true });
    reveal(stage, start.element);
    return true;
  }

  /**
   * In a repeat it opens the step that has the current match, or else the one that was drawn.
   * @type {(box: Box | undefined, byKey: boolean) => boolean}
   */
  function open(box, byKey) {
    const { level, match, picture } = stage;
    const steps = level.children.filter((step) => picture.boxes[step.box] === box);
    const found = steps.find((step) => match?.level.trail.includes(step) || match?.name === step.path);
    return go(found ?? drawnAmong(steps), byKey);
  }

  stage.bar.append(crumbs);
  stage.onShow(() => {
    const { trail, parent } = stage.level;
    crumbs.hidden = !parent;
    crumbs.replaceChildren(
      ...(parent ? trail : []).map((level) => {
        if (level === stage.level) return make("span", "crumb", { "aria-current": "location" }, level.title);
        const crumb = make(
          "button",
          "crumb",
          { type: "button" },
          (level.isModule && level.path) || level.title,
        );
        crumb.addEventListener("click", (event) => go(level, !event.detail));
        return crumb;
      }),
    );
  });
  // A finger can't hover, so its first tap shows the details.
  view.addEventListener("pointerdown", ({ pointerType, target }) => {
    needsSecondTap =
      pointerType === "touch" && stage.picture.boxAt(target)?.element !== document.activeElement;
  });
  view.addEventListener("click", (event) => {
    const box = stage.picture.boxAt(event.target);
    const isDouble = event.detail > 1 && event.pointerType !== "touch";
    if (needsSecondTap) box?.element.focus({ preventScroll: true });
    else if (!isDouble) open(box, !event.detail);
    needsSecondTap = false;
  });
  const enter = (/** @type {Event} */ { target }) => open(stage.picture.boxAt(target), true);
  const leave = () => go(stage.level.parent, true);
  onKeys(view, { Enter: enter, " ": enter, Backspace: leave });
  onKeys(stage.root, { Escape: () => !is(stage.root, "full") && leave() });
  return (box) => open(box, false);
}
