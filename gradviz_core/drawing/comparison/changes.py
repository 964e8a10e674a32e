"""What changed from one graph to a later one, in phrases such as "in decoder.p4, add became mul".

They come from the same elements and traits as a comparison's marks. Nothing is folded or laid out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError
from typing import NamedTuple, get_args

from msgspec.structs import replace

from ...config.options import Options
from ...graph.differences import Differences, differences
from ...graph.model import Graph, Recorded
from ...graph.op_names import forward_name
from ...graph.traits import Aspect, Change
from ...picture.text import listing
from ..models.folding.from_forward import is_complete
from ..subject import Subject
from .computation import Computation
from .counting import CAUSES, drop_minor_changes
from .module_traits import paths_of, setup_of, without_variable
from .of_nodes import of_nodes
from .of_units import of_units
from .summary import details_of

_RECORDINGS = get_args(Recorded)
# What an element is where only one side has the aspect, and what it is on the other.
_STATES: dict[Aspect, tuple[str, str]] = {
    "frozen": ("is now frozen or cut off", "is no longer frozen or cut off"),
    "unreached": ("now gets no gradient", "now gets a gradient"),
    "checkpoint": ("is now checkpointed", "is no longer checkpointed"),
    "tied": ("now shares weights", "no longer shares weights"),
}


class _Phrase(NamedTuple):
    place: str  # the path of a module, or nothing for the model itself
    words: str


class _Version:
    """The graph before or after, with its differences from the other."""

    def __init__(self, graph: Graph, computation: Computation, own: Differences) -> None:
        self.elements, self.traits, self.differences = computation.elements, computation.traits, own
        self.paths = paths_of(graph.calls or ())
        shared = (traits for at, traits in enumerate(self.traits) if at not in own.only)
        self._shared_calls = {module.call for traits in shared for module in traits.modules}
        self.own_modules = {module for at in own.only for module in self._unshared_modules(at)}

    def place(self, at: int) -> str:
        return self.elements[at].path if self.elements[at].operation else ""

    def name(self, at: int) -> str:
        element = self.elements[at]
        if element.operation == "output":
            return "the output"
        return forward_name(element.operation) or without_variable(element.path) or "a tensor"

    def unshared(self, other: "_Version") -> dict[str, list[str]]:
        """Give what the other lacks, by place. A module that it lacks altogether goes by its class."""
        names: dict[str, list[str]] = defaultdict(list)
        for at in sorted(self.differences.only):
            modules = (module for module in self._unshared_modules(at) if module not in other.own_modules)
            place, name = next(modules, (self.place(at), self.name(at)))
            if name not in names[place]:
                names[place].append(name)
        return names

    def _unshared_modules(self, at: int) -> Iterator[tuple[str, str]]:
        """Give the path and class of those around an element that hold nothing shared, outermost first."""
        for module in reversed(self.traits[at].modules):
            if module.call not in self._shared_calls and self.paths[module.call]:
                yield self.paths[module.call], module.class_name


def changes_between(old: Graph, new: Graph, options: Options) -> list[str]:
    """Give a phrase for each change. Values and the like count only if the options show them."""
    if len(old.panels) != len(new.panels):
        return [f"the number of panels went from {len(old.panels)} to {len(new.panels)}"]
    changes = []
    for before, after in zip(old.panels, new.panels, strict=True):
        if _is_recorded_anew(before, after, options):
            continue
        own = _panel_changes(*on_one_footing(before, after), options)
        changes += [f'in the panel "{after.title}", {change}' for change in own] if new.others else own
    return changes


def on_one_footing(old: Graph, new: Graph) -> tuple[Graph, Graph]:
    """Give the two without what only one has a record of, as when the other is of an earlier format."""
    has_calls = old.calls is not None and new.calls is not None
    has_forward = has_calls and is_complete(old) and is_complete(new)
    if has_forward:
        return old, new
    return _only_nodes(old, has_calls), _only_nodes(new, has_calls)


def shown_in_both(options: Options, old: Graph, new: Graph) -> Options:
    """Give the options without those that ask for a recording which one of the graphs lacks."""
    lacking = {
        name for graph in (*old.panels, *new.panels) for name in _RECORDINGS if name not in graph.recorded
    }
    return options.updated({f"show-{name}": False for name in lacking})


def _is_recorded_anew(old: Graph, new: Graph, options: Options) -> bool:
    """Say whether they are one run in two formats.

    Format 3, which has no arguments, drew other lines between inputs and constants. So it is enough that the
    calls, the modules and autograd's nodes agree.
    """
    if not old.forward or not new.forward:
        return False
    passes = old.forward, new.forward
    if len({any(call.arguments is not None for call in own.calls) for own in passes}) == 1:
        return False
    first, second = (
        [
            [(call.name, len(call.inputs)) for call in own.calls],
            [(call.kind, dict(setup_of(graph, call).settings)) for call in graph.calls or ()],
            [(parameter.shape, parameter.frozen) for parameter in graph.parameters],
        ]
        for graph, own in zip((old, new), passes, strict=True)
    )
    nodes = _only_nodes(old, has_calls=True), _only_nodes(new, has_calls=True)
    return first == second and not _panel_changes(*nodes, options)


def _only_nodes(graph: Graph, has_calls: bool) -> Graph:
    calls = tuple(
        replace(call, module=None, inputs=(), outputs=(), parameters=()) for call in graph.calls or ()
    )
    nodes = tuple(
        replace(node, forward_call=None, parameter=None, call=node.call if has_calls else None)
        for node in graph.nodes
    )
    return replace(
        graph, nodes=nodes, calls=calls if has_calls else None, forward=None, parameters=(), names=()
    )


def _panel_changes(old: Graph, new: Graph, options: Options) -> list[str]:
    options = shown_in_both(options, old, new)
    try:
        computations = [_computation(graph, options) for graph in (old, new)]
    except CycleError:  # no autograd graph has one, but a file may
        return [] if old == new else ["the graph differs"]
    sides = differences([own.elements for own in computations], [own.traits for own in computations])
    drop_minor_changes(sides, options)
    before, after = map(_Version, (old, new), computations, sides)
    causes = [*_added_and_removed(before, after), *_of_modules(after), *_of_edges(before, after)]
    effects: list[_Phrase] = []
    for aspect, phrase in _of_elements(before, after):
        (causes if aspect in CAUSES or aspect in _STATES else effects).append(phrase)
    # A shape or a value that follows from another change is no news.
    return list(dict.fromkeys([*_of_whole(old, new), *_merged(causes or effects)]))


def _computation(graph: Graph, options: Options) -> Computation:
    if graph.forward:
        return of_units(Subject(graph, options).model_folding().units, options)
    options = options.updated({"detail": "full"})
    return of_nodes(Subject(graph, options).operations.folded.full, graph, options)


def _of_whole(old: Graph, new: Graph) -> Iterator[str]:
    before, after = ({call.kind for call in graph.calls or () if call.caller is None} for graph in (old, new))
    if len(before - after) == len(after - before) == 1 and "" not in before ^ after:
        yield f"{min(before - after)} became {min(after - before)}"
    if old.error != new.error:
        yield f"it now raises {new.error.splitlines()[0]}" if new.error else "it no longer raises an error"


def _added_and_removed(before: _Version, after: _Version) -> Iterator[_Phrase]:
    removed, added = before.unshared(after), after.unshared(before)
    for place in added | removed:
        old, new = removed.get(place, []), added.get(place, [])
        if sorted(old) == sorted(new):
            yield _Phrase(place, f"{listing(new)} moved")
        elif old and new:
            yield _Phrase(place, f"{listing(old)} became {listing(new)}")
        else:
            verb = "was" if len(old or new) == 1 else "were"
            yield _Phrase(place, f"{listing(old or new)} {verb} {'removed' if old else 'added'}")


def _of_modules(after: _Version) -> Iterator[_Phrase]:
    for call, module in after.differences.modules.items():
        yield from (_Phrase(after.paths[call], _worded(change)) for change in module.changes)


def _of_edges(before: _Version, after: _Version) -> Iterator[_Phrase]:
    for version, verb in ((after, "now takes"), (before, "no longer takes")):
        for tail, head in version.differences.edges:
            source = version.name(tail)
            if version.place(tail) not in ("", version.place(head)):
                source = version.place(tail)
            yield _Phrase(version.place(head), f"{version.name(head)} {verb} {source}")


def _of_elements(before: _Version, after: _Version) -> Iterator[tuple[Aspect, _Phrase]]:
    for version in (after, before):
        for at, changes in version.differences.changed.items():
            for change in changes:
                if change.aspect in _STATES:
                    words = f"{version.name(at)} {_STATES[change.aspect][version is before]}"
                elif version is before:  # any other change is on both sides
                    continue
                elif change.aspect in CAUSES:
                    words = f"{_worded(change)} at {version.name(at)}"
                else:
                    words = _worded(change)
                yield change.aspect, _Phrase(version.place(at), words)


def _worded(change: Change) -> str:
    titles = [""] * len(change.values)
    term, text = next((detail[:2] for detail in details_of([change], titles)), ("", "A number differs"))
    if not change.values:
        return text[0].lower() + text[1:]
    old, new = change.values
    if change.aspect == "class":
        return f"{old} became {new}"
    return f"{change.setting or term.lower()} went from {old} to {new}"


def _merged(phrases: Sequence[_Phrase]) -> Iterator[str]:
    """Give each wording once, with all its places."""
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for place, words in phrases:
        places[words][place] = None
    for words, own in places.items():
        named = [place for place in own if place]
        yield f"in {listing(named, 1)}, {words}" if named else words
