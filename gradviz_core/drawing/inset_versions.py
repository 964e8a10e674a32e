"""The ways to draw one block's inset: at several widths, with fewer words, or turned on its side."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..picture.page import Page
from .figure_parts import Part
from .fit import Fitter
from .folding.spans import Span
from .framing import FRAME_PADDING
from .layout.columns import GAP
from .models.folding.detail import ModelChoice, ModelFolding
from .models.folding.folded import FoldedModel
from .models.folding.insets import Design
from .models.folding.opening import Room
from .subject import Subject

MOST_BOXES = 30  # in an inset
_MOST_RESHAPES = 3  # With more, it reads better without shapes.
_TALL_INSET = 760  # px


class Version(NamedTuple):
    """One way to draw an inset."""

    width: int
    has_shapes: bool
    is_terse: bool = False  # without the counts of parameters, and the names of the layers
    above: int = 0  # the height that it leaves to the parts before it
    is_turned: bool = False  # it runs to the right in one row, though the overview runs down


class InsetVersions:
    """Draws each version of an inset once, for all the overviews that are tried."""

    def __init__(self, fitter: Fitter, subject: Subject, folding: ModelFolding) -> None:
        self._fitter, self._subject, self._folding = fitter, subject, folding
        self._drawn: dict[Span, dict[Version, Part | None]] = {}  # by block

    def part(self, design: Design, version: Version, *, must_draw: bool) -> Part | None:
        """Give a version, or None if it is too large for the room that it has."""
        if version not in (drawn := self._drawn.setdefault(design.block, {})):
            drawn[version] = self._draw(design, version, must_draw)
        return (part := drawn[version]) and part._replace(design=design)

    def all_of(self, design: Design) -> list[Part]:
        """Give the versions that have been drawn so far."""
        return [part._replace(design=design) for part in self._drawn.get(design.block, {}).values() if part]

    def _draw(self, design: Design, version: Version, must_draw: bool) -> Part | None:
        tallest = self._fitter.tallest - version.above - 2 * GAP
        page = Page(widest=version.width - 2 * FRAME_PADDING, tallest=tallest, comfortable=_TALL_INSET)
        fitter = self._fitter.on(page).turned() if version.is_turned else self._fitter.on(page)
        if not version.has_shapes:
            fitter.options = replace(fitter.options, show_shapes=False)
        if version.is_terse:
            fitter.options = replace(fitter.options, show_names=False, show_params=False)
        room = partial(_room, fitter, is_turned=version.is_turned)
        choice = self._folding.inset(design.block, room)
        if not must_draw and (room(choice) == "too much" or not _is_whole(choice.folded)):
            return None
        if version.has_shapes and not must_draw and fitter.reshapes_in(choice) > _MOST_RESHAPES:
            return None
        fitted = fitter.fitted(self._subject, choice)
        return Part(fitter, fitted, design) if must_draw or fitted.layout.width <= page.widest else None


def _room(fitter: Fitter, choice: ModelChoice, *, is_turned: bool) -> Room:
    estimate = fitter.estimate(choice, MOST_BOXES)
    if estimate and estimate.has_rows and is_turned:
        return "too much"
    return fitter.room_of(estimate and estimate._replace(is_cramped=False))


def _is_whole(folded: FoldedModel) -> bool:
    """Say whether no box is merely a piece of a row that was too long."""
    return not any(box.region and box.region.kind == "piece" for box in folded.boxes)
