"""What a closed box mostly consists of, and what else in it has weights."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import pairwise

from ...folding.layer_kinds import kind_of_operation
from ...folding.naming import without_numbers
from ...folding.spans import Span, has_modules
from ..folding.units import ModelUnits
from .contents import order_of, parts_of
from .descriptions import NAMELESS, Description, Parts, Tally, likeness
from .listings import Listings

# Of a span's operations. Names such as "conv1" and "conv2" are those of a list only if there is little else.
_LEAST_IN_LIST, _LEAST_WITH_NAMES = 1 / 3, 0.85
_NEARLY_ALL = 0.9
_MOST_APART = 4  # parts
_MOST_WITH_NORMS = 4  # entries. A longer list goes without the norms and activations of its layers.


class Tallies:
    def __init__(self, units: ModelUnits, describe: Callable[[Span], Description]) -> None:
        """Prepare the tallies of a graph's spans. ``describe`` gives a part as a list of contents has it."""
        self._units, self._describe = units, describe
        self._listings = Listings(units, describe)

    def main_layer(self, span: Span) -> Tally | None:
        """Give the convolution or linear layer that a span has most often, if it has that more than once."""
        alike: dict[Hashable, list[Span]] = {}
        for part in parts_of(span):
            if (layer := self._describe(part)).kind in ("conv", "linear"):
                alike.setdefault(likeness(layer), []).append(part)
        layers = max(alike.values(), key=len, default=[])
        if len(layers) < 2:
            return None
        return self._tally(self._describe(layers[0]), layers, span, ())._replace(order="mixed")

    def blocks(self, span: Span, outside: Sequence[Span] = (), is_in_class: bool = False) -> list[Tally]:
        """Give the blocks of a list that make up much of a span, and then those of its main part.

        ``outside`` are the parts that the box has around the span, and ``is_in_class`` says that one of
        the modules around it gives the box its title.
        """
        units, parts = self._units, parts_of(span)
        if units.class_of(span) not in NAMELESS and not has_modules(span):
            return []
        lists, tallies = self._across_stages(parts) or self._lists(parts), list[Tally]()
        is_stage = len(parts) == 1 and not outside and units.class_of(span) not in NAMELESS
        if is_stage and self._numbered_name(parts[0]) and units.class_of(parts[0]) not in NAMELESS:
            lists = [parts] if has_modules(parts[0]) and not self._describe(parts[0]).kind else lists
        for blocks in lists:
            least = _LEAST_IN_LIST if self._numbered_name(blocks[0]).isdigit() else _LEAST_WITH_NAMES
            is_pair = len(blocks) == 2 and least == _LEAST_WITH_NAMES and len(parts) > 2
            if _total_size(blocks) > least * span.size and not is_pair:
                if (class_name := units.class_of(blocks[0])) not in NAMELESS:
                    tally = self._tally(class_name, blocks, span, outside)
                    # A count of some of its layers would say less than its number of parameters does.
                    is_layer = self._describe(blocks[0]).kind in ("conv", "linear")
                    has_others = tally.others
                    # Nor do a few unlike convolutions tell what a block is.
                    are_unlike = self._describe(blocks[0]).title_layers and not tally.title_layers
                    is_vague = has_others or (
                        are_unlike and (is_in_class or units.class_of(span) not in NAMELESS)
                    )
                    return tallies if is_layer and is_vague else [*tallies, tally]
                contents = Parts(units, blocks[0].children, self._describe)
                tallies.append(self._tally(contents, blocks, span, outside))
        largest = max(parts, key=lambda part: part.size)
        is_in_list = any(largest in blocks for blocks in lists)
        # A box with no class of its own must not pass over that of its main part.
        is_in_class = is_in_class or units.class_of(span) not in NAMELESS
        is_named = is_in_class or units.class_of(largest) in NAMELESS
        if largest.children and 2 * largest.size > span.size and not is_in_list and is_named:
            around = [*outside, *(part for part in parts if part is not largest)]
            tallies += self.blocks(largest, around, is_in_class)
        return tallies

    def _lists(self, parts: Sequence[Span]) -> list[list[Span]]:
        """Give each list of like blocks among these parts, the largest first."""
        alike: dict[Hashable, list[Span]] = {}
        for part in parts:
            if part.size > 1 and has_modules(part) and (name := self._numbered_name(part)):
                class_name = self._units.class_of(part)
                key = likeness(self._describe(part)) if class_name in NAMELESS else class_name
                alike.setdefault((key, without_numbers(name)), []).append(part)
        return sorted((blocks for blocks in alike.values() if len(blocks) > 1), key=_total_size, reverse=True)

    def _across_stages(self, parts: Sequence[Span]) -> list[list[Span]]:
        """Give as one list the blocks of several bare containers, if they are of one class and in series."""
        units = self._units
        stages = [part for part in parts if part.kind == "module" and units.class_of(part) in NAMELESS]
        blocks = [block for stage in stages for block in parts_of(stage)]
        if len(stages) < 2 or len(set(map(units.class_of, blocks)) - set(NAMELESS)) != 1:
            return []
        is_one_list = self._lists(blocks) == [blocks] and units.class_of(blocks[0]) not in NAMELESS
        is_main = 2 * _total_size(blocks) > _total_size(parts)
        return [blocks] if is_one_list and is_main and order_of(units, blocks) == "in series" else []

    def _numbered_name(self, span: Span) -> str:
        """Give a module's own name if that ends in a number, as those in a list do."""
        call = self._units.module_of(span)
        return call.name.rpartition(".")[2] if call and call.kind and call.name[-1:].isdigit() else ""

    def _tally(
        self, part: str | Description | Parts, alike: Sequence[Span], span: Span, outside: Sequence[Span]
    ) -> Tally:
        units, listings, counted = self._units, self._listings, set(alike)
        is_all = not outside and _total_size(alike) == span.size
        layers = {tuple(self._describe(own).title_layers) for own in alike} if is_all else set()
        title_layers = layers.pop() if len(layers) == 1 else ()
        tally = Tally(part, len(alike), order_of(units, alike), title_layers=title_layers, is_all=is_all)
        row = sorted([*outside, *parts_of(span)], key=lambda own: own.start)
        if is_all or (isinstance(part, str) and self._is_taken_as_it_is(alike, row)):
            return tally
        parts = partial(listings.parts, row, with_activations=not self._has_activation(alike[0]))
        others, sizes = [own for own in parts(counted) if own.spans[0] not in counted], Counter[str]()
        for (name,), (other,) in others:
            sizes[name] += other.size
        by_size = [name for name, _ in sizes.most_common() if name]
        tally = tally._replace(others=[own.names[0] for own in others], by_size=by_size)
        if "" in sizes or not (others or isinstance(part, Description)):
            return tally
        # A list would put them in a row, where a few of them can as well be named in any order.
        pairs = ((first.spans[-1], second.spans[0]) for first, second in pairwise(others))
        if len(others) <= _MOST_APART and any(order_of(units, pair) == "side by side" for pair in pairs):
            return tally
        kept = counted if isinstance(part, str) else set()  # A list has the layers of any other part.
        if len(listing := listings.entries(parts(kept, joins=True))) > _MOST_WITH_NORMS:
            listing = listings.entries(parts(kept))
        return tally._replace(listing=listing) if all(all(map(all, own.parts)) for own in listing) else tally

    def _is_taken_as_it_is(self, blocks: Sequence[Span], row: Sequence[Span]) -> bool:
        """Say whether these blocks are nearly all of a part that does not learn, in a model that does."""
        units = self._units
        if units.inference or _total_size(blocks) < _NEARLY_ALL * _total_size(row):
            return False
        weights = set[int]().union(*map(units.parameters_of, row))
        return bool(weights) and weights.isdisjoint(units.trainable)

    def _has_activation(self, span: Span) -> bool:
        return any(kind_of_operation(unit.name) == "activation" for unit in self._units.shown_within(span))


def _total_size(spans: Sequence[Span]) -> int:
    return sum(span.size for span in spans)
