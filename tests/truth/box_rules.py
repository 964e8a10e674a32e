"""The rules of truth for boxes, outlines and the footer. They give what the rules for edges do."""

import math
import re
from collections import defaultdict
from itertools import pairwise

from truth.reader import COUNT, DASH, TIMES, members, rounds_to

REPEAT = re.compile(rf"(\w+) {TIMES}([0-9]+)(?![0-9{DASH}]|, [0-9{DASH}]+ ran)( side by side)?")
TALLY = re.compile(r"(?<![\w\u2192.])([0-9]+) ([A-Z]\w+)")
# A layer's place in its list is not one of its settings.
PLACE = re.compile(r"(.*_)?(idx|index|id|ix)|(layer|block)_?(num|number|no)|i")


def _weights(calls):
    return {weight for call in calls for weight in call.weights}


def _size(weights):
    return sum(weight.size for weight in weights)


def _badge(outline):
    """Give the count of an open repeat, or None if it is not one plain number."""
    count = re.fullmatch(rf"{TIMES}([0-9]+)", outline.text("heading"))
    return int(count[1]) if count else None


def _instances(part):
    """Give how often the open repeats around a part say that it runs, or None if they don't say."""
    repeats = [outline for outline in part.outlines if "stacked" in outline.classes]
    counts = [
        None if re.search("differ|sizes of", outline.text()) else _badge(outline) for outline in repeats
    ]
    return None if None in counts else math.prod(counts)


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
    links = [match.feeds(first, second) for first, second in pairwise(calls)]
    return not any(links) if is_side_by_side else all(links)


def a_closed_count_is_right(match):
    for box in match.operations:
        text = box.text("heading", "setting").replace(f" | {TIMES}", f" {TIMES}")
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
            if is_whole and is_alone and _instances(box):
                # Beside other parts, it counts those of one caller.
                siblings = map(len, _groups_of(match, box, kind))
                is_right = count * _instances(box) == len(calls) or (
                    re.search(r" and |, | with ", text) and count in siblings
                )
                yield is_right, f"{box} holds {len(calls)} {kind}"
            if side is not None:
                is_side_by_side = bool(side) or ("side by side" in box.text("detail") and len(counts) == 1)
                groups = _groups_of(match, box, kind)
                windows = (own[at : at + count] for own in groups for at in range(len(own) - count + 1))
                is_right = any(_runs_as_said(match, window, is_side_by_side) for window in windows)
                yield (
                    is_right,
                    f"{box}: no {count} {kind} run {'side by side' if is_side_by_side else 'in series'}",
                )


def an_open_count_is_right(match):
    for outline in match.picture.outlines:
        if not (count := _badge(outline)):
            continue
        inside = [box for box in match.calls if outline in box.outlines and match.is_exact(box)]
        plain = [box for box in inside if "stacked" not in box.classes and _instances(box)]
        orders = []
        for box in plain:
            calls = match.calls[box]
            # A box that can't name all its modules may hold further calls of this one.
            is_shared = any(other.tooltip.get("modules", "").endswith("…") for other in match.picture.boxes)
            is_right = len(calls) % _instances(box) == 0 if is_shared else len(calls) == _instances(box)
            yield is_right, f"{box} runs {len(calls)} times, in {outline}"
            if [around for around in box.outlines if "stacked" in around.classes][-1] is outline:
                orders.append(_runs_as_said(match, calls[:count], "side by side" in outline.text()))
        if orders:
            yield any(orders), f"the steps of {outline} don't run in that way"


def a_summary_leaves_out_no_weights(match):
    for box, calls in match.calls.items():
        text = box.text("heading", "setting")
        counted = [found[0] for found in REPEAT.findall(text)] + [found[1] for found in TALLY.findall(text)]
        if "stacked" in box.classes or match.classes.isdisjoint(counted) or re.search(r"…|[0-9] more", text):
            continue
        words = set(re.findall(r"\w+", box.text("setting") if box.text("heading") in match.classes else text))
        named = [call for kind in words & match.classes for call in _inner(match, box, kind)]
        direct = _taken_weights(match, [op for op in match.operations[box] if op.name in words])
        unsaid = {weight for weight in _weights(calls) - _weights(named) - direct if weight.is_used}
        yield not unsaid, f"{box} leaves out weights of {[weight.shape for weight in unsaid][:3]}"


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
            is_named = all(any(_has_end(call, end) for end in names) for call in calls)
            yield (
                is_named and all(any(_has_end(call, end) for call in calls) for end in names),
                f"{box} has other members",
            )
    for outline in match.picture.outlines:
        if (steps := _steps_of(match, outline)) is not None:
            expected = (_badge(outline) or 1) * (_instances(outline) or 1)
            yield bool(steps) and len(steps) % expected == 0, f"{outline} names {len(steps)} calls"


def _has_end(call, end):
    return any(f".{path}".endswith(f".{end}") for path in call.paths)


def _steps_of(match, outline):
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
    expected = (_badge(outline) or 1) * (_instances(outline) or 1)
    whole = [list(steps) for steps in by_start.values() if set(steps.values()) == ends]
    best = min(whole, key=lambda steps: (len(steps) % expected > 0, len(steps)), default=[])
    return sorted(best, key=lambda call: call.start)


def differs_is_said_when_steps_differ(match):
    picture = match.picture
    repeats = [(outline, _steps_of(match, outline), _badge(outline)) for outline in picture.outlines]
    for box, calls in match.calls.items():
        count = re.fullmatch(rf"\w+ {TIMES}([0-9]+)", box.text("heading"))
        if "stacked" in box.classes and count and match.is_exact(box):
            repeats.append((box, calls, int(count[1])))
    for part, steps, count in repeats:
        text = part.text("detail")
        if count == 2:
            yield not re.search("(first|last) differs", text), f"{part} has no usual step"
        if (
            not count
            or not steps
            or len(steps) != count * (_instances(part) or 1)
            or len({call.kind for call in steps}) > 1
        ):
            continue
        instances = [steps[at : at + count] for at in range(0, len(steps), count)]
        if re.search(r"differs?\b|sizes of", text):
            differ = any(len({_all_about(match, call) for call in own}) > 1 for own in instances)
            yield differ, f"the steps of {part} are alike"
        else:
            are_alike = any(len({_build_of(match, call) for call in own}) == 1 for own in instances)
            yield are_alike, f"the steps of {part} differ"


def _layers_in(call, calls):
    return [inner for inner in calls if call.start <= inner.start and inner.end <= call.end]


def _setup(call):
    settings = sorted(
        (name, repr(value)) for name, value in call.settings.items() if not PLACE.fullmatch(name)
    )
    return call.kind, tuple(settings), tuple(sorted(weight.shape for weight in call.weights))


def _build_of(match, call):
    """Give what surely sets one step apart from another: the setups of its layers."""
    computing = (
        inner
        for inner in _layers_in(call, match.live_calls)
        if not all(map(match.may_be_left_out, match.within(inner)))
    )
    return frozenset(map(_setup, computing))


def _all_about(match, call):
    operations = [(op.name, len(op.inputs)) for op in match.within(call)]
    return tuple(map(_setup, _layers_in(call, match.run.calls))), tuple(operations)


def the_open_block_is_the_common_one(match):
    for outline in match.picture.outlines:
        if not (steps := _steps_of(match, outline)):
            continue
        shown = [
            calls
            for other in match.picture.outlines
            if (calls := _steps_of(match, other)) and calls[0].kind == steps[0].kind
        ]
        opened = {_classes_in(match, call) for calls in shown for call in calls}
        for box, calls in match.calls.items():
            if (
                "stacked" in box.classes
                and calls
                and box.outlines == outline.outlines
                and {call.kind for call in calls} == {steps[0].kind} != {"Sequential"}
            ):
                is_same = any(_classes_in(match, calls[-1]) <= classes for classes in opened)
                yield (
                    is_same or len(calls) <= sum(map(len, shown)),
                    f"{box} holds what no open {steps[0].kind} has",
                )


def _classes_in(match, call):
    return frozenset(inner.kind for inner in _layers_in(call, match.live_calls) if inner.weights) - {
        "Sequential"
    }


def an_open_block_has_the_skip_that_most_have(match):
    opened = {
        outer for calls in match.calls.values() for call in calls for outer in match.around(call.caller)
    }
    for kind in {call.kind for call in opened} - {"Sequential"}:
        calls = [call for call in match.live_calls if call.kind == kind]
        skipping = [call for call in calls if _skip_in(match, call)]
        is_container = any(outer.kind == kind for call in calls for outer in match.around(call.caller))
        if 2 * len(skipping) > len(calls) and not is_container:
            yield not opened.isdisjoint(skipping), f"most {kind} have a skip, and no open one does"


def a_title_does_not_pass_over_a_class(match):
    for box, calls in match.calls.items():
        for kind, _, _ in REPEAT.findall(box.text("heading")):
            callers = (match.around(call.caller) for call in _inner(match, box, kind))
            inside = {outer.kind for around in callers for outer in around if _layers_in_any(outer, calls)}
            unsaid = inside - {"Sequential", *re.findall(r"\w+", box.text())}
            is_wrapped = len(calls) == 1 and " more" not in box.text()
            yield (
                not unsaid or is_wrapped or "…" in box.text(),
                f"{box} does not say that they are in {unsaid}",
            )


def _layers_in_any(inner, calls):
    return any(call.start <= inner.start and inner.end <= call.end and inner is not call for call in calls)


def an_attention_says_if_it_holds_a_skip(match):
    for box, calls in match.calls.items():
        if "attention" in box.classes and calls and (total := _skip_in(match, calls[-1])):
            yield "residual" in box.text(), f"{box} hides a skip"
            is_last = not any(
                op.is_live and total.results[0] in op.inputs and not match.may_be_left_out(op)
                for op in match.within(calls[-1])
            )
            yield (
                not is_last or "residual, norm" not in box.text(),
                f"{box} ends with its sum, and not a norm",
            )


def _skip_in(match, call):
    """Give the sum of a module's input and of what it computed from that."""
    given = call.inputs[0] if call.inputs else None
    for op in match.within(call):
        is_sum = op.name == "add" and op.is_live and len(op.inputs) == 2 and given in op.inputs
        if is_sum and _comes_from(match, op.inputs[op.inputs[0] is given], given):
            return op
    return None


def _comes_from(match, value, source):
    pending, seen = [value], set()
    for value in pending:
        if (operation := match.maker(value)) and operation not in seen and value.maker > (source.maker or -1):
            seen.add(operation)
            pending += operation.inputs
    return source in pending[1:]


def hatched_means_weights_that_get_no_gradient(match):
    for box, operations in match.operations.items():
        weights = _weights(match.calls.get(box, ())) or _taken_weights(match, operations)
        untrained = [weight for weight in weights if not weight.has_grad]
        if "frozen" in box.classes:
            is_right = untrained and (len(untrained) == len(weights) or not match.is_exact(box))
            yield bool(is_right), f"{box} is hatched"
        elif match.is_exact(box) and (own := _weights(match.calls[box])):
            yield any(weight.has_grad for weight in own), f"{box} is not hatched"


def _taken_weights(match, operations):
    weights, pending = set(), [value for operation in operations for value in operation.inputs]
    for value in pending:
        if value.weight:
            weights.add(value.weight)
        elif (maker := match.maker(value)) and match.may_be_left_out(maker) and len(pending) < 10_000:
            pending += maker.inputs[:1]
    return weights


def a_box_counts_its_parameters(match):
    for box, calls in match.calls.items():
        if not match.is_exact(box) or not calls:
            continue
        length = len(calls) // (_instances(box) or 1) if "stacked" in box.classes else 1
        if "stacked" in box.classes and (
            not _instances(box) or DASH in box.text("heading") or "ran" in box.text("heading")
        ):
            continue
        instances = [_weights(calls[at : at + length]) for at in range(0, len(calls), length or 1)]
        exact = int(box.tooltip.get("parameters", "0").replace(",", ""))
        yield exact in map(_size, instances), f"{box} has {_size(instances[-1])} parameters, not {exact}"
        if re.search("tied|share|same weights", box.text() + " ".join(o.text() for o in box.outlines)):
            continue
        setting = box.text("setting")
        if part := re.search(rf"({COUNT}) of ({COUNT}) train", setting):
            trainable = (_size(weight for weight in weights if weight.requires_grad) for weights in instances)
            is_right = rounds_to(exact, part[2]) and any(rounds_to(size, part[1]) for size in trainable)
            yield is_right, f"{box} has another share of trainable parameters"
        elif whole := re.search(r"(?:^|, )([0-9]+(?= params)|[0-9.]+[kMBT]$)", setting):
            yield rounds_to(exact, whole[1]), f"{box} has {exact} parameters"


def an_outline_counts_its_parameters(match):
    numbers = {call: number for number, call in enumerate(match.run.calls)}
    for outline in match.picture.outlines:
        written = re.search(
            r"(?:^|\| )([0-9]+(?= params)|[0-9.]+[kMBT](?= each| frozen| \||$))", outline.text("detail")
        )
        boxes = [box for box in match.picture.boxes if outline in box.outlines and box.computes]
        calls = [call for box in boxes for call in match.calls.get(box, ())]
        if (
            not written
            or not calls
            or re.search("tied|share|same weights", " ".join(box.text() for box in boxes))
        ):
            continue
        modules = {outer for call in calls for outer in match.around(numbers[call])}
        # A weight counts with the first box that has it.
        earlier = _weights(
            call for box, own in match.calls.items() if box.number < boxes[0].number for call in own
        )
        sizes = {_size(set(outer.weights) - left) for outer in modules for left in (set(), earlier)}
        are_known = all(match.is_exact(box) for box in boxes if {"module", "modules"} & box.tooltip.keys())
        is_one_module = len(_steps_of(match, outline) or ()) == (_badge(outline) or 1) * (
            _instances(outline) or 1
        )
        if not is_one_module and ("stacked" in outline.classes or not are_known):
            continue
        used = _size(
            _weights(calls) | _taken_weights(match, [op for box in boxes for op in match.operations[box]])
        )
        is_right = any(
            rounds_to(size, written[1]) for size in sizes | {used, used // (_instances(outline) or 1)}
        )
        yield is_right, f"no module around the boxes of {outline} has that many parameters"


def a_name_is_that_of_the_result(match):
    for box, operations in match.operations.items():
        names = box.text("heading").split(", ")
        is_statement = (
            box.text("setting")
            and not {"module", "modules"} & box.tooltip.keys()
            and "stacked" not in box.classes
        )
        known = (
            {
                name
                for operation in match.run.operations
                for value in operation.results
                for name in value.variables
            }
            if is_statement
            else set()
        )
        if not known.issuperset(names) or any(operation.name in names for operation in operations):
            continue
        results = [_names_after(match, operation) for operation in operations]
        yield any(held.issuperset(names) for held in results), f"{box} does not give {names}"
    for line in match.picture.lines:
        for label in line.labels if line.tail.computes else ():
            if (name := re.fullmatch(r"([A-Za-z_]\w*) \([0-9].*", label)) and name[1] in _all_names(match):
                held = (_names_after(match, operation) for operation in match.operations[line.tail])
                yield any(name[1] in names for names in held), f"{line}: its tail does not give that"


def _all_names(match):
    return {
        name for operation in match.run.operations for value in operation.results for name in value.variables
    }


def _names_after(match, operation):
    """Give the variables of an operation's results, also once they are reshaped."""
    values, first = set(operation.results), operation.results[0].maker
    for later in match.run.operations[first + 1 : first + 40]:
        if match.may_be_left_out(later) and not values.isdisjoint(later.inputs):
            values.update(later.results)
    return {name for value in values for name in value.variables}


def the_footer_tells_the_parameters_apart(match):
    footer = match.picture.footer
    weights = _weights(call for call in match.live_calls if call.caller is None)
    weights |= {value.weight for op in match.run.operations if op.is_live for value in op.inputs} - {None}
    learning = [weight for weight in weights if weight.requires_grad and not weight.has_grad]
    groups = {
        "train": [weight for weight in weights if weight.has_grad],
        "frozen": [weight for weight in weights if not weight.requires_grad],
        "cut off": [weight for weight in learning if weight.is_used],
        "unused": [weight for weight in learning if not weight.is_used],
    }
    total = re.search(rf"({COUNT}) parameters?", footer)
    yield (
        rounds_to(_size(weights), total[1]) if total else not weights,
        f'"{footer}": there are {_size(weights)}',
    )
    for word, group in groups.items():
        said = re.search(rf"({COUNT}) {word}[a-z]*(?: \(([^)]*)\))?", footer)
        if _size(group) == _size(weights):
            yield (
                not weights or bool(re.search(rf"(all|parameter,) {word}", footer)),
                f'"{footer}": all are {word}',
            )
        else:
            is_right = rounds_to(_size(group), said[1]) if said else not _size(group)
            yield is_right, f'"{footer}": {_size(group)} are {word}'
        for name in re.split(", | and ", re.split(" did not| ran|;", said[2])[0]) if said and said[2] else ():
            named = [call for call in match.run.calls if any(_has_end(call, end) for end in members(name))]
            if named:
                yield not _weights(named).isdisjoint(group), f'"{footer}": {name} has none that are {word}'


RULES = [
    a_closed_count_is_right,
    an_open_count_is_right,
    a_summary_leaves_out_no_weights,
    a_range_names_its_members,
    differs_is_said_when_steps_differ,
    the_open_block_is_the_common_one,
    an_open_block_has_the_skip_that_most_have,
    a_title_does_not_pass_over_a_class,
    an_attention_says_if_it_holds_a_skip,
    hatched_means_weights_that_get_no_gradient,
    a_box_counts_its_parameters,
    an_outline_counts_its_parameters,
    a_name_is_that_of_the_result,
    the_footer_tells_the_parameters_apart,
]
