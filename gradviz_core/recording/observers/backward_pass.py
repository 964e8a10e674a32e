"""Listening to backward passes, for the gradient that crosses each edge."""

import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from msgspec import Struct
from msgspec.structs import replace

from ...graph.model import AddedUp, Summary
from ..pytorch import autograd
from ..pytorch.autograd import Fingerprint, Fn
from ..pytorch.containers import is_tensor
from ..pytorch.hooks import has_tensor_hook, registering_ours
from ..pytorch.patches import Backward
from ..pytorch.summaries import are_alike, is_ones, summarise
from .chain_rule import checked_rules
from .events import TensorIdentity
from .frames import untraced
from .garbage import uncollected
from .tensor_identity import TensorIdentities
from .values import ValueObserver

# A training loop makes a pass at every step. Only the latest are worth remembering.
_REMEMBERED_NODES = 200_000


class Visit(Struct, gc=False):
    """The engine at one node. A gradient that is missing was never computed, and None can't be read."""

    order: int | None = None  # among the nodes that the pass ran
    received: dict[int, Summary | None] = {}  # by output_nr
    sent: dict[int, Summary | None] = {}  # by place among the node's inputs
    seeds: dict[int, Summary | None] = {}  # by output_nr
    finished: bool = False
    rules: dict[int, str] = {}  # by place too
    factors: dict[str, Summary] = {}


@dataclass(slots=True)
class Total:
    """A leaf's ``.grad`` around one backward(). None if it was not there, or can't be read."""

    before: Summary | None = None
    after: Summary | None = None


@dataclass(eq=False)
class Pass:
    """One run of the engine. It keeps no tensor and no node."""

    accumulates: bool
    retains: bool
    makes_graph: bool = False
    visits: dict[Fingerprint, Visit] = field(default_factory=dict)
    leaves: dict[TensorIdentity, Total] = field(default_factory=dict)  # a freed leaf's id can come back
    has_hooks: bool = False
    seed: str = ""
    error: str = ""
    nodes_run: int = 0
    parts: "Sequence[Pass]" = ()  # if it stands for several

    def at(self, fn: Fn) -> Visit | None:
        return self.visits.get(autograd.fingerprint(fn))


def without_places(text: str) -> str:
    """Give the text without folders and memory addresses."""
    return re.sub(r"(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][\w.+-]+)+[/\\]|(?: at)? 0x[0-9a-fA-F]+", "", text)


def is_from_torch(error: BaseException) -> bool:
    """Say whether torch raised it, as against a hook or a Function of the author's."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return not frames or str(frames[-1].f_globals.get("__name__")).startswith(("torch.", "gradviz_core."))


def error_text(error: BaseException) -> str:
    """Give torch's cause without its advice and places. Any other message may be private, and is left out."""
    if not is_from_torch(error):
        return type(error).__name__
    text = without_places(re.split(r"\. [A-Z]|\n", str(error).strip())[0])[:300]
    return text if type(error) is RuntimeError and text else f"{type(error).__name__}: {text}".rstrip(": ")


class BackwardObserver:
    """The latest backward passes, heard through hooks on their nodes.

    It tells ``values`` of the values that create_graph=True computes, which no mode hears of.
    """

    def __init__(self, values: ValueObserver, identities: TensorIdentities) -> None:
        self.passes: list[Pass] = []
        self._values, self._identities = values, identities
        self._remembered = 0
        autograd.hide_from_dynamo(BackwardObserver._receive, BackwardObserver._send)

    @contextmanager
    def watching(self, backward: Backward, operations: Mapping[Fn, Fingerprint]) -> Iterator[None]:
        run = Pass(backward.accumulates, backward.retain_graph, backward.create_graph)
        hooks = self._hook(run, backward, operations)
        try:
            yield
        except Exception as error:
            run.error = error_text(error)
            raise
        finally:
            for hook in hooks:
                hook.remove()
            with autograd.unobserved():
                _note_results(run, backward)
                if run.accumulates:
                    _note_totals(run)
            self._remember(run)

    @untraced
    def _hook(self, run: Pass, backward: Backward, operations: Mapping[Fn, Fingerprint]) -> list[Any]:
        hooks, receive, send = [], self._receive, self._send
        with autograd.unobserved(), registering_ours(), uncollected():
            for fn, key in operations.items():
                visit = run.visits[key] = Visit()
                run.has_hooks |= has_tensor_hook(fn)
                hooks.append(fn.register_prehook(partial(receive, run, visit)))
                if (leaf := autograd.leaf_of(fn)) is None:
                    places = [place for place, edge in enumerate(fn.next_functions) if edge[0] is not None]
                    hooks.append(fn.register_hook(partial(send, fn, visit, places)))
                else:
                    before = summarise(leaf.grad) if run.accumulates and leaf.grad is not None else None
                    run.leaves[self._identities.find_or_add(leaf)] = Total(before)
            _note_seeds(run, backward)
        return hooks

    @untraced
    def _receive(self, run: Pass, visit: Visit, gradients: Sequence[torch.Tensor | None]) -> None:
        if visit.order is not None:  # a reentrant checkpoint has come here too, so this is only a part
            visit.received = dict.fromkeys(visit.received)
            return
        visit.order = run.nodes_run
        run.nodes_run += 1
        with autograd.unobserved():
            visit.received = self._summaries(gradients, range(len(gradients)))

    @untraced
    def _send(
        self, fn: Fn, visit: Visit, places: list[int], gradients: Sequence[Any], received: Sequence[Any]
    ) -> None:
        if visit.finished:  # the node has run before, so each run sends only a part
            visit.rules, visit.factors = {}, {}
            visit.sent = dict.fromkeys(visit.sent)
            return
        with autograd.unobserved():
            visit.rules, visit.factors = checked_rules(fn, received, gradients)
            visit.sent = self._summaries(gradients, places)
        visit.finished = True

    def _summaries(self, gradients: Sequence[Any], places: Sequence[int]) -> dict[int, Summary | None]:
        summaries = {}
        for index in places:
            if (gradient := gradients[index]) is not None:
                summaries[index] = summarise(gradient)
                if self._values.keeps_values and gradient.requires_grad:
                    self._values.note_gradient(gradient)
        return summaries

    def _remember(self, run: Pass) -> None:
        self.passes.append(run)
        self._remembered += len(run.visits) + 1
        while self._remembered > _REMEMBERED_NODES and len(self.passes) > 1:
            self._remembered -= len(self.passes.pop(0).visits) + 1

    @contextmanager
    def apart(self) -> Iterator[list[Pass]]:
        """Give a list for the passes that run meanwhile, which are not remembered."""
        theirs = self.passes, self._remembered
        self.passes, self._remembered = [], 0
        try:
            yield self.passes
        finally:
            self.passes, self._remembered = theirs

    def has_others(self, run: Pass) -> bool:
        """Say whether several passes reached one of its leaves."""
        if sum(len(part.leaves) for part in run.parts) > len(run.leaves):
            return True
        others = (other for other in self.passes if other not in (run, *run.parts) and other.accumulates)
        return any(not run.leaves.keys().isdisjoint(other.leaves) for other in others)

    def added_up(self, run: Pass, now: Mapping[int, Summary | None]) -> AddedUp:
        """Give which passes add up with this one in ``.grad``, which ``now`` has by the id of each leaf."""
        answers = set()
        for leaf in run.leaves.keys() if now else ():
            passes = [other for other in self.passes if other.accumulates and leaf in other.leaves]
            if len(passes) < 2 or leaf.address not in now:
                continue
            parts, total = [], now[leaf.address]
            while passes and are_alike(passes[-1].leaves[leaf].after, total):
                parts.append(passes.pop())
                total = parts[-1].leaves[leaf].before
            is_sum = len(parts) > 1 and any(part in parts for part in (run, *run.parts))
            answers.add(("some" if passes else "all") if is_sum else "")
        if answers == {"all"}:
            return "all"
        return "some" if answers - {""} else ""

    def through(self, outputs: Sequence[Fn]) -> Pass | None:
        """Give the latest pass through all of these nodes. A backward() beats a grad().

        Failing that, the latest through each of them as one, if they reach all or have freed what a pass of
        our own would need.
        """
        keys = [autograd.fingerprint(fn) for fn in outputs]
        if whole := self._latest(keys):
            return whole
        each = [self._latest([key]) for key in keys]
        runs = [run for run in self.passes if run in each]
        if not all(each) and all(run.retains for run in runs):
            return None
        # A pass that made a graph is drawn as operations. Its gradients would pass for the later one's.
        return _merged([run for run in runs if not run.makes_graph] or runs)

    def _latest(self, keys: Sequence[Fingerprint]) -> Pass | None:
        runs = [
            run for run in self.passes if all(key in run.visits and run.visits[key].received for key in keys)
        ]
        if runs and runs[-1].error:
            return runs[-1]
        return max(reversed(runs), key=lambda run: run.accumulates, default=None)


def _merged(runs: Sequence[Pass]) -> Pass:
    """Give one pass that stands for several.

    Summaries can't be added up, so a node that several passes ran has no gradients.
    """
    if len(runs) == 1:
        return runs[0]
    whole = Pass(accumulates=True, retains=False, seed=runs[-1].seed, error=runs[-1].error, parts=runs)
    for run in runs:
        for key, visit in run.visits.items():
            order = None if visit.order is None else whole.nodes_run + visit.order
            if key in whole.visits:
                whole.visits[key] = Visit(order, finished=True)
            else:
                whole.visits[key] = replace(visit, order=order)
        whole.nodes_run += run.nodes_run
        whole.leaves |= run.leaves
        whole.has_hooks |= run.has_hooks
    return whole


def _note_seeds(run: Pass, backward: Backward) -> None:
    seeded = [pair for pair in zip(backward.roots, backward.seeds, strict=False) if is_tensor(pair[1])]
    for root, seed in seeded:
        if (fn := autograd.node_of(root)) is not None and (visit := run.at(fn)):
            nr = autograd.output_nr(root)
            visit.seeds[nr] = None if nr in visit.seeds else summarise(seed)
    if len(seeded) > 1 or any(seed.numel() != 1 for _, seed in seeded):
        run.seed = "ones" if all(is_ones(seed) for _, seed in seeded) else "the given gradient"


def _note_totals(run: Pass) -> None:
    for identity, total in run.leaves.items():
        if (leaf := identity.ref()) is not None and leaf.grad is not None:
            received = run.visits[identity.address,].received.get(0)
            total.after = received if received and not total.before else summarise(leaf.grad)


def _note_results(run: Pass, backward: Backward) -> None:
    """Note the results of grad() as what reached each of its inputs. The engine runs no node there."""
    for target, gradient in zip(backward.inputs, backward.results or (), strict=False):
        fn = autograd.node_of(target)
        visit = run.visits.get((id(target),)) if fn is None else run.at(fn)
        if visit and is_tensor(gradient):
            visit.received.setdefault(autograd.output_nr(target), summarise(gradient))
