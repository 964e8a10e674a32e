"""An exception as its author needs it: the cause, the cure, and only their own frames."""

import errno
import linecache
import os
import re
import traceback
from collections.abc import Callable

from ...errors import GradvizError
from ...recording.pytorch import autograd, modes, patches
from ..protocol import Failure, FileLine, Frame

_RECORDING = os.path.dirname(os.path.dirname(modes.__file__))
# What torch.save says, by version, when it can't write.
_FAILED_SAVE = re.compile(
    r"PytorchStreamWriter failed writing|inline_container\.cc.*unexpected pos|^basic_ios::clear"
)
_OUR_FAULT = "This is a fault in gradviz-docs, not in your code. Please report it, with this block."


def describe(
    error: BaseException,
    is_authors: Callable[[str], bool],
    memory_limit: int | None,
    layer: str,
    *,
    has_run: bool,
) -> Failure:
    """Give the error as a failure.

    ``layer`` says where in a model it happened, and ``has_run`` that the author's code was over by then.
    """
    frames = _frames(error, is_authors)
    if isinstance(error, GradvizError):
        return Failure(str(error), frames=tuple(frames))
    if isinstance(error, SyntaxError) and error.filename and is_authors(error.filename):
        text = (error.text or linecache.getline(error.filename, error.lineno or 0)).rstrip()
        column = max((error.offset or 1) - 1 - (len(text) - len(text.lstrip())), 0)
        marked = f"{text.strip()}\n{' ' * column}^"
        frames.append(Frame(FileLine(error.filename, error.lineno or 1), "<module>", marked))
        cause = f"{type(error).__name__}: {error.msg}"
    else:
        cause = _summary(error)
    if error.__cause__:
        cause += f"\n(caused by {_summary(error.__cause__)})"
    advice = _lack_of_room(error, memory_limit)
    if not advice and ((has_run and not frames) or _is_ours(error, is_authors)):
        place = traceback.extract_tb(error.__traceback__)[-1]
        advice = f"It was raised in {os.path.basename(place.filename)}, line {place.lineno}. {_OUR_FAULT}"
    message = "\n".join(filter(None, [cause, layer, advice or _advice(error)]))
    # The fault of the last frame. Any other error may be that of the call's arguments.
    is_typo = bool(frames) and isinstance(error, SyntaxError | NameError | AttributeError | ImportError)
    return Failure(message, type(error).__name__, tuple(frames), is_typo)


def _is_ours(error: BaseException, is_authors: Callable[[str], bool]) -> bool:
    """Say whether the recorder raised it, as against passing on a call of the author's that did."""
    codes = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    near = [code for code in codes if is_authors(code.co_filename) or code.co_filename.startswith(_RECORDING)]
    if (
        isinstance(error, GradvizError | RecursionError)
        or not near
        or not near[-1].co_filename.startswith(_RECORDING)
    ):
        return False
    return near[-1] is not modes.pass_on.__code__ and near[-1].co_filename != patches.__file__


def _summary(error: BaseException) -> str:
    text = "".join(traceback.format_exception_only(error)).strip()
    return text if len(text) < 2000 else text[:2000] + " [...]"


def _frames(error: BaseException, is_authors: Callable[[str], bool]) -> list[Frame]:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_authors(frame.filename)]
    kept = frames if len(frames) <= 12 else frames[:6] + frames[-6:]  # a recursion has a thousand
    return [
        Frame(FileLine(frame.filename, frame.lineno or 0), frame.name, frame.line or "") for frame in kept
    ]


def _lack_of_room(error: BaseException, memory_limit: int | None) -> str:
    if autograd.is_out_of_memory(error):
        limit = f', or raise the "memory_limit" setting from {memory_limit} MB' if memory_limit else ""
        return f"It ran out of memory. Use smaller tensors or the meta device{limit}."
    is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if is_full or _FAILED_SAVE.search(str(error)):
        return (
            "A file could not be written, most likely because the disk is full. Make room, and build again."
        )
    return ""


def _is_in_import(error: BaseException) -> bool:
    """Say whether it was raised in an imported module, whose names no setting or context can add to."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return getattr(frame.f_globals.get("__spec__"), "origin", None) == frame.f_code.co_filename


def _advice(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return "Correct the Python on that line."
    if isinstance(error, NameError) and not _is_in_import(error):
        return (
            'Each block starts with no names. Define or import it here or in the "setup" setting, or give '
            'this block and the one that defines it the same "context".'
        )
    if isinstance(error, ModuleNotFoundError):
        return 'Install it where the docs are built, or add its folder to the "path" setting.'
    if isinstance(error, ImportError) and "relative import" in str(error):
        return "A file runs as a script. For code in a package, use the source package.module:function."
    if isinstance(error, FileNotFoundError):
        return f"Relative paths start from {os.getcwd()}. Correct the path."
    if isinstance(error, EOFError):
        return "Nobody can answer input() during a build. Write the value into the code."
    if isinstance(error, SystemExit):
        return "The code exited before anything was drawn. Remove the call that exits."
    return "Correct the code at that line."
