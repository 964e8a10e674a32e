"""The rules of truth for FLOPs. The witness has each operation's from torch's counter, on the meta device."""

import math
import re

from truth.boxes import badge_of, instances_of, steps_of
from truth.figure_rules import calls_of
from truth.reader import DASH, TIMES

_UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_FLOPS = re.compile(rf"(?:([0-9.]+)([kMGT]?){DASH})?([0-9.]+) ([kMGT]?)FLOPs( each)?")


def _said(text, *, each=False):
    """Give the least and the most that a text says, in all or of each step. Saying nothing means none."""
    for low, low_unit, high, unit, is_each in _FLOPS.findall(text):
        if bool(is_each) == each:
            return float(low or high) * _UNITS[low_unit or unit], float(high) * _UNITS[unit]
    return 0, 0


def _span(counts, said):
    """Say whether counts run from the least that is said to the most, to three digits."""
    ends = min(counts), max(counts)
    return all(
        math.isclose(float(f"{end:.3g}"), own, rel_tol=1e-9) for end, own in zip(ends, said, strict=True)
    )


def _of_call(match, call):
    return sum(operation.flops for operation in match.within(call) if operation.is_live)


def _blocks_in(match, box):
    """Give the outermost calls inside a box of the class that it gives with a count."""
    counted = re.search(rf"(\w+) {TIMES}[0-9]|\b[0-9]+ ([A-Z_]\w+)", box.text("heading", "setting"))
    kind, blocks = counted and (counted[1] or counted[2]), []
    for call in match.live_calls:
        is_inside = any(outer in match.calls[box] for outer in match.around(call.caller))
        if call.kind == kind and is_inside and (not blocks or call.start >= blocks[-1].end):
            blocks.append(call)
    return blocks


def _in_groups(counts, groups):
    length = len(counts) // groups
    return [sum(counts[at : at + length]) for at in range(0, len(counts), length)]


def a_box_counts_its_flops(match):
    for box, operations in match.operations.items() if match.run.has_flops else ():
        said, sentence = _said(box.flops), f'{box} says "{box.flops}"'
        if not match.is_exact(box) or not match.calls[box]:
            # It is some of these operations.
            yield said[1] <= 1.005 * sum(operation.flops for operation in operations), sentence
            if "op" in box.classes and said[1]:
                yield any(_span([operation.flops], said[:1] * 2) for operation in operations), sentence
            continue
        counts = [_of_call(match, call) for call in match.calls[box]]
        if "stacked" not in box.classes:
            yield _span(counts, said), f"{sentence}, not {counts}"
            if "each" in box.flops:
                counts = [_of_call(match, block) for block in _blocks_in(match, box)]
                yield bool(counts) and _span(counts, _said(box.flops, each=True)), f"{sentence}, of {counts}"
            continue
        yield _span(counts, _said(box.flops, each=True)), f"{sentence}, and its steps have {counts}"
        if instances_of(box) and not re.search(f"{DASH}| ran", box.text("heading")):
            yield _span(_in_groups(counts, instances_of(box)), said), f"{sentence}, not the sum of {counts}"


def an_outline_counts_its_flops(match):
    numbers = {call: number for number, call in enumerate(match.run.calls)}
    for outline in match.picture.outlines if match.run.has_flops else ():
        said, sentence = _said(outline.flops), f'{outline} says "{outline.flops}"'
        boxes = [box for box in match.picture.boxes if outline in box.outlines]
        yield bool(said[1]) or not any(box.flops for box in boxes), sentence
        steps, instances = steps_of(match, outline) or (), instances_of(outline) or 1
        if len(steps) == (badge_of(outline) or 1) * instances and "stacked" in outline.classes:
            counts = [_of_call(match, step) for step in steps]
            is_all_modules = all("module" in box.tooltip or not box.flops for box in boxes)
            if is_all_modules and instances_of(outline):
                yield (
                    _span(counts, _said(outline.flops, each=True)),
                    f"{sentence}, and its steps have {counts}",
                )
                yield _span(_in_groups(counts, instances), said), f"{sentence}, not the sum of {counts}"
        elif "stacked" not in outline.classes and all(
            map(match.is_exact, filter(lambda box: box.flops, boxes))
        ):
            calls = [call for box in boxes for call in match.calls.get(box, ())]
            around = {outer for call in calls for outer in match.around(numbers[call])}
            counts = [
                *(_of_call(match, call) for call in around),
                sum(_of_call(match, call) for call in calls),
            ]
            yield any(_span([count], said[1:] * 2) for count in counts), sentence


def the_total_and_each_frame_count_all_that_ran(figure, matches):
    if (match := matches[0]).run.has_flops:
        for inset in figure.insets:
            if counts := [_of_call(match, call) for call in calls_of(match, inset)]:
                is_right = any(_span([count], _said(inset.flops)) for count in counts)
                yield is_right, f'{inset.path} says "{inset.flops}", not one of {counts}'
        models = [call for call in match.live_calls if call.caller is None]
        operations = {operation for call in models for operation in match.within(call)}
        operations.update(operation for operation in match.run.operations if operation.is_live)
        count = sum(operation.flops for operation in operations)
        text = " ".join([*figure.numbers, match.picture.footer])
        yield _span([count], _said(text)), f'"{text}": there are {count} FLOPs'


RULES = [a_box_counts_its_flops, an_outline_counts_its_flops]
