"""What a model picture's title says: the model's class, and the few numbers that such a model is known by."""

import re
from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct

from ...facts.graph_index import numel
from ...folding.layer_kinds import kind_of_class, kind_of_operation
from ...folding.naming import without_numbers
from ...folding.regions import Region
from ...folding.spans import Span
from ..folding.blocks import NAMELESS, Blocks
from ..folding.boxes import model_of
from ..folding.folded import FoldedModel
from ..folding.units import ModelUnits
from .layers import heads_of, recorded_of

_LEAST_SHARING = 3  # classes, besides the model's own
_MOST_MODELS = 3
_LEAST_PREFIX = 2  # characters
_WORD = re.compile(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[^A-Z]+")
_LEAST_IN_STACKS = 0.6  # of the operations


class TitleFacts(Struct, frozen=True):
    """Each is empty unless one number holds for the whole model."""

    class_name: str
    parameters: int = 0
    depths: Sequence[int] = ()  # of each stack of attention layers, as an encoder's and a decoder's
    width: int = 0
    heads: str = ""
    experts: str = ""
    models: Sequence[str] = ()  # if there are several: their classes, or for want of those their names


class Prefix(Struct, frozen=True):
    text: str = ""
    classes: frozenset[str] = frozenset()  # that can go without it


def title_facts(folded: FoldedModel, blocks: Blocks) -> TitleFacts:
    units, root = folded.units, folded.root.shown
    counted = units.parameters if root.kind == "whole" else units.parameters_of(root)
    parameters = sum(numel(units.weights[number].shape) for number in counted)
    model = model_of(units, folded.root)
    class_name = units.class_of(model.shown) if model and root.kind == "whole" else ""
    if not model:
        return TitleFacts("", parameters, models=_models(units, folded.root))
    if class_name in NAMELESS:
        return TitleFacts("", parameters)
    if len(model.steps) > 1 or not (stacks := _stacks(blocks, model.shown)):
        return TitleFacts(class_name, parameters)
    layers = [layer for stack in stacks for layer in stack]
    shapes = {units.shown_within(layer)[-1].shape or () for layer in layers}
    widths = {shape[-1] if len(shape) == 3 else 0 for shape in shapes}
    inside = [module for layer in layers for module in blocks.modules_in(layer)]
    attentions = (module for module in inside if kind_of_class(units.class_of(module)) == "attention")
    heads = {heads_of(units, attention).heads for attention in attentions}
    experts = {recorded_of(units, module).get("num_experts", "") for module in inside} - {""}
    width = widths.pop() if len(widths) == 1 else 0
    return TitleFacts(
        class_name,
        parameters,
        [len(stack) for stack in stacks],
        width if isinstance(width, int) else 0,
        heads.pop() if len(heads) == 1 else "",
        experts.pop() if len(experts) == 1 else "",
    )


def _models(units: ModelUnits, root: Region) -> list[str]:
    """Give the few models that the code calls, unless a mere layer stands beside them."""
    tops = [call for call in units.calls if call.caller is None and call.parameters]
    callers = {units.calls[call.caller].name for call in units.calls if call.caller is not None}
    # One class would pass for one model, with the parameters of all its copies.
    kinds = list({call.name: call.kind for call in tops}.values())
    have_classes = len(set(kinds).difference(NAMELESS)) == len(kinds)
    names = list(dict.fromkeys(call.kind if have_classes else call.name for call in tops))
    are_models = all(call.name in callers and call.name.isidentifier() for call in tops)
    is_several = root.kind == "whole" and len({call.name for call in tops}) > 1
    return names if is_several and are_models and len(names) <= _MOST_MODELS else []


def _stacks(blocks: Blocks, model: Span) -> list[list[Span]]:
    """Give the one or two lists of attention layers that a model nearly consists of, or else nothing."""
    units = blocks.units
    layers: list[Span] = []
    for module in blocks.modules_in(model):
        is_outermost = not layers or module.start >= layers[-1].end
        if is_outermost and module.siblings > 1 and _has_attention(units, module):
            layers.append(module)

    def list_of(layer: Span) -> str:
        return units.calls[layer.call or 0].name.rpartition(".")[0]

    stacks = [list(stack) for _, stack in groupby(layers, list_of)]
    is_whole = all(len(stack) == stack[0].siblings and _are_layers(blocks, stack) for stack in stacks)
    names = {without_numbers(list_of(stack[0])) for stack in stacks}
    is_most = sum(layer.size for layer in layers) > _LEAST_IN_STACKS * model.size
    return stacks if is_whole and is_most and len(names) == len(stacks) <= 2 else []


def _are_layers(blocks: Blocks, stack: Sequence[Span]) -> bool:
    """Say whether these are of one class, each feeds the next, and none is a stage of further layers."""
    units = blocks.units
    inner = (module for layer in stack for module in blocks.modules_in(layer) if module is not layer)
    is_nested = any(
        module.siblings > 1 and len(blocks.by_class(stack[0]).get(units.class_of(module), ())) > 1
        for module in inner
        if _has_attention(units, module)
    )
    is_one_class = len(set(map(units.class_of, stack))) == 1
    return is_one_class and not is_nested and all(map(units.feeds, stack, stack[1:]))


def _has_attention(units: ModelUnits, span: Span) -> bool:
    shown = units.shown_within(span)
    return any(unit.name == "softmax" or kind_of_operation(unit.name) == "attention" for unit in shown)


def shared_prefix(units: ModelUnits) -> Prefix:
    """Give the start of the model's class that several others have too, as "Bert" in "BertLayer"."""
    models = {call.kind for call in units.calls if call.caller is None and call.parameters}
    if len(models) != 1:
        return Prefix()
    (model,), every = models, {call.kind for call in units.calls}
    own = {call.kind for call in units.calls if not units.setup_of(call).defined_in.startswith("torch.")}
    ends = [word.end() for word in _WORD.finditer(model) if word.end() >= _LEAST_PREFIX]
    if any(name.startswith(model) for name in own - models):  # A FocalNetBlock is no "NetBlock".
        ends = [len(model)]
    prefixes = []
    for text in (model[:end] for end in ends):
        rests = {name: name.removeprefix(text) for name in own - models if name.startswith(text)}
        # Two classes must not come to have one name, and "Module" alone says nothing.
        taken = every | {"Module"}
        names = frozenset(
            name for name, rest in rests.items() if rest[1:] and rest[0].isupper() and rest not in taken
        )
        if len(names) >= _LEAST_SHARING:
            prefixes.append(Prefix(text, names))
    return max(prefixes, key=lambda prefix: len(prefix.text) * len(prefix.classes), default=Prefix())
