"""Our own backward pass, for code that asks for gradients and does not call backward().

Nothing that runs later may be able to tell. A pass that runs only torch's own formulas is made in place, and
what it wrote is put back. One that runs the author's code too, as hooks, custom Functions and checkpoints do,
is made in a sealed copy of the process. Without fork it is made only if no code runs after it. Otherwise the
gradients are left out.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from msgspec.structs import replace

from ...graph import serialize
from ...graph.model import Graph
from ...processes import confinement
from ...processes.sealed_copy import forbid_writing, in_sealed_copy
from ...processes.worker import WorkerDiedError
from ..observers.backward_pass import error_text, is_from_torch
from ..observers.recorder import Recorder
from ..pytorch import autograd, hooks
from ..pytorch.patches import audit_saves
from .add_gradients import with_totals
from .capture import Capture

_OUT_OF_MEMORY = 'ran out of memory, or reached "memory_limit"'
_DIED = "ran in a process of its own"
_RAISED = "ran code that raised"
_FAILED = "failed"
_UNHEARD = f"{_FAILED} to be recorded"
_FREED = "a second time"  # in torch's message
_NOT_APART = "could run hooks, a custom Function or a checkpoint, whose effects can't be kept apart here"

# It runs a backward pass from the outputs to the leaves.
_Pass = Callable[[Sequence[torch.Tensor], Sequence[torch.Tensor]], None]


@dataclass(frozen=True)
class Surroundings:
    """What the process around a pass allows."""

    may_fork: bool
    is_last: Callable[[], bool] = lambda: False  # none of the author's code runs after it
    before_risk: Callable[[], None] = lambda: None  # it is called before a pass that could crash this process
    descriptors: Container[int] = ()  # of our own, that a copy needs


def with_gradients(capture: Capture, recorder: Recorder, around: Surroundings) -> Graph:
    """Give the graph with the gradients that were asked for, or with the reason why it has none."""
    if not capture.needs_backward:
        return capture.graph
    with recorder.listening(["grads"]):
        with autograd.unobserved():
            is_plain = _runs_only_torch(capture)
        if is_plain:
            around.before_risk()
            return _after(capture, recorder, partial(_run_and_put_back, recorder=recorder))
        if around.may_fork and _can_fork():
            return _in_a_copy(capture, recorder, around)
        if around.is_last():
            around.before_risk()
            return _confined(capture, recorder)
    return without_gradients(capture.graph, _NOT_APART)


def without_gradients(graph: Graph, reason: str) -> Graph:
    """Give the graph with the reason why it has no gradients.

    That completes "A backward pass of ours ...".
    """
    return replace(graph, no_gradients=reason)


def is_passing(graph: Graph) -> bool:
    """Say whether its gradients are left out for a reason that another run may not meet."""
    return graph.no_gradients.startswith((_OUT_OF_MEMORY, _DIED, _RAISED, _FAILED))


def _runs_only_torch(capture: Capture) -> bool:
    graph, walk = capture.graph, capture.walk
    if graph.gaps or hooks.has_dispatch_mode():
        return False
    if any("custom" in node.marks for node in graph.nodes):
        return False
    if any(edge.state == "hooked" for edge in graph.edges):
        return False
    # A Function that changes a view in place has no node of its own.
    if graph.forward and any(call.inside is not None for call in graph.forward.calls):
        return False
    for tensor in _subclasses(capture):
        if not type(tensor).__torch_dispatch__.__module__.startswith("torch."):
            return False
    # Nothing lists the hooks of a node. But it can have one only if one was registered since it was made.
    if any(moment.hooks != hooks.registered() for moment in capture.history.moments.values()):
        return False
    return not any(hooks.has_hooks(fn) for fn in walk.operations if autograd.leaf_of(fn) is not None)


def _subclasses(capture: Capture) -> list[torch.Tensor]:
    """Give the graph's tensors whose operators are written in Python."""
    plain = torch.Tensor.__torch_dispatch__
    return [
        tensor for tensor in capture.walk.tensors.values() if type(tensor).__torch_dispatch__ is not plain
    ]


def _can_fork() -> bool:
    """Say whether a copy could run the pass. It would lack the threads of accelerators and process groups."""
    return not torch.accelerator.is_available() and not _has_process_group()


def _has_process_group() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def _in_a_copy(capture: Capture, recorder: Recorder, around: Surroundings) -> Graph:
    def work() -> object:
        torch.set_num_threads(1)  # a copy of a process hangs in the original's thread pool
        if not _is_compiled(capture.roots):  # whose backward pass may still have to be compiled, into files
            forbid_writing()
        return serialize.to_data(_confined(capture, recorder))

    try:
        return serialize.from_data(in_sealed_copy(work, around.descriptors))
    except WorkerDiedError as ending:
        return without_gradients(capture.graph, f"{_DIED}, and {ending}")
    except OSError:
        return without_gradients(capture.graph, _OUT_OF_MEMORY)


def _confined(capture: Capture, recorder: Recorder) -> Graph:
    """Make a pass that changes this process for good, and nothing outside it."""
    audit_saves()
    with confinement.refusing(confinement.FILES | confinement.PROGRAMS | confinement.NETWORK) as attempts:
        graph = _after(capture, recorder, _run)
    return without_gradients(capture.graph, f"ran code that would {attempts[0]}") if attempts else graph


def _after(capture: Capture, recorder: Recorder, run: _Pass) -> Graph:
    # Anomaly mode would stop at the NaN that we want to follow.
    with recorder.gradients.apart() as passes, torch.autograd.set_detect_anomaly(False):
        try:
            run(capture.roots, capture.leaves)
        except Exception as raised:
            failed = capture.with_our_pass(passes[-1]) if passes and is_from_torch(raised) else capture.graph
            return failed if _fails_for_the_author(failed, raised, capture) else _instead(capture, raised)
    return capture.with_our_pass(passes[-1]) if passes else without_gradients(capture.graph, _UNHEARD)


def _fails_for_the_author(graph: Graph, error: Exception, capture: Capture) -> bool:
    """Say whether our pass stopped at something in the graph that would stop a backward() of the code's too.

    That is an operation with no derivative, or a saved tensor that the code has overwritten. But a
    pass that we did not hear may have come first, and then the optimizer's step.
    """
    at_fault = {index for index, node in enumerate(graph.nodes) if "raised" in node.marks}
    if not at_fault:
        return False
    if "derivative for" in str(error) and "not implemented" in str(error):
        return True
    for position, saved in capture.walk.saves.items():
        if graph.edges[position].head not in at_fault:
            continue
        if saved.state in ("changed", "unsure") and "inplace operation" in str(error):
            return capture.is_unbroken or not saved.is_weight
    return False


def _instead(capture: Capture, error: Exception) -> Graph:
    """Give the graph without the gradients of a pass of ours that failed, which tells nothing of the code."""
    graph = capture.graph
    if autograd.is_out_of_memory(error):
        return without_gradients(graph, _OUT_OF_MEMORY)
    if not is_from_torch(error):  # as where a hook finds its file closed
        return without_gradients(graph, f"{_RAISED} {type(error).__name__}")
    if _FREED not in str(error):
        return without_gradients(graph, f"{_FAILED} ({error_text(error)})")
    if capture.totals:
        return with_totals(graph, capture.totals)
    return without_gradients(graph, f"{_FAILED}, as the graph had been freed")


def _run(outputs: Sequence[torch.Tensor], leaves: Sequence[torch.Tensor]) -> None:
    for leaf in leaves:
        leaf.grad = None  # it may be in shared memory
    # The next panel may need the same part of the graph, but compiled code may refuse to be kept.
    autograd.run_engine(outputs, list(map(_ones_like, outputs)), retain_graph=not _is_compiled(outputs))


def _is_compiled(outputs: Sequence[torch.Tensor]) -> bool:
    operations = autograd.operations_behind(output.grad_fn for output in outputs)
    return any("compiled" in autograd.marks(fn) for fn in operations)


def _run_and_put_back(
    outputs: Sequence[torch.Tensor], leaves: Sequence[torch.Tensor], recorder: Recorder
) -> None:
    with autograd.unobserved():
        holders = [*leaves, *(tensor for tensor in recorder.live_tensors() if tensor.retains_grad)]
        before = [(tensor, tensor.grad) for tensor in holders]
    # DistributedDataParallel has native hooks on the leaves' nodes, which grad() does not run.
    wanted = [leaf for leaf in leaves if leaf.requires_grad] if _has_process_group() else []
    try:
        for tensor in holders:
            tensor.grad = None
        autograd.run_engine(outputs, list(map(_ones_like, outputs)), wanted, retain_graph=True)
    finally:
        for tensor, grad in before:
            tensor.grad = grad


def _ones_like(output: torch.Tensor) -> torch.Tensor:
    if output.is_nested:
        return torch.ones_like(output)
    if output.layout == torch.strided or output.is_mkldnn:
        ones = torch.ones(output.shape, dtype=output.dtype, device=output.device)
        return ones.to_mkldnn() if output.is_mkldnn else ones
    ones = output.detach().clone()  # of a sparse tensor, only the elements that it stores
    if ones.is_sparse:
        ones = ones.coalesce()
    ones.values().fill_(1)
    return ones
