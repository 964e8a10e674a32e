// The main picture and all that its folds open, as a tree. picture/names.py describes the names, and why one
// inner picture may serve many sheets. Everything is read on first use.

import { assign } from "./controls.js";
import { Picture } from "./picture.js";

/** @typedef {[at: number | number[], name: string | string[], kind?: string | null, isLeftOut?: boolean]} Row */
/**
 * @typedef {[box: number, picture: number, sheet: number, path: string, kind?: string | null, step?: string,
 *   drawnStep?: string]} Fold
 */
/**
 * @typedef {[rows?: Row[], folds?: Fold[], paths?: Record<number, string>,
 *   otherPaths?: Record<string, string[]>]} Names
 */
/**
 * @typedef {{sheet: Sheet, at: number[], paths: string[], kind: string | null, words: string[],
 *   isLeftOut?: boolean}} NameRow
 */
/** @typedef {{names: Names[], drawing: (index: number) => [svg: SVGSVGElement, note: string]}} Stored */

/** @type {(root: HTMLElement, main: Picture) => Sheet} */
export function topSheet(root, main) {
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
  return new Sheet({ names, drawing }, [-1, -1, names.length - 1, ""], main);
}

/** @type {(steps: Sheet[]) => Sheet | undefined} */
export const drawnAmong = (steps) => steps.find((step) => !step.drawnStep) ?? steps[0];

export class Sheet {
  /** @type {Sheet[] | undefined} */
  #children;
  /** @type {Picture | undefined} */
  #picture;
  #stored;
  #index;
  #names;

  /**
   * @param {Stored} stored
   * @param {Fold} fold
   * @param {Sheet | Picture} from its parent, or for the top its picture
   */
  constructor(stored, [box, picture, sheet, path, kind, step, drawnStep], from) {
    const parent = from instanceof Sheet ? from : undefined;
    if (from instanceof Picture) this.#picture = from;
    this.#stored = stored;
    this.#index = picture;
    this.#names = stored.names[sheet];
    /** @type {Sheet[]} from the top down to this one */
    this.trail = [...(parent?.trail ?? []), this];
    /** @type {Sheet | undefined} */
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

  /** @returns {NameRow[]} */
  get rows() {
    const others = new Map(Object.entries(this.trail[0].#names[3] ?? {}));
    return (this.#names[0] ?? []).map(([at, name, kind = null, isLeftOut]) => {
      const [path, words] = typeof name === "string" ? [this.full(name), []] : ["", name];
      return {
        sheet: this,
        at: [at].flat(),
        paths: [path, ...(others.get(path) ?? [])],
        kind,
        words,
        isLeftOut,
      };
    });
  }

  /** @returns {Sheet[]} */
  get children() {
    return (this.#children ??= (this.#names[1] ?? []).map((fold) => new Sheet(this.#stored, fold, this)));
  }

  /** Shared with other sheets, so only to be read. */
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

  /** @returns {Sheet[]} itself and all below it, the nearest first */
  all() {
    /** @type {Sheet[]} */
    const sheets = [this];
    for (const sheet of sheets) sheets.push(...sheet.children);
    return sheets;
  }
}

/** @param {Sheet} sheet */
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
