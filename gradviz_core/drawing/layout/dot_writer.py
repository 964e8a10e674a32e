"""A scene as DOT, to be laid out. Sizes are fixed, so the layout is the same with and without the text."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from graphviz.quoting import quote

from ..scene.model import LINE_HEIGHT, Scene, wrapped
from ..scene.ranks import spine, stacking
from . import dot_style

_RANKDIR = {"down": "TB", "up": "BT", "right": "LR", "left": "RL"}
OUTLINE_MARGIN = 8
# Lining boxes up takes quadratic time. Past this many they are only packed.
_MOST_STRAIGHTENED = 600
_quoted = lru_cache(maxsize=1024, typed=True)(quote)  # typed: graphviz marks plain text by its class


def _statement(subject: str, attributes: Mapping[str, str]) -> str:
    listed = " ".join(f"{name}={_quoted(value)}" for name, value in sorted(attributes.items()))
    return f"\t{subject} [{listed}]\n" if listed else f"\t{subject}\n"


def argument_order(scene: Scene) -> range:
    return range(len(scene.edges))


def to_dot(
    scene: Scene,
    direction: str,
    *,
    styled: bool = False,
    simple: bool = False,
) -> str:
    """``styled`` adds text and colours. ``simple`` is quicker and sturdier."""
    # Graphviz gives edge labels ranks of their own, which already keeps the boxes apart.
    is_labelled = any(edge.lines for edge in scene.edges)
    ranksep = ("0.2" if scene.compact else "0.3") if is_labelled else ("0.26" if scene.compact else "0.36")
    attributes = {
        "rankdir": _RANKDIR[direction],
        "nodesep": "0.2" if scene.compact else "0.25",
        "ranksep": ranksep,
    }
    if scene.outlines:
        attributes["newrank"] = "true"
    if styled and scene.footer:
        attributes |= {
            "label": dot_style.text_label(wrapped(scene.footer, 500), scene),
            "fontname": "monospace",
        }
    if simple:
        attributes |= {"splines": "line", "nslimit": "2", "mclimit": "0.2"}
    if len(scene.boxes) > _MOST_STRAIGHTENED:
        attributes["nslimit"] = "0"
    parts = ["digraph {\n", _statement("graph", attributes), dot_style.DEFAULTS]

    held: dict[int | None, list[str]] = defaultdict(list)
    for index, box in enumerate(scene.boxes):
        if styled:
            held[box.outline].append(_statement(f"n{index}", dot_style.of_box(box, scene)))
        else:
            width, height = dot_style.inches(box.size)
            held[box.outline].append(f'\tn{index} [width={width} height={height} label=""]\n')
    # An edge into a stacked outline passes a point at its top, or Graphviz would lead it round the outside.
    stacked = stacking(scene) if direction in ("down", "up") and not styled else {}
    for index in stacked:
        held[scene.boxes[scene.edges[index].head].outline].append(f"\tw{index} [shape=point width=0.01]\n")
    for index, outline in reversed(list(enumerate(scene.outlines))):
        label = dot_style.fixed_label((outline.line,), (outline.line.width, LINE_HEIGHT - 4), scene, styled)
        look = {"label": label, "labeljust": "l", "margin": str(OUTLINE_MARGIN)}
        look["labelloc"] = "b" if direction == "up" else "t"  # it turns with the picture
        look |= dot_style.of_outline(outline, scene) if styled else {}
        body = "".join([_statement("graph", look), *held[index]])
        held[outline.parent].insert(0, f"\tsubgraph cluster{index} {{\n{body}\t}}\n")
    parts += held[None]

    straight = spine(scene)
    # Graphviz keeps the edges into a node in the order in which they are written.
    for index in argument_order(scene):
        edge = scene.edges[index]
        look = {"id": f"e{index}", **(dot_style.of_edge(edge, scene) if styled else {})}
        tail, head = edge.tail, edge.head
        if edge.kind == "saved" or (edge.constant and scene.backward):
            look["dir"] = "none"
        elif (edge.kind == "loop") != (scene.backward and edge.kind != "view" and edge.kind != "detach"):
            look["dir"] = "back"
        if edge.kind == "loop":  # written the way that the step runs, so that it closes no cycle
            tail, head = head, tail
        elif edge.kind == "flow":
            # Saved tensors, at 1, stand aside, and an outline stays compact.
            is_inside = scene.boxes[tail].outline == scene.boxes[head].outline is not None
            look["weight"] = "24" if index in straight else "3" if is_inside else "2"
        if edge.lines:
            look["label"] = dot_style.of_edge_label(edge.lines, scene, styled)
        if index not in stacked:
            parts.append(_statement(f"n{tail} -> n{head}", look))
            continue
        upper = {**look, "dir": "back" if scene.backward else "none", "weight": "30"}
        lower = {"id": f"f{index}", "dir": "none" if scene.backward else "forward", "weight": look["weight"]}
        parts += [_statement(f"n{tail} -> w{index}", upper), _statement(f"w{index} -> n{head}", lower)]
        parts += [f"\tn{tail} -> n{below} [style=invis weight=0]\n" for below in stacked[index]]
    return "".join([*parts, "}\n"])
