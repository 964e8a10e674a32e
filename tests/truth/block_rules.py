"""The rules of truth for blocks: how their steps differ, their skips, and their results' names."""

import re
from collections import Counter, defaultdict

from truth.boxes import badge_of, instances_of, steps_of
from truth.reader import SOME, TIMES, VARYING

# A layer's place in its list is not one of its settings.
PLACE = re.compile(r"(.*_)?(idx|index|id|ix)|(layer|block)_?(num|number|no)|i")


def differs_is_said_when_steps_differ(match):
    picture = match.picture
    repeats = [(outline, steps_of(match, outline), badge_of(outline)) for outline in picture.outlines]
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
            or len(steps) != count * (instances_of(part) or 1)
            or len({call.kind for call in steps}) > 1
        ):
            continue
        instances = [steps[at : at + count] for at in range(0, len(steps), count)]
        if odd := re.search(r"([0-9]+) of [0-9]+ differ", text):
            runs = Counter(
                tuple(op.name for op in match.within(call) if op.is_live and not match.may_be_left_out(op))
                for call in instances[-1]
            )
            yield count - max(runs.values()) <= int(odd[1]), f"more steps of {part} differ"
        if end := re.search("the (first|last) differs", text):
            rows = (own if end[1] == "first" else own[::-1] for own in instances)
            is_right = any(_only_first_differs(match, row) for row in rows)
            yield is_right, f"another step of {part} differs"
        says_how = re.match(rf"{SOME} with", part.rows())
        if re.search(r"differs?\b|sizes of", text) or VARYING.search(text) or says_how:
            differ = any(len({_all_about(match, call) for call in own}) > 1 for own in instances)
            yield differ, f"the steps of {part} are alike"
        else:
            are_alike = any(len({_build_of(match, call) for call in own}) == 1 for own in instances)
            yield are_alike, f"the steps of {part} differ"


def _only_first_differs(match, steps):
    """Say whether the first step is unlike the second, and all the others but the last run the same.

    The last may lack what it would have made for a next one.
    """
    first, *others = (
        tuple(op.name for op in match.within(call) if op.is_live and not match.may_be_left_out(op))
        for call in steps
    )
    is_odd = first != others[0] or _all_about(match, steps[0]) != _all_about(match, steps[1])
    return is_odd and len(set(others[:-1])) <= 1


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
        if not (steps := steps_of(match, outline)):
            continue
        shown = [
            calls
            for other in match.picture.outlines
            if (calls := steps_of(match, other)) and calls[0].kind == steps[0].kind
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
        skipping = [call for call in calls if skip_in(match, call)]
        is_container = any(outer.kind == kind for call in calls for outer in match.around(call.caller))
        if 2 * len(skipping) > len(calls) and not is_container:
            yield not opened.isdisjoint(skipping), f"most {kind} have a skip, and no open one does"


def an_open_block_has_the_parts_that_most_have(match):
    opened = {
        outer for calls in match.calls.values() for call in calls for outer in match.around(call.caller)
    }
    parts = defaultdict(set)
    for call in match.live_calls:
        if call.caller is not None and call.weights:
            parts[match.run.calls[call.caller]].add(
                re.sub("[0-9]+", "", min(call.paths, key=len).rpartition(".")[2])
            )
    for kind in {call.kind for call in opened} - {"Sequential"}:
        calls = [call for call in match.live_calls if call.kind == kind]
        if any(outer.kind == kind for call in calls for outer in match.around(call.caller)):
            continue
        for part, count in Counter(part for call in calls for part in parts[call]).items():
            if part and 2 * count > len(calls):
                is_shown = any(part in parts[call] for call in opened.intersection(calls))
                yield is_shown, f"most {kind} have {part}, and no open one does"


def a_box_of_operations_gives_one_result(match):
    for box in match.operations:
        if (
            "module" in box.classes
            and not {"module", "modules"} & box.tooltip.keys()
            and "stacked" not in box.classes
            and (", " in box.text("heading") or "formula" in box.classes)
        ):
            lines = [line for line in match.picture.out_of(box) if "from " not in " ".join(line.labels)]
            heads = [line.head for line in lines if line.head.computes]
            makers = [{flow.source.maker for flow in match.flows[box, head]} for head in heads]
            if len(heads) > 1 and len(box.tooltip.keys() - {"shape", "parameters"}) == 1:
                yield bool(set.intersection(*makers)), f"the edges from {box} carry different results"


def an_attention_says_if_it_holds_a_skip(match):
    for box, calls in match.calls.items():
        if "attention" in box.classes and calls and (total := skip_in(match, calls[-1])):
            yield "residual" in box.text(), f"{box} hides a skip"
            after = match.run.operations[total.results[0].maker : calls[-1].end]
            layers = (op for op in after if op.is_live and re.match("linear|conv", op.name))
            has_more = any(_comes_from(match, op.results[0], total.results[0]) for op in layers)
            yield not has_more, f"{box} is more than an attention"
            is_last = not any(op.is_live and not match.may_be_left_out(op) for op in after[1:])
            yield (
                not is_last or "residual, norm" not in box.text(),
                f"{box} ends with its sum, and not a norm",
            )


def skip_in(match, call):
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
        results = [match.names_after(operation) for operation in operations]
        yield any(held.issuperset(names) for held in results), f"{box} does not give {names}"
    for line in match.picture.lines:
        is_argument = line.head.classes & {"formula", "attention"}  # Other rules check the head's own names.
        for label in line.labels if line.tail.computes and not is_argument else ():
            if (name := re.fullmatch(r"([A-Za-z_]\w*) \([0-9].*", label)) and name[1] in match.variables:
                held = (match.names_after(operation) for operation in match.operations[line.tail])
                spelled = [name[1], f"{name[1]}_states", f"{name[1]}_layer"]
                yield (
                    any(not names.isdisjoint(spelled) for names in held),
                    f"{line}: its tail does not give that",
                )


RULES = [
    differs_is_said_when_steps_differ,
    the_open_block_is_the_common_one,
    an_open_block_has_the_skip_that_most_have,
    an_open_block_has_the_parts_that_most_have,
    a_box_of_operations_gives_one_result,
    an_attention_says_if_it_holds_a_skip,
    a_name_is_that_of_the_result,
]
