"""The rules of truth for what a box or an outline counts, and the names of its members."""

import re
from collections import defaultdict
from itertools import combinations, pairwise

from truth.boxes import badge_of, has_end, instances_of, steps_of, taken_weights, weights_of
from truth.list_rules import is_taken_as_it_is, listing_of, minor_weights
from truth.reader import DASH, OTHERS, TIMES, members

REPEAT = re.compile(rf"(\w+) {TIMES}([0-9]+)(?![0-9{DASH}]|, [0-9{DASH}]+ ran)( side by side)?")


TALLY = re.compile(r"(?<![\w\u2192.])([0-9]+) ([A-Z]\w+)")


def _of_class(match, calls, kind):
    """Give the outermost calls of a class, among these calls and in them."""
    found = []
    for call in match.live_calls:
        is_inside = any(outer.start <= call.start and call.end <= outer.end for outer in calls)
        is_around = call not in calls and any(call in match.around(outer.caller) for outer in calls)
        if call.kind == kind and is_inside and not is_around and not (found and call.start < found[-1].end):
            found.append(call)
    return found


def _inner(match, box, kind):
    """Give the calls of a class that a box's text may be counting. Its own class is not among them."""
    if box not in match.calls:
        inside = (call for call in match.live_calls if call.kind == kind)
        return [call for call in inside if not match.operations[box].isdisjoint(match.within(call))]
    calls = match.calls[box]
    if box.text("heading") == kind and all(call.kind == kind for call in calls):
        calls = [
            call
            for call in match.live_calls
            if call.caller is not None and match.run.calls[call.caller] in calls
        ]
    return _of_class(match, calls, kind)


def _groups_of(match, box, kind):
    """Give each list of calls of a class that a box may count: the outermost, a caller's, or a list's."""
    outermost, by_caller = _inner(match, box, kind), defaultdict(list)
    for call in match.live_calls:
        if call.kind == kind and not match.operations[box].isdisjoint(match.within(call)):
            by_caller[call.caller].append(call)
            by_caller[call.caller, re.sub("[0-9]+", "", max(call.paths))].append(call)
    return [outermost, *by_caller.values()]


def _runs_as_said(match, calls, is_side_by_side):
    if is_side_by_side:
        return not any(match.feeds(first, second) for first, second in combinations(calls, 2))
    return all(match.feeds(first, second) for first, second in pairwise(calls))


def _summary(box):
    """Give a box's title and setting, and the other parts that it names."""
    others = box.rows().partition("holds ")[0]
    text = box.text("heading", "setting").replace(f" | {TIMES}", f" {TIMES}")
    return f"{text} {others}" if others.startswith(OTHERS) else text


def a_closed_count_is_right(match):
    for box in match.operations:
        text = _summary(box)
        if "stacked" in box.classes:
            text = box.text("heading")
        is_list = "…" in text or "(" in text
        counts = [(kind, int(count), side) for kind, count, side in REPEAT.findall(text)]
        counts += ((kind, int(count), None) for count, kind in TALLY.findall(text))
        for kind, count, side in counts:
            if kind not in match.classes:
                continue
            calls = _inner(match, box, kind)
            is_whole = not is_list and len(re.findall(rf"\b{kind}\b", text)) == 1 + (
                box.text("heading") == kind
            )
            is_alone = box in match.calls and all(
                len(match.owners[op]) == 1 for call in calls for op in match.within(call) if op.is_live
            )
            if is_whole and is_alone and instances_of(box):
                # Beside other parts, or inside one more of its class, it counts those of one caller.
                is_one_list = re.search(r", | with ", text) or len(calls) == instances_of(box)
                siblings = map(len, _groups_of(match, box, kind)) if is_one_list else ()
                # After "with" come only those that lie outside the other parts that it names.
                others = set(re.findall(r"\w+", text)) - {kind} if counts[0][0] != kind else set()
                around = {call for other in others & match.classes for call in _inner(match, box, other)}
                around -= {outer for call in match.calls[box] for outer in match.around(call.caller)}
                outside = [call for call in calls if around.isdisjoint(match.around(call.caller))]
                is_right = count * instances_of(box) in (len(calls), len(outside)) or count in siblings
                yield is_right, f"{box} holds {len(calls)} {kind}"
            if side is not None:
                is_outermost = len(counts) == 1 and not text.startswith("(")
                is_side_by_side = bool(side) or ("side by side" in box.text("detail") and is_outermost)
                groups = _groups_of(match, box, kind)
                windows = (own[at : at + count] for own in groups for at in range(len(own) - count + 1))
                is_right = any(_runs_as_said(match, window, is_side_by_side) for window in windows)
                yield (
                    is_right,
                    f"{box}: no {count} {kind} run {'side by side' if is_side_by_side else 'in series'}",
                )


def _unused_in_last_step(match, calls):
    """Give the calls like these that ran after them, and only made something for a step that never came."""
    role = re.sub("[0-9]+", "", max(calls[-1].paths))
    later = (call for call in match.run.calls if call.start >= calls[-1].end and call not in match.live_calls)
    return [call for call in later if re.sub("[0-9]+", "", max(call.paths)) == role]


def an_open_count_is_right(match):
    for outline in match.picture.outlines:
        if not (count := badge_of(outline)):
            continue
        inside = [box for box in match.calls if outline in box.outlines and match.is_exact(box)]
        plain = [box for box in inside if "stacked" not in box.classes and instances_of(box)]
        orders = []
        for box in plain:
            calls = match.calls[box]
            # A box that can't name all its modules may hold further calls of this one.
            is_shared = any(other.tooltip.get("modules", "").endswith("…") for other in match.picture.boxes)
            is_right = len(calls) % instances_of(box) == 0 if is_shared else len(calls) == instances_of(box)
            is_right |= len(calls) + len(_unused_in_last_step(match, calls)) == instances_of(box)
            yield is_right, f"{box} runs {len(calls)} times, in {outline}"
            if [around for around in box.outlines if "stacked" in around.classes][-1] is outline:
                orders.append(_runs_as_said(match, calls[:count], "side by side" in outline.text()))
        if orders:
            yield any(orders), f"the steps of {outline} don't run in that way"


def a_summary_leaves_out_no_weights(match):
    for box, calls in match.calls.items():
        text = _summary(box)
        counted = [found[0] for found in REPEAT.findall(text)] + [found[1] for found in TALLY.findall(text)]
        if "stacked" in box.classes or match.classes.isdisjoint(counted) or re.search("…", text):
            continue
        if listing_of(box) or is_taken_as_it_is(match, box) or text.endswith(" inside"):  # as its inset says
            continue
        title = box.text("heading")
        words = set(re.findall(r"\w+", text.removeprefix(title) if title in match.classes else text))
        named = [call for kind in words & match.classes for call in _inner(match, box, kind)]
        direct = taken_weights(match, [op for op in match.operations[box] if op.name in words])
        used = weights_of(calls) & taken_weights(match, match.operations[box])
        tails = (line.tail for line in match.picture.lines if line.head is box)
        beside = " ".join(tail.text() for tail in tails if "leaf" in tail.classes)  # with their own boxes
        unsaid = {weight for weight in used - weights_of(named) - direct if str(weight.shape) not in beside}
        unsaid -= minor_weights(match, box)
        yield not unsaid, f"{box} leaves out weights of {[weight.shape for weight in unsaid][:3]}"
        if set(counted) <= match.classes:
            held = {op for call in named for op in match.within(call)}
            others = {op.name for op in match.operations[box] - held if not match.may_be_left_out(op)} - words
            resizing = [name for name in others if re.search("interpolate|_pool", name)]
            yield not resizing, f"{box} leaves out {resizing}"


def a_range_names_its_members(match):
    yield not match.unknown, f"tooltips name {match.unknown[:3]}, which never ran"
    for box, calls in match.calls.items():
        kind = re.match(r"\w*", box.text("heading"))[0]
        is_one_class = kind in match.classes and re.fullmatch(rf"\w+( {TIMES}[0-9]+)?", box.text("heading"))
        if is_one_class and "module" in box.tooltip:
            strangers = [min(call.paths) for call in calls if not _of_class(match, [call], kind)]
            yield not strangers, f"{box} names {strangers[:3]}, of another class"
        name = box.text("name").partition(" · ")[0]
        if re.search(rf"[0-9][,{DASH}]", name) and not re.search(r"^…| ", name):
            names = members(name)
            is_named = all(any(has_end(call, end) for end in names) for call in calls)
            yield (
                is_named and all(any(has_end(call, end) for call in calls) for end in names),
                f"{box} has other members",
            )
    for outline in match.picture.outlines:
        if (steps := steps_of(match, outline)) is not None:
            expected = (badge_of(outline) or 1) * (instances_of(outline) or 1)
            modules = {min(call.paths) for call in steps}  # Some may run again, outside the outline.
            yield (
                bool(steps) and 0 in (len(steps) % expected, len(modules) % expected),
                f"{outline} names {len(steps)} calls",
            )


def a_title_does_not_pass_over_a_class(match):
    for box, calls in match.calls.items():
        for kind, _, _ in REPEAT.findall(box.text("heading")):
            callers = (match.around(call.caller) for call in _inner(match, box, kind))
            inside = {outer.kind for around in callers for outer in around if _layers_in_any(outer, calls)}
            unsaid = inside - {"Sequential", *re.findall(r"\w+", box.text())}
            unsaid -= {outer.kind for call in calls for outer in match.around(call.caller)}
            is_wrapped = len(calls) == 1 and ", " not in box.text("heading")
            yield (
                not unsaid or is_wrapped or "…" in box.text(),
                f"{box} does not say that they are in {unsaid}",
            )


def _layers_in_any(inner, calls):
    return any(call.start <= inner.start and inner.end <= call.end and inner is not call for call in calls)


RULES = [
    a_closed_count_is_right,
    an_open_count_is_right,
    a_summary_leaves_out_no_weights,
    a_title_does_not_pass_over_a_class,
    a_range_names_its_members,
]
