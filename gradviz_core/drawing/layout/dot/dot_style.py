"""DOT attributes for boxes, edges and outlines. Their colours and strokes are read from the stylesheet."""

from html import escape

from ....picture.stylesheet import style_of
from ...scene.parts import FONT_SIZE, Box, Label, Outline, Scene, SceneEdge, text_size

LABEL_GAP = 5  # between an edge and its label
DEFAULTS = (
    "\tnode [shape=box fixedsize=true margin=0 fontname=monospace]\n"
    "\tedge [arrowsize=0.7 fontname=monospace]\n"
)
_PORT_PITCH = 22
_POINTS = 72  # to an inch
_TABLE = '<table border="0" cellspacing="0" cellpadding="0">'


def inches(size: tuple[float, float]) -> tuple[str, str]:
    return f"{size[0] / _POINTS:.4f}", f"{size[1] / _POINTS:.4f}"


def _style(element: str, scene: Scene, *classes: str) -> dict[str, str]:
    return style_of(element, frozenset([*scene.classes, *classes]))


def _stroke(style: dict[str, str], *shape: str) -> dict[str, str]:
    dashes = ["dashed"] if style.get("stroke-dasharray", "none") != "none" else []
    colour = style.get("stroke") or style["fill"]
    return {"color": colour, "penwidth": style.get("stroke-width", "1"), "style": ",".join([*shape, *dashes])}


def of_box(box: Box, scene: Scene) -> dict[str, str]:
    width, height = inches(box.size)
    style, size = _style("rect", scene, *box.classes), {"width": width, "height": height}
    if box.role == "dot":
        return {**size, "shape": "point", "color": style["fill"], "label": ""}
    shape = ["filled"] if scene.classic or "derived" in box.variants else ["filled", "rounded"]
    fill = "white" if style["fill"] == "none" else style["fill"]
    label = text_label(box.all_labels, scene, *box.classes)
    return {**size, **_stroke(style, *shape), "fillcolor": fill, "label": label}


def of_outline(outline: Outline, scene: Scene) -> dict[str, str]:
    return {**_stroke(_style("rect", scene, *outline.classes), "rounded"), "fontname": "monospace"}


def of_edge(edge: SceneEdge, scene: Scene) -> dict[str, str]:
    return _stroke(_style("path", scene, *scene.classes_of(edge)))


def of_edge_label(lines: tuple[Label, ...], scene: Scene, styled: bool) -> str:
    width, height = text_size(lines)
    return fixed_label(lines, (width + 2 * LABEL_GAP, height), scene, styled)


def fixed_label(lines: tuple[Label, ...], size: tuple[int, int], scene: Scene, styled: bool) -> str:
    text = "<br/>".join(_text(line, scene) for line in lines if line.text.strip()) if styled else ""
    return f'<{_TABLE}<tr><td fixedsize="true" width="{size[0]}" height="{size[1]}">{text}</td></tr></table>>'


def ports(count: int, size: tuple[int, int], is_upright: bool) -> str:
    """A blank label as large as its box, with cells "p0" and so on side by side in the middle."""
    across, along = size[:: 1 if is_upright else -1]
    pitch = min(_PORT_PITCH, (across - 6) // count)
    margin = (across - pitch * count) // 2
    cells = [("", margin), *((f' port="p{at}"', pitch) for at in range(count)), ("", margin)]
    sizes = ((port, *(width, along)[:: 1 if is_upright else -1]) for port, width in cells)
    between = "" if is_upright else "</tr><tr>"
    row = between.join(f'<td{port} fixedsize="true" width="{a}" height="{b}"></td>' for port, a, b in sizes)
    return f"<{_TABLE}<tr>{row}</tr></table>>"


def text_label(lines: tuple[Label, ...], scene: Scene, *classes: str) -> str:
    rows = [
        f'<tr><td align="{"left" if line.style == "attr" else "center"}">'
        f"{_text(line, scene, *classes)}</td></tr>"
        for line in lines
        if line.text.strip()
    ]
    return f"<{_TABLE}{''.join(rows)}</table>>" if rows else ""


def _text(line: Label, scene: Scene, *classes: str) -> str:
    style = _style("text", scene, line.style, *classes)
    # Graphviz expands \N and its kin even here, and takes "]" for the start of a CDATA end.
    text = escape(line.text).replace("\\", "\\\\").replace("]", "&#93;")
    text = f"<b>{text}</b>" if style["font-weight"] == "bold" else text
    return f'<font color="{style["fill"]}" point-size="{FONT_SIZE[line.style]}">{text}</font>'
