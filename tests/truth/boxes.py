"""What several rules ask about the calls that a box or an outline stands for."""

import math
import re
from collections import defaultdict

from truth.matching import PICKS
from truth.reader import DASH, TIMES, members


def weights_of(calls):
    return {weight for call in calls for weight in call.weights}


def badge_of(outline):
    """Give the count of an open repeat, or None if it is not one plain number."""
    count = re.fullmatch(rf"{TIMES}([0-9]+)", outline.text("heading"))
    return int(count[1]) if count else None


def instances_of(part):
    """Give how often the open repeats around a part say that it runs, or None if they don't say."""
    repeats = [outline for outline in part.outlines if "stacked" in outline.classes]
    counts = [
        None if re.search("differ|sizes of", outline.text()) else badge_of(outline) for outline in repeats
    ]
    return None if None in counts else math.prod(counts)


def has_end(call, end):
    return any(f".{path}".endswith(f".{end}") for path in call.paths)


def steps_of(match, outline):
    """Give the calls that an outline names with a range. Give None if it has no range, or no modules."""
    texts = " ".join(text for _, text in outline.texts if not re.search("trainable|params| ran", text))
    names = re.findall(rf"\S*[0-9][,{DASH}](?:…,)?[0-9]\S*", texts)
    calls = [call for box, own in match.calls.items() if outline in box.outlines for call in own]
    if not names or not calls or names[0].startswith("…") or f" of {names[0]}" in outline.text():
        return None
    ends, by_start = set(members(names[0])), defaultdict(dict)
    for call in {outer for inner in calls for outer in (inner, *match.around(inner.caller))}:
        for path in call.paths:
            for end in ends.intersection(path.split(".", cut)[-1] for cut in range(path.count(".") + 1)):
                by_start[re.sub("[0-9]+", "", path.removesuffix(end))][call] = end
    # A bare number can also be that of a layer inside the step, or of a stage around it.
    expected = (badge_of(outline) or 1) * (instances_of(outline) or 1)
    whole = [list(steps) for steps in by_start.values() if set(steps.values()) == ends]
    best = min(
        whole,
        key=lambda steps: (len(steps) % expected > 0, len(steps), steps[0].start - steps[0].end),
        default=[],
    )
    return sorted(best, key=lambda call: call.start)


def taken_weights(match, operations):
    weights, pending = set(), [value for operation in operations for value in operation.inputs]
    for value in pending:
        if value.weight:
            weights.add(value.weight)
        elif (maker := match.maker(value)) and len(pending) < 10_000:
            is_part = maker.name in PICKS and maker.inputs and maker.inputs[0].weight
            pending += maker.inputs[:1] if is_part or match.may_be_left_out(maker) else ()
    return weights
