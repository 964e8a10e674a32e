// What the viewer's parts share: the figure's elements, and the picture that is on show.

import { make } from "./controls.js";
import { Picture } from "./picture.js";

export class Stage {
  /** @type {(() => void)[]} */
  #listeners = [];

  /**
   * @param {HTMLElement} root
   * @param {HTMLElement} view
   * @param {SVGSVGElement} svg
   */
  constructor(root, view, svg) {
    this.root = root;
    this.view = view;
    this.sideways = "sideways" in root.dataset;
    this.note = root.querySelector(".gradviz-notes") ?? make("p", "notes");
    this.bar = make("div", "bar");
    this.picture = new Picture(svg, this.note.textContent, this.sideways);
    // After a search, Sphinx would add a rectangle to each label that matches, and fail on a description.
    for (const text of svg.querySelectorAll("text,title,desc")) text.classList.add("nohighlight");
    view.before(this.bar);
    view.after(this.note);
  }

  /** @param {Picture} picture */
  show(picture) {
    this.picture = picture;
    this.view.replaceChildren(picture.svg);
    this.note.textContent = picture.note;
    for (const listener of this.#listeners) listener();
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
