"""The boxes of a picture that runs across the page, where each costs its width.

A box has a few short lines. A layer with weights shares its box with the norm and the activation that follow
it, and those give up their names. No other boxes touch.
"""

from msgspec.structs import replace

from ...scene.arrangement import arranged, has_whole_words
from ...scene.parts import Box, Scene

_WIDTHS = (96, 120, 144, 168, 192)  # the narrowest is taken at which the lines are few
_FEW_LINES = 3
_HOSTS, _FOLLOWERS = {"conv", "linear"}, {"norm", "activation"}
_MOST_FOLLOWERS = 2


def across(scene: Scene, *, is_flat: bool) -> Scene:
    """Give the scene with its boxes set in lines. Needs its edges in the order of their heads.

    If it ``is_flat``, its height counts more than its length, so a short text keeps to one line.
    """
    boxes = [replace(box, set_width=_WIDTHS[-1]) if box.heading else box for box in scene.boxes]
    runs: dict[int, list[int]] = {}  # the boxes that share one, by the last of them
    edges = []
    for edge in scene.edges:
        run = runs.get(edge.tail, [edge.tail])
        is_shared = (
            edge.may_touch and len(run) <= _MOST_FOLLOWERS and _shares(boxes[run[0]], boxes[edge.head])
        )
        if is_shared:
            runs.pop(edge.tail, None)
            runs[edge.head] = [*run, edge.head]
        edges.append(replace(edge, may_touch=is_shared))
    followers = {number: _nameless(boxes[number]) for run in runs.values() for number in run[1:]}
    strips = {run[0]: sum(followers[number].size[0] for number in run[1:]) for run in runs.values()}
    boxes = [
        followers.get(at) or _in_few_lines(box, strips.get(at, 0), is_flat) for at, box in enumerate(boxes)
    ]
    return replace(scene, boxes=tuple(boxes), edges=tuple(edges))


def _shares(host: Box, box: Box) -> bool:
    if _HOSTS.isdisjoint(host.variants) or _FOLLOWERS.isdisjoint(box.variants) or box.letters or box.notes:
        return False
    return arranged(_nameless(box).text, _WIDTHS[-1]).rows == 1


def _nameless(box: Box) -> Box:
    assert box.heading
    return replace(box, heading=replace(box.heading, name=""))


def _in_few_lines(box: Box, strip: int, is_flat: bool) -> Box:
    """Give a box with the width for its text. A ``strip`` of that width takes one of its lines."""
    if not box.heading:
        return box
    most = _FEW_LINES - 1 if strip or not box.computes else _FEW_LINES
    if is_flat and arranged(box.text, _WIDTHS[-1]).rows == 1:
        most = 1
    widths = [max(width, strip) for width in _WIDTHS]
    fitting = (width for width in widths if arranged(box.text, width).rows <= most and _is_whole(box, width))
    return replace(box, set_width=next(fitting, widths[-2]))


def _is_whole(box: Box, width: int) -> bool:
    """Say whether no word is broken at that width, and no short title."""
    is_title_broken = len(arranged(box.text, width).lines[0]) > 1 and box.text.labels[0].width <= _WIDTHS[1]
    return has_whole_words(box.text, width) and not is_title_broken
