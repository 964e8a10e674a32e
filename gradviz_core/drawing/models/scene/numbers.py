"""Settings, counts and series in a few characters."""

import re
from collections.abc import Sequence

from ....picture.text import counted
from ...scene.dims import SizeNames
from ...scene.number_format import count_text, least_to_most, part_text
from ...scene.wording import ARROW, TIMES
from ..facts.parameters import ParameterCount
from ..facts.series import Loop, SeriesFacts, StepCount
from ..facts.settings import LayerSettings

_ORDINALS = {2: "second", 3: "third", 4: "fourth", 5: "fifth", 6: "sixth", 7: "seventh", 8: "eighth"}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")
_MOST_VARYING, _MOST_LISTED, _REMARK_CHARS = 2, 3, 26


def settings_text(settings: LayerSettings, names: SizeNames) -> str:
    """Give the settings, with ``names`` for those that are sizes of tensors."""
    parts = []
    if settings.kernel:
        kernel = _sizes_text(settings.kernel) if len(settings.kernel) > 1 else f"kernel {settings.kernel[0]}"
        sign = "\N{UPWARDS ARROW}" if settings.is_transposed else "/"
        parts.append(f"{kernel} {sign}{_sizes_text(settings.stride)}" if settings.stride else kernel)
    if settings.dilation:
        parts.append(f"dilation {_sizes_text(settings.dilation)}")
    if settings.groups:
        parts.append("depthwise" if settings.is_depthwise else f"{settings.groups} groups")
    if settings.widths:
        parts.append(ARROW.join(names.get(width, width) for width in settings.widths))
    if settings.weight:
        parts.append(f"weight {_sizes_text([names.get(size, size) for size in settings.weight])}")
    if settings.layers:
        parts.append(f"{settings.layers} layers")
    if settings.is_bidirectional:
        parts.append("bidirectional")
    if settings.scale:
        parts.append(f"by {settings.scale.removesuffix('.0')}")
    if settings.output:
        parts.append(f"to {_sizes_text(settings.output)}")
    if settings.heads:
        parts.append(
            "1 head" if settings.heads == "1" else f"{names.get(settings.heads, settings.heads)} heads"
        )
    if settings.kv_heads:
        parts.append(f"{settings.kv_heads} kv")
    if settings.is_causal:
        parts.append("causal")
    if settings.has_bias:
        parts.append("learned bias")
    if settings.top:
        parts.append(
            ", ".join(filter(None, [settings.scoring, f"top {settings.top[0]} of {settings.top[1]}"]))
        )
    if settings.part_sizes:
        parts.append(f"into {' + '.join(names.get(size, str(size)) for size in settings.part_sizes)}")
    elif settings.parts:
        parts.append(f"{settings.parts} parts")
    if settings.experts:
        parts.append(f"{settings.experts} experts")
    return ", ".join(parts)


def parameters_text(count: ParameterCount) -> str:
    if count.is_mixed:
        return f"{part_text(count.trainable, count.total)} trainable"
    if not count.total:
        return ""
    return counted(count.total, "param") if count.total < 1000 else count_text(count.total)


def steps_text(count: StepCount) -> str:
    """Give "x12", or for experts "x8, 6 ran"."""
    ran = least_to_most(count.ran, str)
    return f"{TIMES}{count.available}, {ran} ran" if count.available else f"{TIMES}{ran}"


def loop_text(loop: Loop) -> str:
    """Give what a module that is mostly one loop does: "loop of 12 steps", or "8 side by side, 6 ran"."""
    ran = least_to_most(loop.steps.ran, str)
    if not loop.is_parallel:
        return f"loop of {ran} steps"
    if loop.steps.available:
        return f"{loop.steps.available} side by side, {ran} ran"
    return f"{ran} side by side{', same weights' if loop.has_same_weights else ''}"


def series_remarks(series: SeriesFacts, *, is_open: bool) -> list[str]:
    remarks = [{"parallel": "side by side", "dense": "each reads all earlier"}.get(series.kind, "")]
    if series.reads_two_back:
        remarks.append("each reads the two before")
    remarks.append({"same": "same weights", "shared": "steps share weights"}.get(series.weights, ""))
    remarks.append(_difference(list(series.odd_steps), series.length))
    if not series.is_exact:
        shown = "the last step" if series.shown_step == series.length - 1 else f"step {series.shown_step + 1}"
        remarks.append(f"sizes of {shown}" if is_open else "sizes differ")
    varying = [_varying_text(name, values) for name, values in series.varying.items()]
    is_short = len(varying) <= _MOST_VARYING and all(len(text) <= _REMARK_CHARS for text in varying)
    return list(filter(None, [*remarks, *(varying if is_short else ["settings differ"])]))


def _varying_text(name: str, values: Sequence[str]) -> str:
    """Give "dilation 1 to 128" for numbers that only rise or fall, and else "window 7 or 14"."""
    name, distinct = name.replace("_", " "), list(dict.fromkeys(values))
    if not values or not all(map(_NUMBER.fullmatch, values)):
        return f"{name} varies"
    texts, numbers = (
        [f"{float(value):.3g}" if "." in value else value for value in values],
        list(map(float, values)),
    )
    if len(distinct) == 2:
        text = " or ".join(texts[values.index(value)] for value in distinct)
    elif len(values) <= _MOST_LISTED:
        text = ", ".join(texts)
    elif numbers in (sorted(numbers), sorted(numbers, reverse=True)):
        text = f"{texts[0]} to {texts[-1]}"
    else:
        text = f"between {min(texts, key=float)} and {max(texts, key=float)}"
    return f"{name} {text}" if len(name) + len(text) < _REMARK_CHARS else f"{name} varies"


def _sizes_text(sizes: Sequence[int | str]) -> str:
    return TIMES.join(map(str, sizes))


def _difference(odd: list[int], count: int) -> str:
    if not odd:
        return ""
    if odd in ([0], [count - 1]):
        return f"the {'last' if odd[0] else 'first'} differs"
    if odd == [0, count - 1]:
        return "the first and last differ"
    if len(odd) == 1:
        return f"step {odd[0] + 1} differs"
    period = odd[1] - odd[0]
    if period in _ORDINALS and odd == list(range(odd[0] % period, count, period)):
        return f"every {_ORDINALS[period]} differs"
    return f"{len(odd)} of {count} differ in structure"
