"""What is to be drawn: a graph, and what the options' patterns mean in it.

Either kind of picture starts here.
"""

from collections.abc import Collection, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError

from ..config.options import Options
from ..graph.model import Graph
from ..graph.select import Selector
from .flops.counting import FlopsTotal, total_of, with_flops
from .folding.derived import Stub
from .folding.excerpt import without_inputs
from .folding.focus import Focused, focus_on
from .folding.frozen import as_nodes
from .folding.inferred import with_inferred_calls
from .folding.picks import Picks, picks_of
from .models.folding.detail import ModelFolding
from .models.folding.from_forward import is_complete
from .operations.folding.choice import Choice
from .operations.folding.detail import choose


def with_modules(graph: Graph) -> Graph:
    """Give the graph with the modules that a pattern can name, which for an export are inferred."""
    with suppress(CycleError):  # no autograd graph has a cycle, but a file may
        return with_inferred_calls(graph)
    return graph


@dataclass(frozen=True, eq=False)
class Subject:
    graph: Graph
    options: Options
    selector: Selector | None = None  # a layer that was taken out for an inner picture has none
    picks: Picks = Picks()  # noqa: RUF009
    is_inferred: bool = False  # the modules come from the names of parameters

    @classmethod
    def of(cls, graph: Graph, selector: Selector, options: Options, *, is_inferred: bool) -> "Subject":
        picks = picks_of(graph, selector, options)
        return cls(
            with_flops(graph) if options.counts_flops else graph, options, selector, picks, is_inferred
        )

    def with_inputs(self, kept: Collection[int]) -> "Subject":
        """Give the subject with these inputs shown, and no others."""
        graph = without_inputs(self.graph, kept)
        has_inputs = any(node.kind == "input" for node in graph.nodes)
        return replace(self, graph=graph, options=replace(self.options, show_inputs=has_inputs))

    @cached_property
    def operations(self) -> Choice:
        """Give the folding for an operation picture."""
        if self.options.focus:
            with suppress(CycleError):
                return choose(self._focused.part, self.options, self.picks, self._focused.focus)
        return choose(self._as_nodes, self.options, self.picks)

    def model_folding(self, kept: Set[int] = frozenset()) -> ModelFolding:
        """Give the folding for a model picture, or raise CycleError. The ``kept`` nodes get boxes."""
        if not self.options.focus:
            return ModelFolding(self.graph, self.options, self.picks, kept=kept)
        part, focus = self._focused
        is_recorded = is_complete(self.graph) and not focus.call.gradient
        return ModelFolding(self.graph if is_recorded else part, self.options, self.picks, focus, kept)

    @cached_property
    def size(self) -> int:
        """Give the number of nodes that show. A frozen parameter counts as it would if it were trained."""
        graph, options = self._part, self.options
        is_shown = {"saved": options.show_saved, "input": options.show_inputs}
        count = sum(is_shown.get(node.kind, True) or isinstance(node, Stub) for node in graph.nodes)
        if options.focus or not options.shows_frozen or not graph.forward:
            return count
        used = {node.parameter for node in graph.nodes}
        taken = {tensor.parameter for tensor in graph.forward.tensors}
        return count + 2 * len(taken - used - {None})

    @cached_property
    def layers(self) -> int:
        """Give about how many layers are known to have run."""
        if self.is_inferred and not self.options.focus:
            return 0
        graph = self._part
        calls = {node.call for node in graph.nodes if node.kind == "op"}
        if graph.forward:  # a reentrant checkpoint hides its layers from autograd
            calls.update(call.call for call in graph.forward.calls if call.inside is not None)
        has_frozen = any(parameter.frozen for parameter in graph.parameters)
        return len(calls - {None}) + int(has_frozen)

    @cached_property
    def flops(self) -> FlopsTotal:
        """Give the total of all that is drawn or hidden. With a focus, it is that of the one call."""
        return total_of(self.graph, self._focused.focus.index if self.options.focus else None)

    @property
    def _part(self) -> Graph:
        return self._focused.part if self.options.focus else self.graph

    @cached_property
    def _as_nodes(self) -> Graph:
        return as_nodes(self.graph, self.options, self.picks)

    @cached_property
    def _focused(self) -> Focused:
        return focus_on(self._as_nodes, self.picks.focused, self.options.focus)
