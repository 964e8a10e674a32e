// The main picture and all that its folds open, as a tree. picture/names.py describes the names, and why one
// inner picture may serve many levels. Everything is read on first use.

import { assign } from "./controls.js";
import { Picture } from "./picture.js";

/** @typedef {[at: number[], path?: string, kind?: string | null, words?: string[], isLeftOut?: boolean]} Row */
/**
 * @typedef {[box: number, picture: number, level: number, path: string, kind?: string | null, step?: string,
 *   drawnStep?: string]} Fold
 */
/** @typedef {[rows?: Row[], folds?: Fold[], paths?: Record<number, string>]} Names */
/** @typedef {{names: Names[], drawing: (index: number) => [svg: SVGSVGElement, note: string]}} Stored */

/** @type {(root: HTMLElement, main: Picture) => Level} */
export function topLevel(root, main) {
  /** @type {[svg: string, note: string][] | undefined} */
  let markup;
  /** @type {SVGSVGElement[]} */
  const parsed = [];
  /** @type {Stored["drawing"]} */
  const drawing = (index) => {
    if (index < 0) return [main.untouched, ""];
    markup ??= JSON.parse(root.querySelector("template")?.content.textContent ?? "[]");
    const [svg, note] = markup?.[index] ?? ["", ""];
    parsed[index] ??= /** @type {SVGSVGElement} */ (
      new DOMParser().parseFromString(svg, "text/html").querySelector("svg")
    );
    return [parsed[index], note];
  };
  const names = JSON.parse(root.dataset.names ?? "[[]]");
  return new Level({ names, drawing }, [-1, -1, names.length - 1, ""], main);
}

/** @type {(steps: Level[]) => Level | undefined} */
export const drawnAmong = (steps) => steps.find((step) => !step.drawnStep) ?? steps[0];

export class Level {
  /** @type {Level[] | undefined} */
  #children;
  /** @type {Picture | undefined} */
  #picture;
  #stored;
  #index;
  #names;

  /**
   * @param {Stored} stored
   * @param {Fold} fold
   * @param {Level | Picture} from its parent, or for the top its picture
   */
  constructor(stored, [box, picture, level, path, kind, step, drawnStep], from) {
    const parent = from instanceof Level ? from : undefined;
    if (from instanceof Picture) this.#picture = from;
    this.#stored = stored;
    this.#index = picture;
    this.#names = stored.names[level];
    /** @type {Level[]} from the top down to this one */
    this.trail = [...(parent?.trail ?? []), this];
    /** @type {Level | undefined} */
    this.parent = parent;
    this.box = box;
    /** @type {string} */
    this.path = parent?.full(path) ?? "";
    this.isModule = typeof kind === "string";
    this.kind = kind;
    this.step = step;
    this.drawnStep = drawnStep;
  }

  /** @param {string} path */
  full(path) {
    return this.parent ? path.replace(/(^|… )~/g, (_, before) => before + this.path) : path;
  }

  get rows() {
    return this.#names[0] ?? [];
  }

  /** @returns {Level[]} */
  get children() {
    return (this.#children ??= (this.#names[1] ?? []).map((fold) => new Level(this.#stored, fold, this)));
  }

  /** Shared with other levels, so only to be read. */
  get svg() {
    return this.#stored.drawing(this.#index)[0];
  }

  /** @returns {string} */
  get title() {
    if (!this.parent) return "Whole graph";
    if (this.isModule) return [this.path, this.kind].filter(Boolean).join(" · ");
    const { element, name } = this.parent.picture.boxes[this.box];
    const words = element.querySelectorAll("text:not([class])").length > 1 ? `${name} …` : name;
    return this.path && this.path !== this.parent.path ? `${words} in ${this.path}` : words;
  }

  /** @returns {Picture} */
  get picture() {
    if (!this.#picture) {
      const [svg, note] = this.#stored.drawing(this.#index);
      const copy = assign(document.importNode(svg, true), { "aria-label": `Inside ${this.title}` });
      const paths = (/** @type {number} */ box) => this.full(this.#names[2]?.[box] ?? "");
      const words = `${stepRemark(this)} ${note}`.trim();
      this.#picture = new Picture(copy, words, this.trail[0].picture.sideways, this.path, paths);
    }
    return this.#picture;
  }

  /** @returns {Level[]} itself and all below it, the nearest first */
  all() {
    /** @type {Level[]} */
    const found = [this];
    for (const level of found) found.push(...level.children);
    return found;
  }
}

/** @param {Level} level */
function stepRemark({ trail, svg }) {
  const steps = trail.filter(({ step }) => step).reverse();
  const own = steps.map(({ step }) => step).join(", in step ");
  const drawn = steps.map(({ step, drawnStep }) => drawnStep || step).join(", in step ");
  const totals = svg.querySelector(".gradviz-leaf .gradviz-grad")
    ? " A leaf's grad is the total of all its uses."
    : "";
  const other = drawn === own ? "" : `, but the picture is that of step ${drawn}`;
  return own && `This is step ${own}${other}.${totals}`;
}
