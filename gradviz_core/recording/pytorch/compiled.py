"""What can be told of compiled code, such as the backward pass that torch.compile traces with it."""

import ast
from functools import lru_cache
from types import FunctionType

from .autograd import Fn


def places_with_gradient(fn: Fn) -> set[int] | None:
    """Give the inputs to which a compiled node will send a gradient, or None if torch does not tell."""
    try:
        function = fn._forward_cls
        traced = function._lazy_backward_info
        if function.maybe_subclass_metadata is not None:  # then a result is only a part of a gradient
            return None
        # One that comes from the compiler's cache is only text, and to load that would trace it again.
        is_cached = hasattr(traced, "bw_module_fn")
        code = traced.bw_module_fn.__self__.args[0]["_code"] if is_cached else traced.bw_module.code
    except (AttributeError, LookupError, TypeError):
        return None
    results = _are_results_given(code)
    if len(results) != len(fn.next_functions):
        return None
    return {place for place, is_given in enumerate(results) if is_given}


@lru_cache(maxsize=16)
def _are_results_given(code: str) -> tuple[bool, ...]:
    """Give for each result on the last line of a traced function whether it is other than None."""
    try:
        (statement,) = ast.parse(code.strip().rpartition("\n")[2].strip()).body
    except (SyntaxError, ValueError):
        return ()
    if not isinstance(statement, ast.Return) or not isinstance(statement.value, ast.Tuple | ast.List):
        return ()
    return tuple(not isinstance(result, ast.Constant) for result in statement.value.elts)


def is_flex_attention(function: object) -> bool:
    """Say whether a compiled function is flex_attention, or what that compiles if the author did not."""
    if type(function) is not FunctionType or function.__module__ != "torch.nn.attention.flex_attention":
        return False
    return function.__name__ in ("flex_attention", "_flex_attention_hop_wrapper")
