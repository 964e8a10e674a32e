"""Writing the SVG. It has classes and no ids, so any number of pictures can share a page.

The ``data-`` attributes are for the script. Boxes are numbered in their order, dots and duplicates included.
"""

import math
from collections.abc import Iterator, Sequence
from html import escape
from itertools import count

from ..picture.maths import without_marks
from ..picture.text import printable
from .layout.geometry import Layout, OutlinePlacement, Point, Route, header_extents, moved
from .maths_markup import text_markup
from .measures import LABEL_HEIGHT, LETTER, STACK_OFFSET
from .measuring import header_widths
from .path_data import path_data, square_path_data
from .scene.arrangement import arranged
from .scene.breaking import line_width, narrow_lines
from .scene.labels import Label, Style, size_of
from .scene.parts import Box, Detail, Header, Outline, Scene, SceneEdge

_BASELINE = 11.5  # from the top of a label
_ARROW_HALF_WIDTH = 3
_RADIUS = 10
_HATCH = 7
_NOTE_RADIUS = 8
_SMALL = 80  # a box as narrow as this has its text in the middle


def to_svg(scene: Scene, layout: Layout, *, is_inner: bool = False) -> str:
    body = elements(scene, layout, is_inner=is_inner)
    return wrapped_in_svg(scene, body, math.ceil(layout.width), math.ceil(layout.height))


def wrapped_in_svg(scene: Scene, body: Sequence[str], width: int, height: int) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="{_classes(*scene.classes)}" width="{width}" '
        f'height="{height}" viewBox="0 0 {width} {height}">'
    )
    return "\n".join([head, *body, "</svg>"])


def elements(
    scene: Scene, layout: Layout, *, is_inner: bool = False, first_box: int = 0, with_legend: bool = True
) -> list[str]:
    """Give a scene's elements. Its boxes are numbered from ``first_box``."""
    outlines = list(zip(scene.outlines, layout.placements, strict=True))
    everything = (*scene.boxes, *scene.legend) if with_legend else scene.boxes
    sizes = (*layout.sizes, *(box.size for box in everything[len(layout.sizes) :]))
    boxes = list(zip(everything, layout.centres, sizes, strict=True))
    edges = zip(scene.edges, layout.routes, strict=True)
    notes = _note_places(outlines, boxes, scene.is_model)
    return [
        *(_outline(outline, placement) for outline, placement in outlines),
        *(_edge(edge, route, scene, first_box) for edge, route in edges),
        *(_label_over_edge(outline, placement) for outline, placement in outlines if placement.crossed),
        *(_box(box, centre, size, scene, is_inner) for box, centre, size in boxes),
        *(_note(numbers, corner, math.ceil(layout.width)) for numbers, corner in notes),
    ]


def letter_element(letter: str, centre: Point) -> str:
    """Give an inset's letter in its circle, which is a path so that no rule for a box's face takes it."""
    (x, y), radius = centre, LETTER // 2
    arc = f"a{radius},{radius} 0 1 0"
    circle = f'<path d="M{x - radius:.0f},{y:.0f}{arc} {LETTER},0{arc} -{LETTER},0"/>'
    return f'<g class="gradviz-letter">{circle}{text_at(Label(letter, "plain"), x, y + 4)}</g>'


def text_element(labels: Sequence[Label], centre: Point, usual: Style = "plain") -> str:
    """Give labels one under the other around a point. The usual style needs no class."""
    width, height = size_of(labels)
    parts = []
    for row, label in enumerate(labels):
        if label.text:
            x = centre[0] - width / 2 if label.style == "attr" else centre[0]
            parts.append(text_at(label, x, centre[1] - height / 2 + row * LABEL_HEIGHT + _BASELINE, usual))
    return "".join(parts)


def _classes(*names: str) -> str:
    return " ".join(f"gradviz-{name}" for name in names if name)


def tooltip_element(rows: Sequence[str]) -> str:
    text = "&#10;".join(escape(printable(without_marks(row)), quote=False) for row in rows)
    return f"<title>{text}</title>" if text else ""


def _detail_row(detail: Detail) -> str:
    """Give a row in which the first ": " is where the term ends, which is all that the script goes by."""
    return f"{detail.term.replace(': ', ' ')}: {detail.value}" if detail.term else detail.value


def _roles(details: Sequence[Detail], is_inner: bool) -> str:
    """Give the role of each row up to the last that the script needs.

    Only an inner picture's paths are partial.
    """
    needed = ("got", "sent", "module", "name") if is_inner else ("got", "sent")
    return " ".join(detail.role if detail.role in needed else "-" for detail in details).rstrip(" -")


def text_at(label: Label, x: float, y: float, usual: Style = "plain") -> str:
    more = "" if label.style == usual else f' class="gradviz-{label.style}"'
    if "  " in label.text:
        more += ' xml:space="preserve"'
    return f'<text{more} x="{x:.0f}" y="{y:.0f}">{text_markup(label)}</text>'


def rect_element(left: float, top: float, width: float, height: float, radius: int) -> str:
    corner = f' rx="{radius}"' if radius else ""
    return f'<rect x="{left:.0f}" y="{top:.0f}" width="{width:.0f}" height="{height:.0f}"{corner}/>'


def _radius(box: Box, scene: Scene) -> int:
    """Give the radius of a box's corners. Tensors are the roundest, and derived boxes are square."""
    if "sign" in box.variants or (box.heading and box.role == "duplicate"):
        return _RADIUS + 3
    if scene.classic or "derived" in box.variants:
        return 0
    if scene.is_model and box.computes:
        return 4
    return {"op": _RADIUS - 4, "module": _RADIUS - 4, "saved": 2}.get(box.kind, _RADIUS + 3)


def _kind_mark(box: Box, left: float, top: float, width: float, height: float) -> str:
    """Give the spine of a folded box, or the turned corner of a saved tensor."""
    if box.kind == "module":
        return f'<path d="M{round(left) + 5},{top:.0f}v{height:.0f}"/>'
    return f'<path d="M{round(left) + width - 8:.0f},{top:.0f}l8,8h-8z"/>' if box.kind == "saved" else ""


def _hatching(left: int, top: int, width: int, height: int) -> str:
    """Give the hatching stroke by stroke, since a pattern would need an id."""
    x, y, parts = 0, 0, []
    for reach in range(_HATCH, width + height - 3, _HATCH):
        start_x, start_y = max(reach - height, 0), min(reach, height)
        rise = min(reach, height, width + height - reach, width)
        parts.append(f"m{start_x - x},{start_y - y}l{rise}-{rise}")
        x, y = start_x + rise, start_y - rise
    return f'<path class="gradviz-hatch" d="M{left},{top}{"".join(parts)}"/>'


def _heading(box: Box, left: float, top: float, width: float, height: float) -> str:
    if "sign" in box.variants:
        sign = box.text.labels[0]
        return text_at(sign, left + (width - sign.width) / 2, top + (height - LABEL_HEIGHT) / 2 + _BASELINE)
    arrangement = arranged(box.text, width)
    if not box.computes or box.role == "duplicate" or width < _SMALL:
        left += (width - arrangement.size[0]) / 2
        arrangement = arranged(box.text, arrangement.size[0])
    top += (height - arrangement.rows * LABEL_HEIGHT) / 2 + _BASELINE
    return "".join(
        _in_lines(
            [
                (line, (left + x + (line.width if line.style == "name" else 0), top + row * LABEL_HEIGHT))
                for line, row, x in lines
            ]
        )
        for lines in arrangement.lines
        if lines and lines[0].label.text
    )


def _in_lines(lines: Sequence[tuple[Label, Point]], usual: Style = "plain") -> str:
    """Give one element for the lines of a broken label, so that it still reads as one text."""
    (first, (x, y)), *rest = lines
    more = (f'<tspan x="{x:.0f}" y="{y:.0f}">{text_markup(line)}</tspan>' for line, (x, y) in rest)
    return f"{text_at(first, x, y, usual).removesuffix('</text>')}{''.join(more)}</text>"


def _narrow_label(labels: Sequence[Label], centre: Point) -> str:
    broken = list(map(narrow_lines, labels))
    rows = count(centre[1] - sum(map(len, broken)) * LABEL_HEIGHT / 2 + _BASELINE, LABEL_HEIGHT)
    # The space at a break is not to push its line off the middle.
    return "".join(
        _in_lines(
            [(line, (centre[0] + (line.width - line_width(line)) / 2, next(rows))) for line in lines],
            "detail",
        )
        for lines in broken
    )


def _box(box: Box, centre: Point, size: tuple[int, int], scene: Scene, is_inner: bool) -> str:
    (x, y), (width, height) = centre, size
    if box.role == "dot":
        return f'<g class="gradviz-dot">{rect_element(x - 4, y - 4, 8, 8, 4)}</g>'
    radius = min(_radius(box, scene), height // 2)
    stack = STACK_OFFSET if "stacked" in box.variants else 0
    left, top = x - width / 2, y - height / 2
    if not box.heading:
        width, height = width - stack, height - stack
    shapes = [
        rect_element(left + shift, top + shift, width, height, radius) for shift in dict.fromkeys([stack, 0])
    ]
    if not scene.classic and not scene.is_model:
        shapes.append(_kind_mark(box, left, top, width, height))
    if "frozen" in box.variants:
        shapes.append(_hatching(round(left) + 2, round(top) + 2, width - 4, height - 4))
    data = {
        "rows": " ".join(map(str, box.places.rows)),
        "step": box.places.turn,
        "inside": box.inner_picture,
        "roles": _roles(box.details, is_inner),
    }
    more = "".join(f' data-{key}="{value}"' for key, value in data.items() if value not in ("", None))
    middle = left + width / 2, top + height / 2
    text = _heading(box, left, top, width, height) if box.heading else text_element(box.labels, middle)
    for place, letter in enumerate(box.letters, 1 - len(box.letters)):
        text += letter_element(letter, (left + width + (LETTER + 2) * place - LETTER / 2 - 5, top + 12))
    tooltip = tooltip_element(list(map(_detail_row, box.details)))
    return f'<g class="{_classes(*box.classes)}"{more}>{tooltip}{"".join(shapes)}{text}</g>'


def _outline(outline: Outline, placement: OutlinePlacement) -> str:
    rect = rect_element(placement.left, placement.top, placement.width, placement.height, _RADIUS)
    if placement.label:
        text = "" if placement.crossed else text_element((outline.label,), placement.label)
    else:
        header = outline.narrow_header if placement.is_narrow else outline.header
        text = _header(header, placement) if header else ""
    tooltip = tooltip_element(list(map(_detail_row, outline.details)))
    return f'<g class="{_classes(*outline.classes)}">{tooltip}{rect}{text}</g>'


def _header(header: Header, placement: OutlinePlacement) -> str:
    badge, extents = header_extents(header_widths(header), moved(placement.extent, 0, placement.header_drop))
    parts = []
    if header.badge and badge:
        left, top, right, bottom = badge
        text = text_at(header.badge, (left + right) / 2, top + 12)
        parts.append(
            f'<g class="gradviz-badge">{rect_element(left, top, right - left, bottom - top, 8)}{text}</g>'
        )
    for label, (left, top, right, _) in zip((*header.left, *header.right), extents, strict=True):
        if label.text:
            parts.append(text_at(label, (left + right) / 2, top + 10))
    return "".join(parts)


def _note_places(
    outlines: Sequence[tuple[Outline, OutlinePlacement]],
    boxes: Sequence[tuple[Box, Point, tuple[int, int]]],
    is_model: bool,
) -> Iterator[tuple[tuple[int, ...], Point]]:
    """Give each part's note numbers with their place, which is on the right unless a name is there."""
    for outline, placement in outlines:
        if outline.notes:
            yield outline.notes, (placement.left if is_model else placement.right, placement.top)
    for box, (x, y), (width, height) in boxes:
        if box.notes and is_model:  # layers can touch, so a corner would belong to two of them
            yield box.notes, (x - width / 2, y - height / 2 + LABEL_HEIGHT * 0.7)
        elif box.notes:
            yield box.notes, (x - width / 2 + width, y - height / 2)


def _note(numbers: tuple[int, ...], place: Point, page_width: int) -> str:
    """Give the pill for some notes, on a border and all of it inside the picture."""
    label = Label(",".join(map(str, numbers)), "heading")
    half = max(_NOTE_RADIUS, label.width // 2 + 3)
    x, y = min(max(place[0], half), page_width - half), max(place[1] + 1, _NOTE_RADIUS)
    pill = rect_element(x - half, y - _NOTE_RADIUS, 2 * half, 2 * _NOTE_RADIUS, _NOTE_RADIUS)
    return f'<g class="gradviz-number">{pill}{text_at(label, x, y + 4)}</g>'


def _label_over_edge(outline: Outline, placement: OutlinePlacement) -> str:
    assert placement.label
    (x, y), width = placement.label, outline.label.width
    patch = rect_element(x - width / 2, y - LABEL_HEIGHT / 2, width, LABEL_HEIGHT, 0)
    return f'<g class="gradviz-patch">{patch}{text_element((outline.label,), placement.label)}</g>'


def _arrowhead(base: Point, tip: Point) -> str:
    """Give an arrowhead from where the path ends, which is on a whole pixel."""
    x, y, along_x, along_y = round(base[0]), round(base[1]), tip[0] - base[0], tip[1] - base[1]
    scale = _ARROW_HALF_WIDTH / (math.hypot(along_x, along_y) or 1)
    dx, dy = round(along_y * scale), round(-along_x * scale)
    return f'<polygon points="{x + dx},{y + dy} {x + along_x:.0f},{y + along_y:.0f} {x - dx},{y - dy}"/>'


def _edge(edge: SceneEdge, route: Route, scene: Scene, first_box: int) -> str:
    parts = [tooltip_element(edge.tooltip.split("\n"))]
    if route.curve:
        data = square_path_data(route.curve) if route.is_square else path_data(route.curve)
        parts.append(f'<path d="{data}"/>')
    if route.junction:
        parts.append(rect_element(route.junction[0] - 3, route.junction[1] - 3, 6, 6, 3))
    if route.tip:
        parts.append(_arrowhead(route.curve[-1], route.tip))
    if route.label and route.is_narrow:
        parts.append(_narrow_label(edge.labels, route.label))
    elif route.label:
        parts.append(text_element(edge.labels, route.label, usual="detail"))
    ends = " ".join(str(first_box + end) for end in (edge.tail, edge.head, edge.original) if end is not None)
    return f'<g class="{_classes(*scene.classes_of(edge))}" data-ends="{ends}">{"".join(parts)}</g>'
