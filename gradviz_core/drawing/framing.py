"""The SVG of a whole figure: its title, its overview, each inset in its frame, and the legend.

Boxes are numbered through all of them. A figure with insets also says how to stack them in a narrow column:
``data-stacked`` has the view box for that, or how far a part then moves.
"""

import math
from collections.abc import Iterator, Sequence

from .layout.columns import GAP, Bands, PartPlace, in_columns, stacked
from .layout.geometry import Layout
from .layout.legend import with_legend
from .measures import LABEL_HEIGHT, LETTER
from .scene.labels import Label, wrapped
from .scene.parts import InsetFrame, Scene
from .svg import elements, letter_element, rect_element, text_at, tooltip_element, wrapped_in_svg

FRAME_PADDING = 4
_HEADER, _INDENT, _STROKE = 30, 10, 1
_TITLE_ROW, _UNDER_TITLE = 20, 10
_LEAST_TITLE = 480  # px, before its numbers wrap

Drawn = tuple[Scene, Layout]
_Row = Sequence[Label]  # of a title


def framed_size(frame: InsetFrame, layout: Layout) -> tuple[int, int]:
    name, count, *remarks = _frame_labels(frame)
    header = (
        LETTER
        + 6
        + max([name.width + count.width + GAP, *(remark.width for remark in remarks)])
        + 2 * _INDENT
    )
    width = max(math.ceil(layout.width) + 2 * FRAME_PADDING, header)
    return width, math.ceil(layout.height) + _header_height(frame) + FRAME_PADDING


def title_height(scene: Scene, width: float) -> int:
    return _height_of(_title_rows(scene, width))


def figure_svg(parts: Sequence[Drawn], frames: Sequence[InsetFrame], bands: Bands) -> str:
    """Give the SVG of an overview, which is the first part, and of its insets."""
    if frames:
        return _with_insets(parts, frames, bands)
    scene, layout = parts[0]
    rows = _title_rows(scene, layout.width)
    width, top = max(math.ceil(layout.width), _width_of(rows)), _height_of(rows)
    body = [
        *_group("title", _title(rows, width / 2)),
        *elements(scene, _centred(layout, PartPlace(0, top, width, 0))),
    ]
    return wrapped_in_svg(scene, body, width, top + math.ceil(layout.height))


def _with_insets(parts: Sequence[Drawn], frames: Sequence[InsetFrame], bands: Bands) -> str:
    scene, layout = parts[0]
    sizes = [(math.ceil(layout.width), math.ceil(layout.height))]
    sizes += (framed_size(frame, inner) for frame, (_, inner) in zip(frames, parts[1:], strict=True))
    wide = in_columns(sizes, bands)
    rows = _title_rows(scene, stacked(wide.places).width)
    legend = with_legend([key.size for key in scene.legend], Layout(stacked(wide.places).width, 0, (), ()))
    least, under = max(_width_of(rows), math.ceil(legend.width)), math.ceil(legend.height) + _STROKE
    width, top = max(wide.width + 2 * _STROKE, least), _height_of(rows) + _STROKE
    left = (width - wide.width) // 2
    places = [place._replace(left=place.left + left, top=place.top + top) for place in wide.places]

    narrow, middle = stacked(places), places[0].left + places[0].width // 2
    narrow_width, aside = max(narrow.width + 2 * _STROKE, least), middle - width // 2
    view = f"{middle - narrow_width // 2} 0 {narrow_width} {top + narrow.height + under}"
    keys = Scene((), (), is_model=True, legend=scene.legend)
    body = [
        *_group("title", _title(rows, width / 2), (aside, 0)),
        *elements(scene, _centred(layout, places[0]), with_legend=False),
        f'<g class="gradviz-insets" data-stacked="{view}">',
        *_insets(parts, frames, places, narrow.places),
        "</g>",
        *_group(
            "legend",
            elements(keys, _centred(legend, PartPlace(0, top + wide.height, width, 0))),
            (aside, narrow.height - wide.height),
        ),
    ]
    return wrapped_in_svg(scene, body, width, top + wide.height + under)


def _insets(
    parts: Sequence[Drawn],
    frames: Sequence[InsetFrame],
    places: Sequence[PartPlace],
    narrow: Sequence[PartPlace],
) -> Iterator[str]:
    first_box = len(parts[0][0].boxes)
    for (scene, layout), frame, place, moved in zip(parts[1:], frames, places[1:], narrow[1:], strict=True):
        inside = elements(scene, _centred(layout, place, _header_height(frame)), first_box=first_box)
        yield from _group(
            "inset", [_frame(frame, place), *inside], (moved.left - place.left, moved.top - place.top)
        )
        first_box += len(scene.boxes)


def _group(name: str, inside: Sequence[str], move: tuple[int, int] | None = None) -> Iterator[str]:
    if inside:
        data = f' data-stacked="{move[0]} {move[1]}"' if move else ""
        yield from (f'<g class="gradviz-{name}"{data}>', *inside, "</g>")


def _centred(layout: Layout, place: PartPlace, below: int = 0) -> Layout:
    left, top = place.left + (place.width - math.ceil(layout.width)) // 2, place.top + below
    return layout.moved(lambda point: (point[0] + left, point[1] + top)) if left or top else layout


def _title_rows(scene: Scene, width: float) -> list[_Row]:
    if not (title := scene.title):
        return []
    room = max(width - 8, _LEAST_TITLE)
    rows = list(wrapped([title.text], room * 0.8, style="large"))
    numbers: list[str] = []
    for number in title.numbers:
        if numbers and Label(f"{numbers[-1]} · {number}", "detail").width <= room:
            numbers[-1] += f" · {number}"
        else:
            numbers.append(number)
    rows += (Label(text, "detail") for text in numbers)
    is_across = any(box.set_width for box in scene.boxes)  # where height is what is short
    return [rows] if is_across and len(rows) == 2 and _width_of([rows]) <= width else [[row] for row in rows]


def _width_of(rows: Sequence[_Row]) -> int:
    return max((sum(label.width + 8 for label in row) for row in rows), default=0)


def _height_of(rows: Sequence[_Row]) -> int:
    return sum(map(_row_height, rows)) + _UNDER_TITLE if rows else 0


def _row_height(row: _Row) -> int:
    return _TITLE_ROW if row[0].style == "large" else LABEL_HEIGHT


def _title(rows: Sequence[_Row], middle: float) -> list[str]:
    texts, y = [], -4
    for row in rows:
        left, y = middle - _width_of([row]) / 2, y + _row_height(row)
        for label in row:
            texts.append(text_at(label, left + label.width / 2 + 4, y))
            left += label.width + 8
    return texts


def _frame_labels(frame: InsetFrame) -> list[Label]:
    return [
        Label(frame.name, "heading"),
        Label(frame.counts, "name"),
        *(Label(text, "detail") for text in frame.remarks),
    ]


def _header_height(frame: InsetFrame) -> int:
    return _HEADER + LABEL_HEIGHT * len(frame.remarks)


def _frame(frame: InsetFrame, place: PartPlace) -> str:
    name, count, *remarks = _frame_labels(frame)
    left, baseline = place.left + _INDENT + LETTER + 6, place.top + 20
    texts = [
        text_at(name, left, baseline),
        text_at(count, place.left + place.width - _INDENT, baseline) if count.text else "",
        *(text_at(remark, left, baseline + row * LABEL_HEIGHT) for row, remark in enumerate(remarks, 1)),
    ]
    letter = letter_element(frame.letter, (place.left + _INDENT + LETTER / 2, baseline - 4))
    rows = {"module": frame.path, "class": frame.class_name}
    tooltip = tooltip_element([f"{term}: {value}" for term, value in rows.items() if value])
    classes = " ".join(f"gradviz-{name}" for name in ("surround", *frame.variants))
    return f'<g class="{classes}">{tooltip}{rect_element(*place, 10)}{"".join(texts)}{letter}</g>'
