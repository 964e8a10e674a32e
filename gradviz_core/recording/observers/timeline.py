"""What was going on when each node was made.

Autograd numbers its nodes as it makes them. Whenever the module, line or forward call is about to change, the
numbers given out since the last change are noted as a range, so no node has to be touched. Each thread counts
from 0, so a number that another thread has reached too is only a hint.
"""

import threading
from bisect import bisect_left, bisect_right

from msgspec import Struct

from ..pytorch import autograd, hooks
from ..pytorch.autograd import Fn
from .events import SeenCall, SeenLine, SeenModuleCall

MOST_CALLS = 200_000  # torch calls that are recorded in one loop
_KEY = "gradviz_moment"


class Moment(Struct, frozen=True):
    module_call: SeenModuleCall | None
    line: SeenLine | None
    call: SeenCall | None
    hooks: int = 0  # how many had been registered by then


class Timeline:
    def __init__(self) -> None:
        self.module_call: SeenModuleCall | None = None
        self.line: SeenLine | None = None
        self.open_call: SeenCall | None = None  # one that we hear the inside of, such as Function.apply
        self.passes = 0  # backward passes so far
        self.last_passes: dict[int, int] = {}  # by the site of a line: ``passes`` at its last forward call
        self.reached_by_others = 0
        self._thread = threading.get_ident()
        self._starts: list[int] = []
        self._moments: list[Moment | None] = []
        self.counted = 0
        self._labelled = 0

    def is_other_thread(self) -> bool:
        """Say whether this is not the recorded thread, and if so, note how far it has counted."""
        if threading.get_ident() == self._thread:
            return False
        self.reached_by_others = max(self.reached_by_others, autograd.next_sequence_nr())
        return True

    def settle(self, call: SeenCall | None = None) -> None:
        """Assign the nodes that are new to the present module and line, and to this call."""
        if (end := autograd.next_sequence_nr()) != self.counted:
            self._add(end, Moment(self.module_call, self.line, call or self.open_call, hooks.registered()))

    def skip(self, keep: int = 0) -> None:
        """Note that the new nodes, but for the last ``keep``, were made while nothing was recorded."""
        if (end := autograd.next_sequence_nr() - keep) > self.counted:
            self._add(end, None)

    def forget(self, numbers: range) -> None:
        """Drop what is known of the nodes of one recording."""
        first, end = bisect_left(self._starts, numbers.start), bisect_left(self._starts, numbers.stop)
        if first < end:
            # One entry says that they are unknown, unless the one before says so already.
            if first and self._moments[first - 1]:
                self._starts[first:end] = [numbers.start]
                self._moments[first:end] = [None]
            else:
                del self._starts[first:end], self._moments[first:end]

    def _add(self, end: int, moment: Moment | None) -> None:
        if len(self._starts) > 3 * MOST_CALLS:
            del self._starts[:MOST_CALLS], self._moments[:MOST_CALLS]
        self._starts.append(self.counted)
        self._moments.append(moment)
        self.counted = end

    def label(self, fn: Fn, module_call: SeenModuleCall) -> None:
        """Note the moment of a node that the engine made on a thread of its own.

        It gets a number just before our next.
        """
        self._labelled += 1
        number = self.counted - 1 + self._labelled / 2**24
        fn.metadata[_KEY] = number, Moment(module_call, self.line, self.open_call)

    def is_labelled(self, fn: Fn) -> bool:
        return bool(self._labelled) and _KEY in fn.metadata

    def number_of(self, fn: Fn) -> float | None:
        """Give a number that orders the nodes as they were made, or None for an AccumulateGrad."""
        return fn.metadata[_KEY][0] if self.is_labelled(fn) else autograd.sequence_nr(fn)

    def at(self, fn: Fn) -> Moment | None:
        if self.is_labelled(fn):
            labelled: Moment = fn.metadata[_KEY][1]
            return labelled
        number = autograd.sequence_nr(fn)
        if number is None or not self._starts or not self._starts[0] <= number < self.counted:
            return None
        return self._moments[bisect_right(self._starts, number) - 1]
