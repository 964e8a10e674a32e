"""The panels of a comparison, at one level of detail.

All get operation pictures, or all model pictures. Of the latter, the largest is folded as usual, with the way
to its differences opened first. In the others, a region is open if that one has its units in several boxes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace as replace_options
from graphlib import CycleError
from typing import NamedTuple

from msgspec.structs import replace

from ...config.options import Options
from ...errors import GradvizError
from ...graph import patterns
from ...graph.differences import Differences, differences
from ...graph.model import Graph
from ...graph.variables import with_variables
from ..fit import WIDEST, Fitted, Fitter
from ..folding.naming import shared_start
from ..folding.regions import Region
from ..layout.dot.graphviz_client import GraphvizClient
from ..layout.dot.layout import with_legend
from ..models.folding.detail import ModelChoice, ModelFolding
from ..models.folding.folded import FoldedModel
from ..models.folding.units import ModelUnits
from ..operations.folding.choice import Choice
from ..scene.legend import legend_of
from ..scene.parts import Label
from ..scene.wording import check_recorded
from .marks import MarkedScene, marked, summary
from .steps import Computation, of_nodes, of_units, with_telling_inputs

_NARROWEST = 190  # for the toolbar. The player needs a little more
_HALF, _MOST = 384, 520  # the widest of two that share a column: if they are alike, and if not
_SHRUNK = 860  # which fills a column with text of 10 px
_FRAME = 20


class _Panel(NamedTuple):
    choice: Choice | ModelChoice
    folding: ModelFolding | None
    marked: MarkedScene


class _Side(NamedTuple):
    """Of a comparison of models, before a level of detail is chosen."""

    fitter: Fitter
    folding: ModelFolding
    found: Differences


def fit_panels(
    graphs: Sequence[Graph], options: Options, graphviz: GraphvizClient, widest: int
) -> tuple[list[Fitted], str]:
    """All of one length. Also gives the line that sums up their differences."""
    for graph in graphs:
        check_recorded(graph, options)
    try:
        panels, widest = _Panels(graphs, options, graphviz).best(widest)
    except CycleError:
        raise GradvizError("A graph with a cycle can't be compared. Save it again.") from None
    scenes, steps = [panel.marked.scene for panel in panels], [panel.marked.steps for panel in panels]
    layouts = Fitter(graphviz, options, widest).level_layouts_of(scenes, steps)
    is_upright = options.direction in ("down", "up")
    if options.legend:  # one for all
        everything = replace(scenes[0], boxes=tuple(box for scene in scenes for box in scene.boxes))
        scenes = [replace(scene, legend=legend_of(everything) * (scene is scenes[-1])) for scene in scenes]
        layouts = list(map(with_legend, scenes, layouts))
    fitted, length = [], max(layout.height if is_upright else layout.width for layout in layouts)
    for panel, graph, scene, layout in zip(panels, graphs, scenes, layouts, strict=True):
        title = min(Label(graph.title, "title").width * 1.2, _HALF)  # which does not shrink with the picture
        width = max(layout.width, title, _NARROWEST + 50 * options.show_grads) if is_upright else length
        layout = replace(
            layout.shifted((width - layout.width) / 2 * is_upright, width),
            height=length if is_upright else layout.height,
        )
        fitted.append(Fitted(panel.choice, scene, layout, panel.folding))
    return fitted, summary([graph.title for graph in graphs], [panel.marked for panel in panels])


class _Panels:
    def __init__(self, graphs: Sequence[Graph], options: Options, graphviz: GraphvizClient) -> None:
        self._graphs, self._options, self._graphviz = graphs, options, graphviz
        self._own_options = _for_each(graphs, options)

    def best(self, widest: int) -> tuple[list[_Panel], int]:
        """Also gives the width that they were folded for."""
        fitters = [Fitter(self._graphviz, options, widest) for options in self._own_options]
        if all(
            fitter.is_for_operations(fitter.subject(graph))
            for fitter, graph in zip(fitters, self._graphs, strict=True)
        ):
            return self._of_operations(widest), widest
        # Side by side, unless the differences then stay folded away.
        sides, tried = self._sides(fitters), []
        most = _SHRUNK if widest == WIDEST else widest - _FRAME
        for width in sorted({min(one, most) for one in (_HALF, _MOST, widest - _FRAME, most)}):
            panels, is_enough = self._of_models(sides, width)
            if is_enough:
                return panels, width
            tried.append((panels, width))
        best, width = max(tried, key=lambda one: sum(len(panel.marked.only) for panel in one[0]))
        is_shown = any("only" in box.variants for panel in best for box in panel.marked.scene.boxes)
        is_free = self._options.detail == "auto" and self._options.depth is None
        if is_free and not is_shown and any(panel.marked.is_hiding for panel in best):
            return self._of_models(sides, most, must_open=True)[0], most
        return best, width

    def _differences(self, sides: Sequence[Computation]) -> list[Differences]:
        """Saved tensors differ wherever anything else does, so they count if asked for, or if alone."""
        found = differences([side.steps for side in sides], [side.traits for side in sides])
        is_news = any(
            one.only or one.edges or any(aspects - {"saved"} for aspects in one.changed.values())
            for one in found
        )
        if is_news and not self._options.show_saved and not self._options.show_memory:
            for one in found:
                one.changed = {
                    at: rest for at, aspects in one.changed.items() if (rest := aspects - {"saved"})
                }
        return found

    def _of_operations(self, widest: int) -> list[_Panel]:
        graphs = self._graphs if self._options.show_inputs else with_telling_inputs(self._graphs)
        fitters, choices = [], []
        for graph, options in zip(graphs, self._own_options, strict=True):
            has_inputs = any(node.kind == "input" for node in graph.nodes)
            options = replace_options(options, show_inputs=options.show_inputs or has_inputs)
            fitters.append(Fitter(self._graphviz, options, widest))
            choices.append(fitters[-1].subject(graph).operations)
        sides = [of_nodes(choice.folded.full) for choice in choices]
        panels = []
        for fitter, choice, side, found in zip(
            fitters, choices, sides, self._differences(sides), strict=True
        ):
            scene = fitter.noted_scene(choice, None)
            members = (
                [[at] for at in range(len(choice.folded.full.nodes))]
                if scene.is_unfolded
                else [list(node.members) for node in choice.folded.nodes]
            )
            held = [[side.places[at] for at in some if at in side.places] for some in members]
            panels.append(_Panel(choice, None, marked(scene, held, found)))
        return panels

    def _sides(self, fitters: Sequence[Fitter]) -> list[_Side]:
        subjects = [fitter.subject(graph) for fitter, graph in zip(fitters, self._graphs, strict=True)]
        foldings = [subject.folding() for subject in subjects]
        sides = [of_units(folding.units) for folding in foldings]
        found = self._differences(sides)
        if any(kept := _worth_showing([folding.units for folding in foldings], found)):
            foldings = [subject.folding(nodes) for subject, nodes in zip(subjects, kept, strict=True)]
        wanted = _wanted(sides, found, [folding.units for folding in foldings])
        for folding, one in zip(foldings, found, strict=True):
            apart = {at for at, key in enumerate(one.keys) if key in wanted}
            beside = {taken.source for taken in folding.units.takers if taken.user in one.only} - one.only
            folding.set_apart(apart, apart - beside)  # a fold that held nothing else would stay shut
        return list(map(_Side, fitters, foldings, found))

    def _of_models(
        self, sides: Sequence[_Side], widest: int, *, must_open: bool = False
    ) -> tuple[list[_Panel], bool]:
        """Also says whether they show enough. ``must_open``: the way to the first difference, fit or not."""
        first = max(sides, key=lambda side: sum(not unit.left_out for unit in side.folding.units.sequence))
        room = Fitter(self._graphviz, first.fitter.options, widest).room
        model = first.folding.choice(room)
        if must_open:
            first = next(side for side in sides if _drawn(side.folding.units, side.found.only))
            model = _opened_to_first(first.folding, first.found, model.folded)
        homes = {first.found.keys[at]: box for box, units in enumerate(_held(model.folded)) for at in units}
        panels = []
        for side in sides:
            choice = model if side is first else _following(side.folding, side.found, homes, model.folded)
            scene = side.fitter.noted_scene(choice, side.folding)
            panels.append(_Panel(choice, side.folding, marked(scene, _held(choice.folded), side.found)))
        is_hidden = any(panel.marked.is_hiding for panel in panels)
        return panels, not is_hidden and room(model) != "too much"


def _for_each(graphs: Sequence[Graph], options: Options) -> list[Options]:
    """A pattern need only match in one panel."""

    def matches(graph: Graph, pattern: str) -> bool:
        nodes = with_variables(graph, (pattern,))[0].nodes
        return bool(
            patterns.matching_calls(pattern, graph.calls or ()) or patterns.matching_nodes(pattern, nodes)
        )

    def own(graph: Graph, some: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            one for one in some if matches(graph, one) or not any(matches(other, one) for other in graphs)
        )

    return [
        replace_options(
            options, highlight=own(graph, options.highlight), expand=own(graph, options.expand), legend=False
        )
        for graph in graphs
    ]


def _worth_showing(sides: Sequence[ModelUnits], found: Sequence[Differences]) -> list[set[int]]:
    """The nodes of differences that would be left out. A reshape counts if there is no other."""
    only = [[units.sequence[at] for at in one.only] for units, one in zip(sides, found, strict=True)]
    reasons = (
        ["dropout"] if any(not unit.left_out for some in only for unit in some) else ["dropout", "reshape"]
    )
    return [{node for unit in some if unit.left_out in reasons for node in unit.nodes} for some in only]


def _wanted(
    sides: Sequence[Computation], found: Sequence[Differences], units: Sequence[ModelUnits]
) -> set[int]:
    """The keys of what differs. With what a panel lacks goes its nearest neighbour, so all open there."""
    wanted = set[int]()
    for side, one, own in zip(sides, found, units, strict=True):
        neighbours = defaultdict(set)
        for taken in own.takers:
            neighbours[taken.source].add(taken.user)
            neighbours[taken.user].add(taken.source)
        pending = set(_drawn(own, one.only))
        while pending:
            group = [pending.pop()]  # joined to each other
            for at in group:
                group += neighbours[at] & pending
                pending -= neighbours[at]
            pairs = [(at, other) for at in group for other in neighbours[at] - one.only]
            near = sorted(
                (-len(shared_start([side.steps[at].path.split(".") for at in pair])), pair[1])
                for pair in pairs
            )
            wanted.update(one.keys[at] for at in (*group, *(other for _, other in near[:1])))
        wanted.update(one.keys[head] for _, head in one.edges)
    return wanted or {one.keys[at] for one in found for at in one.changed}


def _shown(units: ModelUnits, region: Region) -> list[int]:
    spans = (*region.spans, *region.extras)
    return _drawn(units, (at for span in spans for at in range(span.start, span.end)))


def _held(folded: FoldedModel) -> list[list[int]]:
    """The units of each box."""
    places = {unit: at for at, unit in enumerate(folded.units.sequence)}
    return [
        _shown(folded.units, box.region)
        if box.region
        else [places[unit] for unit in box.tensors if unit in places]
        for box in folded.boxes
    ]


def _drawn(units: ModelUnits, some: Iterable[int]) -> list[int]:
    return [at for at in some if not units.sequence[at].left_out]


def _opened_to_first(folding: ModelFolding, found: Differences, like: FoldedModel) -> ModelChoice:
    target = min(_drawn(folding.units, found.only))

    def is_open(region: Region) -> bool:
        units = set(_shown(folding.units, region))
        return target in units and not units <= found.only

    return folding.choice_where(is_open, like.root)


def _following(
    folding: ModelFolding, found: Differences, homes: dict[int, int], model: FoldedModel
) -> ModelChoice:
    def is_open(region: Region) -> bool:
        units = _shown(folding.units, region)
        boxes = {homes[key] for at in units if (key := found.keys[at]) in homes}
        is_mixed = 0 < len(found.only.intersection(units)) < len(units)
        if len(boxes) != 1:
            return bool(boxes)
        box = model.boxes[min(boxes)]
        if box.region is None:
            return False
        # A module that holds nothing but that box, as an encoder does its repeat, is open there.
        if any(inner.shown.rough == box.region.shown.rough for inner in _wrapped(region)):
            return True
        is_whole = not box.region.has_modules and not box.region.is_series
        return is_whole and (is_mixed or (region.is_series and bool(box.series)))

    return folding.choice_where(is_open, model.root)


def _wrapped(region: Region) -> Iterator[Region]:
    """Down to a layer, whose name says more than its operation's."""
    while len(region.children) == 1 and region.children[0].kind != "unit":
        yield (region := region.children[0])
