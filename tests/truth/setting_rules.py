"""The rules of truth for a layer's settings, and for those that vary from step to step."""

import re
from collections import defaultdict

import torch

from truth.matching import DROPS, TRANSPOSES
from truth.reader import ARROW, TIMES, VARYING

SIZES = rf"[0-9]+(?:{TIMES}[0-9]+)*"
# A module's settings of each kind go by one of these names.
WIDTHS = [("in_channels", "out_channels"), ("in_features", "out_features")]
WIDTHS += [("num_embeddings", "embedding_dim"), ("input_size", "hidden_size")]
SHORT = {"BatchNorm": "BN", "GroupNorm": "GN", "InstanceNorm": "IN", "interpolate": "Upsample"}
SAID = {
    "kernel_size": rf"^(?:kernel ([0-9]+)|([0-9]+(?:{TIMES}[0-9]+)+))",
    "stride": rf" [/↑]({SIZES})",
    "dilation": rf"dilation ({SIZES})",
    "groups": r"([0-9]+) groups",
    "num_layers": r"([0-9]+) layers",
    "num_experts": r"([0-9]+) experts",
    "scale_factor": r"by ([0-9.]+)",
    "output_size": rf"^to ({SIZES})$",
}


def _sizes(value):
    """Give a setting as a tuple, with one size if all are equal."""
    sizes = tuple(map(float, value.split(TIMES))) if isinstance(value, str) else value
    sizes = sizes if isinstance(sizes, tuple) else (sizes,)
    return sizes[:1] if len(set(sizes)) == 1 else sizes


def _calls_in(match, outer):
    """Give a call, and those that it made."""
    return [call for call in match.live_calls if outer.start <= call.start and call.end <= outer.end]


def _setting_texts(match):
    """Give each box of modules with its settings' text, and with how many of its calls that must hold."""
    for box, calls in match.calls.items():
        text = box.text("setting").replace(" | ", ", ")
        if text and calls and "module" in box.tooltip:
            is_of_one_step = any(re.search(r"differs?\b|sizes of", o.text()) for o in (box, *box.outlines))
            yield box, text, calls, any if is_of_one_step or not match.is_exact(box) else all


def a_layer_has_its_settings(match):
    for box, text, calls, enough in _setting_texts(match):
        for name, pattern in SAID.items():
            if said := re.search(pattern, text):
                real = [_values(match, call, name) for call in calls]
                wanted = _sizes(said[said.lastindex])
                yield enough(wanted in own for own in real), f"{box} has the {name} {real[-1]}"
        if stride := re.search(" ([/↑])[0-9]", text):
            ran = [any("transpose" in op.name and "conv" in op.name for op in match.within(c)) for c in calls]
            yield enough(is_up == (stride[1] == "↑") for is_up in ran), f"{box} resizes the other way"
        if "depthwise" in text:
            is_right = enough(_values(match, c, "groups") & _values(match, c, "in_channels") for c in calls)
            yield is_right, f"{box} is not depthwise"
        if "bidirectional" in text:
            yield enough((True,) in _values(match, c, "bidirectional") for c in calls), f"{box} runs one way"
        if re.search(SAID["kernel_size"], text) and not re.search(" [/↑]", text) and "conv" in box.classes:
            strides = [_values(match, call, "stride") for call in calls]
            is_varying = any(
                said[1] == "stride" for o in (box, *box.outlines) for said in VARYING.finditer(o.text())
            )
            yield is_varying or enough(not own or (1,) in own for own in strides), f"{box} has a stride"


def _values(match, call, name):
    """Give the values that a module and those in it have for a setting. A weight shows a kernel too."""
    values = {_sizes(inner.settings[name]) for inner in _calls_in(match, call) if name in inner.settings}
    if name == "kernel_size" and not values:
        values = {_sizes(weight.shape[2:]) for weight in call.weights}
    return values


def an_interpolation_has_its_scale(match):
    for box, operations in match.operations.items():
        if box.text("heading") == "interpolate" and (
            said := re.fullmatch("by ([0-9]+)", box.text("setting"))
        ):
            resized = [op for op in operations if op.name == "interpolate"]
            sides = [(op.inputs[0].shape[2:], op.results[0].shape[2:]) for op in resized]
            is_right = any(tuple(int(said[1]) * side for side in given) == made for given, made in sides)
            yield is_right, f"{box} resizes {sides}"


def a_split_has_its_sizes(match):
    for box, operations in match.operations.items():
        if said := re.fullmatch(r"into ([0-9+ ]+)", box.text("setting")):
            splits = (op for op in operations if len(op.results) > 1)
            real = {
                sizes for op in splits for sizes in zip(*(part.shape for part in op.results), strict=False)
            }
            yield tuple(map(int, said[1].split("+"))) in real, f"{box} has other parts"


def a_class_does_not_pass_for_having_an_activation(match):
    for box, calls in match.calls.items():
        if calls and re.search(r"Norm(Act|Activation)([123]d)?$", box.text("heading").replace(" | ", "")):
            has_one = any(
                re.search("lu6?$|swish|mish|sigmoid|tanh", op.name) for op in match.within(calls[-1])
            )
            yield has_one or bool(box.text("layers")), f"{box} has no activation"


def a_title_of_layers_has_them_all_in_order(match):
    for box, calls in match.calls.items():
        pattern = rf"\(?(\w+(?:-\w+)+)(?:\) {TIMES}([0-9]+))?"
        title = re.match(pattern, box.text("heading")) or re.match(pattern, box.text("setting"))
        is_list = title and re.search(r", ([0-9]+ )?[A-Za-z(]", title.string)
        if title and not is_list and calls and "module" in box.tooltip:
            ran = [op for op in match.within(calls[-1]) if op.is_live and not match.may_be_left_out(op)]
            words = [
                words_of(match, op, calls[-1]) for op in ran if not re.search("pad|weight_norm", op.name)
            ]
            layers = title[1].split("-") * (1 if "stacked" in box.classes else int(title[2] or 1))
            is_right = len(words) == len(layers) and all(map(set.__contains__, words, layers))
            yield is_right, f"{box} runs {[op.name for op in ran]}"


def a_block_has_its_one_kernel(match):
    for box, text, calls, enough in _setting_texts(match):
        if said := re.match(
            rf"(?:{SAID['kernel_size']}), (?:stride [0-9]+, )?[0-9.]+(?:[kMB]| params)\b", text
        ):
            real = [_values(match, call, "kernel_size") - {(1,)} for call in calls]
            yield enough(own == {_sizes(said[said.lastindex])} for own in real), f"{box} has {real[-1]}"


def a_block_has_its_stride(match):
    for box, text, calls, enough in _setting_texts(match):
        if said := re.search("stride ([0-9]+)", text):
            sides = [
                (call.inputs[0].shape[2:], match.within(call)[-1].results[0].shape[2:]) for call in calls
            ]
            is_smaller = (made == tuple(-(-side // int(said[1])) for side in given) for given, made in sides)
            yield enough(is_smaller), f"{box} resizes {sides[-1]}"
            kept = (
                made in (own.shape[2:] for own in call.inputs)
                for call, (_, made) in zip(calls, sides, strict=True)
            )
            yield not any(kept), f"{box} keeps the size of an input"
            has_it = (any(int(said[1]) in own for own in _values(match, call, "stride")) for call in calls)
            yield enough(has_it), f"{box} has no such layer"


def a_stage_has_its_dilation(match):
    for box, calls in match.calls.items():
        if said := re.search("dilation up to ([0-9]+)", box.text("detail")):
            real = max(max(sizes) for call in calls for sizes in _values(match, call, "dilation"))
            yield real == int(said[1]), f"{box} has the dilation {real}"


def words_of(match, operation, module):
    """Give all that a list may call an operation: its name, the classes around it, and its kernel."""
    calls = list(match.around(operation.call))
    words = {operation.name, operation.name.title().replace("_", ""), *(call.kind for call in calls)}
    words |= {{"getitem": "index", "setitem": "assign"}.get(operation.name, operation.name)}
    words |= {call.kind.partition("Act")[0] for call in calls}
    words |= {match.renamed[call.kind] for call in calls if call.kind in match.renamed}
    words |= operation.functions or set()
    words |= {"shuffle"} if operation.name in TRANSPOSES else set()
    if not operation.has_grad_mode:  # It may be part of a Function.
        words |= {function.__name__ for function in torch.autograd.Function.__subclasses__()}
    for size in (size for call in calls for size in _values(match, call, "kernel_size")):
        words |= {TIMES.join(str(int(side)) for side in size * sides) for sides in (1, 2, 3)}
    if module.inputs and any(_is_moved(match, value, module.inputs[0]) for value in operation.inputs):
        words |= {"input", {"add": "+", "sub": "\N{MINUS SIGN}"}.get(operation.name, "input")}
    words |= {name for name in dir(torch.nn) if name.lower() == operation.name.replace("_", "")}
    words |= {re.sub("_?[123]d$|(?<=LU)Activation$", "", word) for word in words}
    return words | {short for word, short in SHORT.items() if word in words}


def _is_moved(match, value, source):
    while value is not source and (maker := match.maker(value)) and match.may_be_left_out(maker):
        if not maker.inputs:
            return False
        value = maker.inputs[0]
    return value is source


def a_layer_has_its_widths(match):
    for box, text, calls, enough in _setting_texts(match):
        if said := re.search(rf"([0-9]+){ARROW}([0-9]+)", text):
            real = [_widths(match, call) for call in calls]
            is_right = enough(int(said[1]) in given and int(said[2]) in made for given, made in real)
            yield is_right, f"{box} has the widths {real[-1]}"
            if "conv" in box.classes:
                shapes = (value.shape for op in match.within(calls[-1])[-2:] for value in op.results)
                is_given = enough is any or any(int(said[2]) in own for own in shapes)
                yield is_given, f"{box} gives another width"


def _widths(match, call):
    """Give the widths that may go into a module's first layer, and those that may come out of its last."""
    pairs = []
    for inner in _calls_in(match, call):
        named = [(inner.settings[a], inner.settings[b]) for a, b in WIDTHS if {a, b} <= inner.settings.keys()]
        if inner is call and named:
            return {named[0][0]}, {named[0][1]}
        pairs += ((inner.start, pair) for pair in named[:1])
    for at, operation in enumerate(match.within(call), call.start):
        if operation.is_live and operation.name in ("linear", "addmm"):
            given = operation.inputs[operation.name == "addmm"]
            pairs.append((at, (given.shape[-1], operation.results[0].shape[-1])))
        elif operation.is_live and operation.name == "embedding":
            pairs.append((at, operation.inputs[-1].shape))
    pairs.sort(key=lambda pair: pair[0])
    return ({pairs[0][1][0]}, {pairs[-1][1][1]}) if pairs else (set(), set())


def an_attention_has_its_heads(match):
    for box, text, calls, enough in _setting_texts(match):
        if said := re.search(r"([0-9]+) heads?\b", text):
            real = [_heads(match, call) for call in calls]
            yield enough(int(said[1]) in own for own in real), f"{box} has {real[-1]} heads"


def _heads(match, call):
    """Give the heads that a module was set up with, and those of the attention that it ran."""
    named = {
        value
        for inner in _calls_in(match, call)
        for name, value in inner.settings.items()
        if re.fullmatch(r"(n|num)?_?(attention_)?heads?", name)
    }
    scores = (op.results[0] for op in match.within(call) if re.search("softmax|dot_product", op.name))
    return named | {value.shape[1] for value in scores if len(value.shape) == 4}


def a_repeat_varies_as_it_says(match):
    picture = match.picture
    for part in (*picture.outlines, *match.calls):
        count = re.search(rf"{TIMES}([0-9]+)[^{TIMES}]*$", part.text("heading"))
        for said in VARYING.finditer(part.text("detail")) if count and "stacked" in part.classes else ():
            name, count_said = said[1].replace(" ", "_"), int(count[1])
            rows = list(_rows_of_values(match, part, name, count_said))
            yield any(_fits(said[2], row) for row in rows), f"{part} has the {name} {rows[:2]}"


def _rows_of_values(match, part, name, count):
    """Give for each like module of a repeat's steps the values that it has in the first instance."""
    own = [call for box, calls in match.calls.items() if part in (box, *box.outlines) for call in calls]
    related = {inner for call in own for inner in (*_calls_in(match, call), *match.around(call.caller))}
    by_role = defaultdict(list)
    for call in sorted(related, key=lambda call: call.start):
        for setting, value in call.settings.items():
            is_rate = name == "drop_rate" and DROPS.search(call.kind) and isinstance(value, float)
            if is_rate or setting.strip("_") == name:
                by_role[re.sub("[0-9]+", "", max(call.paths)), call.kind].append(_sizes(value))
    for values in by_role.values():
        if len(values) < count:  # Some steps lack it.
            yield [*values, ()]
        for stride in range(1, len(values) // count + 1):
            yield from (values[first::stride][:count] for first in range(stride))


def _fits(said, row):
    if said == "varies":
        return len(set(row)) > 1
    if any(len(sizes) != 1 for sizes in row):
        return False
    values = [float(f"{value:.3g}") if isinstance(value, float) else value for (value,) in row]
    numbers = [float(number) for number in re.findall(r"-?[0-9.]+(?:e-?[0-9]+)?", said)]
    if " or " in said:
        return set(values) == set(numbers)
    if " to " in said:
        return [values[0], values[-1]] == numbers and values in (sorted(values), sorted(values)[::-1])
    return numbers == ([min(values), max(values)] if "between" in said else values)


RULES = [
    a_layer_has_its_settings,
    an_interpolation_has_its_scale,
    a_class_does_not_pass_for_having_an_activation,
    a_split_has_its_sizes,
    a_block_has_its_one_kernel,
    a_block_has_its_stride,
    a_title_of_layers_has_them_all_in_order,
    a_stage_has_its_dilation,
    a_layer_has_its_widths,
    an_attention_has_its_heads,
    a_repeat_varies_as_it_says,
]
