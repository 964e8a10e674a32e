"""A figure: an overview, with an inset for each kind of block that matters, as far as the page has room."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from string import ascii_uppercase
from typing import NamedTuple

from msgspec import structs

from .figure_parts import Part, Placing, in_order
from .fit import Fitted, Fitter
from .folding.spans import Span
from .inset_versions import MOST_BOXES, InsetVersions, Version
from .layout.columns import (
    GAP,
    Bands,
    reading_order,
    renumbered,
    room_for_inset,
)
from .layout.diagram import ACROSS
from .models.facts.insets import inset_facts
from .models.folding.detail import ModelChoice
from .models.folding.insets import Design, InsetChooser
from .overview_room import narrowed, needs_width, tight_room, usual_room
from .scene.parts import InsetFrame
from .subject import Subject

_MOST_INSETS, _MOST_TRIES, _MOST_VERSIONS = 5, 9, 3
_MOST_BEFORE_TURNED = 2  # parts
_ENOUGH_INSETS = 3
_LEAST_OPENED = 3  # more boxes, or a block in its place would say no more than its box did
_CRAMPED_BOX, _WORTH_ROOM = 84, 300  # px of height: that of five rows, and what it is worth to have fewer
_WIDEST_SHARE = 0.56  # of the page's width: the most for an overview that has insets beside it
_WIDE_COLUMN, _MOST_SQUEEZE = 470, 80  # px
_MAIN_INTEREST, _WORTH_OF_BOX = 0.8, 0.06
_LEAST_CROWDED_OUT = 0.3  # of what a figure tells. For less, a shorter overview loses more than it gains.
_NEEDED_INTEREST = 0.55  # Such a block is better drawn with few words than not at all.


class Figure(NamedTuple):
    parts: Sequence[Fitted]  # the overview, and then its insets
    frames: Sequence[InsetFrame] = ()  # one for each inset
    bands: Bands = ()  # where the parts stand


def fit_figure(fitter: Fitter, subject: Subject) -> Figure:
    """Give the fullest overview with its insets.

    If that crowds out much, try a shorter one too, and if the main block is still closed a taller figure.
    """
    options = fitter.options
    is_free = options.insets is None and options.detail == "auto" and options.depth is None
    overview = (
        fitter.model_choice(subject, partial(usual_room, fitter)) if is_free or options.insets else None
    )
    if not overview:
        return Figure([fitter.fit(subject)])
    drawn = InsetVersions(fitter, subject, overview.folding)
    best = _Insets(fitter, subject, overview, drawn)
    if best.crowded_out and best.crowded_out > _LEAST_CROWDED_OUT * best.worth:
        short = overview.folding.choice(partial(tight_room, fitter, best.needed_height), has_insets=True)
        if len(short.folded.boxes) < len(overview.folded.boxes):
            best = max(best, _Insets(fitter, subject, short, drawn), key=lambda insets: insets.worth)
    if best.lacks_first:
        tall = _Insets(fitter, subject, overview, drawn, is_tall=True)
        best = best if tall.lacks_first else tall
    if figure := best.figure():
        return figure
    alone = fitter.fit(subject, overview.folding)
    if isinstance(alone.choice, ModelChoice) and len(alone.choice.folded.boxes) < len(overview.folded.boxes):
        figure = _Insets(fitter, subject, alone.choice, drawn).figure()  # for what did not fit in its place
    if not figure and (listed := _with_ingredients(Part(fitter, alone), subject).fitted) is not alone:
        alone = listed if fitter.fits(listed.layout) else alone
    return figure or Figure([alone])


def _with_ingredients(part: Part, subject: Subject) -> Part:
    """Give a part whose boxes say what they consist of, where no inset shows that."""
    if not isinstance(choice := part.fitted.choice, ModelChoice) or not part.fitter.lacks_ingredients(choice):
        return part
    return part._replace(fitted=part.fitter.fitted(subject, replace(choice, has_ingredients=True)))


def _no_wider(part: Part) -> Part:
    """Give a part that keeps to its width when it is fitted again."""
    return part._replace(
        fitter=part.fitter.on(part.fitter.page.with_width(math.ceil(part.fitted.layout.width)))
    )


class _Insets:
    def __init__(
        self,
        fitter: Fitter,
        subject: Subject,
        overview: ModelChoice,
        drawn: InsetVersions,
        *,
        is_tall: bool = False,
    ) -> None:
        """Choose the insets for one overview."""
        self._fitter, self._subject, self._overview, self._drawn = fitter, subject, overview, drawn
        self._folding, self._page = overview.folding, fitter.page
        self._chooser: InsetChooser = overview.folding.inset_chooser(overview.folded)
        self._parts: list[Part] = []
        self._placing = Placing(self._page, self._fitter.tallest, is_tall=is_tall)
        self._is_asked = fitter.options.insets is not None
        self._without_room: list[Design] = []
        self.crowded_out = 0.0  # the interest of the main blocks that found no room
        self.needed_height = 0  # for the first of them
        self.lacks_first = False  # The block that tells the most is among them.
        for design in self._asked() if self._is_asked else self._offered():
            self._parts = self._parts or [self._narrow_overview()]
            self._add(design)

    def _add(self, design: Design) -> None:
        """Add the first version of a block's inset that there is room for, if possible with all open."""
        boxes = len(self._folding.inset(design.block, lambda _: "little").folded.boxes)
        drawn: list[Part] = []
        fitting: list[Part] = []
        for inset in filter(None, (self._inset(design, version) for version in self._versions())):
            drawn.append(inset)
            if self._is_asked or self._placing.fits([*self._parts, inset]):
                fitting.append(inset)
            is_done = fitting and len(fitting[-1].choice.folded.boxes) >= boxes
            if is_done or len(drawn) == _MOST_VERSIONS:
                break
        if not fitting and design.interest >= _NEEDED_INTEREST:
            terse = filter(None, (self._inset(design, version) for version in self._terse_versions(design)))
            fitting += islice(filter(self._make_room, chain(drawn, terse)), 1)
        if fitting:
            self._parts.append(best := max(fitting, key=lambda inset: len(inset.choice.folded.boxes)))
            self._chooser.note_drawn(best.choice.folded)
            return
        if design.interest >= _NEEDED_INTEREST and drawn and self._open_in_place(design):
            return
        self._without_room.append(design)
        sizes = list(map(self._placing.size, self._drawn.all_of(design)))
        if not sizes:
            self._chooser.note_too_large(design)
        elif design.interest >= _MAIN_INTEREST:
            self.crowded_out += design.interest
            self.needed_height = self.needed_height or min(height for _, height in sizes)
            self.lacks_first |= len(self._parts) == len(self._without_room) == 1

    def _open_in_place(self, design: Design) -> bool:
        """Open a block that occurs once in the overview itself, if that fits. It takes less room there."""
        choice = self._folding.with_open(self._overview, design.block) if len(design.alike) == 1 else None
        fitter = self._parts[0].fitter
        if not choice or len(choice.folded.boxes) < len(self._overview.folded.boxes) + _LEAST_OPENED:
            return False
        if self._fitter.room(choice, MOST_BOXES) == "too much":
            return False
        parts = [Part(fitter, fitter.fitted(self._subject, choice)), *self._parts[1:]]
        if fits := len(parts) > 1 and self._placing.fits(parts):
            self._overview, self._parts = choice, parts
            self._chooser.note_opened(choice.folded)
        return fits

    def _make_room(self, inset: Part) -> bool:
        """Say whether an inset fits, if need be with the overview's boxes wrapped further or not at all."""
        (overview, *others), page = self._parts, self._page
        if self._placing.fits([*self._parts, inset]):
            return True
        left = page.widest - GAP - self._placing.size(inset)[0]
        if overview.fitter is self._fitter or (excess := overview.fitted.layout.width - left) <= 0:
            return False
        if excess > _MOST_SQUEEZE and others:  # They need the room beside it.
            return False
        if excess <= _MOST_SQUEEZE and overview.fitted.layout.width > overview.fitter.page.widest:
            return False  # It is as narrow as it gets.
        fitter = self._fitter.on(page.with_width(left)) if excess <= _MOST_SQUEEZE else self._fitter
        parts = [Part(fitter, fitter.fitted(self._subject, self._overview)), *others]
        if fits := self._placing.fits([*parts, inset]):
            self._parts = parts
        return fits

    def _drop_lone_twins(self) -> None:
        """Take away a decoder's inset if an encoder that is built just like it found no room."""
        designs = [part.design for part in self._parts if part.design]
        lone = [
            design
            for design in designs
            if any(self._chooser.are_twins(design.block, other.block) for other in self._without_room)
            and any(design.holds(inner) for inner in designs if inner is not design)
        ]
        self._parts = [part for part in self._parts if part.design not in lone]

    def _drop_borrowed(self) -> None:
        """Take away the insets of blocks that many models have, if the figure has enough without them."""
        own = [part for part in self._parts if not part.design or not part.design.is_borrowed]
        if len(own) > _ENOUGH_INSETS:
            self._parts = own

    def _widen(self) -> None:
        """Give the whole width to an inset that is cramped, or that is alone in its band and gains by it."""
        for at, part in list(enumerate(self._parts))[1:]:
            assert part.design
            options, columns = part.fitter.options, self._placing.columns(self._parts)
            is_lone = columns.is_lone(in_order(self._parts).index(part))
            tallest_box = max(height for _, height in part.fitted.layout.sizes)
            is_cramped = tallest_box >= _CRAMPED_BOX and options.direction not in ACROSS
            if (is_lone or is_cramped) and (
                wide := self._inset(part.design, Version(self._page.widest, True))
            ):
                parts = [*self._parts[:at], wide, *self._parts[at + 1 :]]
                shows_more = (
                    len(wide.choice.folded.boxes) > len(part.choice.folded.boxes) or not options.show_shapes
                )
                is_cheap = self._placing.columns(parts).height <= columns.height + _WORTH_ROOM * is_cramped
                if (is_cheap or (is_lone and shows_more)) and self._placing.fits(parts):
                    self._parts = parts

    @property
    def worth(self) -> float:
        """Give how much the figure tells: by the blocks that it shows, and a little for each box."""
        parts = [self._overview.folded, *(part.choice.folded for part in self._parts[1:])]
        return self._chooser.interest_of(parts) + _WORTH_OF_BOX * len(self._overview.folded.boxes)

    def figure(self) -> Figure | None:
        """Give the figure, or None if no block gets an inset."""
        self._drop_lone_twins()
        self._drop_borrowed()
        self._widen()
        while len(self._parts) > 1:
            parts = self._lettered(in_order(self._parts))
            # Letters take room too, which the boxes can win back by wrapping.
            if not self._placing.fits(parts):
                parts = self._lettered(list(map(_no_wider, in_order(self._parts))))
            letters = {letter for part in parts for own in part.choice.letters.values() for letter in own}
            # A later inset may have opened the only box that stood for an earlier one.
            untied = [
                part.design
                for part, letter in zip(parts[1:], ascii_uppercase, strict=False)
                if letter not in letters
            ]
            if untied and not self._is_asked:
                self._parts = [part for part in self._parts if part.design not in untied]
            elif self._placing.fits(parts) or self._is_asked:
                return self._finished(self._explained(parts))
            else:
                self._parts.pop()
        return None

    def _explained(self, parts: list[Part]) -> list[Part]:
        """Give the parts with the ingredients of their closed boxes, as far as there is room."""
        for at, part in enumerate(parts):
            if (listed := _with_ingredients(part, self._subject)) is part:
                continue
            longer = [*parts[:at], listed, *parts[at + 1 :]]
            is_wider = listed.fitted.layout.width > part.fitted.layout.width
            if is_wider and (
                self._placing.bands(longer) != self._placing.bands(parts) or not self._placing.fits(longer)
            ):
                longer[at] = _with_ingredients(_no_wider(part), self._subject)
            if self._placing.fits(longer):
                parts = longer
        return parts

    def _asked(self) -> Iterator[Design]:
        selector, designs = self._subject.selector, dict[int | None, Design]()
        assert selector
        for pattern in self._fitter.options.insets or ():
            for design in self._chooser.designs_of(selector.module_calls("insets", pattern)):
                designs.setdefault(design.block.call, design)
        return iter(list(designs.values())[: len(ascii_uppercase)])

    def _offered(self) -> Iterator[Design]:
        for _ in range(_MOST_TRIES):
            if len(self._parts) > _MOST_INSETS:
                return
            is_short = (
                bool(self._parts) and 2 * self._placing.columns(self._parts).height < self._fitter.tallest
            )
            if not (design := self._chooser.next_design(has_spare_room=is_short)):
                return
            yield design

    def _narrow_overview(self) -> Part:
        """Give the overview with its boxes wrapped, if that leaves room beside it."""
        page, narrow = self._page, narrowed(self._fitter)
        estimate = None if needs_width(self._fitter, self._overview) else narrow.estimate(self._overview)
        if (
            estimate
            and estimate.across <= _WIDEST_SHARE * page.widest
            and estimate.along <= self._fitter.tallest
        ):
            fitted = narrow.fitted(self._subject, self._overview)
            if (
                fitted.layout.width <= _WIDEST_SHARE * page.widest
                and fitted.layout.height <= self._fitter.tallest
            ):
                return Part(narrow, fitted)
        return Part(self._fitter, self._fitter.fitted(self._subject, self._overview))

    def _versions(self) -> list[Version]:
        """Give the ways to draw an inset, the best first. Shapes go before it gets more than its column."""
        widest = self._page.widest
        column = room_for_inset(self._placing.size(self._parts[0])[0], widest)
        narrow = [Version(column, True), Version(column, False), Version(max(column, _WIDE_COLUMN), False)]
        whole = [Version(widest, True), Version(widest, False)]
        if self._fitter.options.direction not in ACROSS:
            return [*narrow, *whole]
        # One that opens less may be a single row, and then fit under the others.
        above = self._placing.columns(self._parts).height + GAP
        return whole if self._is_asked else [*whole, *(own._replace(above=above) for own in whole)]

    def _terse_versions(self, design: Design) -> list[Version]:
        versions = self._versions()
        terse = [own._replace(has_shapes=False, is_terse=True) for own in (versions[0], versions[-1])]
        # Under the overview, it has only the width that the insets beside it leave.
        overview, *insets = (self._placing.size(part)[0] for part in self._parts)
        left = self._page.widest - GAP - max(insets, default=0)
        under = [Version(left, False)] if overview <= left < versions[0].width else []
        # A second direction makes a figure busier, which only one of its first insets is worth.
        is_main = design.interest >= _MAIN_INTEREST and len(self._parts) <= _MOST_BEFORE_TURNED
        if not is_main or self._fitter.options.direction != "down":
            return [*under, *terse]
        turned = Version(self._page.widest, False, is_turned=True)
        return [*under, turned, *terse, turned._replace(is_terse=True)]

    def _inset(self, design: Design, version: Version) -> Part | None:
        part = self._drawn.part(design, version, must_draw=self._is_asked and version == self._versions()[-1])
        if part and design.block not in self._placing.frames:
            self._placing.frames[design.block] = self._frame(design, design.alike, "A")
        return part

    def _lettered(self, unlettered: Sequence[Part]) -> list[Part]:
        """Give the same parts, each box with its insets' letters."""
        overview, *insets = unlettered
        designs = [part.design for part in insets if part.design]
        blocks = tuple(design.block for design in designs)
        parts = []
        for part in (overview, *insets):
            numbers = self._chooser.letters(part.choice.folded, designs)
            letters = {box: "".join(ascii_uppercase[at] for at in own) for box, own in numbers.items()}
            choice = replace(part.choice, letters=letters, inset_blocks=blocks)
            if letters or choice.has_ingredients:
                parts.append(part._replace(fitted=part.fitter.fitted(self._subject, choice)))
            else:
                parts.append(part._replace(fitted=structs.replace(part.fitted, choice=choice)))
        return parts

    def _finished(self, parts: Sequence[Part]) -> Figure:
        """Give the figure, with its letters in the order in which the insets are read."""
        if not self._placing.fits(parts, bands := self._placing.bands(parts, is_roomy=True)):
            bands = self._placing.bands(parts)
        if (order := reading_order(list(map(self._placing.size, parts)), bands)) != sorted(order):
            parts = self._lettered([parts[at] for at in order])
        overview, *insets = parts
        fitted = overview.fitter.with_insets(overview.fitted, [part.fitted for part in insets])
        folds = [part.choice.folded for part in parts]
        designs = [part.design for part in insets if part.design]
        frames = [
            self._frame(
                design, self._chooser.of_class_if_mixed(number, designs, folds), ascii_uppercase[number]
            )
            for number, design in enumerate(designs)
        ]
        return Figure([fitted, *(part.fitted for part in insets)], frames, renumbered(bands, order))

    def _frame(self, design: Design, of_class: Sequence[Span], letter: str) -> InsetFrame:
        facts = inset_facts(self._folding, design, of_class, with_flops=self._fitter.options.show_flops)
        return self._fitter.frame(facts, letter)
