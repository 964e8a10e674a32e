"""What a process holds besides its memory. A fork can't copy that, and a worker can't take it back."""

import os
import sys
from contextlib import suppress

import torch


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
