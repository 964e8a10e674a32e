"""On which side of the main chain each side chain stands, and in what order: that of the arguments.

A diagram lists the edges into a box in the order of its arguments. Each side chain hangs on the chain that it
joins, to the left if its edge comes before that chain's own, and the earlier it joins the nearer it stands.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..geometry import sign
from .chains import Item
from .state import Placement, remembered

LEFT, EITHER, RIGHT = -1, 0, 1


class Branch(NamedTuple):
    """A chain that hangs on the main chain or on none, and all that hang on it, from left to right."""

    chains: list[list[Item]]
    side: int


class _Join(NamedTuple):
    host: int  # the number of the chain that it hangs on
    place: int  # of the item that it joins there
    offset: int  # in arguments, from the host's own. Negative is to the left, and 0 is on either side


def branches(placement: Placement, group: Item) -> Iterator[Branch]:
    """Give a group's branches, each after those that stand between it and the main chain."""
    hanging: dict[int | None, list[tuple[int, _Join]]] = defaultdict(list)
    hosts: dict[int, int] = {}
    for number, join in _joins(placement, group).items():
        if join and placement.manner.orders and not _hangs_on(hosts, join.host, number):
            hosts[number] = join.host
            hanging[join.host].append((number, join))
        else:
            hanging[None].append((number, _Join(0, 0, EITHER)))
    for joins in hanging.values():
        joins.sort(key=lambda entry: (entry[1].place, abs(entry[1].offset)))

    def in_order(number: int) -> list[list[Item]]:
        chains = [group.chains[number]]
        for other, join in hanging[number]:
            chains = in_order(other) + chains if join.offset < 0 else chains + in_order(other)
        return chains

    for number, join in (*hanging[0], *hanging[None]):
        chains = in_order(number)
        yield Branch(chains, _needed_side(placement, group, chains) or sign(join.offset))


def is_next_to_host(placement: Placement, group: Item, chain: list[Item]) -> bool:
    """Say whether no other argument stands between a side chain and the chain that it joins."""
    join = _joins(placement, group)[chain[0].chain]
    return join is not None and abs(join.offset) == 1


def _hangs_on(hosts: dict[int, int], number: int, other: int) -> bool:
    while number != other and number in hosts:
        number = hosts[number]
    return number == other


@remembered
def _joins(placement: Placement, group: Item) -> dict[int, _Join | None]:
    """Give the join of each side chain, by its number."""
    links = (*group.links.items(), *group.across.items())
    tails = {edge: tail for (tail, _), link in links for edge in link}
    users = {edge: head for (_, head), link in links for edge in link}
    tails |= {edge: item for item in group.items for edge in item.leaving}
    return {
        number: _join_of(placement, group, number, tails, users) for number in range(1, len(group.chains))
    }


def _join_of(
    placement: Placement, group: Item, number: int, tails: Mapping[int, Item], users: Mapping[int, Item]
) -> _Join | None:
    """Give where the last item of a chain that feeds another one does so first. Both tables are by edge."""
    edges, chain = placement.diagram.edges, group.chains[number]
    own = [edge for edge, tail in tails.items() if tail.chain == number and users.get(edge) not in chain]
    if not own:
        return None
    edge = min(own, key=lambda edge: (-chain.index(tails[edge]), edge not in users, edge))
    # Of each chain only the last item counts. An edge from an earlier one is a skip.
    arguments: dict[int, int] = {}
    into = sorted(other for other in tails if edges[other].head == edges[edge].head)
    for other in sorted(into, key=lambda other: -group.items.index(tails[other])):
        arguments.setdefault(tails[other].chain, other)
    order = sorted(arguments, key=arguments.__getitem__)
    if user := users.get(edge):
        host, place = user.chain, group.chains[user.chain].index(user)
    elif (host := min(order)) == number:
        return None
    else:
        place = len(group.chains[host])
    return _Join(host, place, order.index(number) - order.index(host) if host in order else EITHER)


def _needed_side(placement: Placement, group: Item, chains: list[list[Item]]) -> int:
    """Give the side that a tower, a step's input or a part of a U must stand on."""
    items, bend = {item for chain in chains for item in chain}, placement.bend
    if any(tail in items for tail, _ in group.across):
        return LEFT
    if placement.diagram.is_across and any(item.is_for_step for item in items):
        return LEFT  # the captions are on the other
    if group not in bend.holders:
        return EITHER
    if any(map(bend.is_upward, items)):
        return RIGHT
    is_on_a_skip = all(bend.is_upward(head) or head in items for tail, head in group.links if tail in items)
    has_use = any(tail in items and head not in items for tail, head in group.links)
    return RIGHT if is_on_a_skip and has_use and group is bend.holders[0] else LEFT
