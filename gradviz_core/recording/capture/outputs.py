"""The rules for what a block draws."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ...errors import GradvizError
from ...graph.model import Cut
from ..observers.forward_calls import cut_behind
from ..observers.names import Names
from ..observers.recorder import Recorder
from ..pytorch import autograd
from ..pytorch.containers import Path, is_module, is_tensor, spell, tensors_in, tensors_in_objects


@dataclass(frozen=True, eq=False)
class Value:
    """Something that could be drawn, and the variables that the author wrote for it."""

    value: Any = None
    written: tuple[str, ...] = ()
    in_with: bool = False  # the last value inside a last `with` statement
    mentioned: tuple[str, ...] = ()  # the variables that the last statement reads
    line: int = 0  # equal for variables that one line assigned
    field: str = ""  # the attribute that the last statement picks, as in `model(x).loss`


def grad_fn(tensor: torch.Tensor) -> Any:
    try:
        return tensor.grad_fn
    except RuntimeError as error:
        cause = str(error).split(". ")[0]
        raise GradvizError(
            f"PyTorch refuses to give this tensor's graph: {cause}. Use clone() on the view, or change its "
            "base out of place."
        ) from None


def is_digraph(value: object) -> bool:
    return any(kind.__name__ == "Digraph" and "graphviz" in kind.__module__ for kind in type(value).__mro__)


def choose(last: Value, backward: Value, assigned: Iterable[Value], allow_empty: bool, advice: str) -> Value:
    """Pick among the last value, what backward() was last called on, and the variables, latest first."""
    if not last.in_with:
        _refuse_uncalled(last)
    tensors = _tensors(last)
    if _has_graph(tensors) or is_digraph(last.value):
        return last
    if backward.value is not None:
        return backward
    # `with torch.no_grad(): w -= update` is about an earlier graph, but `y = net(x)` there is about y.
    gives_none = not tensors or (last.in_with and all(tensor.requires_grad for tensor in tensors))
    variables = [(value, _tensors(value)) for value in assigned] if gives_none else []
    if graphs := [value for value, held in variables if _has_graph(held)]:
        return _together(graphs, last.mentioned)
    if tensors and (allow_empty or any(tensor.requires_grad for tensor in tensors)):
        return last
    for value, held in variables:
        if held and allow_empty:
            return value
    if tensors:
        raise GradvizError(_why_no_graph(tensors))
    kind = type(last.value).__name__
    if type(last.value).__module__ == "gradviz_core.api.draw":
        advice = "Remove the draw() call, and keep its argument."
    gives = "no value" if last.value is None else f"a value of type {kind}"
    raise GradvizError(f"There is nothing to draw: got {gives}, not a tensor that has a graph. {advice}")


def _together(variables: list[Value], mentioned: tuple[str, ...]) -> Value:
    """Give the latest variable, with the others of its line or of a last ``print(a, b)``.

    Those that only led to it are left out.
    """
    latest = variables[0]
    peers = [other for other in variables if other.line == latest.line or other.written[0] in mentioned]
    ends = {peer: [fn for fn in map(grad_fn, _tensors(peer)) if fn is not None] for peer in peers}
    upstream = _upstream(fn for nodes in ends.values() for fn in nodes) if len(peers) > 1 else set()
    kept = {id(peer.value): peer for peer in peers if peer is latest or not upstream.issuperset(ends[peer])}
    if len(kept) == 1:
        return latest
    chosen = list(kept.values())[::-1]
    return Value(tuple(peer.value for peer in chosen), tuple(peer.written[0] for peer in chosen))


def _upstream(nodes: Iterable[Any]) -> set[Any]:
    upstream = autograd.operations_behind(source for fn in nodes for source, _ in fn.next_functions)
    autograd.keep_freeable(upstream)
    return upstream


def outputs_in(value: object) -> list[tuple[Path, torch.Tensor]]:
    """Give the tensors in containers, and those with a graph in other objects, such as a distribution.

    What only led to the former, as a model's cache of keys and values does, is left out.
    """
    plain = tensors_in(value)
    held = [
        (path, tensor)
        for path, tensor in tensors_in_objects(value)
        if tensor.requires_grad and grad_fn(tensor) is not None
    ]
    if not held or is_digraph(value):
        return plain
    known = {fn for _, tensor in plain if (fn := grad_fn(tensor)) is not None}
    known |= _upstream(known)
    return plain + [(path, tensor) for path, tensor in held if tensor.grad_fn not in known]


def _tensors(value: Value) -> list[torch.Tensor]:
    return [tensor for _, tensor in outputs_in(value.value)]


def _has_graph(tensors: list[torch.Tensor]) -> bool:
    return any(grad_fn(tensor) is not None for tensor in tensors)


def _refuse_uncalled(last: Value) -> None:
    value = last.value
    name = last.written[0] if len(last.written) == 1 else ""
    if is_module(value):
        raise GradvizError(
            f"{name or 'This'} is a module ({type(value).__name__}), and only what a module computes has a "
            f"graph. Call it on an input: {name or 'model'}(x)."
        )
    if inspect.isroutine(value):
        is_method = is_tensor(getattr(value, "__self__", None)) or inspect.ismethod(value)
        kind = "method" if is_method else "function"
        name = getattr(value, "__name__", name)
        raise GradvizError(f"{name} is a {kind} that was never called. Add () to call it: {name}().")


def is_from_inference(value: object) -> bool:
    """Say whether a value has no graph since its weights are frozen, or since it ran under no_grad()."""
    tensors = [tensor for _, tensor in outputs_in(value)]
    return not _has_graph(tensors) and any(_cut_of(tensor) in ("frozen", "no_grad") for tensor in tensors)


def _cut_of(tensor: torch.Tensor) -> Cut:
    recorder = Recorder.of_this_thread()
    identity = recorder.identities.find(tensor) if recorder else None
    return cut_behind(identity.seen) if identity and identity.seen else ""


def _why_no_graph(tensors: list[torch.Tensor]) -> str:
    cut = _cut_of(tensors[0])
    if all(tensor.is_inference() for tensor in tensors):
        cause = "it was computed under torch.inference_mode(). Compute it outside that block"
    elif not any(tensor.is_floating_point() or tensor.is_complex() for tensor in tensors):
        cause = (
            f"a tensor of {tensors[0].dtype} can't have a gradient. Draw the floating-point value before it"
        )
    elif cut == "frozen":
        cause = "the weights that it was computed with are frozen. Call requires_grad_() on those to train"
    elif cut == "no_grad":
        cause = "it was computed under torch.no_grad(). Compute it outside that block"
    elif cut == "detach":
        cause = "detach() cut it off. Draw the value before that"
    else:
        cause = (
            "nothing that it was computed from requires grad, or no_grad(), inference_mode() or detach() cut "
            "it off. Give an input or a weight requires_grad=True"
        )
    return f'The value has no autograd graph: {cause}, or add the "allow-empty" option to draw it as it is.'


def name_outputs(chosen: Value, names: Names, variables: Mapping[str, Any]) -> list[tuple[str, torch.Tensor]]:
    """Name each tensor after its key or field, else its variable, else its position."""

    def holder(value: object) -> str:
        known = (name for name in (*chosen.written, *variables) if not name.startswith("_"))
        return next((name for name in known if variables.get(name) is value), "")

    def name(path: Path, tensor: torch.Tensor) -> str:
        if not (path and isinstance(path[-1], str)) and (variable := names.variable(tensor, chosen.written)):
            return variable
        if not path:  # a variable of the field's name is another tensor
            return chosen.field if chosen.field and chosen.field not in variables else names.path_of(tensor)
        if isinstance(path[0], str):
            return spell(path)
        # In `out, state = rnn(x)`, each part has a variable of its own.
        part = holder(chosen.value[path[0]]) if chosen.written and type(chosen.value) in (tuple, list) else ""
        return spell((part, *path[1:])) if part in chosen.written else whole + spell(path)

    whole = holder(chosen.value)
    return [(name(path, tensor), tensor) for path, tensor in outputs_in(chosen.value)]
