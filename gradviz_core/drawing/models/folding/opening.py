"""Choosing the regions to open under ``detail: auto``.

It goes breadth first, for as long as the picture fits. ``opening_rules`` say which regions are worth it.
Peers, such as an encoder and a decoder, open together or not at all. Of like blocks that follow each other,
only one is opened.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Set
from functools import cache, partial
from typing import Literal, NamedTuple

from ...folding.naming import shared_start, without_numbers
from ...folding.regions import Region
from . import traits
from .opening_rules import Case, is_worth_opening
from .traits import unwrapped
from .units import ModelUnits

# How much room a picture takes. A "u" is best left as it is.
Room = Literal["little", "u", "all", "too much"]

_MOST_TRIES = 24
# The inside of a layer is only worth the room in a picture with little else.
_FEW_BOXES = 3
_LEAST_PEER = 0.3  # of the larger one's size


class _Closed(NamedTuple):
    region: Region
    depth: int
    tower: tuple[Region, ...]  # the regions around it that were opened as peers

    @property
    def size(self) -> int:
        return self.region.shown.size

    def stands_with(self, other: "_Closed") -> bool:
        return (self.depth, self.tower) == (other.depth, other.tower)


class Opener:
    def __init__(
        self, units: ModelUnits, root: Region, room: Callable[[Set[Region]], Room], wanted: Set[int]
    ):
        """Prepare the choice for one picture. The way to the ``wanted`` units is opened first."""
        self._units, self._root, self._room, self._wanted = units, root, room, wanted
        self._peers: set[Region] = set()
        self._shown: set[Hashable] = set()  # the tower and the structure of each region that was opened
        self._has_trained = traits.is_trained(units, root.shown)
        self._structure = cache(partial(traits.structure_of, units))
        self._usual_build = cache(partial(traits.usual_build, units))

    def best(self, kept_open: Set[Region]) -> set[Region]:
        """Give the regions to open, with those that are ``kept_open`` among them."""
        opened = {*kept_open, *unwrapped(self._root, series=False)}
        while wrapper := self._wrapper_of_all(opened):
            opened |= unwrapped(wrapper, series=False)
        room, tried = self._room(opened), set[Region]()
        for _ in range(_MOST_TRIES):
            closed = list(self._closed(self._root, opened, 0, ()))
            if not (candidates := self._candidates(closed, tried, room)):
                break
            first = self._first(candidates)
            group = self._with_peers(first, candidates, closed)
            # The first level says the most, so it may take all the room.
            is_most = 2 * sum(member.size for member in group) > self._root.shown.size
            may_fill = first.depth <= 1 or is_most or self._is_wanted(first.region)
            for members, more in self._ways(group):
                needed = self._room(opened | more)
                if needed in ("little", "u") or (needed == "all" and may_fill):
                    opened, room = opened | more, needed
                    self._note_opened(members)
                    break
            tried.update(member.region for member in group)
        return opened

    def _wrapper_of_all(self, opened: Set[Region]) -> Region | None:
        """Give a closed module or function that is nearly all there is."""
        for region, _, _ in self._closed(self._root, opened, 0, ()):
            is_wrapper = region.kind in ("module", "function") and region.has_modules
            if is_wrapper and traits.is_nearly_all(region.shown, self._root.shown):
                return region
        return None

    def _closed(
        self, region: Region, opened: Set[Region], depth: int, tower: tuple[Region, ...]
    ) -> Iterator[_Closed]:
        if region not in opened or region.kind == "unit":
            yield _Closed(region, depth, tower)
            return
        divides = len(region.children) > 1 and region.kind not in ("piece", "stretch")
        if divides and not (depth and traits.is_nearly_all(region.shown, self._root.shown)):
            depth += 1
        if region in self._peers:
            tower = (*tower, region)
        for child in region.children:
            yield from self._closed(child, opened, depth, tower)

    def _candidates(self, closed: list[_Closed], tried: Set[Region], room: Room) -> list[_Closed]:
        is_sparse = len(closed) <= _FEW_BOXES

        def is_worthwhile(box: _Closed) -> bool:
            def is_shown_already() -> bool:
                return (box.tower, self._structure(box.region)) in self._shown

            step = traits.core_of(box.region.shown_step)
            root = self._root.shown
            lacks_parts = partial(self._lacks_usual_parts, box)
            return is_worth_opening(
                Case(
                    self._units,
                    root,
                    box.region,
                    step,
                    is_sparse,
                    self._has_trained,
                    is_shown_already,
                    lacks_parts,
                )
            )

        untried = (box for box in closed if box.region not in tried)
        return [box for box in untried if self._is_wanted(box.region) or (room != "u" and is_worthwhile(box))]

    def _lacks_usual_parts(self, box: _Closed) -> bool:
        """Say whether opening a box would show a block without what most of its class have in that tower."""
        around = box.tower[-1] if box.tower else self._root
        for region in unwrapped(box.region, series=True):
            for block in traits.wrappers_of(region.shown_step):
                class_name = self._units.class_of(block)
                usual = self._usual_build(around.shown, class_name) if class_name else None
                if usual and not usual <= traits.build_of(self._units, block):
                    return True
        return False

    def _first(self, candidates: list[_Closed]) -> _Closed:
        """Give the one to open next: what is wanted, then the outermost, then the largest."""
        largest = max(candidates, key=lambda box: (self._is_wanted(box.region), -box.depth, box.size))
        if self._is_wanted(largest.region):
            return largest
        alike = [box for box in candidates if box.stands_with(largest) and self._are_alike(box, largest)]
        # A repeat is the typical block, and the first stage is where the reader starts.
        return max(
            self._commonest(alike),
            key=lambda box: (box.region.is_series, traits.has_series(box.region.shown)),
        )

    def _commonest(self, alike: list[_Closed]) -> list[_Closed]:
        """Give those of some like repeats whose steps are built as most steps are."""
        repeats = [box for box in alike if box.region.is_series]
        if len(repeats) < 2:
            return alike
        builds = [traits.build_of(self._units, box.region.shown_step) for box in repeats]
        steps = Counter[Hashable]()
        for box, build in zip(repeats, builds, strict=True):
            steps[build] += box.region.count
        return [
            box for box, build in zip(repeats, builds, strict=True) if steps[build] == max(steps.values())
        ]

    def _with_peers(self, first: _Closed, candidates: list[_Closed], closed: list[_Closed]) -> list[_Closed]:
        """Give all that must open together with the first."""
        group = [first]
        large = [box for box in candidates if box is not first and box.size >= _LEAST_PEER * first.size]
        for box in large:
            if box.tower != first.tower:
                is_peer = self._is_next_in_its_tower(box, first, large)
            elif like := next((member for member in group if self._are_alike(box, member)), None):
                is_peer = self._is_twin(box, like, large)
            else:
                is_peer = box.depth == first.depth and box.region.has_modules and first.region.has_modules
            if is_peer:
                group.append(box)
        if len({box.tower for box in group}) > 1 and any(_opens_series(box.region) for box in group):
            # A tower whose layers lie deeper catches up first.
            group = [box for box in group if _wraps_series(box.region)] or group
        paths = {self._path(box.region) for box in group} - {""}  # every call of one network
        return [box for box in closed if box in group or self._path(box.region) in paths]

    def _is_next_in_its_tower(self, box: _Closed, first: _Closed, large: list[_Closed]) -> bool:
        fork = len(shared_start([box.tower, first.tower])) + 1
        rivals = [other for other in large if other.tower[:fork] == box.tower[:fork]]
        return fork <= min(len(box.tower), len(first.tower)) and box is self._first(rivals)

    def _is_twin(self, box: _Closed, like: _Closed, large: list[_Closed]) -> bool:
        """Say whether two like regions are a pair with different jobs, or stand side by side."""
        alike = [
            other
            for other in large
            if other != like and other.stands_with(like) and self._are_alike(other, like)
        ]
        roles = {without_numbers(path) for twin in (box, like) if (path := self._path(twin.region))}
        if alike == [box] and len(roles) == 2:
            return True
        return box in alike and traits.are_side_by_side(self._units, box.region.shown, like.region.shown)

    def _ways(self, group: list[_Closed]) -> Iterator[tuple[list[_Closed], set[Region]]]:
        """Give the members to open and their regions, from the most that may be opened to the least."""
        choices = [group]
        if len({self._structure(box.region) for box in group}) == len(group) > 2:
            choices.append(group[-2:])  # an encoder and a decoder, without their backbone
        for box in group:
            if self._is_wanted(box.region) or traits.is_partly_frozen(self._units, box.region.shown):
                choices.append([box])
                break
        given = []
        for members in choices:
            for series in (True, False):
                more = set[Region]().union(*(unwrapped(box.region, series=series) for box in members))
                is_news = (
                    series
                    or any(len(region.children) > 1 for region in more)
                    or traits.is_most(members[0].region.shown, self._root.shown)
                )
                if more not in given and is_news:
                    given.append(more)
                    yield members, more

    def _note_opened(self, members: list[_Closed]) -> None:
        for box in members:
            self._shown.add((box.tower, self._structure(box.region)))
            if sum(other.tower == box.tower for other in members) > 1:
                self._peers.add(box.region)

    def _is_wanted(self, region: Region) -> bool:
        """Say whether a region must open to give the wanted units in it boxes of their own."""
        if not self._wanted or region.kind == "unit":
            return False
        span = region.shown
        inside = [position for position in self._wanted if span.start <= position < span.end]
        return bool(inside) and (len(inside) < span.size or region.is_series) and span.size > 1

    def _path(self, region: Region) -> str:
        return self._units.calls[region.calls[0]].name if region.calls else ""

    def _are_alike(self, box: _Closed, other: _Closed) -> bool:
        return self._structure(box.region) == self._structure(other.region)


def _opens_series(region: Region) -> bool:
    return any(inner.is_series for inner in unwrapped(region, series=True))


def _wraps_series(region: Region) -> bool:
    """Say whether a region is nearly all one series, which opening it would leave closed."""
    main = (child for child in region.children if traits.is_nearly_all(child.shown, region.shown))
    return not _opens_series(region) and any(_opens_series(child) or _wraps_series(child) for child in main)
