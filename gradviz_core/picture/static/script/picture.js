// One SVG as boxes and edges. It reads attributes and never measures, so it works in a hidden tab.

import { assign, is, makeShape } from "./controls.js";

export const BOXES = ".gradviz-node,.gradviz-duplicate,.gradviz-dot";
export const OUTLINES = ".gradviz-cluster";

/** @type {(text: string | undefined) => number[]} */
const numbers = (text) => (text ? text.split(" ").map(Number) : []);

/** @type {(element: Element) => string[]} */
export const labelsOf = (element) =>
  [...element.querySelectorAll("text:not(.gradviz-letter *)")].map((text) => text.textContent);

/**
 * It is drawn from `tail` to `end`, either of which may be a duplicate. It stands for an edge from `source` to `head`.
 * @typedef {{element: SVGGElement, tail: Box, end: Box, source: Box, head: Box}} Edge
 */

/**
 * One row of a tooltip. `role` says what the script may do with it, so its words are free to change.
 * @typedef {{term: string, value: string, role?: string}} Detail
 */

/** @type {(element: SVGGElement) => Detail[]} */
function detailsOf(element) {
  const roles = element.dataset.roles?.split(" ") ?? [];
  const rows = element.querySelector("title")?.textContent.split("\n") ?? [];
  return rows.map((row, at) => {
    const [, term = "", value = ""] = /^(?:(.*?): )?(.*)/.exec(row) ?? [];
    return { term, value, role: roles[at] };
  });
}

/** @type {(detail: Detail) => string} */
export const rowOf = ({ term, value }) => (term ? `${term}: ${value}` : value);

export class Box {
  /** @type {Edge[]} */
  into = [];
  /** @type {Edge[]} */
  out = [];

  /** @param {SVGGElement} element */
  constructor(element) {
    const face = [...element.querySelectorAll("rect")].at(-1);
    const read = (/** @type {string} */ name) => Number(face?.getAttribute(name));
    this.element = element;
    this.width = read("width");
    this.x = read("x") + this.width / 2;
    this.y = read("y") + read("height") / 2;
    this.labels = labelsOf(element);
    this.name = this.labels[0] ?? "";
    this.details = detailsOf(element);
    this.rows = numbers(element.dataset.rows);
    this.turn = numbers(element.dataset.step).at(0);
    this.opens = "inside" in element.dataset;
    this.letters = [...element.querySelectorAll(".gradviz-letter")].map((letter) => letter.textContent);
    /** The letter of the inset that it is in. */
    this.inset = element.closest(".gradviz-inset")?.querySelector(".gradviz-letter")?.textContent ?? "";
  }

  /**
   * An inner picture serves many blocks, so its own paths are only partial.
   * @param {string} path of its module or tensor, if that is more than the picture's
   * @param {string} around
   */
  locate(path, around) {
    const isTensor = !is(this.element, "op") && !is(this.element, "module");
    const [role, value] = isTensor ? ["name", path] : ["module", path || around];
    if (value)
      this.details = [{ term: role, value, role }, ...this.details.filter((row) => row.role !== role)];
  }
}

export class Picture {
  /**
   * @param {SVGSVGElement} svg
   * @param {string} note
   * @param {boolean} sideways
   * @param {string} [path] for an inner picture: its own, and that of each box
   * @param {(box: number) => string} [pathOf]
   */
  constructor(svg, note, sideways, path = "", pathOf) {
    const all = (/** @type {string} */ selector) =>
      /** @type {SVGGElement[]} */ ([...svg.querySelectorAll(selector)]);
    this.svg = svg;
    this.untouched = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
    this.sizing = svg.getAttribute("style") ?? "";
    this.note = note;
    this.sideways = sideways;
    this.width = svg.viewBox.baseVal.width;
    this.height = svg.viewBox.baseVal.height;
    this.outlines = all(OUTLINES);
    this.boxes = all(BOXES).map((element) => new Box(element));
    if (pathOf) this.boxes.forEach((box, number) => box.locate(pathOf(number), path));
    this.byElement = new Map(this.boxes.map((box) => [/** @type {Element} */ (box.element), box]));
    /** @type {Edge[]} */
    this.edges = all(".gradviz-edge").map((element) => {
      const [tail, end, original = tail] = numbers(element.dataset.ends).map((index) => this.boxes[index]);
      const [source, head] = is(end.element, "duplicate") ? [tail, original] : [original, end];
      const edge = { element, tail, end, source, head };
      for (const start of new Set([tail, source])) start.out.push(edge);
      for (const stop of new Set([end, head])) stop.into.push(edge);
      element.ariaHidden = "true";
      return edge;
    });
    // In reading order. The boxes of one row have centres within a pixel of each other.
    const [along, across] = /** @type {("x" | "y")[]} */ (sideways ? ["x", "y"] : ["y", "x"]);
    this.stops = this.boxes
      .filter((box) => !is(box.element, "dot"))
      .sort((a, b) => (Math.abs(a[along] - b[along]) > 4 ? a[along] - b[along] : a[across] - b[across]))
      .sort((a, b) => a.inset.localeCompare(b.inset));

    // An image has no parts that a screen reader can reach.
    assign(svg, { role: "group", tabindex: -1 });
    this.stops.forEach(prepare);
    this.enterAt(this.stops[0]);
  }

  /** @param {EventTarget | null} target */
  boxAt(target) {
    const group = target instanceof Element && target.closest(".gradviz-node,.gradviz-duplicate");
    return group ? this.byElement.get(group) : undefined;
  }

  /**
   * The picture is one tab stop.
   * @param {Box | undefined} box
   */
  enterAt(box) {
    if (!box) return;
    this.svg.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    box.element.tabIndex = 0;
  }
}

/** @param {Box} box */
function prepare(box) {
  /** @type {(word: string, boxes: Box[]) => string} */
  const list = (word, boxes) => {
    const names = [...new Set(boxes.map((other) => other.name || "a repeat's next step"))];
    return names.length
      ? `${word} ${names.slice(0, 8).join(", ")}${names.length > 8 ? " and more" : ""}`
      : "";
  };
  const description = [
    box.inset && `In inset ${box.inset}`,
    ...box.letters.map((letter) => `Inset ${letter} shows what it holds`),
    box.opens && "Folded: Enter opens it",
    ...box.details.map(rowOf),
    list(
      "From",
      box.into.map((edge) => edge.tail),
    ),
    list(
      "To",
      box.out.map((edge) => edge.head),
    ),
  ];
  box.element.querySelector("title")?.remove(); // the card shows it
  for (const text of box.element.querySelectorAll("text")) text.after(" "); // or its labels read as one word
  assign(box.element, {
    role: "button",
    tabindex: -1,
    "aria-label": box.labels.join(", "),
    "aria-description": description.filter(Boolean).join(". "),
  });
  // A mark on every layer of a model would be noise.
  if (box.opens && !is(box.element, "layer") && !box.letters.length) {
    const baseline = Number(box.element.querySelector("text")?.getAttribute("y"));
    const d = `M${box.x + box.width / 2 - 7.5},${baseline - 8}l4.5,3.5-4.5,3.5z`;
    box.element.append(makeShape("path", { class: "gradviz-opens", d }));
  }
}
