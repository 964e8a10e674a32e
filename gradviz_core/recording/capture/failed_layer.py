"""Saying in which layer of a model an error happened, from its traceback."""

import traceback
from collections.abc import Mapping
from typing import Any

from ..observers.names import Names, submodules
from ..pytorch import autograd
from ..pytorch.containers import glance, is_tensor

_MOST_SHAPES = 6


def failed_layer(error: BaseException, variables: Mapping[str, Any]) -> str:
    """Give a sentence that names the layer that raised, or nothing if no module was running."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    calls = [frame for frame in frames if frame.f_code is autograd.MODULE_CALL]
    if not calls:
        return ""
    model, layer = (autograd.uncompiled(frame.f_locals["self"]) for frame in (calls[0], calls[-1]))
    given = calls[-1].f_locals
    caller = frames[max(frames.index(calls[0]) - 1, 0)]
    is_ours = str(caller.f_globals.get("__name__")).startswith("gradviz_core.")  # as in draw(model, x)
    with autograd.unobserved():
        name = Names(variables if is_ours else {**variables, **caller.f_locals}).path_of(model)
        values = (
            value
            for argument in (*given["args"], *given["kwargs"].values())
            for _, value in glance(argument, ())
        )
        shapes = [str(autograd.shape_of(value)) for value in values if is_tensor(value)][:_MOST_SHAPES]
    path = next((path for path, inner in submodules(model) if inner is layer), "")
    kind = type(layer).__name__
    if path:
        where = f'layer "{path}" ({kind}) of {name or type(model).__name__}'
    else:
        where = f"{name} ({kind})" if name and layer is model else f"a {kind} module"
    if not shapes:
        return f"It happened in {where}."
    inputs = "input has the shape" if len(shapes) == 1 else "inputs have the shapes"
    return f"It happened in {where}, whose {inputs} {', '.join(shapes)}."
