"""Objects that a library keeps, and whose state is in no dict or list: random generators, caches, tensors."""

import pickle
import random
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch

from .switches import tensor_state

LRU_CACHE: Any = type(cache(abs))


class Access(NamedTuple):
    read: Callable[[Any], object]
    write: Callable[[Any, Any], object] | None  # None: a change can't be undone


class StatefulObject:
    def __init__(self, value: object, access: Access) -> None:
        self._value, self._access, self._state = value, access, access.read(value)

    def restore(self) -> bool:
        """Whether it is as it was."""
        read, write = self._access
        if read(self._value) != self._state:
            if not write:
                return False
            write(self._value, self._state)
            self._state = read(self._value)
        return True


def access_for(kind: type) -> Access | None:
    if kind is LRU_CACHE:  # one with a limit may forget at any time, so it is simply emptied
        return Access(lambda one: one.cache_info().misses, lambda one, _: one.cache_clear())
    if kind in (torch.Tensor, torch.nn.Parameter):
        return Access(tensor_state, None)
    if issubclass(kind, random.Random):
        return Access(random.Random.getstate, random.Random.setstate)
    if issubclass(kind, torch.Generator):
        return Access(
            lambda one: one.get_state().tolist(),
            lambda one, state: one.set_state(torch.tensor(state, dtype=torch.uint8)),
        )
    numbers = sys.modules.get("numpy.random")
    if numbers and issubclass(kind, numbers.RandomState):
        return Access(
            lambda one: pickle.dumps(one.get_state(legacy=False)),
            lambda one, state: one.set_state(pickle.loads(state)),
        )
    if numbers and issubclass(kind, numbers.Generator):
        return Access(
            lambda one: pickle.dumps(one.bit_generator.state),
            lambda one, state: setattr(one.bit_generator, "state", pickle.loads(state)),
        )
    return None
