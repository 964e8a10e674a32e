"""The rules of truth for a repeat's steps: how many ran, what each reads, and where edges meet them."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import combinations, pairwise
from typing import NamedTuple

from truth.boxes import badge_of, instances_of, steps_of
from truth.edge_rules import flows_of
from truth.reader import DASH, TIMES

RANGE = rf"([0-9]+)(?:{DASH}([0-9]+))?"
LOOP = re.compile(rf"loop of {RANGE} steps")
BESIDE = re.compile(rf"(?:^|, ){RANGE} side by side(?!, [0-9{DASH}]+ ran)")
PICKED = re.compile(rf"(?:{TIMES}([0-9]+)|([0-9]+) side by side), {RANGE} ran")


class Stretch(NamedTuple):
    """Some operations in a row, which can stand for a call."""

    start: int
    end: int


def _like_things(match, outer):
    """Give each list of like calls or operations in a call. Those at several places are told apart."""
    alike = defaultdict(list)
    for call in match.live_calls:
        if outer.start <= call.start and call.end <= outer.end and call is not outer:
            alike[re.sub("[0-9]+", "", max(call.paths)), call.kind].append(call)
    for at, operation in enumerate(match.within(outer), outer.start):
        rank = len(operation.results[0].shape)
        if operation.is_live:
            alike[operation.name, operation.lines, rank].append(Stretch(at, at + 1))
    return list(alike.values())


def _has_steps(match, outer, least, most, *, is_parallel):
    """Say whether something ran so often in a call, and in that order."""
    for things in _like_things(match, outer):
        if int(least) <= len(things) <= int(most or least):
            if is_parallel and not any(match.feeds(*pair) for pair in combinations(things, 2)):
                return True
            if not is_parallel and all(match.feeds(*pair) for pair in pairwise(things)):
                return True
    return False


def a_module_loops_as_it_says(match):
    for box, operations in match.operations.items():
        # A function goes by the modules that it may have run in.
        calls = match.calls.get(box) or {call for op in operations for call in match.around(op.call)}
        for pattern in (LOOP, BESIDE):
            if calls and (said := pattern.search(box.text("setting"))):
                have = [
                    _has_steps(match, call, *said.groups(), is_parallel=pattern is BESIDE) for call in calls
                ]
                yield (
                    (all if match.is_exact(box) and instances_of(box) else any)(have),
                    f"{box} has other steps",
                )


def steps_side_by_side_have_the_same_weights(match):
    for box, calls in match.calls.items():
        if calls and (said := re.search(rf"{RANGE} side by side, same weights", box.text("setting"))):
            uses = Counter(
                value.weight for op in match.within(calls[-1]) if op.is_live for value in op.inputs
            )
            del uses[None]
            yield (
                bool(uses) and min(uses.values()) >= int(said[1]),
                f"the steps of {box} have their own weights",
            )


def so_many_of_a_list_ran(match):
    for part in (*match.picture.outlines, *match.operations):
        if not (said := PICKED.search(part.text("heading", "setting"))):
            continue
        boxes = [box for box in match.operations if part in (box, *box.outlines)]
        around = {outer for box in boxes for op in match.operations[box] for outer in match.around(op.call)}
        holders = [call for call in around if _has_steps(match, call, said[3], said[4], is_parallel=True)]
        yield bool(holders), f"not so many ran in {part}"
        # A list of modules, or one weight that holds those of all.
        lengths = {call.list_length for call in around}
        lengths |= {weight.shape[0] for call in holders for weight in call.weights if len(weight.shape) > 2}
        yield int(said[1] or said[2]) in lengths, f"{part} picks from a list of another length"


def _steps(match, part):
    """Give a repeat's count and a call from each of its steps, for all its instances, if they are known."""
    if part in match.picture.outlines:
        count, calls = badge_of(part), steps_of(match, part)
        inside = (box for box in match.calls if part in box.outlines and match.is_exact(box))
        plain = (box for box in inside if "stacked" not in box.classes and _repeats_around(box)[-1] is part)
        calls = calls or next((match.calls[box] for box in plain), None)
    else:
        said = re.fullmatch(rf"\w+ {TIMES}([0-9]+)", part.text("heading"))
        count, calls = said and int(said[1]), match.calls.get(part) if match.is_exact(part) else None
    is_known = count and calls and len(calls) == count * (instances_of(part) or 0)
    return (count, calls) if is_known else (0, [])


def _repeats_around(box):
    """Give the repeats that a box is in or is, the outermost first."""
    parts = sorted((*box.outlines, box), key=lambda part: len(part.outlines))
    return [part for part in parts if "stacked" in part.classes and (part is not box or box.computes)]


def _step_of(match, calls, box, operation):
    """Give the index of the call that is in one step with an operation of this box."""
    position = operation.results[0].maker
    at = bisect_right([call.start for call in calls], position) - 1
    if at >= 0 and position < calls[at].end:
        return at
    # Boxes come in the order in which they ran.
    anchors = (other for other, own in match.operations.items() if not own.isdisjoint(match.within(calls[0])))
    return at + (box.number < min(other.number for other in anchors))


def _reads(match, step, earlier):
    pending = [value for operation in match.within(step) for value in operation.inputs]
    for value in pending:
        if value.maker is not None and earlier.start <= value.maker < earlier.end:
            return True
        maker = match.maker(value)
        if maker and earlier.end <= value.maker < step.start and maker.call == step.caller:
            pending += maker.inputs if maker.name == "cat" or match.may_be_left_out(maker) else ()
    return False


def a_step_reads_what_it_says(match):
    for part in (*match.picture.outlines, *match.calls):
        if said := re.search("each reads (the two before|all earlier)", part.text("detail")):
            count, calls = _steps(match, part)
            is_whole = part in match.calls or steps_of(match, part)
            reach = 2 if said[1] == "the two before" else count
            for at, step in enumerate(calls[:count] if is_whole else ()):
                earlier = calls[max(0, at - reach) : at]
                yield all(_reads(match, step, other) for other in earlier), f"the steps of {part} read less"


def _allows(label, steps, count):
    """Say whether a label, without its "from" or "to", names these steps."""
    numbers = [int(number) for number in re.findall("[0-9]+", label)]
    if label == "every step":
        return len(steps) == count
    if label.startswith("step"):
        return steps == {numbers[0] - 1} and numbers[1] == count
    if label.startswith("the"):
        return steps == set(range(count - numbers[0], count) if "last" in label else range(numbers[0]))
    return len(steps) == numbers[0]


def _labels(line, word):
    named = (re.fullmatch(rf"{word} (every step|step .*|.*[0-9] steps)", label) for label in line.labels)
    return [label[1] for label in named if label]


def _met_steps(match, line, box, other):
    """Give the outermost repeat around one end of a line alone, with the steps in which the line meets it."""
    repeats = [part for part in _repeats_around(box) if part not in other.outlines and part is not other]
    if not box.computes or not repeats or line.is_from_tag or {"dot", "duplicate"} & other.classes:
        return None
    count, calls = _steps(match, repeats[0])
    flows = [flow for flow in flows_of(match, line) if not any(map(match.owners.get, flow.between))]
    ends = [(match.maker(flow.source), flow.user) for flow in flows]
    is_sure = all(len(match.owners.get(operation, ())) <= 1 for pair in ends for operation in pair)
    is_sure &= sum(twin.head is line.head for twin in match.picture.out_of(line.tail)) == 1
    if (
        not count
        or not flows
        or not is_sure
        or re.search(r"side by side|differs?\b|sizes of", repeats[0].text())
    ):
        return None
    steps = {_step_of(match, calls, box, pair[box is line.head]) % count for pair in ends}
    return repeats[0], steps, count


def an_edge_leaves_the_steps_that_it_says(match):
    picture = match.picture
    for line in picture.lines:
        if met := _met_steps(match, line, line.tail, line.head):
            _, steps, count = met
            # Edges that fork share a label. With none, an edge leaves the last step.
            near = [label for other in picture.out_of(line.tail) for label in _labels(other, "from")]
            labels = _labels(line, "from") or [*near, f"step {count} of {count}"]
            yield (
                any(_allows(label, steps, count) for label in labels),
                f"{line} leaves steps {sorted(steps)}",
            )


def an_edge_enters_the_steps_that_it_says(match):
    picture = match.picture
    for line in picture.lines:
        if (met := _met_steps(match, line, line.head, line.tail)) and met[0] is not line.head:
            repeat, steps, count = met
            if _repeats_around(line.head)[-1] not in (repeat, line.head):
                continue  # Its label may be about an inner repeat.
            near = [label for other in picture.out_of(line.tail) for label in _labels(other, "to")]
            labels = _labels(line, "to") or [*near, "every step", f"step 1 of {count}"]
            is_right = any(_allows(label, steps, count) for label in labels)
            # With no label, it may also enter just the steps in which its head's result is used.
            calls = _steps(match, repeat)[1]
            live = {_step_of(match, calls, line.head, op) % count for op in match.operations[line.head]}
            yield (
                is_right or (steps == live and not _labels(line, "to")),
                f"{line} enters steps {sorted(steps)}",
            )


RULES = [
    a_module_loops_as_it_says,
    steps_side_by_side_have_the_same_weights,
    so_many_of_a_list_ran,
    a_step_reads_what_it_says,
    an_edge_leaves_the_steps_that_it_says,
    an_edge_enters_the_steps_that_it_says,
]
