"""How far down each item of a group stands: as high as its inputs allow."""

from collections.abc import Mapping
from typing import NamedTuple

from .cells import CELL, GAP, up_to
from .chains import Item
from .ordering import is_next_to_host
from .sizing import flank_of
from .state import Placement, remembered

_TALL = 5  # boxes
_MOST_FORK_ROWS = 3
_LABEL_ROOM = 8  # above and below it, together


class _Chain(NamedTuple):
    items: list[Item]
    free: list[Item]  # its first items, as far as nothing outside it feeds them
    may_be_tower: bool
    use: Item | None  # the box beside which it is to end


class _Order(NamedTuple):
    """What stands above what in a group, with the links from one tower to the next."""

    sources: Mapping[Item, list[Item]]
    users: Mapping[Item, list[Item]]
    chains: list[_Chain]


def stack(placement: Placement, group: Item) -> None:
    """Give each item its y.

    A chain that nothing feeds then sinks to just above its use, but for an input. Needs their heights.
    """
    gaps = (_narrow_gaps if placement.diagram.has_narrow_labels else _wide_gaps)(placement, group)
    if group.across:
        gaps = gaps | {pair: _gap_across(placement, pair[1], link) for pair, link in group.across.items()}
    sources, users, chains = _order(placement, group)
    for item in group.items:
        item.y = 0
        for source in sources[item]:
            item.y = max(item.y, source.y + source.height + gaps[source, item])
    top_row = _top_row(placement, group)
    for chain, free, may_be_tower, use in chains:
        if may_be_tower and (
            sum(item.boxes for item in chain) >= _TALL
            or (chain[0] in top_row and any(item.chains for item in chain))
        ):
            continue  # towers begin at one height
        for item in reversed(free):
            if users[item]:
                item.y = max(item.y, min([user.y - gaps[item, user] for user in users[item]]) - item.height)
        if use:  # Its arrow is to run straight into the side of that box.
            last = chain[-1]
            shift = use.y + use.height // 2 // CELL * CELL - last.y - last.height // 2 // CELL * CELL
            for item in chain:
                item.y += shift
    for item in top_row:
        item.y = 0


def _gaps(placement: Placement, group: Item) -> dict[tuple[Item, Item], int]:
    return {pair: gap_between(placement, group, *pair) for pair in group.links}


# One for each size of the labels.
_wide_gaps, _narrow_gaps = remembered(_gaps), remembered(_gaps)


@remembered
def _order(placement: Placement, group: Item) -> _Order:
    sources = {item: item.sources for item in group.items}
    users = {item: item.users for item in group.items}
    for tail, head in group.across:
        sources[head], users[tail] = [*sources[head], tail], [*users[tail], head]
    order = _Order(sources, users, [])
    for chain in group.chains:
        is_side, free = chain is not group.chains[0], _free_start(chain, sources)
        use = _use_beside(placement, group, chain, order) if is_side and len(free) == len(chain) else None
        if free:
            order.chains.append(_Chain(chain, free, is_side and not placement.bend.is_upward(chain[0]), use))
    return order


def _top_row(placement: Placement, group: Item) -> list[Item]:
    """Give the inputs, but for those that go to one step each of an unrolled loop, and stand beside that."""
    inputs = (item for item in group.items if item.is_input and not item.y and not item.is_for_step)
    return [] if placement.manner.sinks else [item for item in inputs if not placement.bend.is_upward(item)]


def _gap_across(placement: Placement, head: Item, link: list[int]) -> int:
    """Give the least height from a tower's end to the top of the outline that it feeds midway.

    It is negative, but lets no edge between the two run upwards.
    """
    depths = []
    for edge in (placement.diagram.edges[number] for number in link):
        path = placement.chains.boxes[edge.head].path
        depths.append(sum(item.y for item in path[: path.index(head)]) - up_to(edge.label_height))
    return placement.slack - min(depths)


def gap_between(placement: Placement, group: Item, tail: Item, head: Item) -> int:
    """Give the least height between two items of a group, with room for the edges and labels there."""
    edges, numbers = placement.diagram.edges, group.links.get((tail, head), ())
    if any(map(placement.touches, numbers)):
        return 0
    labels = max([0, *[edges[number].label_height for number in numbers]])
    if crowded := placement.manner.crowded:  # A label that had no place gets a row of its own at each end.
        links = (*group.links.items(), *group.loops.items())
        near = {number for (source, user), link in links if source is tail or user is head for number in link}
        near.update(tail.leaving, head.entering)
        labels += sum(edges[number].label_height + _LABEL_ROOM for number in near.intersection(crowded))
    gap = max(GAP, up_to(labels + _LABEL_ROOM)) + CELL * (max(len(head.sources) - 2, 0) // 2)
    forks = len(tail.users) > 1 or tail.leaving
    if forks and _has_label(placement, group, tail):
        gap += CELL
    gap += CELL * min(max(tail.forks - 1, 0), _MOST_FORK_ROWS)  # each fork runs sideways in a row of its own
    if not labels:
        if tail.box is not None and placement.diagram.boxes[tail.box].form == "dot":
            gap = CELL if head.box is not None and not group.loops else GAP
        if head.box in placement.chains.tags and flank_of(placement, head.box) is None:
            gap -= CELL
    return gap + placement.slack


def _has_label(placement: Placement, group: Item, tail: Item) -> bool:
    """Say whether any edge from an item to another of its group has a label."""
    return any(placement.diagram.edges[at].label for user in tail.users for at in group.links[tail, user])


def _free_start(chain: list[Item], sources: Mapping[Item, list[Item]]) -> list[Item]:
    """Give the first items of a chain, as far as nothing outside it feeds them."""
    members = set(chain)
    for count, item in enumerate(chain):
        if item.entering or not members.issuperset(sources[item]):
            return chain[:count]
    return chain


def _use_beside(placement: Placement, group: Item, chain: list[Item], order: _Order) -> Item | None:
    """Give the box into whose side a chain's arrow should run. Tensors at the very top stay there."""
    last, users = chain[-1], order.users
    if placement.slack or _has_label(placement, group, last):  # An arrow from the side is too short for one.
        return None
    if sum(len(users[item]) for item in chain) != len(chain) or len(users[last]) != 1 or last.box is None:
        return None
    if (use := users[last][0]).box is None or use.box in placement.chains.tags:
        return None
    if placement.diagram.boxes[use.box].caption and not last.is_for_step:  # that may be in the way
        return None
    is_at_top = not last.is_for_step and all(source.is_tensor for source in order.sources[use])
    return use if not is_at_top and is_next_to_host(placement, group, chain) else None
