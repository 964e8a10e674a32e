"""Writing the SVG. It has classes and no ids, so any number of pictures can share a page.

The ``data-`` attributes are for the script. Boxes are numbered in their order, dots and duplicates included.
"""

import math
from html import escape

from ..picture.text import printable
from .layout.geometry import Layout, OutlinePlacement, Point, Route, header_texts
from .path_data import path_data, square_path_data
from .scene.parts import LABEL_HEIGHT, STACK_OFFSET, Box, Label, Outline, Scene, SceneEdge, Style, text_size

_BASELINE = 11.5  # from the top of a line
_ARROW_HALF_WIDTH = 3
_RADIUS = 10
_HATCH = 7
_NOTE_RADIUS = 8
_SMALL = 80  # a box as narrow as this has its text in the middle


def to_svg(scene: Scene, layout: Layout) -> str:
    width, height = math.ceil(layout.width), math.ceil(layout.height)
    outlines = list(zip(scene.outlines, layout.placements, strict=True))
    everything = (*scene.boxes, *scene.legend)
    sizes = (*layout.sizes, *(box.size for box in everything[len(layout.sizes) :]))
    boxes = list(zip(everything, layout.centres, sizes, strict=True))
    noted = [(one.notes, at.left, at.top, at.width) for one, at in outlines if one.notes]
    # Layers can touch, so there a corner would belong to two of them.
    drop = LABEL_HEIGHT * 0.7 * scene.is_model
    noted += ((box.notes, x - w / 2, y - h / 2 + drop, w) for box, (x, y), (w, h) in boxes if box.notes)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="{_classes(*scene.classes)}" width="{width}" '
            f'height="{height}" viewBox="0 0 {width} {height}">',
            *(_outline(outline, placement) for outline, placement in outlines),
            *(_edge(edge, route, scene) for edge, route in zip(scene.edges, layout.routes, strict=True)),
            *(_label_over_edge(outline, placement) for outline, placement in outlines if placement.crossed),
            *(_box(box, centre, size, scene) for box, centre, size in boxes),
            # A box of a model picture has its name at the right.
            *(_note(notes, left + w * (not scene.is_model), top, width) for notes, left, top, w in noted),
            "</svg>",
        ]
    )


def _classes(*names: str) -> str:
    return " ".join(f"gradviz-{name}" for name in names if name)


def _tooltip(text: str) -> str:
    lines = "&#10;".join(escape(printable(line), quote=False) for line in text.split("\n"))
    return f"<title>{lines}</title>" if text else ""


def text_element(lines: tuple[Label, ...], centre: Point, usual: Style = "plain") -> str:
    """The usual style needs no class."""
    width, height = text_size(lines)
    parts = []
    for row, line in enumerate(lines):
        if line.text:
            x = centre[0] - width / 2 if line.style == "attr" else centre[0]
            y = centre[1] - height / 2 + row * LABEL_HEIGHT + _BASELINE
            parts.append(_text(line, x, y, usual))
    return "".join(parts)


def _text(line: Label, x: float, y: float, usual: Style = "plain") -> str:
    more = "" if line.style == usual else f' class="gradviz-{line.style}"'
    more += ' xml:space="preserve"' if "  " in line.text else ""
    return f'<text{more} x="{x:.0f}" y="{y:.0f}">{escape(line.text, False)}</text>'


def _rect(left: float, top: float, width: float, height: float, radius: int) -> str:
    corner = f' rx="{radius}"' if radius else ""
    return f'<rect x="{left:.0f}" y="{top:.0f}" width="{width:.0f}" height="{height:.0f}"{corner}/>'


def _radius(box: Box, scene: Scene) -> int:
    """Shape tells the kinds apart too: tensors are rounder than operations, and derived ones are square."""
    if "sign" in box.variants or (box.heading and box.role == "duplicate"):
        return _RADIUS + 3
    if scene.classic or "derived" in box.variants:
        return 0
    if scene.is_model and box.kind in ("op", "module"):
        return 4
    return {"op": _RADIUS - 4, "module": _RADIUS - 4, "saved": 2}.get(box.kind, _RADIUS + 3)


def _kind_mark(box: Box, left: float, top: float, width: float, height: float) -> list[str]:
    """A folded box has a spine, and a saved tensor a turned corner."""
    paths = {
        "module": f"M{round(left) + 5},{top:.0f}v{height:.0f}",
        "saved": f"M{round(left) + width - 8:.0f},{top:.0f}l8,8h-8z",
    }
    return [f'<path d="{paths[box.kind]}"/>'] if box.kind in paths else []


def _hatching(left: int, top: int, width: int, height: int) -> str:
    """Label by line, since a pattern would need an id."""
    x, y, parts = 0, 0, []
    for reach in range(_HATCH, width + height - 3, _HATCH):
        start, rise = (
            (max(reach - height, 0), min(reach, height)),
            min(reach, height, width + height - reach, width),
        )
        parts.append(f"m{start[0] - x},{start[1] - y}l{rise}-{rise}")
        x, y = start[0] + rise, start[1] - rise
    return f'<path class="gradviz-hatch" d="M{left},{top}{"".join(parts)}"/>'


def _heading(box: Box, left: float, top: float, width: float, height: float) -> str:
    texts = box.texts(width)
    if box.kind not in ("op", "module") or box.role == "duplicate" or width < _SMALL:
        left += (width - box.size_within(width)[0]) / 2
    if "sign" in box.variants:
        texts, left = [texts[0]._replace(x=0)], left + (width - texts[0].line.width) / 2
    top += (height - (1 + max((text.row for text in texts), default=0)) * LABEL_HEIGHT) / 2
    return "".join(
        _text(
            line, left + width - x if line.style == "name" else left + x, top + row * LABEL_HEIGHT + _BASELINE
        )
        for line, row, x in texts
    )


def _box(box: Box, centre: Point, size: tuple[int, int], scene: Scene) -> str:
    (x, y), (width, height) = centre, size
    if box.role == "dot":
        return f'<g class="gradviz-dot">{_rect(x - 4, y - 4, 8, 8, 4)}</g>'
    radius = min(_radius(box, scene), height // 2)
    stack = STACK_OFFSET if "stacked" in box.variants else 0
    left, top = x - width / 2, y - height / 2
    if not box.heading:
        width, height = width - stack, height - stack
    rects = [_rect(left + shift, top + shift, width, height, radius) for shift in dict.fromkeys([stack, 0])]
    rects += [] if scene.classic or scene.is_model else _kind_mark(box, left, top, width, height)
    if "frozen" in box.variants:
        rects.append(_hatching(round(left) + 2, round(top) + 2, width - 4, height - 4))
    data = {"rows": " ".join(map(str, box.rows)), "step": box.step, "inside": box.inner_picture}
    more = "".join(f' data-{key}="{value}"' for key, value in data.items() if value not in ("", None))
    middle = left + width / 2, top + height / 2
    text = _heading(box, left, top, width, height) if box.heading else text_element(box.labels, middle)
    classes = _classes(*box.classes)
    return f'<g class="{classes}"{more}>{_tooltip(box.tooltip)}{"".join(rects)}{text}</g>'


def _outline(outline: Outline, placement: OutlinePlacement) -> str:
    rect = _rect(placement.left, placement.top, placement.width, placement.height, _RADIUS)
    label = (
        "" if placement.crossed or not placement.label else text_element((outline.label,), placement.label)
    )
    for line, (left, top, right, bottom), is_badge in (
        header_texts(placement.header, placement.extent) if placement.header else ()
    ):
        text = _text(line, (left + right) / 2, top + 10 + 2 * is_badge)
        badge = f'<g class="gradviz-badge">{_rect(left, top, right - left, bottom - top, 8)}{text}</g>'
        label += badge if is_badge else text
    return f'<g class="{_classes(*outline.classes)}">{rect}{label}</g>'


def _note(numbers: tuple[int, ...], x: float, y: float, page_width: int) -> str:
    """On a border, and all of it inside the picture."""
    line = Label(",".join(map(str, numbers)), "heading")
    half = max(_NOTE_RADIUS, line.width // 2 + 3)
    x, y = min(max(x, half), page_width - half), max(y + 1, _NOTE_RADIUS)
    pill = _rect(x - half, y - _NOTE_RADIUS, 2 * half, 2 * _NOTE_RADIUS, _NOTE_RADIUS)
    return f'<g class="gradviz-number">{pill}{_text(line, x, y + 4)}</g>'


def _label_over_edge(outline: Outline, placement: OutlinePlacement) -> str:
    assert placement.label
    (x, y), width = placement.label, outline.label.width
    patch = _rect(x - width / 2, y - LABEL_HEIGHT / 2, width, LABEL_HEIGHT, 0)
    return f'<g class="gradviz-patch">{patch}{text_element((outline.label,), placement.label)}</g>'


def _arrowhead(base: Point, tip: Point) -> str:
    """From where the path ends, which is on a whole pixel."""
    x, y, along_x, along_y = round(base[0]), round(base[1]), tip[0] - base[0], tip[1] - base[1]
    scale = _ARROW_HALF_WIDTH / (math.hypot(along_x, along_y) or 1)
    dx, dy = round(along_y * scale), round(-along_x * scale)
    return f'<polygon points="{x + dx},{y + dy} {x + along_x:.0f},{y + along_y:.0f} {x - dx},{y - dy}"/>'


def _edge(edge: SceneEdge, route: Route, scene: Scene) -> str:
    data = (square_path_data if route.is_square else path_data)(route.curve) if route.curve else ""
    parts = [_tooltip(edge.tooltip), data and f'<path d="{data}"/>']
    if route.junction:
        parts.append(_rect(route.junction[0] - 3, route.junction[1] - 3, 6, 6, 3))
    if route.tip:
        parts.append(_arrowhead(route.curve[-1], route.tip))
    if route.label:
        parts.append(text_element(edge.labels, route.label, usual="detail"))
    classes = _classes(*scene.classes_of(edge))
    ends = " ".join(str(end) for end in (edge.tail, edge.head, edge.original) if end is not None)
    return f'<g class="{classes}" data-ends="{ends}">{"".join(parts)}</g>'
