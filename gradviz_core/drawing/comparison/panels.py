"""The panels of a comparison, all with the same detail.

All get operation pictures, or all model pictures. Of the latter, the largest is folded as usual, with the way
to its differences opened first, and the others follow it.
"""

from collections.abc import Sequence
from graphlib import CycleError
from typing import NamedTuple

from msgspec.structs import replace

from ...config.options import Options
from ...errors import GradvizError
from ...graph.differences import Differences, differences
from ...picture.page import PAGE, Page
from ..about import check_recorded
from ..fit import Fitted, Fitter
from ..layout.diagram import ACROSS
from ..layout.dot.graphviz_client import GraphvizClient
from ..layout.engines import Engines
from ..measuring import diagram_of
from ..models.folding.detail import ModelChoice, ModelFolding
from ..operations.folding.choice import Choice
from ..scene.labels import Label
from ..scene.legend import legend_of
from ..subject import Subject
from .computation import Computation
from .counting import drop_minor_changes, pass_on_left_out
from .following import (
    drawn,
    following,
    nodes_worth_showing,
    opened_to_first_difference,
    units_of_boxes,
    wanted_keys,
)
from .marks import Holdings, MarkedScene, marked
from .of_nodes import of_nodes, telling_inputs
from .of_units import of_units
from .summary import summary

_TITLE_SCALE = 1.2  # a title does not shrink with its picture


class _Panel(NamedTuple):
    subject: Subject
    choice: Choice | ModelChoice
    marked: MarkedScene


class _Side(NamedTuple):
    """One of the models in a comparison, before its detail is chosen."""

    subject: Subject
    folding: ModelFolding
    differences: Differences


def fit_panels(
    subjects: Sequence[Subject], options: Options, graphviz: GraphvizClient, page: Page
) -> tuple[list[Fitted], str]:
    """Give the panels, all of one length, and the sentences that sum up their differences."""
    for subject in subjects:
        check_recorded(subject.graph, options)
    try:
        panels, page = _Panels(subjects, options, graphviz).best(page)
    except CycleError:
        raise GradvizError("A graph with a cycle can't be compared. Save it again.") from None
    scenes = [panel.marked.scene for panel in panels]
    if options.legend:  # one for all
        everything = replace(scenes[0], boxes=tuple(box for scene in scenes for box in scene.boxes))
        scenes[-1] = replace(scenes[-1], legend=legend_of(everything))
    engines = Engines(graphviz, options.direction, options.timeout, page)
    layouts = engines.aligned(list(map(diagram_of, scenes)), [panel.marked.elements for panel in panels])
    is_upright = options.direction in ("down", "up")
    narrowest = page.narrowest_panel + page.player if options.show_grads else page.narrowest_panel
    fitted, length = [], max(layout.height if is_upright else layout.width for layout in layouts)
    for panel, scene, layout in zip(panels, scenes, layouts, strict=True):
        if is_upright:
            title = min(Label(panel.subject.graph.title, "bold").width * _TITLE_SCALE, page.half_panel)
            width = max(layout.width, title, narrowest)
            layout = replace(layout.shifted((width - layout.width) / 2, width), height=length)
        else:
            layout = layout.shifted(0, length)
        fitted.append(Fitted(panel.subject, panel.choice, scene, layout))
    titles = [subject.graph.title for subject in subjects]
    return fitted, summary(titles, [panel.marked.named for panel in panels])


def _compared(computations: Sequence[Computation]) -> list[Differences]:
    return differences([own.elements for own in computations], [own.traits for own in computations])


def _how_much_shows(panels: Sequence[_Panel]) -> tuple[int, int]:
    """Give a key that is the larger the more of the differences have boxes of their own."""
    only = sum(len(panel.marked.named.only) for panel in panels)
    return only, -sum(panel.marked.buried for panel in panels)


class _Panels:
    def __init__(self, subjects: Sequence[Subject], options: Options, graphviz: GraphvizClient) -> None:
        self._subjects, self._options, self._graphviz = subjects, options, graphviz
        self._titles = [subject.graph.title for subject in subjects]

    def best(self, page: Page) -> tuple[list[_Panel], Page]:
        """Give the panels, and the page that they were folded for."""
        if all(self._fitter(subject, page).is_for_operations(subject) for subject in self._subjects):
            return self._of_operations(page), page
        # Side by side, unless the differences then stay folded away.
        sides, tried = self._sides(), []
        inside_frame = page.widest - page.panel_frame
        most = page.shrunk_panel if page == PAGE else inside_frame
        widths = {min(width, most) for width in (page.half_panel, page.widest_panel, inside_frame, most)}
        if self._options.direction in ACROSS:  # one under the other
            widths, most = {inside_frame}, inside_frame
            page = page._replace(tallest=page.tallest // len(sides))
        for width in sorted(widths):
            panels, is_enough = self._of_models(sides, page.with_width(width))
            if is_enough:
                return panels, page.with_width(width)
            tried.append((panels, width))
        best, width = max(tried, key=lambda attempt: _how_much_shows(attempt[0]))
        is_shown = any("only" in box.variants for panel in best for box in panel.marked.scene.boxes)
        is_free = self._options.detail == "auto" and self._options.depth is None
        if is_free and not is_shown and any(panel.marked.is_hiding for panel in best):
            return self._of_models(sides, page.with_width(most), must_open=True)[0], page.with_width(most)
        return best, page.with_width(width)

    def _fitter(self, subject: Subject, page: Page) -> Fitter:
        return Fitter(self._graphviz, subject.options, page)

    def _of_operations(self, page: Page) -> list[_Panel]:
        subjects = self._subjects
        if not self._options.show_inputs:
            inputs = telling_inputs([subject.graph for subject in subjects])
            subjects = list(map(Subject.with_inputs, subjects, inputs))
        sides = [
            of_nodes(subject.operations.folded.full, stored.graph, self._options)
            for subject, stored in zip(subjects, self._subjects, strict=True)
        ]
        all_differences = _compared(sides)
        drop_minor_changes(all_differences, self._options)
        panels = []
        for subject, side, own in zip(subjects, sides, all_differences, strict=True):
            choice = subject.operations
            scene = self._fitter(subject, page).finished_scene(subject, choice)
            if scene.is_unfolded:
                members = [[index] for index in range(len(choice.folded.full.nodes))]
            else:
                members = [box.members for box in choice.folded.nodes]
            held = [[side.places[index] for index in nodes if index in side.places] for nodes in members]
            outlined = [] if scene.is_unfolded else [outline.calls for outline in choice.folded.outlines]
            holdings = Holdings(held, choice.folded.full.calls or (), outlined)
            panels.append(_Panel(subject, choice, marked(scene, holdings, own, self._titles)))
        return panels

    def _sides(self) -> list[_Side]:
        foldings = [subject.model_folding() for subject in self._subjects]
        computations = [of_units(folding.units, self._options) for folding in foldings]
        all_differences = _compared(computations)
        if any(kept := nodes_worth_showing([folding.units for folding in foldings], all_differences)):
            foldings = list(map(Subject.model_folding, self._subjects, kept))
        for own, computation, folding in zip(all_differences, computations, foldings, strict=True):
            pass_on_left_out(own, computation, folding.units)
        drop_minor_changes(all_differences, self._options)
        wanted = wanted_keys(computations, all_differences, [folding.units for folding in foldings])
        for folding, own in zip(foldings, all_differences, strict=True):
            apart = {position for position, key in enumerate(own.keys) if key in wanted}
            beside = {
                taken.source for taken in folding.units.shown_inputs if taken.user in own.only
            } - own.only
            folding.set_apart(apart, apart - beside)  # a fold that held nothing else would stay closed
        return list(map(_Side, self._subjects, foldings, all_differences))

    def _of_models(
        self, sides: Sequence[_Side], page: Page, *, must_open: bool = False
    ) -> tuple[list[_Panel], bool]:
        """Give the panels, and whether they show enough.

        ``must_open`` shows the first difference, fit or not.
        """
        leader = max(sides, key=lambda side: sum(not unit.left_out for unit in side.folding.units.sequence))
        room = self._fitter(leader.subject, page).room
        leading = leader.folding.choice(room)
        if must_open:
            leader = next(side for side in sides if drawn(side.folding.units, side.differences.only))
            leading = opened_to_first_difference(leader.folding, leader.differences, leading.folded)
        keys = leader.differences.keys
        homes = {
            keys[at]: box for box, positions in enumerate(units_of_boxes(leading.folded)) for at in positions
        }
        panels = []
        for side in sides:
            choice = (
                leading
                if side is leader
                else following(side.folding, side.differences, homes, leading.folded)
            )
            scene = self._fitter(side.subject, page).finished_scene(side.subject, choice)
            folded = choice.folded
            outlined = [outline.module.calls if outline.module else () for outline in folded.outlines]
            boxed = {call for box in folded.boxes if box.region for call in box.region.calls}
            holdings = Holdings(units_of_boxes(folded), folded.units.calls, outlined, boxed)
            panels.append(
                _Panel(side.subject, choice, marked(scene, holdings, side.differences, self._titles))
            )
        is_hidden = any(panel.marked.is_hiding or panel.marked.buried for panel in panels)
        return panels, not is_hidden and room(leading) != "too much"
