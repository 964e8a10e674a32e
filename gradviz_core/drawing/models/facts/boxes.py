"""The facts of a box that stands for a closed region."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Flags, Mark, Node, Shape, SourceLine
from ...facts.asked import Asked, Places, asked_of, places_of
from ...facts.graph_index import GraphIndex
from ...facts.sharing import Sharing
from ...flops.sums import Cost
from ...folding.naming import (
    differ_only_in_numbers,
    listed_names,
    merged_name,
    relative_name,
    without_numbers,
)
from ...folding.regions import Region
from ...folding.spans import Span, module_calls, only_part
from ..folding.flops import SpanFlops
from ..folding.folded import FoldedModel, ModelBox
from ..folding.traits import stride_of
from ..folding.units import Unit
from .describer import Describer
from .descriptions import Description, Group, NamedModule, Word
from .parameters import ParameterCount, Parameters, weight_name
from .series import Loop, SeriesFacts, series_facts, step_count
from .terms import Applied, Term

_SIGNS = ("add", "mul")
_OPAQUE = ("checkpoint", "compiled")
_LEAST_WITH_LOOP = 9  # operations
_MOST_WEIGHTS_NAMED = _MOST_PATHS = 2


class BoxFacts(Struct, frozen=True, kw_only=True):
    description: Description  # of one step, if it is a series
    series: SeriesFacts | None
    loop: Loop | None
    dilation: int = 0  # of a stage: its largest, which the inset of its block can't show
    stride: str = ""  # of a block, whose inset may be that of one without
    kernel: tuple[int, ...] = ()  # of a small block: what tells it from the others of its class
    is_operation: bool  # one forward call, outside any layer
    is_layer: bool  # it holds no modules, and a series only one operation in each step
    is_plain: bool  # it holds one operation
    # Its names. Only modules have a path, and only loose operations have variables and weights.
    path: str
    is_numbered: bool  # its own name is only its place in the module around it
    inner_paths: Sequence[str]  # of the modules in it, for want of a path
    variables: tuple[str, ...]
    weights: Sequence[str]
    parameters: ParameterCount  # without those that a box before it has
    of_each_step: ParameterCount | None = None  # of a series whose steps have equal ones of their own
    has_parameters: bool
    sharing: Sharing | None
    takes_leaf: bool  # a weight with a box of its own feeds it
    is_frozen: bool
    is_untrained: bool  # it has weights, and none of them gets a gradient
    is_reached: bool  # by the gradient
    is_derived: bool  # a backward pass made it
    is_backward_pass: bool  # and its name is that of the layer that it differentiates
    is_checkpointed: bool
    marks: Sequence[Mark]
    # The node that gives each instance's result, where an option asks about it.
    attributes_of: Sequence[Node] = ()
    values_of: Sequence[Node] = ()
    flags: Flags | None = None
    asked: Asked = Asked()
    sign: str = ""  # the operation, if a circle can stand for it
    addend: Term | None = None  # the weight or the buffer that such a circle adds

    @property
    def has_remarks(self) -> bool:
        """Say whether there is more to say of a single operation than its name."""
        return bool(
            self.is_backward_pass
            or self.is_checkpointed
            or self.marks
            or self.sharing
            or self.attributes_of
            or self.values_of
            or self.flags
            or self.asked
        )


class BoxDetails(Struct, frozen=True):
    """The facts that take no room in the picture, and so are found only for the one that is chosen."""

    operation: Word
    modules: Sequence[str]  # the full paths, with ranges
    is_modules: bool  # it is those, and does not only hold them
    setup: str  # the module's own description
    parameters: int
    shape: Shape | None
    line: SourceLine | None
    places: Places


def path_of(folded: FoldedModel, region: Region) -> str:
    """Give the name of a region's modules from the outline around it, if they can have one name."""
    if region.is_series and any(part.kind != "module" for part in region.shown_step.children):
        return ""
    names = _names(folded, region, module_calls(region.steps))
    return merged_name(names) if differ_only_in_numbers(names) else ""


def _inner_paths(folded: FoldedModel, region: Region) -> list[str]:
    """Give the names of the modules in a closed region that has no name itself, if they are few."""
    if region.kind in ("module", "function"):
        return []
    calls = [call for instance in region.spans for call in outermost_calls(instance)]
    families: dict[str, list[str]] = {}
    for name in _names(folded, region, calls):
        families.setdefault(without_numbers(name), []).append(name)
    return list(map(merged_name, families.values())) if len(families) <= _MOST_PATHS else []


def _with_list(folded: FoldedModel, call: int) -> str:
    """Give a module's name from the outline around it. A number comes with the name of its list."""
    parts = folded.units.calls[call].name.split(".")
    start = len(parts) - len(relative_name(folded.units.calls, call, folded.bases).split("."))
    if folded.has_levels and len(parts) > 2:  # The way through the levels would say nothing.
        return parts[-1]
    while start > 0 and parts[start].isdigit():
        start -= 1
    return ".".join(parts[start:])


def _names(folded: FoldedModel, region: Region, calls: Sequence[int]) -> list[str]:
    names = [_with_list(folded, call) for call in calls]
    # An export does not say in which order it ran things that stand side by side.
    is_unordered = not folded.units.graph.forward and len(region.steps) > 1
    if is_unordered and (region.kind == "parallel" or not folded.units.feeds(*region.steps[:2])):
        names.sort(key=lambda name: (len(name), name))
    return names


class RegionBoxes:
    def __init__(
        self,
        folded: FoldedModel,
        describer: Describer,
        parameters: Parameters,
        index: GraphIndex,
        options: Options,
        flops: SpanFlops | None,
    ) -> None:
        """Prepare the boxes. They have ``flops`` only if they are to show them."""
        self._flops = flops
        self._folded, self._units, self._describer = folded, folded.units, describer
        self._parameters, self._index, self._options = parameters, index, options

    def facts(self, region: Region, sources: Sequence[ModelBox], *, is_shared_above: bool) -> BoxFacts:
        """Give a box's facts.

        ``is_shared_above``: an outline around it says for all whose weights they use.
        """
        span, parameters, units, options = region.shown, self._parameters, self._units, self._options
        description = self._describer.of_all(region.shown_step, tuple(region.steps))
        inside = units.shown_within(span)
        is_loose, is_layer_kind = span.kind in ("unit", "statement"), bool(description.kind)
        owned = parameters.of(region) if not is_loose or is_layer_kind else set[int]()
        sharing = parameters.sharing(region) if owned else None
        borrowed = parameters.borrowed(region)
        if sharing and sharing.part and parameters.is_minor_tie(region):
            sharing, borrowed = None, set()
        has_bias = description.settings.has_bias
        are_derived = [unit.is_derived for unit in inside]
        facts = BoxFacts(
            description=description,
            series=series_facts(units, region) if region.is_series else None,
            loop=None if is_layer_kind else self._loop(region),
            dilation=self._dilation(region, description),
            stride=self._stride(region, description),
            kernel=self._kernel(region, description),
            is_operation=span.kind == "unit",
            is_layer=region.shown_step.size == 1 if region.is_series else description.is_layer,
            is_plain=span.size == 1,
            path="" if is_loose else path_of(self._folded, region),
            is_numbered=bool(region.calls)
            and relative_name(units.calls, region.calls[0], self._folded.bases).isdigit(),
            inner_paths=() if is_loose else _inner_paths(self._folded, region),
            variables=units.sequence[span.start].variables if is_loose and is_layer_kind else (),
            weights=self._weight_names(region) if is_loose and (not is_layer_kind or has_bias) else (),
            parameters=parameters.count(owned - borrowed),
            has_parameters=bool(owned),
            sharing=None if is_shared_above else sharing,
            takes_leaf=any(source.kind == "leaf" for source in sources),
            is_frozen=parameters.are_frozen(owned) and options.show_frozen is not False,
            is_untrained=parameters.get_no_gradient(region) and options.show_frozen is not False,
            is_reached=any(unit.is_reached for unit in inside),
            is_derived=any(are_derived) if is_loose else all(are_derived),
            is_backward_pass=not units.graph.forward and all(are_derived),
            is_checkpointed=only_part(region.shown_step).is_checkpointed,
            marks=[mark for mark in inside[0].marks if mark in _OPAQUE] if span.kind == "unit" else (),
            asked=asked_of(
                self._index,
                options,
                map(units.nodes_of, region.spans),
                (node for part in region.all_spans for node in units.nodes_of(part)),
                self._cost(region, description),
            ),
        )
        if facts.series:
            facts = replace(facts, series=facts.series.beside(facts.sharing))
            step = parameters.count(parameters.of(region, step=True))
            steps = len(region.shown.children)
            sizes = {parameters.count(units.parameters_of(own)) for own in region.steps}
            if sizes == {step} and step.total * steps == facts.parameters.total and not step.is_mixed:
                facts = replace(facts, of_each_step=step)
        if options.show_attrs or options.show_values or options.show_flags:
            facts = self._with_results(facts, region)
        is_join = (
            facts.is_operation
            and inside[0].name in _SIGNS
            and 2 <= len(sources) <= 3
            and not inside[0].weights
        )
        formula = description.formula
        if facts.has_remarks or options.labels == "backward" or (formula and units.is_formulas):
            return facts
        # A circle has no room for the alpha of add(x, y, alpha=2).
        if is_join and not (formula and isinstance(formula.whole, Applied) and formula.whole.keywords):
            return replace(facts, sign=inside[0].name)
        is_sum = [unit.name for unit in inside if not unit.weights] == ["add", "add"] and span.size == 2
        if (
            is_sum
            and len(set(map(id, sources))) == 3
            and not (formula or description.variables or facts.series)
        ):
            return replace(facts, sign="add")
        if formula and facts.is_operation and len(sources) == 1 and formula.addend:
            return replace(facts, sign="add", addend=formula.addend)
        return facts

    def details(self, region: Region, members: Sequence[int], root: int | None) -> BoxDetails:
        """Give a box's details.

        Paths start from the ``root`` call, so that equal blocks can share a picture.
        """
        units, span = self._units, region.shown
        inside, calls = units.shown_within(span), module_calls(region.steps)
        held = [call for instance in region.spans for call in outermost_calls(instance)]
        bases = set() if root is None else {root}
        statements = {unit.statement for instance in region.spans for unit in units.within(instance)}
        made_at = (units.forward.statements[number].line for number in statements if number is not None)
        lines = {line for line in made_at if line is not None}
        setups = {units.setup_of(units.calls[call]).description for call in calls}
        return BoxDetails(
            operation=self._describer.word(inside[0]),
            modules=listed_names(relative_name(units.calls, call, bases) for call in held),
            is_modules=held == calls,
            setup=setups.pop() if len(setups) == 1 and not region.is_series else "",
            parameters=self._parameters.count(self._parameters.of(region)).total,
            shape=self.shape(span, inside[-1]),
            line=units.graph.lines[min(lines)]
            if len(lines) == 1 and span.kind in ("unit", "statement")
            else None,
            places=places_of(units.graph, members, self._options, lines),
        )

    def shape(self, span: Span, last: Unit) -> Shape | None:
        """Give the shape of a span's result, whose ``last`` unit that shows is given."""
        call = self._units.module_of(span)
        return self._units.forward.tensors[call.outputs[0]].shape if call and call.outputs else last.shape

    def _cost(self, region: Region, description: Description) -> Cost:
        if not self._flops:
            return Cost()
        # Such a box says "Block x4", as a repeat does.
        repeats = description.repeats if isinstance(description, Group | NamedModule) else ()
        if repeats and isinstance(repeats[0].part, str) and not region.is_series:
            return self._flops.of_blocks(region, repeats[0].part, repeats[0].parts)
        return self._flops.of_region(region)

    def _loop(self, region: Region) -> Loop | None:
        span = region.shown
        if span.kind == "module" and span.size >= _LEAST_WITH_LOOP:
            for child in region.children:
                if child.is_series and 2 * child.shown.size > span.size:
                    # Beside other layers, a count would pass for that of all of them.
                    weights = self._units.weights_used(child.shown)
                    if not weights or weights == self._units.weights_used(span):
                        is_same = bool(weights) and weights == self._units.weights_used(child.shown_step)
                        return Loop(step_count(self._units, child), child.kind == "parallel", is_same)
        return None

    def _dilation(self, region: Region, description: Description) -> int:
        repeats = description.repeats if isinstance(description, Group | NamedModule) else ()
        if region.is_series or not repeats or not repeats[0].is_all:
            return 0
        geometry = self._units.setups.geometry_of([region.shown])
        return max([1, *(int(value) for name, value in geometry if name == "dilation" and value.isdecimal())])

    def _stride(self, region: Region, description: Description) -> str:
        if not isinstance(description, NamedModule) or description.kind or not self._parameters.of(region):
            return ""
        if description.repeats and description.repeats[0].is_all:  # Its blocks have their own words.
            return ""
        strides = {stride_of(self._units, only_part(step)) for step in region.steps}
        return strides.pop() if len(strides) == 1 else ""

    def _kernel(self, region: Region, description: Description) -> tuple[int, ...]:
        if description.kind == "conv" and region.is_series and not region.shown.exact:
            kernels = {self._describer.of(step).settings.kernel for step in region.steps}
            return kernels.pop() if len(kernels) == 1 else ()
        if not isinstance(description, NamedModule) or description.kind or description.repeats:
            return ()
        kernels = {self._describer.siblings.telling_kernel(only_part(step)) for step in region.steps}
        return kernels.pop() if len(kernels) == 1 else ()

    def _weight_names(self, region: Region) -> list[str]:
        paths = {self._units.weights[number].name for number in self._units.weights_used(region.shown)}
        return list(map(weight_name, sorted(paths))) if len(paths) <= _MOST_WEIGHTS_NAMED else []

    def _with_results(self, facts: BoxFacts, region: Region) -> BoxFacts:
        options, lasts = self._options, (self._units.shown_within(span)[-1] for span in region.spans)
        if not (faces := [self._units.graph.nodes[unit.face] for unit in lasts if unit.face is not None]):
            return facts
        last = faces[-1]
        return replace(
            facts,
            attributes_of=faces if options.show_attrs and facts.is_plain and last.attrs else (),
            values_of=faces if options.show_values and (any(last.values) or any(last.variables)) else (),
            flags=last.flags if options.show_flags and facts.is_plain else None,
        )


def as_one_row(facts: BoxFacts) -> BoxFacts:
    """Give a repeat whose every step is a few blocks of one class as a row of all those blocks."""
    series, step = facts.series, facts.description
    if not series or not isinstance(step, Group) or not step.repeats or step.given:
        return facts
    blocks = step.repeats[0]
    is_plain = series.is_exact and not (series.odd_steps or series.weights or series.varying)
    is_row = series.kind == "repeat" and blocks.order == "in series" and not series.reads_two_back
    if not (is_plain and is_row and blocks.is_all and step.form != "Sequential") or len(series.steps.ran) > 1:
        return facts
    row = replace(step, repeats=[blocks._replace(parts=blocks.parts * series.length)])
    return replace(facts, description=row, series=None, of_each_step=None)


def outermost_calls(span: Span) -> list[int]:
    if span.kind == "module" and span.call is not None:
        return [span.call]
    return [call for child in span.children for call in outermost_calls(child)]
