"""The rules of truth for a layer's settings, and for those that vary from step to step."""

import re
from collections import defaultdict

from truth.matching import DROPS
from truth.reader import ARROW, TIMES, VARYING

SIZES = rf"[0-9]+(?:{TIMES}[0-9]+)*"
# A module's settings of each kind go by one of these names.
WIDTHS = [("in_channels", "out_channels"), ("in_features", "out_features")]
WIDTHS += [("num_embeddings", "embedding_dim"), ("input_size", "hidden_size")]
SAID = {
    "kernel_size": rf"^(?:kernel ([0-9]+)|([0-9]+(?:{TIMES}[0-9]+)+))",
    "stride": rf" /({SIZES})",
    "dilation": rf"dilation ({SIZES})",
    "groups": r"([0-9]+) groups",
    "num_layers": r"([0-9]+) layers",
    "num_experts": r"([0-9]+) experts",
    "scale_factor": r"by ([0-9.]+)",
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
        if "depthwise" in text:
            is_right = enough(_values(match, c, "groups") & _values(match, c, "in_channels") for c in calls)
            yield is_right, f"{box} is not depthwise"
        if "both ways" in text:
            yield enough((True,) in _values(match, c, "bidirectional") for c in calls), f"{box} runs one way"
        if re.search(SAID["kernel_size"], text) and " /" not in text and "conv" in box.classes:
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


def a_wrapper_lists_its_layers(match):
    for box, calls in match.calls.items():
        if (said := box.text("layers").replace(" | ", " ")) and calls:
            names = []
            for operation in match.within(calls[-1]):
                words = operation.name, match.run.calls[operation.call].kind
                names.append({re.sub("_?[123]d$", "", word) for word in words})
            remaining = iter(names)
            is_in_order = all(any(name in own for own in remaining) for name in said.split(", "))
            yield is_in_order, f"{box} runs {names}"


def a_layer_has_its_widths(match):
    for box, text, calls, enough in _setting_texts(match):
        if said := re.search(rf"([0-9]+){ARROW}([0-9]+)", text):
            real = [_widths(match, call) for call in calls]
            is_right = enough(int(said[1]) in given and int(said[2]) in made for given, made in real)
            yield is_right, f"{box} has the widths {real[-1]}"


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
    a_wrapper_lists_its_layers,
    a_layer_has_its_widths,
    an_attention_has_its_heads,
    a_repeat_varies_as_it_says,
]
