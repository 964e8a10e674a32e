"""What a process holds besides its memory. A fork can't copy that, and a worker can't take it back."""

import os
import sys
from contextlib import suppress

import torch

if sys.platform != "win32":
    import resource


def open_resources() -> list[object]:
    """Give a value for comparing threads, open files, child processes, process groups and the accelerator."""
    accelerator = torch.accelerator.current_accelerator()
    device = getattr(torch, accelerator.type, None) if accelerator else None
    return [
        len(_listing("/proc/self/task")) or len(sys._current_frames()),  # only the first has native threads
        open_descriptors(),
        _has_children(),
        torch.distributed.is_available() and torch.distributed.is_initialized(),
        getattr(device, "is_initialized", bool)(),
    ]


def resource_limits() -> list[tuple[int, int]]:
    if sys.platform == "win32":
        return []
    return [resource.getrlimit(kind) for name, kind in vars(resource).items() if name.startswith("RLIMIT_")]


def open_descriptors() -> list[str]:
    return _listing("/dev/fd")


def _listing(folder: str) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def _has_children() -> bool:
    if sys.platform != "win32":
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
            return True
    return False
