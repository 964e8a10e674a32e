"""The rules of truth for what joins a figure's parts: its title, its insets' frames and their letters.

Each takes the figure, and the match of each of its parts. The overview's is the first.
"""

import re
from collections import defaultdict

from truth.boxes import weights_of
from truth.reader import COUNT, TIMES, rounds_to

HEADS = re.compile(r"(n|num)_?(attention_)?heads?|heads")
KERNEL = re.compile(rf"kernel ([0-9]+)|([0-9]+){TIMES}")


def calls_of(match, inset):
    """Give the calls that an inset may show."""
    calls = [call for call in match.live_calls if inset.path in call.paths]
    if inset.path:
        return calls
    # A module that only wraps a function goes by that function's name.
    wrappers = [
        call for call in calls if all(inset.name in (op.functions or ()) for op in match.within(call))
    ]
    return wrappers or [call for call in calls if call.kind == inset.name] or calls


def _inside(match, call):
    return [inner for inner in match.live_calls if call in match.around(inner.caller)]


def the_title_is_true(figure, matches):
    match = matches[0]
    models = [call for call in match.live_calls if call.caller is None]
    if figure.title in match.classes:
        yield figure.title in {call.kind for call in models}, f"{figure.title} is not the model"
    elif len(names := re.split(", | and ", figure.title)) > 1:
        real = {name for call in models if call.weights for name in (call.kind, *call.paths)}
        yield real.issuperset(names), f"{figure.title} are not the models"
    if figure.prefix:
        yield bool(figure.restored), f"no class name drops {figure.prefix}"
    layers = []
    for number in figure.numbers:
        if total := re.fullmatch(rf"({COUNT}) parameters?", number):
            used = {value.weight for op in match.run.operations if op.is_live for value in op.inputs} - {None}
            size = sum(weight.size for weight in weights_of(models) | used)
            yield rounds_to(size, total[1]), f"{number}: there are {size}"
        elif said := re.fullmatch(rf"({COUNT}) used", number):
            weights = weights_of(models) | used
            size = sum(weight.size for weight in weights if weight.is_used)
            yield rounds_to(size, said[1]), f"{number}: there are {size}"
        elif depths := re.fullmatch(r"([0-9+ ]+) layers", number):
            stacks = _stacks(match)
            layers = [layer for stack in stacks for layer in stack]
            real = " + ".join(str(len(stack)) for stack in stacks)
            yield depths[1] == real, f"{number}: there are {real}"
        elif width := re.fullmatch(r"width ([0-9]+)", number):
            real = {_result_of(match, layer).shape[-1] for layer in layers}
            yield real == {int(width[1])}, f"{number}: it is {real}"
        elif heads := re.fullmatch(r"([0-9]+) heads?", number):
            real = {count for layer in layers for count in _heads_in(match, layer)}
            yield real == {int(heads[1])}, f"{number}: there are {real}"
        elif experts := re.fullmatch(r"([0-9]+) experts", number):
            real = {
                call.settings["num_experts"] for call in match.live_calls if "num_experts" in call.settings
            }
            yield real == {int(experts[1])}, f"{number}: there are {real}"
        else:
            yield "FLOP" in number, f"no rule knows {number}"


def _stacks(match):
    """Give the outermost lists of modules in which several hold an attention."""
    lists = defaultdict(list)
    for call in match.live_calls:
        holder, _, place = min(call.paths, key=len).rpartition(".")
        if place.isdigit() and any(re.search("softmax|attention", op.name) for op in match.within(call)):
            lists[holder].append(call)
    stacks = [stack for stack in lists.values() if len(stack) > 1]
    layers = {layer for stack in stacks for layer in stack}
    return [stack for stack in stacks if layers.isdisjoint(match.around(stack[0].caller))]


def _result_of(match, call):
    return next(
        op for op in reversed(match.within(call)) if op.is_live and not match.may_be_left_out(op)
    ).results[0]


def _heads_in(match, layer):
    attentions = [call for call in _inside(match, layer) if re.search("Att", call.kind)]
    said = {value for call in attentions for name, value in call.settings.items() if HEADS.fullmatch(name)}
    four = (op.results[0].shape for op in match.within(layer) if re.search("^softmax|attention", op.name))
    return said or {shape[1] for shape in four if len(shape) == 4}


def a_frame_is_true(figure, matches):
    match = matches[0]
    for inset in figure.insets:
        if not inset.path:
            continue
        calls = calls_of(match, inset)
        is_named = calls and (
            calls[0].kind == inset.name or inset.path.endswith(inset.name) or "…" in inset.name
        )
        yield bool(is_named), f"{inset.path} is no {inset.name}"
        if calls and (total := re.search(rf"(?:^| of )({COUNT})(?: params?| trainable|$)", inset.parameters)):
            yield rounds_to(calls[0].size, total[1]), f"{inset.name} has {calls[0].size} parameters"
        if path := re.search(r"(?:such as|sizes of) …?(\S+)", inset.remark):
            yield inset.path.endswith(path[1]), f"{inset.name} shows {inset.path}, and says {inset.remark}"
        for name, said in re.findall(
            r"(dilation|kernel|stride|pool size)(s| [0-9, ]+ or [0-9]+)", inset.remark
        ):
            of_class = (call for call in match.live_calls if call.kind == calls[0].kind)
            settings = (inner.settings for call in of_class for inner in _inside(match, call))
            keys = name, f"{name}_size".replace("pool size", "output")
            real = {own[key] for own in settings for key in keys if key in own}
            sizes = {size for value in real for size in (value if isinstance(value, tuple) else [value])}
            is_right = len(real) > 1 and sizes >= set(map(int, re.findall("[0-9]+", said)))
            yield is_right, f"{inset.remark}: the {name} is {real}"
            if name == "kernel" and said != "s":  # It reads as that of a box in the inset.
                shown = " ".join(box.text() for box in inset.picture.boxes)
                kernels = {size for pair in re.findall(KERNEL, shown) for size in pair}
                yield not kernels.isdisjoint(re.findall("[0-9]+", said)), f"{inset.remark}: no box has one"
        if calls and (share := re.match(r"([0-9]+) of the ([0-9]+)", inset.remark)):
            of_class = [call for call in match.live_calls if call.kind == calls[0].kind]
            alike = [call for call in of_class if _parts_of(match, call) == _parts_of(match, calls[0])]
            is_right = int(share[2]) == len(of_class) and 0 < int(share[1]) <= len(alike)
            yield is_right, f"{inset.remark}: {len(alike)} of {len(of_class)} have its parts"


def _parts_of(match, call):
    """Give the classes of the modules with weights in a call, and the names of its own."""
    weighted = [inner for inner in _inside(match, call) if inner.size]
    own = (min(inner.paths, key=len) for inner in weighted if match.run.calls[inner.caller] is call)
    names = {path.rpartition(".")[2].rstrip("0123456789") for path in own}
    return {inner.kind for inner in weighted} - {"Sequential"}, names


def _layers_in(match, call):
    """Give a call's pools and activations, and its number of layers unless it holds a list of any length."""

    def count(own):
        return sum(bool(re.fullmatch(r"Conv\w*[123]d|Linear", inner.kind)) for inner in _inside(match, own))

    inside = [inner for inner in _inside(match, call) if inner is not call]
    is_row = any(
        inner.kind != "Sequential" and count(inner) > 1 and min(inner.paths, key=len)[-1].isdigit()
        for inner in inside
    )
    kinds = {inner.kind for inner in inside if re.search(r"Pool[123]d$|LU6?$|^Hardswish$", inner.kind)}
    return kinds, None if is_row or any(inner.list_length for inner in inside) else count(call)


def a_letter_ties_a_box_to_what_it_holds(figure, matches):
    insets, used = {inset.letter: inset for inset in figure.insets}, set()
    for match in matches:
        for box, operations in match.operations.items():
            for letter in figure.letters[box]:
                used.add(letter)
                yield letter in insets, f"{box} has the letter {letter}, and no inset has"
                shown = calls_of(matches[0], insets[letter])[:1] if letter in insets else []
                if not shown:
                    continue
                inset, parts = insets[letter], _parts_of(matches[0], shown[0])
                around = {outer for call in match.calls.get(box, ()) for outer in match.around(call.caller)}
                held = [
                    call
                    for call in match.live_calls
                    if call.kind == shown[0].kind
                    and call not in around
                    and any(op.is_live for op in match.within(call))
                    and all(op in operations for op in match.within(call) if op.is_live)
                ]
                alike = [call for call in held if _parts_of(match, call) == parts]
                yield bool(alike), f"{box} holds no {inset.name} like inset {letter}"
                if alike and shown[0].kind != "Sequential":
                    layers = _layers_in(matches[0], shown[0])
                    is_held = any(_layers_in(match, call) == layers for call in alike)
                    yield is_held, f"{box} holds no {inset.name} with {layers}"
                if not re.match("[0-9]+ of", inset.remark) and shown[0].kind != "Sequential":
                    yield alike == held, f"{box} also holds {inset.name} unlike inset {letter}"
                if not inset.remark and shown[0].kind != "Sequential":
                    is_same = all(call.size == shown[0].size for call in alike)
                    yield is_same, f"{box} holds {inset.name} of other sizes than inset {letter}"
    for letter in insets:
        yield letter in used, f"no box has the letter {letter}"


RULES = [the_title_is_true, a_frame_is_true, a_letter_ties_a_box_to_what_it_holds]
