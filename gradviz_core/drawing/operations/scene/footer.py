"""The sentences that only an operation picture has under it."""

from collections.abc import Iterator

from ....config.options import Options
from ....picture.text import counted
from ...folding.derived import Stub
from ...scene.parts import Scene
from ..folding.folded import Folded


def own_sentences(folded: Folded, scene: Scene, options: Options) -> Iterator[str]:
    yield from _folding(folded, options)
    if any(edge.cut for edge in scene.edges):
        yield "No gradient crosses a dashed grey arrow."
    if any(box.role == "duplicate" for box in scene.boxes):
        yield "A box with many long edges is shown again, dashed, at the far end of each."
    is_asked = {"attributes": options.show_attrs, "inputs": options.show_inputs}
    if any(is_asked.values()) and not all(box.is_plain for box in folded.nodes):
        yield f"Folded boxes do not show their {' or '.join(filter(is_asked.get, is_asked))}."


def _folding(folded: Folded, options: Options) -> Iterator[str]:
    nodes = folded.full.nodes
    stubs = sum(isinstance(node, Stub) for node in nodes)
    shown = sum(options.show_saved or node.kind != "saved" for node in nodes) - stubs
    boxes = len(folded.nodes) - stubs
    if shown <= boxes:
        return
    if folded.is_whole:
        yield "AccumulateGrad is folded into each leaf."
        return
    text = f"{shown:,} nodes are folded into {counted(boxes, 'box', 'boxes')}"
    if any(nodes[index].kind == "leaf" for box in folded.nodes if box.kind == "op" for index in box.members):
        text += ", with weights inside the box that uses them"
    yield f"{text}."
    if any(outline.facts.count > 1 for outline in folded.outlines):
        yield "A heavy outline shows one of its steps."
