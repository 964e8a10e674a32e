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
        self._value = value
        self._access = access
        self._state = access.read(value)

    def restore(self) -> bool:
        """Put its state back, and say whether it is now as it was."""
        read, write = self._access
        if read(self._value) != self._state:
            if not write:
                return False
            write(self._value, self._state)
            self._state = read(self._value)
        return True


def access_for(kind: type) -> Access | None:
    if kind is LRU_CACHE:  # one with a limit may forget at any time, so it is simply emptied
        return Access(lambda cached: cached.cache_info().misses, lambda cached, _: cached.cache_clear())
    if kind in (torch.Tensor, torch.nn.Parameter):
        return Access(tensor_state, None)
    if issubclass(kind, random.Random):
        return Access(random.Random.getstate, random.Random.setstate)
    if issubclass(kind, torch.Generator):
        return Access(
            lambda generator: generator.get_state().tolist(),
            lambda generator, state: generator.set_state(torch.tensor(state, dtype=torch.uint8)),
        )
    numbers = sys.modules.get("numpy.random")
    if numbers and issubclass(kind, numbers.RandomState):
        return Access(
            lambda generator: pickle.dumps(generator.get_state(legacy=False)),
            lambda generator, state: generator.set_state(pickle.loads(state)),
        )
    if numbers and issubclass(kind, numbers.Generator):
        return Access(
            lambda generator: pickle.dumps(generator.bit_generator.state),
            lambda generator, state: setattr(generator.bit_generator, "state", pickle.loads(state)),
        )
    return None
