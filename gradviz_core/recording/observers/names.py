"""The author's name for each tensor."""

import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import torch

from ..pytorch import autograd
from ..pytorch.autograd import Fn
from ..pytorch.containers import glance, is_tensor, spell


def module_tensors(module: torch.nn.Module, prefix: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    base = torch.nn.Module
    try:
        tensors = [*base.named_parameters(module, prefix), *base.named_buffers(module, prefix)]
    except AttributeError:  # its __init__ has not got far enough
        return
    for path, tensor in tensors:
        yield path.replace("_orig_mod.", ""), tensor


def submodules(module: torch.nn.Module, prefix: str = "") -> list[tuple[str, torch.nn.Module]]:
    """Give the module itself and all those inside it, each with its path."""
    try:
        return list(torch.nn.Module.named_modules(module, prefix=prefix))
    except AttributeError:
        return []


def named_values(variables: Mapping[str, Any]) -> Iterator[tuple[str, Any, bool]]:
    """Give the tensors and modules in reach, best name first, and whether a variable is the tensor itself.

    The outermost module comes first, and then the order of definition, so a loop's variable never wins.
    """
    in_reach = [
        item
        for name in sorted(variables, key=lambda name: name.startswith("_"))
        if name.isidentifier() and not name.startswith("__") and name != "_"
        for item in glance(variables[name], (name,))
    ]
    modules = [(path, value) for path, value in in_reach if not is_tensor(value)]
    for path, module in sorted(modules, key=lambda item: -len(submodules(item[1]))):
        for name, inner in submodules(module, spell(path)):
            yield name.replace("._orig_mod", ""), inner, False
        yield from ((name, tensor, False) for name, tensor in module_tensors(module, spell(path)))
    yield from ((spell(path), value, len(path) == 1) for path, value in in_reach if is_tensor(value))


class PastNames:
    """Names that are gone by the time we draw: a function's locals, and variables that were bound again."""

    def __init__(self) -> None:
        self.by_id: dict[int, tuple[weakref.ref[Any], str]] = {}
        self.first: dict[int, str] = {}  # the name that each of those had first
        self.by_name: dict[str, weakref.ref[torch.Tensor]] = {}

    def note(self, name: str, value: Any, *, rename: bool, variable: bool = False) -> None:
        """Note the name of a tensor or a module. Only with ``rename`` does it replace an earlier one."""
        known = self.by_id.get(id(value))
        if not known or known[0]() is not value:
            self.first[id(value)] = name
        if rename or not known or known[0]() is not value:
            self.by_id[id(value)] = weakref.ref(value), name
        if variable:
            self.by_name.pop(name, None)
            self.by_name[name] = weakref.ref(value)

    def of(self, tensor: torch.Tensor) -> str:
        ref, name = self.by_id.get(id(tensor), (None, ""))
        return name if ref and ref() is tensor else ""

    def forget(self, tensor: torch.Tensor) -> None:
        if known := self.by_id.pop(id(tensor), None):
            self.by_name = {name: ref for name, ref in self.by_name.items() if ref is not known[0]}


class Names:
    def __init__(self, variables: Mapping[str, Any], past: PastNames | None = None) -> None:
        self._past = past or PastNames()
        self._variables = variables
        self._paths: dict[int, str] = {}
        self._direct: dict[int, str] = {}
        self._results: dict[tuple[Fn, int], str] = {}
        held = list(named_values(variables))
        for name, ref in reversed(self._past.by_name.items()):
            # A local would be mistaken for the block's own variable of that name.
            if (tensor := ref()) is not None and name not in variables:
                held.append((name, tensor, True))
        self._held = held  # ids hold only while the tensors live
        for name, tensor, direct in held:
            self._paths.setdefault(id(tensor), name)
            if direct:
                self._direct.setdefault(id(tensor), name)
                # Reading a view's grad_fn can make a node.
                if autograd.base_of(tensor) is None and tensor.grad_fn is not None:
                    self._results.setdefault((tensor.grad_fn, autograd.output_nr(tensor)), name)

    def of(self, tensor: torch.Tensor) -> str:
        """Give the best name of a leaf, or of a tensor that needs no gradient."""
        if name := self._paths.get(id(tensor)):
            return name
        # After `a, b = b, a + b` two leaves were last named a.
        name = self._past.of(tensor)
        return self._past.first[id(tensor)] if name and self._past_counts[name] > 1 else name

    def path_of(self, value: object) -> str:
        """Give the name of a tensor or module, but only from the variables that hold it now."""
        return self._paths.get(id(value), "")

    def prefer(self, given: Mapping[int, str]) -> None:
        """Put these names, by id, before all others.

        A parameter keeps its path, which ties it to its module.
        """
        parameters = set(map(id, self.parameters))
        self._paths |= {key: name for key, name in given.items() if key not in parameters}

    @cached_property
    def _past_counts(self) -> Counter[str]:
        return Counter(name for ref, name in self._past.by_id.values() if ref() is not None)

    @property
    def bound(self) -> list[tuple[str, torch.Tensor]]:
        """Give the variables that hold a tensor itself, best first."""
        return [(name, tensor) for name, tensor, direct in self._held if direct]

    @property
    def known(self) -> list[tuple[str, Any, bool]]:
        """Give each tensor and module in reach, as ``named_values`` does."""
        return self._held

    @property
    def parameters(self) -> list[torch.Tensor]:
        return [value for _, value, _ in self._held if issubclass(type(value), torch.nn.Parameter)]

    def of_module(self, module: "weakref.ref[torch.nn.Module]") -> str:
        """Give the module's name, even if it is gone, as when a function made it.

        One object has one weak reference, so that still tells it.
        """
        return self._paths.get(id(module())) or self._past_modules.get(id(module), "")

    @cached_property
    def _past_modules(self) -> dict[int, str]:
        return {id(ref): name for ref, name in self._past.by_id.values()}

    def variable(self, tensor: torch.Tensor, preferred: tuple[str, ...] = ()) -> str:
        """Give the variable that holds the tensor itself."""
        for name in preferred:
            if self._variables.get(name) is tensor and name != "_":
                return name
        return self._direct.get(id(tensor), "")

    def of_result(self, fn: Fn, output_nr: int, tensor: torch.Tensor | None = None) -> str:
        """Give the variable that holds this result of a node. A view is known only by the tensor itself."""
        return self._results.get((fn, output_nr)) or self._direct.get(id(tensor), "")


class GivenNames(Names):
    """Only the names that the caller gives, as in torchviz's ``params``."""

    def __init__(self, params: Mapping[str, torch.Tensor]) -> None:
        super().__init__({})
        self._paths = self._direct = {id(tensor): str(name) for name, tensor in params.items()}
