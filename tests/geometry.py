"""A model picture read back from its SVG: what its boxes say, and what overlaps."""

import re
from itertools import combinations, pairwise

from bs4 import BeautifulSoup

CELL = 0.602  # the widest of the fonts that the stylesheet names, in em


def parsed(svg):
    return BeautifulSoup(svg, "html.parser")


def words(element):
    return " ".join(text.text for text in element.select("text"))


def extent(element):
    rect = element.find_all("rect", recursive=False)[-1]
    x, y, width, height = (int(rect[name]) for name in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def middle(element):
    left, top, right, bottom = extent(element)
    return (left + right) / 2, (top + bottom) / 2


def rows(svg, kind="node"):
    """The words of each box, from the top down."""
    return [words(box) for box in sorted(svg.select(f".gradviz-{kind}"), key=lambda box: middle(box)[::-1])]


def box(svg, *some):
    """The one box or outline that has all these texts."""
    everything = svg.select(".gradviz-node, .gradviz-cluster")
    (found,) = (one for one in everything if set(some) <= {text.text for text in one.select("text")})
    return found


def edges(svg, kind="edge"):
    """Each as the titles of its two boxes, and its label. A dot has no title."""
    boxes = [one.find("text") for one in svg.select(".gradviz-node, .gradviz-duplicate, .gradviz-dot")]
    found = ((edge["data-ends"].split()[:2], words(edge)) for edge in svg.select(f".gradviz-{kind}"))
    return sorted((*(getattr(boxes[int(end)], "text", "") for end in ends), label) for ends, label in found)


def has_curves(svg):
    return any("c" in path["d"] for path in svg.select(".gradviz-edge path"))


def corners(edge):
    """Where its line starts, turns and ends."""
    if not (path := edge.find("path")):
        return []
    points = []
    for command, text in re.findall(r"([A-Za-z])([^A-Za-z]*)", path["d"]):
        numbers = list(map(int, re.findall(r"-?\d+", text)))
        x, y = points[-1] if points else (0, 0)
        moves = {"M": [numbers], "h": [(*numbers, 0)], "v": [(0, *numbers)], "q": [numbers[:2], numbers[2:]]}
        points += [(x + dx, y + dy) for dx, dy in moves[command]]
    if arrow := edge.find("polygon"):
        points.append(tuple(map(int, arrow["points"].split()[1].split(","))))
    return points


FLOWS = {"down": (0, 1), "up": (0, -1), "right": (1, 0), "left": (-1, 0)}


def along(point, direction="down"):
    """How far a point lies in the direction of the flow."""
    return sum(a * b for a, b in zip(point, FLOWS[direction], strict=True))


def aside(point, direction="down"):
    """How far it lies across the flow, the way that arguments are read."""
    return point[direction in ("right", "left")]


def against_the_flow(svg, direction="down"):
    """The ends of the edges with a part that runs backwards. An arrow back to a step's start may."""
    return [
        tuple(map(int, edge["data-ends"].split()[:2]))
        for edge in svg.select(".gradviz-edge:not(.gradviz-edge-loop)")
        if any(along(b, direction) < along(a, direction) for a, b in pairwise(corners(edge)))
    ]


def crossings(svg):
    parts = [
        (min(a, c), min(b, d), max(a, c), max(b, d))
        for edge in svg.select(".gradviz-edge")
        for (a, b), (c, d) in pairwise(corners(edge))
    ]
    return sum(_meet(one, other) for one, other in combinations(parts, 2))


def _line_extents(text):
    """Of each line of a text, without the space at which it was broken."""
    group = text.parent["class"]
    share = 0.5 if "gradviz-node" not in group and "gradviz-duplicate" not in group else 0
    share = 1 if "gradviz-name" in text.get("class", ()) else share
    lines = [[text, ""]]
    for part in text.descendants:
        if isinstance(part, str):
            lines[-1][1] += part
        elif part.has_attr("x"):  # any other is a part of a formula
            lines.append([part, ""])
    for line, own in lines:
        left, y = int(line["x"]) - share * len(own) * 12 * CELL, int(line["y"])
        yield left, y - 9, left + len(own.rstrip()) * 12 * CELL, y + 2


def _meet(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _holds(outer, inner):
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def _run_together(a, b):
    """Of two level or upright lines: closer than 4 px for more than a corner's length."""
    across, along = (min(a[axis + 2], b[axis + 2]) - max(a[axis], b[axis]) for axis in (0, 1))
    return min(across, along) > -4 and max(across, along) > 5


def faults(svg, direction="down"):
    boxes = [(words(one), extent(one)) for one in svg.select(".gradviz-node, .gradviz-duplicate")]
    outlines = [(words(one), extent(one)) for one in svg.select(".gradviz-cluster")]
    labels = svg.select(".gradviz-edge text, .gradviz-cluster text")
    texts = [(one.text, line) for one in labels for line in _line_extents(one)]
    lines = [
        (edge["data-ends"], (min(a, c), min(b, d), max(a, c), max(b, d)))
        for edge in svg.select(".gradviz-edge")
        for (a, b), (c, d) in pairwise(corners(edge))
    ]
    borders = [
        (name, side)
        for name, (a, b, c, d) in outlines
        for side in ((a, b, a, d), (c, b, c, d), (a, b, c, b), (a, d, c, d))
    ]
    page = (0, 0, int(svg.svg["width"]), int(svg.svg["height"]))
    found = [("slants", name) for name, (a, b, c, d) in lines if a != c and b != d]
    found += [
        ("off the page", name) for name, one in boxes + outlines + texts + lines if not _holds(page, one)
    ]
    found += [
        ("overlap", a, b) for (a, one), (b, other) in combinations(boxes + texts, 2) if _meet(one, other)
    ]
    found += [
        ("crosses", a, b) for a, one in lines + borders for b, other in boxes + texts if _meet(one, other)
    ]
    found += [
        ("runs along", a, b)
        for (a, one), (b, other) in combinations(lines + borders, 2)
        if a != b and _run_together(one, other)
    ]
    for one in svg.select(".gradviz-node, .gradviz-duplicate"):
        inside = [line for text in one.select("text") for line in _line_extents(text)]
        if not all(_holds(extent(one), text) for text in inside) or any(
            _meet(*p) for p in combinations(inside, 2)
        ):
            found.append(("text does not fit", words(one)))
    return found + _loose_ends(svg, direction in ("right", "left"))


def _touch(a, b):
    return not _meet(a, b) and _meet((a[0] - 1, a[1] - 1, a[2] + 1, a[3] + 1), b)


def _loose_ends(svg, is_across):
    """An edge joins its two boxes, or starts on another from the same box. With no line, the two touch."""
    boxes = [extent(one) for one in svg.select(".gradviz-node, .gradviz-duplicate, .gradviz-dot")]
    ways = [([int(end) for end in e["data-ends"].split()], corners(e)) for e in svg.select(".gradviz-edge")]

    # Boxes that touch can share the edges of one box.
    whole = list(boxes)
    for tail, head, *_ in (ends for ends, way in ways * 2 if not way):
        both = list(zip(whole[tail], whole[head], strict=True))
        shared = (*map(min, both[:2]), *map(max, both[2:]))
        whole = [shared if is_across and _holds(shared, one) else one for one in whole]

    def is_at(point, place, slack=4):
        return _holds((place[0] - slack, place[1] - slack, place[2] + slack, place[3] + slack), point * 2)

    found = []
    for (tail, head, *_), way in ways:
        others = (
            pair for ends, other in ways if ends[0] == tail and other is not way for pair in pairwise(other)
        )
        starts = [whole[tail], *((*map(min, a, b), *map(max, a, b)) for a, b in others)]
        is_joined = any(
            is_at(last, whole[head]) and any(is_at(first, start) for start in starts)
            for first, last in (((way[0], way[-1]), (way[-1], way[0])) if way else ())
        )
        if not is_joined and (way or not _touch(boxes[tail], boxes[head])):
            found.append(("loose end", tail, head))
    return found
