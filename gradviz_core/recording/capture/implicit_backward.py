"""Running backward() for code that asks for gradients and does not run it.

A worker does that in a copy of its process, which then ends, so nothing later can notice. In the caller's own
process it is a grad() that keeps the graph.
"""

import os
import pickle
import random
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import torch
from msgspec.structs import replace

from ...graph.model import Graph
from ..pytorch import autograd


def run_backward(
    outputs: Sequence[torch.Tensor], leaves: Sequence[torch.Tensor], *, retain_graph: bool = False
) -> None:
    """Changes the process for good."""
    torch.set_num_threads(1)  # a copy of a process hangs in the original's thread pool
    torch.set_anomaly_enabled(False)  # it would stop at the NaN that we want to follow
    for leaf in leaves:
        leaf.grad = None  # it may be in memory that the original shares
    autograd.run_engine(outputs, [_ones_like(output) for output in outputs], retain_graph=retain_graph)


def run_grad(outputs: Sequence[torch.Tensor], leaves: Sequence[torch.Tensor], others: Iterable[Any]) -> None:
    """Leaves the graph, the random state and each ``.grad`` as they are. Hooks do run."""
    retained = [(tensor, tensor.grad) for tensor in others if tensor.retains_grad]
    try:
        with torch.random.fork_rng(devices=[]):
            wanted = [t for t in leaves if t.requires_grad]
            autograd.run_engine(outputs, list(map(_ones_like, outputs)), wanted, retain_graph=True)
    finally:
        for tensor, grad in retained:
            tensor.grad = grad


def _ones_like(output: torch.Tensor) -> torch.Tensor:
    if output.is_nested:
        return torch.ones_like(output)
    if output.layout == torch.strided or output.is_mkldnn:
        ones = torch.ones(output.shape, dtype=output.dtype, device=output.device)
        return ones.to_mkldnn() if output.is_mkldnn else ones
    ones = output.detach().clone()  # of a sparse tensor, only the elements that it stores
    ones = ones.coalesce() if ones.is_sparse else ones
    ones.values().fill_(1)
    return ones


def can_fork() -> bool:
    """A copy lacks the other threads, which may hold locks, and autograd keeps one for each accelerator."""
    # A progress bar, as of torch.compile, leaves a thread behind that only sleeps.
    sleeping = sum(thread.name == "tqdm_monitor" for thread in threading.enumerate())
    # Python does not count native threads, such as those of torch.distributed.
    return len(os.listdir("/proc/self/task")) - sleeping == 1 and not torch.accelerator.is_available()


def in_a_copy(work: Callable[[], Graph], plain: Graph) -> Graph:
    """What ``work`` gives in a fork. If that dies, ``plain`` with the reason."""
    reading, writing = os.pipe()
    state = random.getstate()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about torch's own threads
        child = os.fork()
    if child == 0:
        try:
            random.setstate(state)  # Python seeds it anew in a fork
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 1)
            os.dup2(nowhere, 2)
            with open(writing, "wb") as pipe:
                pipe.write(pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        try:
            graph: Graph | None = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            graph = None
    status = 0
    with suppress(ChildProcessError):  # the code may ignore SIGCHLD
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    ending = f"was killed by {signal.Signals(-status).name}" if status < 0 else "ended its process"
    return graph or replace(plain, backward="ours", backward_error=f"the backward pass {ending}")
