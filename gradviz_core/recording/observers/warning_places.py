"""Making a warning name the line that it would name without the recorder.

A warning names the frame that is so many places up the stack, and the mode puts frames in between. So a
warning that has counted one of those is given anew, from the frame that is as many places up without them.
"""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from ..pytorch.patches import patched
from .frames import stack_of

_OURS = ("gradviz_core.recording", "gradviz_core.execution")
# It lets a misplaced warning through, for the filters to judge at its right place.
_FILTER = ("always", None, Warning, re.compile("|".join(map(re.escape, _OURS))), 0)


@contextmanager
def placing_warnings() -> Iterator[None]:
    module: Any = warnings
    show, filters = module._showwarnmsg, module.filters

    def place(warning: warnings.WarningMessage) -> None:
        caller = sys._getframe(1)
        if caller.f_code is place.__code__ or not (frames := _wrong_and_right(warning, caller)):
            show(warning)
            return
        wrong, right = frames
        # Or the next such warning would pass for a repeat, from whatever line it came.
        shown = wrong.f_globals.get("__warningregistry__", {})
        shown.pop((str(warning.message), warning.category, warning.lineno), None)
        shown.pop((str(warning.message), warning.category), None)
        warnings.warn_explicit(
            warning.message,
            warning.category,
            right.f_code.co_filename,
            right.f_lineno,
            _module_of(right),
            right.f_globals.setdefault("__warningregistry__", {}),
        )

    filters.insert(0, _FILTER)
    try:
        with patched(warnings, "_showwarnmsg", place):
            yield
    finally:
        for held in (filters, module.filters):  # catch_warnings() swaps the list for a copy
            with suppress(ValueError):
                held.remove(_FILTER)


def _wrong_and_right(
    warning: warnings.WarningMessage, caller: FrameType
) -> tuple[FrameType, FrameType] | None:
    """Give the frame that the warning names and the one that it should, if they differ."""
    frames = [
        frame for frame in reversed(stack_of(caller)) if "importlib._bootstrap" not in _module_of(frame)
    ]
    places = [(frame.f_code.co_filename, frame.f_lineno) for frame in frames]
    if (warning.filename, warning.lineno) not in places:
        return None
    depth = places.index((warning.filename, warning.lineno))
    plain = _without_ours(frames)
    if depth >= len(plain) or plain[depth] is frames[depth]:
        return None
    return frames[depth], plain[depth]


def _without_ours(frames: list[FrameType]) -> list[FrameType]:
    """Leave out our frames, and those that torch goes through to call a mode. The innermost comes first."""
    added = {number for number, frame in enumerate(frames) if _module_of(frame).startswith(_OURS)}
    for number, frame in enumerate(frames):
        if frame.f_code.co_name == "handle_torch_function" and number - 1 in added:
            added |= {number, number + 1}  # with the function that called it, which the mode calls anew
        elif frame.f_code.co_name == "redispatch_function" and number + 1 in added:
            added.add(number)
    return [frame for number, frame in enumerate(frames) if number not in added]


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "<string>"))
