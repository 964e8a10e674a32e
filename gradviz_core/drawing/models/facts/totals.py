"""All of a picture's parameters, told apart by whether they get a gradient, and if not, why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Literal, NamedTuple

from ...facts.graph_index import numel
from ...folding.naming import merged_name, shared_start, without_numbers
from ..folding.from_forward import is_complete
from ..folding.units import ModelUnits

# "unreached": cut off or unused. Without the forward pass, there is no telling which.
State = Literal["trainable", "frozen", "cut off", "unused", "unreached"]
_MOST_NAMED = 2
_LEAST_NAMED = 0.1  # of a share


class Share(NamedTuple):
    state: State
    size: int  # in elements
    modules: Sequence[str] = ()  # the largest that have only such parameters
    has_more: bool = False
    have_run: bool = False  # the unused modules that are named


def shares_of(units: ModelUnits, numbers: Set[int]) -> list[Share]:
    """Give the shares of these parameters that are not empty, in the order of ``State``."""
    has_unreached = not all(number in units.trainable or units.weights[number].frozen for number in numbers)
    # These two go through the whole graph, and most pictures need neither.
    is_known = has_unreached and is_complete(units.graph)
    used = {tensor.parameter for tensor in units.forward.tensors} if is_known else set()
    groups: dict[State, list[int]] = {
        "trainable": [],
        "frozen": [],
        "cut off": [],
        "unused": [],
        "unreached": [],
    }
    for number in sorted(numbers):
        if number in units.trainable:
            groups["trainable"].append(number)
        elif units.weights[number].frozen:
            groups["frozen"].append(number)
        elif is_known:
            groups["cut off" if number in used else "unused"].append(number)
        else:
            groups["unreached"].append(number)
    shares = (share_of(units, state, group, numbers) for state, group in groups.items())
    return [share for share in shares if share.size]


def share_of(units: ModelUnits, state: State, group: list[int], everything: Set[int]) -> Share:
    size = sum(numel(units.weights[number].shape) for number in group)
    if state == "trainable" or len(group) in (0, len(everything)):
        return Share(state, size)
    mixed = {path for number in everything - set(group) for path in _holders(units.weights[number].name)}
    families: dict[str, list[str]] = defaultdict(list)
    sizes = Counter[str]()
    for weight in (units.weights[number] for number in group):
        if path := next((path for path in _holders(weight.name) if path not in mixed), ""):
            families[without_numbers(path)].append(path)
            sizes[without_numbers(path)] += numel(weight.shape)
    named = [family for family, own in sizes.most_common(_MOST_NAMED) if own >= _LEAST_NAMED * size]
    paths = [path for family in named for path in families[family]]
    idle = {f"{call.name}.{path}".removeprefix(".") for call in units.calls for path in call.idle}
    # What all paths begin with goes without saying.
    skipped = len(shared_start([units.weights[number].name.split(".")[:-1] for number in everything]))
    if skipped and any(path.split(".", skipped)[-1][:1].isdigit() for path in paths):
        skipped -= 1  # A number needs its list.
    return Share(
        state,
        size,
        [merged_name(path.split(".", skipped)[-1] for path in families[family]) for family in named],
        has_more=sum(sizes[family] for family in named) < size,
        have_run=state == "unused" and bool(paths) and idle.issuperset(paths),
    )


def _holders(path: str) -> Iterator[str]:
    """Give the paths of the modules around a weight, the outermost first, and then its own."""
    parts = path.split(".")
    return (".".join(parts[:length]) for length in range(1, len(parts) + 1))
