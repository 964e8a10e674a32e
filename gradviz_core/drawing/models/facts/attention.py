"""An attention as it ran: its query, key and value, its heads, and whether it is causal."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ....graph.arguments import arguments_of, is_causal, tensor_argument
from ...folding.spans import Span
from ..folding.origins import Origins
from ..folding.units import ModelUnits, Unit

ROLES = ("query", "key", "value")
_PRODUCTS = ("matmul", "bmm")
_FARTHEST_SCORES = 8  # calls before the softmax, such as a scale, a bias and a mask


class Attention(NamedTuple):
    tensors: tuple[int, ...]  # in the order of ROLES
    heads: int | None
    kv_heads: int | None  # only where several heads share a key
    is_causal: bool
    has_bias: bool = False  # its mask gets a gradient


class Attentions:
    def __init__(self, units: ModelUnits, origins: Origins) -> None:
        self._units, self._origins, self._tensors = units, origins, units.forward.tensors
        self.within = cache(self._within)

    def _within(self, span: Span) -> list[Attention]:
        """Give each attention in a span, be it one call or a softmax between two products."""
        found = (
            self._written_out(unit, span) if unit.name in _PRODUCTS else self._fused(unit)
            for unit in self._units.shown_within(span)
            if unit.name in _PRODUCTS or "attention" in unit.name
        )
        return list(filter(None, found))

    def roles(self, span: Span) -> dict[int, tuple[str, ...]]:
        """Give the roles of each tensor that enters a span, if those tell them apart."""
        if len(found := self.within(span)) != 1:
            return {}
        roles: dict[int, tuple[str, ...]] = {}
        for role, tensor in zip(ROLES, found[0].tensors, strict=True):
            if len(sources := set(self._entering(tensor, span))) > 1:
                return {}
            for source in sources:
                roles[source] = (*roles.get(source, ()), role)
        return roles if len(roles) > 1 else {}

    def _entering(self, tensor: int, span: Span) -> Iterator[int]:
        """Give the tensors from before a span that one in it was computed from."""
        pending, seen = [self._origins.way(tensor)[-1]], set[int]()
        for tensor in pending:
            position = self._origins.position(tensor)
            if position is None or tensor in seen or (unit := self._units.sequence[position]).left_out:
                continue
            seen.add(tensor)
            if position < span.start:
                yield tensor
            else:
                pending += (taken.result for taken in unit.inputs if taken.result is not None)

    def _fused(self, unit: Unit) -> Attention | None:
        call = self._origins.call(unit)
        if not call or not (arguments := arguments_of(call)):
            return None
        given = [tensor_argument(call, place, role) for place, role in enumerate(ROLES)]
        if len(tensors := tuple(tensor for tensor in given if tensor is not None)) < len(ROLES):
            return None
        if unit.name == "scaled_dot_product_attention":
            mask = tensor_argument(call, 3, "attn_mask")
            has_bias = mask is not None and self._tensors[mask].requires_grad
            return Attention(tensors, *self._heads(tensors[0], tensors[2]), is_causal(call), has_bias)
        if unit.name == "multi_head_attention_forward":
            heads = arguments.get(4, "num_heads")
            return Attention(tensors, heads if isinstance(heads, int) else None, None, is_causal(call))
        return None

    def _written_out(self, unit: Unit, span: Span) -> Attention | None:
        """Give the attention that ends in this product, if it is of a softmax of another product."""
        call = self._origins.call(unit)
        if not call or call.arguments is None or len(call.inputs) != 2:
            return None
        softmax = self._origins.unit(self._origins.way(call.inputs[0])[-1])
        if not softmax or softmax.name != "softmax" or not (weighing := self._origins.call(softmax)):
            return None
        earlier = [softmax]
        for step in earlier:
            scores = self._origins.call(step)
            if step.name in _PRODUCTS and scores and len(scores.inputs) == 2:
                heads = self._heads(call.inputs[0], call.inputs[1])
                return Attention((*scores.inputs, call.inputs[1]), *heads, weighing.is_causal)
            if len(earlier) < _FARTHEST_SCORES:
                inner = (taken.source for taken in step.inputs[:1] if taken.source >= span.start)
                earlier += map(self._units.sequence.__getitem__, inner)
        return None

    def _heads(self, query: int, value: int) -> tuple[int | None, int | None]:
        """Give the number of heads, and that of the values' before any were repeated, if it is smaller."""
        shape, last = self._tensors[query].shape, self._tensors[value].shape
        if not shape or not last or len(shape) != 4 or not isinstance(heads := shape[1], int):
            return None, None
        counts = []
        for tensor in self._origins.way(value):
            own = self._tensors[tensor].shape
            if own and len(own) == 4 and (own[0], *own[2:]) == (last[0], *last[2:]):
                counts.append(own[1])
        fewer = [count for count in counts if isinstance(count, int) and 0 < count < heads]
        return heads, min(fewer, default=None)
