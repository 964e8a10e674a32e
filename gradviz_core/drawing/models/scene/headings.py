"""The text over a model picture, and that of an inset's frame."""

from collections.abc import Mapping, Sequence

from ....config.options import Options
from ....picture.text import listing
from ...latex import typeset
from ...scene.flops import cost_rows
from ...scene.number_format import count_text
from ...scene.parts import InsetFrame, Title, filled
from ...scene.wording import truncated
from ..facts.descriptions import NAMELESS
from ..facts.insets import InsetFacts
from ..facts.title import TitleFacts
from .boxes import is_telling, path_text
from .numbers import parameters_text
from .titles import TITLE_CHARS, Titles

_MOST_TITLE_CHARS, _MOST_LISTED = 60, 3
_LEAST_UNUSED = 0.1


def title_of(facts: TitleFacts, unused: int, classes: Mapping[str, str], options: Options) -> Title | None:
    """Give the title: the one that the author has written, or else the classes of the models."""
    names = facts.models or [facts.class_name]
    by_class = listing([classes.get(name) or truncated(name, _MOST_TITLE_CHARS) for name in names])
    if not (text := by_class if options.title is None else typeset(options.title, "title")):
        return None
    numbers = []
    if facts.parameters and options.show_params:
        numbers.append(
            "1 parameter" if facts.parameters == 1 else f"{count_text(facts.parameters)} parameters"
        )
        if unused > _LEAST_UNUSED * facts.parameters:  # The picture shows a smaller model than that.
            numbers.append(f"{count_text(facts.parameters - unused)} used")
    if facts.depths:
        numbers.append(f"{' + '.join(map(str, facts.depths))} layers")
    if facts.width:
        numbers.append(f"width {facts.width}")
    if facts.heads:
        numbers.append("1 head" if facts.heads == "1" else f"{facts.heads} heads")
    if facts.experts:
        numbers.append(f"{facts.experts} experts")
    return Title(text, tuple(numbers))


def _varying_text(name: str, values: Sequence[str]) -> str:
    name = "pool size" if name == "output_size" else name.removesuffix("_size")
    if not 1 < len(values) <= _MOST_LISTED or not all(map(str.isdigit, values)):
        return f"other {name}s"
    *most, last = sorted(values, key=int)
    return f"{name} {', '.join(most)} or {last}"


def frame_of(facts: InsetFacts, letter: str, titles: Titles, options: Options) -> InsetFrame:
    path = path_text(facts.short_path)
    is_nameless = facts.class_name in NAMELESS and is_telling(path) and options.show_names
    if facts.of_class:
        remark = f"{facts.blocks} of the {facts.of_class}, such as {path}"
    else:
        remark = "" if facts.is_exact else "sizes differ elsewhere" if is_nameless else f"sizes of {path}"
    varying = [_varying_text(name, values) for name, values in facts.varying.items()]
    remarks = tuple(
        filter(None, [remark if path else "", (varying and f"(elsewhere {', '.join(varying)})") or ""])
    )
    name = path if is_nameless else truncated(titles.class_name(facts.class_name), TITLE_CHARS)
    parameters = parameters_text(facts.parameters) if options.show_params else ""
    class_name = facts.class_name if facts.given else ""
    counts = " · ".join(filter(None, [parameters, *cost_rows(facts.cost)]))
    return InsetFrame(
        letter, facts.given or name, counts, remarks, facts.path, class_name, filled(facts.fill)
    )
