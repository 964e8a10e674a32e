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
        """Let ``first`` move only ``slack`` further than ``second``.

        Give False, with no change, if that can't be.
        """
        moves: dict[Hashable, int] = {}
        ties = count()
        # The longest move first, so that each is made once. The queue holds them negated.
        queue = [(self.shifts[second] + slack - self.shifts[first], next(ties), second)]
        while queue and queue[0][0] < 0:
            move, _, thing = heappop(queue)
            if thing == first:
                return False
            if thing not in moves:
                moves[thing] = self.shifts[thing] - move
                for other, room in self._after[thing]:
                    heappush(queue, (self.shifts[other] + room - moves[thing], next(ties), other))
        self.shifts.update(moves)
        self._after[first].append((second, slack))
        return True

    def tie(self, first: Hashable, second: Hashable, lead: int) -> bool:
        """Make ``first`` move exactly ``lead`` further than ``second``.

        Give False, with no change, if it can't.
        """
        if self.shifts[first] - self.shifts[second] < lead:  # only the first constraint may move anything
            first, second, lead = second, first, -lead
        return self.add(first, second, lead) and self.add(second, first, -lead)

    def close_up(self, loose: Set[Hashable]) -> None:
        """Move these as far as they go with the rest in place. Something must stop each of them."""
        furthest = max(self.shifts.values(), default=0) + sum(
            abs(room) for thing in loose for _, room in self._after[thing]
        )
        self.shifts.update(dict.fromkeys(loose, furthest))
        is_moving = True
        while is_moving:
            is_moving = False
            for thing in loose:
                most = min(
                    (self.shifts[other] + room for other, room in self._after[thing]), default=furthest
                )
                if most < self.shifts[thing]:
                    self.shifts[thing], is_moving = most, True
