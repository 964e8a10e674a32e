// The figure on show as a file: all its panels, and the texts that belong to it. Its look goes into attributes,
// which every SVG viewer reads.

import { assign, iconButton, make, makeShape } from "./controls.js";
import { stagesIn } from "./stage.js";

/** @import { Stage } from "./stage.js" */

const PAINT = [
  "fill",
  "fill-opacity",
  "opacity",
  "stroke",
  "stroke-dasharray",
  "stroke-opacity",
  "stroke-width",
];
const TYPE = ["font-family", "font-size", "font-style", "font-weight", "paint-order", "text-anchor"];
// For the texts, as in drawing/scene/labels.py.
const CELL = 7.32;
const LINE = 15;
const LEAST_WIDTH = 330;
const PANEL_GAP = 16;

/**
 * Adds the text in centred lines from `top` on, and gives where it ends.
 * @type {(svg: Element, text: string, kind: string, room: {left: number, width: number}, top: number) => number}
 */
function write(svg, text, kind, { left, width }, top) {
  const most = Math.floor((width - 8) / CELL);
  const lines = text.match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{${most}}`, "gu")) ?? [];
  const place = (/** @type {number} */ row) => ({ x: left + width / 2, y: top + 18 + row * LINE });
  svg.append(
    ...lines.map((line, row) => makeShape("text", { class: `gradviz-${kind}`, ...place(row) }, line)),
  );
  return lines.length ? top + lines.length * LINE + 10 : top;
}

/**
 * Gives the pictures in a row, or if they run sideways in a column, each between its title and its footer.
 * @param {Stage[]} panels
 */
function joinedPictures(panels) {
  const svg = makeShape("svg", { class: "gradviz-graph", role: "img" });
  let [left, start, wide, tall] = [0, 0, 0, 0];
  for (const { root, picture, sheet, sideways } of panels) {
    const copy = /** @type {SVGSVGElement} */ (picture.untouched.cloneNode(true));
    const { width, height } = copy.viewBox.baseVal;
    const room = { left, width: Math.max(width, LEAST_WIDTH) };
    const title = root.closest(".gradviz-panel")?.firstElementChild?.textContent;
    const heading = title ? [title, ...(sheet.parent ? [sheet.title] : [])].join(": ") : "";
    const top = write(svg, heading, "heading", room, start);
    const transform = `translate(${left + (room.width - width) / 2} ${top})`;
    const part = makeShape("g", { class: `${copy.classList}`, transform });
    part.append(...copy.childNodes);
    svg.append(part);
    svg.ariaLabel ??= copy.ariaLabel;
    wide = Math.max(wide, left + room.width);
    tall = Math.max(tall, write(svg, picture.note, "detail", room, top + height));
    if (sideways) start = tall + PANEL_GAP;
    else left = wide + PANEL_GAP;
  }
  return { svg, width: wide, bottom: tall };
}

/** @param {Stage} stage */
function fileOf({ figure, view }) {
  const panels = stagesIn(figure);
  const { svg, width, bottom } = joinedPictures(panels);
  /** @type {(selector: string, kind: string) => string[][]} */
  const texts = (selector, kind) =>
    [...figure.querySelectorAll(selector)].map((part, at) => [
      (part.matches("li") ? `${at + 1}. ` : "") + part.textContent.replace(/\s+/g, " "),
      kind,
    ]);
  const height = [
    ...texts("p:is(.gradviz-raised, .gradviz-outdated)", "invalid"),
    ...texts(":scope > .gradviz-notes", "detail"),
    // Only a main picture has the notes' numbers.
    ...(panels.some(({ sheet }) => !sheet.parent) ? texts("li.gradviz-note", "setting") : []),
  ].reduce((top, [text, kind]) => write(svg, text, kind, { left: 0, width }, top), bottom);

  view.append(svg); // only in the page does it have the site's colours
  const looks = [...svg.querySelectorAll("rect,path,polygon,text,.gradviz-maths")].map((shape) => {
    const style = getComputedStyle(shape);
    const names = shape.matches("text,tspan") ? [...PAINT, ...TYPE] : PAINT;
    return { shape, look: Object.fromEntries(names.map((name) => [name, style.getPropertyValue(name)])) };
  });
  const fill = getComputedStyle(svg).floodColor;
  svg.remove();

  for (const { shape, look } of looks) assign(shape, look);
  svg.prepend(makeShape("rect", { width, height, fill }));
  assign(svg, { width, height, viewBox: `0 0 ${width} ${height}` });
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
}

/** @param {Stage} stage */
export function addDownload(stage) {
  return iconButton("download", "Download as SVG", () => {
    const href = URL.createObjectURL(fileOf(stage));
    const { isModule, path, parent, box } = stage.sheet;
    const part = !isModule && parent?.picture.boxes[box].name;
    const name = [stage.figure.id || "autograd-graph", path, part].filter(Boolean).join("-");
    make("a", "file", { href, download: `${name.replace(/[^\p{L}\p{N}_.-]+/gu, "-")}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
