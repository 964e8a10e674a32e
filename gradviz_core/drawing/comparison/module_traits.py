"""What is compared of the modules around an element."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from ...graph.model import Call, Graph, ModuleSetup
from ...graph.traits import ModuleTraits
from ..folding.naming import shared_start


def paths_of(calls: Sequence[Call]) -> dict[int | None, str]:
    """Give each call's path without the model's variable and wrappers, which differ between panels."""
    callers = {call.caller for call in calls}
    layers = [call.name.split(".") for at, call in enumerate(calls) if at not in callers and call.parameters]
    is_named = all(call.name for at, call in enumerate(calls) if at in callers and call.caller is None)
    start = max(len(shared_start([path[:-1] for path in layers])), int(is_named))
    return {None: ""} | {at: ".".join(call.name.split(".")[start:]) for at, call in enumerate(calls)}


def without_variable(name: str) -> str:
    """Give a tensor's name without the variable of its model."""
    return name.partition(".")[2] or name


def classes_of(calls: Sequence[Call]) -> dict[int | None, tuple[str, ...]]:
    """Give the classes of each call and of those around it, without the model's own and its wrappers'."""
    paths, classes = paths_of(calls), dict[int | None, tuple[str, ...]]({None: ()})
    for at, call in enumerate(calls):
        classes[at] = (*classes[call.caller], call.kind) if paths[at] else classes[call.caller]
    return classes


def setup_of(graph: Graph, call: Call) -> ModuleSetup:
    return graph.forward.modules[call.module] if graph.forward and call.module is not None else ModuleSetup()


def modules_around(graph: Graph) -> dict[int | None, tuple[ModuleTraits, ...]]:
    """Give for each call its own traits, then those of the calls around it."""
    calls = graph.calls or ()
    callers, unused = {call.caller for call in calls}, _unused_shapes(graph)
    around: dict[int | None, tuple[ModuleTraits, ...]] = {None: ()}
    for at, call in enumerate(calls):
        outer, setup, is_layer = around[call.caller], setup_of(graph, call), at not in callers
        # A layer is the like of a layer, and a block that of one of its class.
        role = None if is_layer else (call.kind, sum(module.class_name == call.kind for module in outer))
        own = ModuleTraits(at, role, call.kind, dict(setup.settings), setup.description, unused[at], is_layer)
        around[at] = (own, *outer) if call.kind else outer
    return around


def _unused_shapes(graph: Graph) -> dict[int, Hashable]:
    """Give for each call the shapes of its parameters that neither an operation nor an inner call has."""
    calls = graph.calls or ()
    used = {node.parameter for node in graph.nodes}
    if graph.forward:
        used.update(tensor.parameter for tensor in graph.forward.tensors)
    inner: dict[int | None, set[int]] = defaultdict(set)
    for call in calls:
        inner[call.caller].update(call.parameters)
    unused: dict[int, Hashable] = {}
    for at, call in enumerate(calls):
        own = (number for number in call.parameters if number not in used and number not in inner[at])
        unused[at] = frozenset(Counter(graph.parameters[number].shape for number in own).items())
    return unused
