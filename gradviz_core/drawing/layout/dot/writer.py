"""A scene as DOT, to be laid out. Sizes are fixed, so the layout is the same with and without the text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import lru_cache
from itertools import pairwise

from graphviz.quoting import quote

from ...scene.parts import LABEL_HEIGHT, Scene, wrapped
from ...scene.ranks import arguments_of, left_to_right, spine, stacking
from . import dot_style

_RANKDIR = {"down": "TB", "up": "BT", "right": "LR", "left": "RL"}
_ENTRANCE = {"down": "n", "up": "s", "right": "w", "left": "e"}
OUTLINE_MARGIN = 8
# Lining boxes up takes quadratic time. Past this many they are only packed.
_MOST_STRAIGHTENED = 600
_quoted = lru_cache(maxsize=1024, typed=True)(quote)  # typed: graphviz marks plain text by its class


def _statement(subject: str, attributes: Mapping[str, str]) -> str:
    listed = " ".join(f"{name}={_quoted(value)}" for name, value in sorted(attributes.items()))
    return f"\t{subject} [{listed}]\n" if listed else f"\t{subject}\n"


def to_dot(
    scene: Scene,
    direction: str,
    *,
    styled: bool = False,
    simple: bool = False,
    ranks: Sequence[int] = (),
    ordered: Set[int] = frozenset(),
    with_ports: Set[int] = frozenset(),
) -> str:
    """``styled`` adds text and colours. ``simple`` is quicker and sturdier.

    Graphviz is asked to keep the arguments of the ``ordered`` boxes in order. Those ``with_ports`` take them
    at fixed places, even if edges must cross for that. ``ranks``, counted up from the outputs, fix each
    box's row.
    """
    # Graphviz gives edge labels ranks of their own, which already keeps the boxes apart.
    is_labelled = any(edge.labels for edge in scene.edges)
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
    arguments = {head: edges for head, edges in arguments_of(scene).items() if head in with_ports}
    ports = {
        edge: f":p{at}:{_ENTRANCE[direction]}"
        for edges in arguments.values()
        for at, edge in enumerate(edges)
    }
    # An edge into a stacked outline passes a point at its top, or Graphviz would lead it round the outside.
    is_upright = direction in ("down", "up")
    stacked = stacking(scene) if is_upright and not styled else {}
    if ranks:
        stacked = {
            at: [box for box in boxes if ranks[box] < ranks[scene.edges[at].tail]]
            for at, boxes in stacked.items()
            if ranks[scene.edges[at].tail] - ranks[scene.edges[at].head] > 1
        }
    # Graphviz starts from the order in which the boxes are written, and keeps it if no edges cross.
    for index, edge_nr in left_to_right(scene):
        if edge_nr in stacked:
            held[scene.boxes[scene.edges[edge_nr].head].outline].append(
                f"\tw{edge_nr} [shape=point width=0.01]\n"
            )
        if index is None:
            continue
        box = scene.boxes[index]
        if styled:
            held[box.outline].append(_statement(f"n{index}", dot_style.of_box(box, scene)))
        else:
            width, height = dot_style.inches(box.size)
            label = (
                dot_style.ports(len(arguments[index]), box.size, is_upright) if index in arguments else '""'
            )
            held[box.outline].append(f"\tn{index} [width={width} height={height} label={label}]\n")
    for index, outline in reversed(list(enumerate(scene.outlines))):
        label = dot_style.fixed_label(
            (outline.label,), (outline.label.width, LABEL_HEIGHT - 4), scene, styled
        )
        look = {"label": label, "labeljust": "l", "margin": str(OUTLINE_MARGIN)}
        look["labelloc"] = "b" if direction == "up" else "t"  # it turns with the picture
        look |= dot_style.of_outline(outline, scene) if styled else {}
        body = "".join([_statement("graph", look), *held[index]])
        held[outline.parent].insert(0, f"\tsubgraph cluster{index} {{\n{body}\t}}\n")
    parts += held[None]

    straight = spine(scene)
    for index, edge in enumerate(scene.edges):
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
        # With every edge at its least length, Graphviz has no better ranks to find.
        if ranks and (length := ranks[tail] - ranks[head] - (index in stacked)) > 1:
            look["minlen"] = str(length)
        if edge.labels:
            look["label"] = dot_style.of_edge_label(edge.labels, scene, styled)
        if index not in stacked:
            parts.append(_statement(f"n{tail} -> n{head}{ports.get(index, '')}", look))
            continue
        upper = {**look, "dir": "back" if scene.backward else "none", "weight": "30"}
        lower = {"id": f"f{index}", "dir": "none" if scene.backward else "forward", "weight": look["weight"]}
        parts += [
            _statement(f"n{tail} -> w{index}", upper),
            _statement(f"w{index} -> n{head}{ports.get(index, '')}", lower),
        ]
        parts += [f"\tn{tail} -> n{below} [style=invis weight=0]\n" for below in stacked[index]]
    return "".join([*parts, *_ordering(scene, ordered, ranks), *_joining(scene, ranks), "}\n"])


def _joining(scene: Scene, ranks: Sequence[int]) -> Iterator[str]:
    """Unseen edges between the parts of a scene, since Graphviz would begin each at the first rank."""
    neighbours = defaultdict(set)
    for edge in scene.edges if ranks else ():
        neighbours[edge.tail].add(edge.head)
        neighbours[edge.head].add(edge.tail)
    seen, by_rank = set[int](), dict[int, int]()
    for top in sorted(range(len(ranks)), key=lambda box: -ranks[box]):
        if top in seen:
            continue
        if seen:
            rank = min((rank for rank in by_rank if rank > ranks[top]), default=ranks[top])
            yield f"\tn{by_rank[rank]} -> n{top} [style=invis minlen={rank - ranks[top]}]\n"
        seen.add(top)
        for box in (part := [top]):
            by_rank[ranks[box]] = box
            part += sorted(neighbours[box] - seen)
            seen |= neighbours[box]


def _ordering(scene: Scene, heads: Set[int], ranks: Sequence[int]) -> Iterator[str]:
    """An edge within a rank runs from left to right. "ordering" is second best: it may only bend edges."""
    uses, arguments = Counter(edge.tail for edge in scene.edges if edge.kind == "flow"), arguments_of(scene)
    for head in sorted(heads):
        tails = [scene.edges[edge].tail for edge in arguments[head]]
        is_row = not ranks or len({ranks[tail] for tail in tails}) == 1
        if is_row and all(
            uses[tail] == 1 and scene.boxes[tail].outline == scene.boxes[head].outline for tail in tails
        ):
            yield from (f"\tn{a} -> n{b} [style=invis minlen=0]\n" for a, b in pairwise(tails))
        else:
            yield f"\tn{head} [ordering=in]\n"
