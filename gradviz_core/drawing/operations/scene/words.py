"""The author's words in an operation picture.

Tensors, variables and modules are renamed before any text is made, so each label that names one has the new
name. An operation's name also says what it does, so only the title of its box is replaced.
"""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Node
from ...folding.words import ByPart, Given, Words
from ...scene.labels import Label
from ...scene.parts import Box, Detail, Scene, filled
from ..folding.folded import Folded, FoldedItem, FoldedNode, RegionFacts

_T = TypeVar("_T")
_N = TypeVar("_N", bound=Node)


def _common(values: Iterable[_T | None]) -> _T | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _calls_of(item: FoldedItem) -> list[int]:
    """Give the calls of the module that a box is, or is all of."""
    return [call for step in item.calls for call in step] if item.within or item.facts.fold != "unit" else []


def renamed(folded: Folded, words: Words, options: Options) -> Folded:
    """Give the folded graph with the author's names, and without those of attributes if they are off."""
    if not words.names and options.show_names:
        return folded
    names, by_node = words.names, words.names.by_node(folded.full)

    def node_of(node: _N, index: int) -> _N:
        variables = tuple(
            names.variables[name].text if name in names.variables else name for name in node.variables
        )
        name = by_node[index].text if node.kind != "op" and index in by_node else node.name
        return replace(node, name=name, variables=variables)

    def region_of(facts: RegionFacts, calls: Sequence[int]) -> RegionFacts:
        contents = tuple(
            region_of(part, calls if len(facts.contents) == 1 else ()) for part in facts.contents
        )
        if facts.fold != "module":
            return replace(facts, contents=contents, name=facts.name if options.show_names else "")
        given = _common(map(names.calls.get, calls))
        kind = given.text if given else words.classes.get(facts.kind, facts.kind)
        is_said = not options.show_names or (given and facts.name.lower() == kind.lower())
        return replace(facts, kind=kind, name="" if kind and is_said else facts.name)

    def box_of(box: FoldedNode) -> FoldedNode:
        items = tuple(
            replace(
                item,
                facts=region_of(item.facts, _calls_of(item)),
                within=item.within and region_of(item.within, _calls_of(item)),
            )
            for item in box.items
        )
        return replace(node_of(box, box.members[-1]), items=items)

    return replace(
        folded,
        nodes=tuple(map(box_of, folded.nodes)),
        outlines=tuple(replace(one, facts=region_of(one.facts, one.calls)) for one in folded.outlines),
        full=replace(
            folded.full, nodes=tuple(map(node_of, folded.full.nodes, range(len(folded.full.nodes))))
        ),
    )


def with_words(scene: Scene, folded: Folded, words: Words) -> Scene:
    """Give the scene with its titles and fills. The code's names, as ``folded`` has them, go in tooltips."""
    if not words.names and not words.fills:
        return scene
    names, fills = words.names.by_node(folded.full), words.fills.by_node(folded.full)
    holders, boxes = words.holders.by_node(folded.full), list(scene.boxes)
    for number, box in enumerate(boxes):
        if box.node is None or box.role != "node":
            continue
        items = () if scene.is_unfolded else folded.nodes[box.node].items
        faces = [step[-1] for item in items for step in item.steps] or [box.node]
        calls, face = [call for item in items for call in _calls_of(item)], folded.full.nodes[faces[-1]]
        box = _with_title(box, face, _common(map(names.get, faces)))
        variables = dict.fromkeys([*face.variables, *filter(None, [holders.get(faces[-1])])])
        box = _with_variables(box, variables, words.names)
        if given := _common(map(words.names.calls.get, calls)):
            kinds = dict.fromkeys((folded.full.calls or ())[call].kind for call in calls)
            details = (Detail("class", ", ".join(kinds)), *box.details)
            box = replace(box, details=details, called=(*box.called, *given.names))
        by_variable = next(filter(None, map(words.fills.variables.get, variables)), None)
        fill = _common(map(words.fills.calls.get, calls)) or _common(map(fills.get, faces)) or by_variable
        if fill and box.computes:
            box = replace(box, variants=(*box.variants, *filled(fill)))
        boxes[number] = box
    for edge in scene.edges:  # A copy of an operation's box has its title too.
        copy = edge.tail if boxes[edge.tail].role == "duplicate" else edge.head
        if edge.original is not None and boxes[copy].computes:
            title = Label(boxes[edge.original].labels[0].text, "plain")
            boxes[copy] = replace(boxes[copy], labels=(title, *boxes[copy].labels[1:]))
    outlines = list(scene.outlines)
    for number, outline in enumerate(folded.outlines if outlines else ()):
        variants = outlines[number].variants + filled(_common(map(words.fills.calls.get, outline.calls)))
        outlines[number] = replace(outlines[number], variants=variants)
        if given := _common(map(words.names.calls.get, outline.calls)):
            call = (folded.full.calls or ())[outline.calls[0]]
            details = Detail("class", call.kind), Detail("module", call.name)
            outlines[number] = replace(outlines[number], details=details, called=given.names)
    return replace(scene, boxes=tuple(boxes), outlines=tuple(outlines))


def _with_title(box: Box, face: Node, given: Given | None) -> Box:
    if not given:
        return box
    term = "operation" if face.kind == "op" else "name"
    details = (Detail(term, face.name), *(row for row in box.details if row.role != "name"))
    labels = box.labels
    if face.kind == "op":
        labels = (Label(given.text, labels[0].style), *labels[1:])
    variables = box.variables if face.kind == "op" else (face.name,)
    return replace(
        box, labels=labels, details=details, title_name="", called=given.names, variables=variables
    )


def _with_variables(box: Box, variables: Iterable[str], names: ByPart[Given]) -> Box:
    """Give a box with each variable that has a text, though no value may be shown beside it."""
    for name in variables:
        if given := names.variables.get(name):
            more = () if given.text in box.variables else (Label(given.text, "detail"),)
            box = replace(
                box,
                labels=(*box.labels, *more),
                details=(*box.details, Detail("variable", name)),
                variables=(*box.variables, name),
                called=(*box.called, *given.names),
            )
    return box
