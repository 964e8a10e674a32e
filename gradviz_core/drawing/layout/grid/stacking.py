"""How far down each item of a group stands: as high as its inputs allow."""

from collections import defaultdict
from collections.abc import Mapping

from .cells import CELL, GAP, up_to
from .chains import Item
from .ordering import is_next_to_host
from .state import Placement

_TALL = 5  # boxes
_MOST_FORK_ROWS = 3
_LABEL_ROOM = 8  # above and below it, together


def stack(placement: Placement, group: Item) -> None:
    """Give each item its y.

    A chain that nothing feeds then sinks to just above its use, but for an input. Needs their heights.
    """
    gaps = {pair: gap_between(placement, group, *pair) for pair in group.links}
    gaps |= {(tail, head): _gap_across(placement, head, link) for (tail, head), link in group.across.items()}
    sources, users = defaultdict(list), defaultdict(list)
    for tail, head in gaps:
        sources[head].append(tail)
        users[tail].append(head)
    for item in group.items:
        item.y = max([0, *(source.bottom + gaps[source, item] for source in sources[item])])
    top_row = _top_row(placement, group)
    for chain in group.chains:
        is_side = chain is not group.chains[0]
        has_outline = chain[0] in top_row and any(item.chains for item in chain)
        is_tall = has_outline or sum(item.boxes for item in chain) >= _TALL
        if is_side and is_tall and not placement.bend.is_upward(chain[0]):
            continue  # towers begin at one height
        free = _free_start(chain, sources)
        for item in reversed(free):
            lowest = (user.y - gaps[item, user] - item.height for user in users[item])
            item.y = max(item.y, min(lowest, default=item.y))
        # An arrow from the side is too short for a label.
        leaving = (number for user in users[chain[-1]] for number in group.links.get((chain[-1], user), ()))
        has_label = any(placement.diagram.edges[number].label for number in leaving)
        if is_side and len(free) == len(chain) and not placement.slack and not has_label:
            _put_beside_use(placement, group, chain, users, sources)
    for item in top_row:
        item.y = 0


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
    leaving = [link for (source, _), link in group.links.items() if source is tail]
    joins = sum(user is head for _, user in group.links)
    labels = max((edges[number].label_height for number in numbers), default=0)
    if crowded := placement.manner.crowded:  # A label that had no place gets a row of its own at each end.
        links = (*group.links.items(), *group.loops.items())
        near = {number for (source, user), link in links if source is tail or user is head for number in link}
        near.update(tail.leaving, head.entering)
        labels += sum(edges[number].label_height + _LABEL_ROOM for number in near.intersection(crowded))
    gap = max(GAP, up_to(labels + _LABEL_ROOM)) + CELL * (max(joins - 2, 0) // 2)
    forks = len(leaving) > 1 or (leaving and tail.leaving)
    if forks and any(edges[number].label for link in leaving for number in link):
        gap += CELL
    gap += CELL * min(max(tail.forks - 1, 0), _MOST_FORK_ROWS)  # each fork runs sideways in a row of its own
    if not labels:
        if tail.box is not None and placement.diagram.boxes[tail.box].form == "dot":
            gap = CELL if head.box is not None and not group.loops else GAP
        if head.box in placement.chains.tags:
            gap -= CELL
    return gap + placement.slack


def _free_start(chain: list[Item], sources: Mapping[Item, list[Item]]) -> list[Item]:
    """Give the first items of a chain, as far as nothing outside it feeds them."""
    members = set(chain)
    for count, item in enumerate(chain):
        if item.entering or not members.issuperset(sources[item]):
            return chain[:count]
    return chain


def _put_beside_use(
    placement: Placement,
    group: Item,
    chain: list[Item],
    users: Mapping[Item, list[Item]],
    sources: Mapping[Item, list[Item]],
) -> None:
    """Move a chain so that its arrow runs straight into the side of a box.

    Tensors at the very top stay there.
    """
    last = chain[-1]
    if sum(len(users[item]) for item in chain) != len(chain) or len(users[last]) != 1 or last.box is None:
        return
    if (use := users[last][0]).box is None or use.box in placement.chains.tags:
        return
    if placement.diagram.boxes[use.box].caption and not last.is_for_step:  # that may be in the way
        return
    is_at_top = not last.is_for_step and all(source.is_tensor for source in sources[use])
    if not is_at_top and is_next_to_host(placement, group, chain):
        shift = use.y + use.height // 2 // CELL * CELL - last.y - last.height // 2 // CELL * CELL
        for item in chain:
            item.y += shift
