"""Choosing the regions to open under ``detail: auto``.

It goes breadth first, for as long as the picture fits. Peers, such as an encoder and a decoder, open together
or not at all. Of like blocks that follow each other, only one is opened.
"""

from collections.abc import Callable, Hashable, Iterator, Set
from typing import Literal, NamedTuple

from ...folding.layer_kinds import kind_of_class, kind_of_operation
from ...folding.naming import shared_start, without_numbers
from ...folding.regions import Region
from ...folding.spans import Span
from .loops import is_recurrence
from .units import ModelUnits

# How much room a picture takes. A "u" is best left as it is.
Room = Literal["little", "u", "all", "too much"]

_MOST_TRIES = 24
# The inside of a layer is only worth the room in a picture with little else.
_FEW_BOXES = 3
_NEARLY_ALL = 0.85
_LEAST_PEER = 0.3  # of the larger one's size


class _Closed(NamedTuple):
    region: Region
    depth: int
    tower: tuple[Region, ...]  # the regions around it that were opened as peers


class Opener:
    def __init__(
        self, units: ModelUnits, root: Region, room: Callable[[Set[Region]], Room], wanted: Set[int]
    ):
        """The way to the ``wanted`` units is opened first."""
        self._units, self._root, self._room, self._wanted = units, root, room, wanted
        self._peers: set[Region] = set()
        self._seen: set[Hashable] = set()
        self._has_trained = self._is_trained(root.shown)

    def best(self, kept_open: Set[Region]) -> set[Region]:
        opened = {*kept_open, *_unwrapped(self._root, series=False)}
        while model := self._model(opened):
            opened |= _unwrapped(model, series=False)
        room, refused = self._room(opened), set[Region]()
        for _ in range(_MOST_TRIES):
            closed = list(self._closed(self._root, opened, 0, ()))
            is_sparse = len(closed) <= _FEW_BOXES
            candidates = [
                one
                for one in closed
                if one.region not in refused
                and (self._is_wanted(one.region) or (room != "u" and self._is_worthwhile(one, is_sparse)))
            ]
            if not candidates:
                break
            first = self._first(candidates)
            group = self._with_peers(first, candidates, closed)
            # The first level says the most, so it may take all the room.
            is_most = 2 * sum(map(_size, group)) > self._root.shown.size
            may_fill = first.depth <= 1 or is_most or self._is_wanted(first.region)
            for some, more in self._ways(group):
                found = self._room(opened | more)
                if found in ("little", "u") or (found == "all" and may_fill):
                    opened, room = opened | more, found
                    self._note(some, more)
                    break
            refused.update(one.region for one in group)
        return opened

    def _model(self, opened: Set[Region]) -> Region | None:
        """A closed module or function that is nearly all there is."""
        closed = (one.region for one in self._closed(self._root, opened, 0, ()))
        wrappers = (r for r in closed if r.kind in ("module", "function") and r.has_modules)
        return next((r for r in wrappers if r.shown.size > _NEARLY_ALL * self._root.shown.size), None)

    def _closed(
        self, region: Region, opened: Set[Region], depth: int, tower: tuple[Region, ...]
    ) -> Iterator[_Closed]:
        if region not in opened or region.kind == "unit":
            yield _Closed(region, depth, tower)
            return
        is_level = len(region.children) > 1 and region.kind not in ("piece", "stretch")
        depth += is_level and (not depth or region.shown.size <= _NEARLY_ALL * self._root.shown.size)
        for child in region.children:
            yield from self._closed(
                child, opened, depth, (*tower, region) if region in self._peers else tower
            )

    def _first(self, candidates: list[_Closed]) -> _Closed:
        largest = max(candidates, key=lambda one: (self._is_wanted(one.region), -one.depth, _size(one)))
        if self._is_wanted(largest.region):
            return largest
        alike = [one for one in candidates if one[1:] == largest[1:] and self._is_like(one, largest)]
        # A repeat is the typical block, and the first stage is where the reader starts.
        return max(alike, key=lambda one: (one.region.is_series, _has_series(one.region.shown)))

    def _with_peers(self, first: _Closed, candidates: list[_Closed], closed: list[_Closed]) -> list[_Closed]:
        group = [first]
        large = [one for one in candidates if one is not first and _size(one) >= _LEAST_PEER * _size(first)]
        for one in large:
            if one.tower != first.tower:
                fork = len(shared_start([one.tower, first.tower])) + 1
                others = [other for other in large if other.tower[:fork] == one.tower[:fork]]
                is_peer = fork <= min(len(one.tower), len(first.tower)) and one is self._first(others)
            elif like := next((other for other in group if self._is_like(one, other)), None):
                alike = [it for it in large if it != like and it[1:] == like[1:] and self._is_like(it, like)]
                roles = {without_numbers(name) for it in (one, like) if (name := self._name(it.region))}
                is_pair = alike == [one] and len(roles) == 2
                is_peer = is_pair or (one in alike and self._is_beside(one.region.shown, like.region.shown))
            else:
                is_peer = one.depth == first.depth and one.region.has_modules and first.region.has_modules
            group += [one] if is_peer else []
        if len({one.tower for one in group}) > 1 and any(_opens_series(one.region) for one in group):
            # A tower whose layers lie deeper catches up first.
            group = [one for one in group if _wraps_series(one.region)] or group
        names = {self._name(one.region) for one in group} - {""}  # every call of one network
        return [one for one in closed if one in group or self._name(one.region) in names]

    def _ways(self, group: list[_Closed]) -> Iterator[tuple[list[_Closed], set[Region]]]:
        """From the most that may be opened to the least."""
        parts = [group]
        if len({self._structure(one.region) for one in group}) == len(group) > 2:
            parts.append(group[-2:])  # an encoder and a decoder, without their backbone
        if wanted := [
            one for one in group if self._is_wanted(one.region) or self._is_mixed(one.region.shown)
        ]:
            parts.append(wanted[:1])
        tried = []
        for some in parts:
            for series in (True, False):
                more = set[Region]().union(*(_unwrapped(one.region, series=series) for one in some))
                is_news = series or any(len(r.children) > 1 for r in more) or self._is_most(some[0].region)
                if more not in tried and is_news:
                    tried.append(more)
                    yield some, more

    def _note(self, group: list[_Closed], opened: Set[Region]) -> None:
        for one in group:
            self._seen.add((one.tower, self._structure(one.region)))
            if sum(other.tower == one.tower for other in group) > 1:
                self._peers.add(one.region)

    def _is_wanted(self, region: Region) -> bool:
        if not self._wanted or region.kind == "unit":
            return False
        span = region.shown
        inside = [position for position in self._wanted if span.start <= position < span.end]
        return bool(inside) and (len(inside) < span.size or region.is_series) and span.size > 1

    def _is_most(self, region: Region) -> bool:
        return 2 * region.shown.size > self._root.shown.size

    def _is_mixed(self, span: Span) -> bool:
        """Partly frozen, so that its inside shows what is trained."""
        return len({self._units.weights[one].frozen for one in self._units.parameters_of(span)}) > 1

    def _is_worthwhile(self, closed: _Closed, is_sparse: bool) -> bool:
        region, step = closed.region, _core(closed.region.shown_step)
        if step.size == 1:  # a cell that is most of the picture shows its arrow back
            is_cell = region.is_series and step.kind == "module" and self._is_most(region)
            return is_cell and is_recurrence(self._units, region.shown)
        if is_sparse or region.kind == "piece":
            return True
        if (closed.tower, self._structure(region)) in self._seen:
            return False
        if step.kind == "statement" or (step.kind == "module" and not region.has_modules):
            return region.is_series and self._is_most(region)
        if self._is_mixed(step):
            return step.kind != "module" or _has_modules_inside(step)
        if self._has_trained and not self._is_trained(step):
            return False
        if (kind := kind_of_class(self._class(step))) and kind != "embedding":
            return kind == "attention" and self._is_most(region)
        if step.kind == "module" and self._units.parameters_of(step):  # an activation in it makes it no block
            return any(
                child.kind != "unit" and child.children and self._has_layers(child) for child in step.children
            )
        # With weights that others computed, each layer would need an edge for them.
        is_functional = any(
            kind_of_operation(unit.name) in ("conv", "linear") for unit in self._units.within(step)
        )
        return step.kind != "module" or (_has_modules_inside(step) and not is_functional)

    def _has_layers(self, span: Span) -> bool:
        return span.kind != "statement" and bool(self._units.parameters_of(span))

    def _is_trained(self, span: Span) -> bool:
        parameters, units = self._units.parameters_of(span), self._units
        is_frozen = parameters and all(units.weights[one].frozen for one in parameters)
        return not is_frozen and any(unit.is_reached for unit in units.within(span))

    def _name(self, region: Region) -> str:
        return self._units.calls[region.calls[0]].name if region.calls else ""

    def _class(self, span: Span) -> str:
        return self._units.calls[span.call].kind if span.kind == "module" and span.call is not None else ""

    def _is_like(self, one: _Closed, other: _Closed) -> bool:
        return self._structure(one.region) == self._structure(other.region)

    def _structure(self, region: Region) -> Hashable:
        """Blocks of one class count as one, and so do lists of them, and stretches with the same layers."""
        step = _core(region.shown_step)
        if (kind := self._class(step)) not in ("", "Sequential"):
            return kind
        if any(_has_modules_inside(child) for child in step.children):
            return "list", frozenset(self._class(child) for child in step.children)
        return frozenset(unit.name for unit in self._units.within(step) if not unit.left_out)

    def _is_beside(self, one: Span, other: Span) -> bool:
        """Whether neither feeds the other."""
        first, last = sorted([one, other], key=lambda span: span.start)
        line = self._units.sequence
        fed = set(range(first.start, first.end))
        for position in range(first.end, last.start):
            if any(taken.source in fed for taken in line[position].inputs):
                fed.add(position)
        return not any(taken.source in fed for taken in last.inputs)


def _size(closed: _Closed) -> int:
    return closed.region.shown.size


def _core(span: Span) -> Span:
    """What is left once steps and wrappers that hold one thing are seen through."""
    while len(span.children) == 1 and (span.kind == "step" or span.children[0].kind == "module"):
        span = span.children[0]
    return span


def _has_modules_inside(span: Span) -> bool:
    return any(child.kind in ("module", "checkpoint", "function") for child in span.children)


def _has_series(span: Span) -> bool:
    tokens = [child.token for child in span.children if child.size > 1]
    return len(set(tokens)) < len(tokens) or any(map(_has_series, span.children))


def _opens_series(region: Region) -> bool:
    return any(one.is_series for one in _unwrapped(region, series=True))


def _wraps_series(region: Region) -> bool:
    """Whether it is nearly all one series, which opening it would leave shut."""
    most = (child for child in region.children if child.shown.size > _NEARLY_ALL * region.shown.size)
    return not _opens_series(region) and any(_opens_series(one) or _wraps_series(one) for one in most)


def _unwrapped(region: Region, *, series: bool) -> set[Region]:
    """Opening a wrapper alone would show one box again."""
    found = {region}
    if len(region.children) == 1:
        only = region.children[0]
        if (
            (only.is_series and series)
            or (only.kind in ("module", "function", "checkpoint") and only.has_modules)
            or (region.is_series and series and _has_modules_inside(only.shown))
        ):
            found |= _unwrapped(only, series=series)
    return found
