"""The graph of some tensors, with all that was recorded of it."""

from collections.abc import Sequence

import torch
from msgspec.structs import replace

from ...graph.model import Graph, Recorded
from ..observers.backward_pass import Pass
from ..observers.events import TensorIdentity
from ..observers.garbage import uncollected
from ..observers.names import Names
from ..observers.recorder import Recorder
from ..observers.values import Computed
from ..pytorch import autograd
from .add_faults import with_faults
from .add_forward import with_forward
from .add_function_backward import with_function_backward
from .add_gradients import grad_attributes, with_held, with_pass
from .add_inputs import with_inputs
from .add_names import with_names
from .add_values import with_values
from .history import History
from .walk import Walk


class Capture:
    """The graph of some outputs, with the recorder's notes on it. Make it under ``autograd.unobserved()``."""

    @uncollected()
    def __init__(
        self,
        outputs: Sequence[tuple[str, torch.Tensor]],
        names: Names,
        recorder: Recorder,
        asked: Sequence[Recorded],
    ) -> None:
        self.walk = walk = Walk(outputs, names, recorder)
        self.history = history = History(walk, recorder)
        self.roots = list({id(root): root for _, root in outputs if root.grad_fn is not None}.values())
        graph = replace(walk.graph, recorded=(*asked, *walk.graph.recorded))
        inputs: dict[TensorIdentity, int] = {}
        if "values" in asked or "inputs" in asked:
            seen = {}
            for fn, _ in walk.in_order:
                computed = recorder.values.of(fn) if fn in history.moments else None
                seen[fn] = computed or Computed()
            if "values" in asked:
                graph = with_values(graph, walk, seen)
            if "inputs" in asked:
                graph, inputs = with_inputs(graph, walk, seen)
            if "values" in asked:
                graph = with_faults(graph, walk, seen)
        graph = with_forward(graph, walk, history, recorder, inputs)
        graph = with_function_backward(with_names(graph, walk, history), walk, history)
        if not history.is_whole or recorder.state.has_failed:
            graph = replace(graph, gaps=(*graph.gaps, "forward"))
        wants_gradients = "grads" in asked and bool(self.roots)
        self.totals = grad_attributes(walk) if wants_gradients else {}
        passes = recorder.gradients
        if wants_gradients and (run := passes.through([root.grad_fn for root in self.roots])):
            graph = with_held(with_pass(graph, walk, run, "snippet"), self.totals)
            now = {id(leaf): self.totals.get(index) for index, leaf in walk.tensors.items()}
            graph = replace(graph, other_passes=passes.has_others(run), added_up=passes.added_up(run, now))
        self.graph = graph
        # Nothing that the code did since it began this graph went unheard.
        self.is_unbroken = history.is_whole and recorder.has_listened_since(
            min(walk.numbers.values(), default=0)
        )
        self.needs_backward = wants_gradients and not graph.backward

    @property
    def leaves(self) -> list[torch.Tensor]:
        nodes = self.graph.nodes
        return [tensor for index, tensor in self.walk.tensors.items() if nodes[index].kind == "leaf"]

    def with_our_pass(self, run: Pass) -> Graph:
        """Give the graph with the gradients of a backward pass that the code did not run itself."""
        with autograd.unobserved():
            graph = with_held(with_pass(self.graph, self.walk, run, "ours"), self.totals)
            graph = with_function_backward(graph, self.walk, self.history)
        # Our seeds are ones even where they can't be read, as on meta.
        return replace(graph, seed="ones" if graph.seed else "")
