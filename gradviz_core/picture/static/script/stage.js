// What the viewer's parts share: the figure's elements, and the picture that is on show.

import { assign, is, make } from "./controls.js";
import { topSheet } from "./sheets.js";
import { Picture, labelsOf } from "./picture.js";

/** @import { Sheet } from "./sheets.js" */
/** @import { Match } from "./matches.js" */

/** @typedef {{gradvizLoad?: (root: HTMLElement, action: () => void) => boolean}} Loader see on-demand.js */

/** @type {WeakMap<Element, Stage>} */
const stages = new WeakMap();

/** @param {Element | null | undefined} element */
export const stagesIn = (element) =>
  [...(element?.querySelectorAll("gradviz-viewer") ?? [])].flatMap((root) => stages.get(root) ?? []);

export class Stage {
  /** @type {(() => void)[]} */
  #listeners = [];
  /** @type {Match | undefined} the one that Find or a link is at */
  match;
  /** @type {(sheet: Sheet) => void} */
  onGo = () => {};

  /**
   * @param {HTMLElement} root
   * @param {HTMLElement} view
   * @param {SVGSVGElement} svg
   */
  constructor(root, view, svg) {
    this.root = root;
    this.figure = /** @type {HTMLElement} */ (root.closest("figure") ?? root.parentElement);
    this.view = view;
    this.sideways = "sideways" in root.dataset;
    this.note = root.querySelector(".gradviz-notes") ?? make("p", "notes");
    this.mainNote = [...this.note.childNodes]; // which may have maths
    this.bar = make("div", "bar");
    this.remark = make("div", "remark", { role: "note" }); // on what a link has lit
    this.picture = new Picture(svg, this.note.textContent, this.sideways);
    this.top = this.sheet = topSheet(root, this.picture);
    // After a search, Sphinx would add a rectangle to each label that matches, and fail on a description.
    for (const text of svg.querySelectorAll("text,title,desc")) text.classList.add("nohighlight");
    view.before(this.bar);
    view.after(this.note);
    stages.set(root, this);
  }

  get isFull() {
    return is(this.figure, "full");
  }

  /**
   * Says whether the inner pictures are yet to be loaded. If so, the action is done once they are.
   * @param {() => void} action
   */
  load(action) {
    return /** @type {Loader} */ (window).gradvizLoad?.(this.root, () => {
      this.top = this.sheet = topSheet(this.root, this.picture);
      action();
    });
  }

  /**
   * At the reader's wish, which the browser's history keeps.
   * @param {Sheet} sheet
   */
  go(sheet) {
    if (sheet !== this.sheet) this.onGo(sheet);
    this.enter(sheet);
  }

  /** @param {Sheet} sheet */
  enter(sheet) {
    if (sheet === this.sheet) return;
    const { picture } = sheet;
    const left = this.sheet.trail[sheet.trail.length];
    const hadFocus = this.root.contains(document.activeElement);
    this.sheet = sheet;
    this.picture = picture;
    this.view.replaceChildren(picture.svg);
    this.note.replaceChildren(...(sheet.parent ? [picture.note] : this.mainNote));
    this.remark.textContent = "";
    for (const listener of this.#listeners) listener();
    if (hadFocus && !this.root.contains(document.activeElement)) {
      this.focus(left?.parent === sheet ? picture.boxes[left.box].element : picture.svg);
    }
  }

  /**
   * An outline takes the focus too, though it is no stop of the keyboard's.
   * @param {SVGElement | undefined} element
   */
  focus(element) {
    if (element && !element.hasAttribute("tabindex")) {
      assign(element, { tabindex: -1, role: "group", "aria-label": labelsOf(element).join(", ") });
    }
    element?.focus({ preventScroll: true });
  }

  /**
   * Calls the listener now, and for each later picture.
   * @param {() => void} listener
   */
  onShow(listener) {
    this.#listeners.push(listener);
    listener();
  }
}
