// Pointing at a row of the table of layers lights its boxes.

import { is, mark } from "./controls.js";

/** @import { Stage } from "./stage.js" */

/** @param {Stage} stage */
export function addRows(stage) {
  const { root } = stage;
  const figure = root.closest("figure");
  const tables = (figure?.closest(".gradviz-pair") ?? figure)?.nextElementSibling;
  if (!figure || !tables || !is(tables, "tables") || !("table" in root.dataset)) return;
  // A comparison has a table for each panel.
  const panel = [...figure.querySelectorAll("gradviz-viewer")].indexOf(root);
  const table = /** @type {HTMLElement | undefined} */ (
    tables.querySelectorAll("table.gradviz-table")[panel]
  );
  // The rows are those of the main picture, whichever is on show.
  const { boxes } = stage.picture;

  /** @param {Element | null} row */
  function light(row) {
    boxes.forEach((box, number) => mark(box.element, "here", row && is(row, `box-${number}`)));
  }

  table?.addEventListener("pointerover", ({ target }) =>
    light(/** @type {Element} */ (target).closest("tr")),
  );
  table?.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || light(null));
}
