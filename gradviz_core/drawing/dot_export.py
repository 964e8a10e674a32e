"""A scene as DOT with its text and colours, for the user's own Graphviz. The stylesheet gives the colours."""

from collections.abc import Sequence
from html import escape

from msgspec.structs import replace

from ..picture.maths import without_marks
from ..picture.stylesheet import style_of
from .layout.dot.tables import table
from .layout.dot.writer import Looks, to_dot
from .measuring import diagram_of
from .scene.labels import FONT_SIZE, Label, wrapped
from .scene.parts import Box, Scene

_FOOTER_WIDTH = 500


def exported(scene: Scene, direction: str, first_sentences: Sequence[str] = ()) -> str:
    scene = replace(
        scene, boxes=tuple(replace(box, set_width=0) for box in scene.boxes)
    )  # one row for a heading
    style = _Style(scene)
    footer = wrapped([*first_sentences, *(sentence.text for sentence in scene.footer)], _FOOTER_WIDTH)
    looks = Looks(
        boxes=list(map(style.box, scene.boxes)),
        edges=[_stroke(style.of("path", *scene.classes_of(edge))) for edge in scene.edges],
        edge_labels=[style.in_one_cell(edge.labels) for edge in scene.edges],
        outlines=[
            {**_stroke(style.of("rect", *outline.classes), "rounded"), "fontname": "monospace"}
            for outline in scene.outlines
        ],
        outline_labels=[style.in_one_cell([outline.label]) for outline in scene.outlines],
        footer=style.as_table(footer),
    )
    return to_dot(diagram_of(scene), direction, looks=looks)


class _Style:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def of(self, element: str, *classes: str) -> dict[str, str]:
        return style_of(element, frozenset([*self._scene.classes, *classes]))

    def box(self, box: Box) -> dict[str, str]:
        style = self.of("rect", *box.classes)
        if box.role == "dot":
            return {"shape": "point", "color": style["fill"], "label": ""}
        shape = ["filled"] if self._scene.classic or "derived" in box.variants else ["filled", "rounded"]
        labels = box.labels
        if box.heading:
            parts = box.heading.title, box.heading.setting, box.heading.name
            labels = Label(" ".join(filter(None, parts)), "setting"), *labels
        fill = "white" if style["fill"] == "none" else style["fill"]
        return {**_stroke(style, *shape), "fillcolor": fill, "label": self.as_table(labels, *box.classes)}

    def in_one_cell(self, labels: Sequence[Label]) -> str:
        return "<br/>".join(self._text(label) for label in labels if label.text.strip())

    def as_table(self, labels: Sequence[Label], *classes: str) -> str:
        rows = [
            f'<td align="{"left" if label.style == "attr" else "center"}">{self._text(label, *classes)}</td>'
            for label in labels
            if label.text.strip()
        ]
        return table(rows) if rows else ""

    def _text(self, label: Label, *classes: str) -> str:
        style = self.of("text", label.style, *classes)
        # Graphviz expands \N and its kin even here, and takes "]" for the start of a CDATA end.
        text = escape(without_marks(label.text)).replace("\\", "\\\\").replace("]", "&#93;")
        if style["font-weight"] == "bold":
            text = f"<b>{text}</b>"
        return f'<font color="{style["fill"]}" point-size="{FONT_SIZE[label.style]}">{text}</font>'


def _stroke(style: dict[str, str], *shape: str) -> dict[str, str]:
    dashes = ["dashed"] if style.get("stroke-dasharray", "none") != "none" else []
    colour = style.get("stroke") or style["fill"]
    return {"color": colour, "penwidth": style.get("stroke-width", "1"), "style": ",".join([*shape, *dashes])}
