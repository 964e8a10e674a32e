"""Which module is the model. The reader takes it for granted: it has no outline, and names start from it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ...graph.model import Call
from .regions import Region

_Top = TypeVar("_Top")


def model_region(root: Region, calls: Sequence[Call], has_weights: Callable[[Region], bool]) -> Region | None:
    """Give the model among the regions directly in the root, if there is one."""
    tops = [region for region in root.children if region.calls or region.has_modules]
    forward = [region for region in tops if not region.calls or not calls[region.calls[0]].gradient]
    model = _model_among(forward or tops, has_weights, lambda region: region.has_modules)
    return model if model and model.calls else None


def model_call(calls: Sequence[Call]) -> int | None:
    """Give the model among the outermost module calls, if there is one."""
    callers = {call.caller for call in calls}
    tops = (index for index, call in enumerate(calls) if call.caller is None and not call.gradient)
    return _model_among(tops, lambda index: bool(calls[index].parameters), callers.__contains__)


def _model_among(
    tops: Iterable[_Top], has_weights: Callable[[_Top], bool], has_modules: Callable[[_Top], bool]
) -> _Top | None:
    """Give the only one there is.

    Beside a loss, give the only one with weights, unless it is a mere layer.
    """
    candidates = list(tops)
    if len(candidates) == 1:
        return candidates[0]
    candidates = list(filter(has_weights, candidates))
    return candidates[0] if len(candidates) == 1 and has_modules(candidates[0]) else None
