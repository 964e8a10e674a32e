"""Moving things along one axis, each as little as a system of difference constraints allows.

Everything starts at a shift of 0, where some layout has put it, and only ever moves forward.
"""

from collections import defaultdict
from collections.abc import Hashable, Set
from heapq import heappop, heappush
from itertools import count


class Constraints:
    def __init__(self) -> None:
        self.shifts: dict[Hashable, int] = defaultdict(int)
        self._after: dict[Hashable, list[tuple[Hashable, int]]] = defaultdict(list)

    def add(self, first: Hashable, second: Hashable, slack: int) -> bool:
        """``first`` may move only ``slack`` further than ``second``. False, with no change, if it can't."""
        moves: dict[Hashable, int] = {}
        ties = count()
        # The longest move first, so that each is made once. The queue holds them negated.
        queue = [(self.shifts[second] + slack - self.shifts[first], next(ties), second)]
        while queue and queue[0][0] < 0:
            move, _, one = heappop(queue)
            if one == first:
                return False
            if one not in moves:
                moves[one] = self.shifts[one] - move
                for other, room in self._after[one]:
                    heappush(queue, (self.shifts[other] + room - moves[one], next(ties), other))
        self.shifts.update(moves)
        self._after[first].append((second, slack))
        return True

    def tie(self, one: Hashable, other: Hashable, lead: int) -> bool:
        """``one`` must move exactly ``lead`` further than ``other``. False, with no change, if it can't."""
        if self.shifts[one] - self.shifts[other] < lead:  # only the first of the two may move anything
            one, other, lead = other, one, -lead
        return self.add(one, other, lead) and self.add(other, one, -lead)

    def close_up(self, loose: Set[Hashable]) -> None:
        """Moves these as far as they go with the rest in place. Something must stop each of them."""
        furthest = max(self.shifts.values(), default=0) + sum(
            abs(room) for one in loose for _, room in self._after[one]
        )
        self.shifts.update(dict.fromkeys(loose, furthest))
        is_moving = True
        while is_moving:
            is_moving = False
            for one in loose:
                most = min((self.shifts[other] + room for other, room in self._after[one]), default=furthest)
                if most < self.shifts[one]:
                    self.shifts[one], is_moving = most, True
