"""The rules of truth for parameters: hatching, counts and the footer."""

import re

from truth.boxes import badge_of, has_end, instances_of, steps_of, taken_weights, weights_of
from truth.reader import COUNT, DASH, TIMES, members, rounds_to


def _size(weights):
    return sum(weight.size for weight in weights)


def hatched_means_weights_that_get_no_gradient(match):
    for box, operations in match.operations.items():
        weights = weights_of(match.calls.get(box, ())) or taken_weights(match, operations)
        untrained = [weight for weight in weights if not weight.has_grad]
        if "frozen" in box.classes:
            is_right = untrained and (len(untrained) == len(weights) or not match.is_exact(box))
            yield bool(is_right), f"{box} is hatched"
        elif (
            match.is_exact(box) and (own := weights_of(match.calls[box])) and not match.picture.says_inference
        ):
            yield any(weight.has_grad for weight in own), f"{box} is not hatched"


def a_box_counts_its_parameters(match):
    for box, calls in match.calls.items():
        if not match.is_exact(box) or not calls:
            continue
        length = len(calls) // (instances_of(box) or 1) if "stacked" in box.classes else 1
        if row := re.fullmatch(rf"{calls[0].kind} {TIMES}([0-9]+)", box.text("heading")):
            length = length if "stacked" in box.classes else int(row[1])
        if "stacked" in box.classes and (
            not instances_of(box) or DASH in box.text("heading") or "ran" in box.text("heading")
        ):
            continue
        instances = [weights_of(calls[at : at + length]) for at in range(0, len(calls), length or 1)]
        exact = int(box.tooltip.get("parameters", "0").replace(",", ""))
        yield exact in map(_size, instances), f"{box} has {_size(instances[-1])} parameters, not {exact}"
        if re.search("tied|share|same weights", box.text() + " ".join(o.text() for o in box.outlines)):
            continue
        setting = box.text("setting")
        if part := re.search(rf"({COUNT}) of ({COUNT}) train", setting):
            trainable = (_size(weight for weight in weights if weight.requires_grad) for weights in instances)
            is_right = rounds_to(exact, part[2]) and any(rounds_to(size, part[1]) for size in trainable)
            yield is_right, f"{box} has another share of trainable parameters"
        elif each := re.search(rf"(?:^|, )({COUNT})(?: params?)? each$", setting):
            yield rounds_to(exact // length, each[1]), f"{box} has {exact // length} parameters in each step"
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
        earlier = weights_of(
            call for box, own in match.calls.items() if box.number < boxes[0].number for call in own
        )
        sizes = {_size(set(outer.weights) - left) for outer in modules for left in (set(), earlier)}
        are_known = all(match.is_exact(box) for box in boxes if {"module", "modules"} & box.tooltip.keys())
        is_one_module = len(steps_of(match, outline) or ()) == (badge_of(outline) or 1) * (
            instances_of(outline) or 1
        )
        if not is_one_module and ("stacked" in outline.classes or not are_known):
            continue
        used = _size(
            weights_of(calls) | taken_weights(match, [op for box in boxes for op in match.operations[box]])
        )
        is_right = any(
            rounds_to(size, written[1]) for size in sizes | {used, used // (instances_of(outline) or 1)}
        )
        yield is_right, f"no module around the boxes of {outline} has that many parameters"


def the_footer_tells_the_parameters_apart(match):
    footer = match.picture.footer
    weights = weights_of(call for call in match.live_calls if call.caller is None)
    weights |= {value.weight for op in match.run.operations if op.is_live for value in op.inputs} - {None}
    trainable = {weight for weight in weights if weight.has_grad}
    if match.picture.says_inference:
        trainable = {weight for weight in weights if weight.requires_grad and weight.is_used}
    learning = [weight for weight in weights - trainable if weight.requires_grad]
    groups = {
        "train": trainable,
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
        said = re.search(rf"({COUNT}|the rest) {word}[a-z]*(?: \(([^)]*)\))?", footer)
        if _size(group) == _size(weights):
            yield (
                not weights or bool(re.search(rf"(all|parameter,) {word}", footer)),
                f'"{footer}": all are {word}',
            )
        else:
            written = said and said[1].replace("the rest", total[1])
            is_right = rounds_to(_size(group), written) if said else not _size(group)
            yield is_right, f'"{footer}": {_size(group)} are {word}'
        for name in re.split(", | and ", re.split(" did not| ran|;", said[2])[0]) if said and said[2] else ():
            named = [call for call in match.run.calls if any(has_end(call, end) for end in members(name))]
            if named:
                yield not weights_of(named).isdisjoint(group), f'"{footer}": {name} has none that are {word}'


def no_gradient_was_recorded(match):
    if match.picture.says_inference:
        made = (value for op in match.run.operations if op.is_live for value in op.results)
        yield not any(value.is_reached for value in made), "a gradient was recorded"


RULES = [
    no_gradient_was_recorded,
    hatched_means_weights_that_get_no_gradient,
    a_box_counts_its_parameters,
    an_outline_counts_its_parameters,
    the_footer_tells_the_parameters_apart,
]
