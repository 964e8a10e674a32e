// The picture on show as a file. Its look goes into attributes, which every SVG viewer reads.

import { assign, iconButton, make, makeShape } from "./controls.js";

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
// For the note, as in drawing/scene/labels.py.
const CELL = 7.32;
const LINE = 15;
const LEAST_COLUMNS = 44;

/** @param {Stage} stage */
function fileOf({ picture, view }) {
  const { note } = picture;
  const svg = /** @type {SVGSVGElement} */ (picture.untouched.cloneNode(true));
  const { width, height } = svg.viewBox.baseVal;
  const columns = Math.max(Math.floor(width / CELL), LEAST_COLUMNS);
  const lines = note.match(new RegExp(`\\S.{0,${columns - 1}}(?= |$)|\\S+`, "g")) ?? [];
  const wide = Math.ceil(Math.max(width, ...lines.map((line) => line.length * CELL + 8)));
  const tall = height + (lines.length && lines.length * LINE + 12);
  const left = (width - wide) / 2;
  svg.append(
    ...lines.map((line, row) =>
      makeShape("text", { class: "gradviz-detail", x: width / 2, y: height + 18 + row * LINE }, line),
    ),
  );

  view.append(svg); // only in the page does it have the site's colours
  const looks = [...svg.querySelectorAll("rect,path,polygon,text,.gradviz-maths")].map((shape) => {
    const style = getComputedStyle(shape);
    const names = shape.matches("text,tspan") ? [...PAINT, ...TYPE] : PAINT;
    return { shape, look: Object.fromEntries(names.map((name) => [name, style.getPropertyValue(name)])) };
  });
  const fill = getComputedStyle(svg).floodColor;
  svg.remove();

  for (const { shape, look } of looks) assign(shape, look);
  svg.prepend(makeShape("rect", { x: left, width: wide, height: tall, fill }));
  for (const name of ["style", "tabindex"]) svg.removeAttribute(name);
  assign(svg, { role: "img", width: wide, height: tall, viewBox: `${left} 0 ${wide} ${tall}` });
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
}

/** @param {Stage} stage */
export function addDownload(stage) {
  return iconButton("download", "Download as SVG", () => {
    const href = URL.createObjectURL(fileOf(stage));
    const { isModule, path, parent, box } = stage.sheet;
    const part = !isModule && parent?.picture.boxes[box].name;
    const name = [stage.root.closest("figure")?.id || "autograd-graph", path, part].filter(Boolean).join("-");
    make("a", "file", { href, download: `${name.replace(/[^\p{L}\p{N}_.-]+/gu, "-")}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
