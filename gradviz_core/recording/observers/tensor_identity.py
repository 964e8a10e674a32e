"""What we know of a tensor for as long as it lives, and of who it was once it is gone."""

import weakref

import torch

from ..pytorch import autograd
from ..pytorch.autograd import Fn
from ..pytorch.tensors import version_of
from .events import TensorIdentity
from .frames import key_of
from .names import PastNames


class TensorIdentities:
    def __init__(self, past: PastNames | None = None) -> None:
        self._past = past or PastNames()
        self._identities: dict[int, TensorIdentity] = {}
        self._limit = 1000

    def find(self, tensor: torch.Tensor) -> TensorIdentity | None:
        identity = self._identities.get(key_of(tensor))
        return identity if identity and identity.ref() is tensor else None

    def find_or_add(self, tensor: torch.Tensor) -> TensorIdentity:
        identity = self._identities.get(key := key_of(tensor))
        if identity and identity.ref() is tensor:
            return identity
        if len(self._identities) > self._limit:
            self.forget_dead()
        identity = self._identities[key] = TensorIdentity(weakref.ref(tensor), id(tensor))
        return identity

    def forget_dead(self) -> None:
        self._identities = {key: known for key, known in self._identities.items() if known.ref() is not None}
        self._limit = 1000 + 2 * len(self._identities)

    def of(self, tensor: torch.Tensor) -> TensorIdentity:
        """Give the identity of a tensor that is being used, with the name that it has now."""
        identity = self.find_or_add(tensor)
        identity.name = self._past.of(tensor)
        return identity

    def alive(self) -> list[TensorIdentity]:
        return [identity for identity in self._identities.values() if identity.ref() is not None]

    def note_new(self, tensor: torch.Tensor) -> None:
        """Note that the tensor has just been computed, so that a view's grad_fn is up to date."""
        if autograd.base_of(tensor) is not None and (version := version_of(tensor)):
            self.of(tensor).version = version

    def maker(self, tensor: torch.Tensor) -> Fn | None:
        """Give its grad_fn, or None for a view whose base has changed since.

        Reading that view's would make a node.
        """
        if autograd.base_of(tensor) is not None and (version := version_of(tensor)):
            identity = self.find(tensor)
            if not identity or identity.version != version:
                return None
        try:
            return tensor.grad_fn
        except RuntimeError:
            return None
