// Opening a folded box in place, and the breadcrumb back.

import { make, onKeys } from "./controls.js";
import { drawnAmong } from "./sheets.js";
import { reveal } from "./scrolling.js";

/** @import { Sheet } from "./sheets.js" */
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

  /** @type {(sheet: Sheet | undefined, byKey: boolean) => boolean} */
  function go(sheet, byKey) {
    if (!sheet) return false;
    const left = stage.sheet.trail[sheet.trail.length];
    stage.go(sheet);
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
    if (stage.load(() => open(box, byKey))) return true;
    const { sheet, match, picture } = stage;
    const steps = sheet.children.filter((step) => picture.boxes[step.box] === box);
    const matched = steps.find((step) => match?.sheet.trail.includes(step) || match?.name === step.path);
    return go(matched ?? drawnAmong(steps), byKey);
  }

  stage.bar.append(crumbs, stage.remark);
  stage.onShow(() => {
    const { trail, parent } = stage.sheet;
    crumbs.hidden = !parent;
    crumbs.replaceChildren(
      ...(parent ? trail : []).map((sheet) => {
        if (sheet === stage.sheet) return make("span", "crumb", { "aria-current": "location" }, sheet.title);
        const crumb = make(
          "button",
          "crumb",
          { type: "button" },
          (sheet.isModule && sheet.path) || sheet.title,
        );
        crumb.addEventListener("click", (event) => go(sheet, !event.detail));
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
  const leave = () => go(stage.sheet.parent, true);
  onKeys(view, { Enter: enter, " ": enter, Backspace: leave });
  onKeys(stage.root, { Escape: () => !stage.isFull && leave() });
  return (box) => open(box, false);
}
