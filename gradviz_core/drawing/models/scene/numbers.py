"""Settings, counts and series in a few characters."""

from collections.abc import Sequence

from ...scene.number_format import count_text, least_to_most, part_text
from ...scene.wording import ARROW, TIMES
from ..facts.parameters import ParameterCount
from ..facts.series import Loop, SeriesFacts, StepCount
from ..facts.settings import LayerSettings

_ORDINALS = {2: "second", 3: "third", 4: "fourth", 5: "fifth", 6: "sixth", 7: "seventh", 8: "eighth"}


def settings_text(settings: LayerSettings) -> str:
    parts = []
    if settings.kernel:
        kernel = _sizes_text(settings.kernel) if len(settings.kernel) > 1 else f"kernel {settings.kernel[0]}"
        parts.append(f"{kernel} /{_sizes_text(settings.stride)}" if settings.stride else kernel)
    if settings.dilation:
        parts.append(f"dilation {_sizes_text(settings.dilation)}")
    if settings.groups:
        parts.append("depthwise" if settings.is_depthwise else f"{settings.groups} groups")
    if settings.widths:
        parts.append(ARROW.join(settings.widths))
    if settings.weight:
        parts.append(f"weight {_sizes_text(settings.weight)}")
    if settings.layers:
        parts.append(f"{settings.layers} layers")
    if settings.is_bidirectional:
        parts.append("both ways")
    if settings.scale:
        parts.append(f"by {settings.scale.removesuffix('.0')}")
    if settings.heads:
        parts.append("1 head" if settings.heads == "1" else f"{settings.heads} heads")
    if settings.experts:
        parts.append(f"{settings.experts} experts")
    return ", ".join(parts)


def parameters_text(count: ParameterCount) -> str:
    if count.is_mixed:
        return f"{part_text(count.trainable, count.total)} trainable"
    if not count.total:
        return ""
    return f"{count.total} params" if count.total < 1000 else count_text(count.total)


def steps_text(count: StepCount) -> str:
    """Give "x12", or for experts "x8, 6 ran"."""
    ran = least_to_most(count.ran, str)
    return f"{TIMES}{count.available}, {ran} ran" if count.available else f"{TIMES}{ran}"


def loop_text(loop: Loop) -> str:
    """Give what a module that is mostly one loop does: "loop of 12 steps", or "8 side by side, 6 ran"."""
    ran = least_to_most(loop.steps.ran, str)
    if not loop.is_parallel:
        return f"loop of {ran} steps"
    return (
        f"{loop.steps.available} side by side, {ran} ran" if loop.steps.available else f"{ran} side by side"
    )


def series_remarks(series: SeriesFacts, *, is_open: bool) -> list[str]:
    remarks = [{"parallel": "side by side", "dense": "each reads all earlier"}.get(series.kind, "")]
    remarks.append({"same": "same weights", "shared": "steps share weights"}.get(series.weights, ""))
    remarks.append(_difference(list(series.odd_steps), series.length))
    if not series.is_exact:
        shown = "the last step" if series.shown_step == series.length - 1 else f"step {series.shown_step + 1}"
        remarks.append(f"sizes of {shown}" if is_open else "sizes differ")
    if names := series.unlike_settings:
        remarks.append(
            f"differ in {names[0]}" if len(names) == 1 and len(names[0]) < 14 else "settings differ"
        )
    return list(filter(None, remarks))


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
