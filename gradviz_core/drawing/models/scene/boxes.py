"""The text of a box that stands for a closed region."""

from msgspec.structs import replace

from ....config.options import Options
from ...scene import value_labels
from ...scene.asked_labels import asked_labels
from ...scene.labels import Label, Style
from ...scene.number_format import shape_text
from ...scene.parts import Box, Detail, Heading, Variant, variants_where
from ...scene.wording import MARKS, TIMES, line_detail, sharing_text, truncated
from ..facts.boxes import BoxDetails, BoxFacts
from ..facts.descriptions import NamedModule, classes_in
from ..facts.formulas import Formula
from ..facts.parameters import ParameterCount
from ..facts.settings import LayerSettings
from .formulas import equation_text, formula_text
from .numbers import loop_text, parameters_text, series_remarks, settings_text, steps_text
from .short_titles import by_contents
from .titles import Phrase, Titled, Titles

_SIGNS = {"add": "+", "mul": TIMES}
_NAME_CHARS = 30
_MOST_MODULES = 12
_EQUATION: tuple[Style, Style] = ("heading", "setting")


def path_text(path: str) -> str:
    """Give a path, or of a long one its end, from the last of its lists that has room."""
    if len(path) <= _NAME_CHARS:
        return path
    parts = path.split(".")
    ends = (".".join(parts[at:]) for at in range(max(len(parts) - 3, 0), len(parts)) if is_telling(parts[at]))
    return "…" + next((end for end in ends if len(end) < _NAME_CHARS), path[1 - _NAME_CHARS :])


def is_telling(name: str) -> bool:
    """Say whether the author's name says more than a place in a list."""
    return any(map(str.isalpha, name))


def says_class(name: str, class_name: str) -> bool:
    """Say whether a name and a class are the same words, as "mask_decoder" and MaskDecoder are."""
    return name.replace("_", "").lower() == class_name.replace("_", "").lower()


def region_box(facts: BoxFacts, titles: Titles, options: Options) -> Box:
    kind = facts.description.kind
    variants = variants_where(
        {
            "sign": bool(facts.sign),
            kind: bool(kind),
            "layer": facts.is_layer,
            "derived": facts.is_derived,
            "stacked": facts.series is not None,
            "frozen": facts.is_untrained,
            "fault": bool(facts.asked.faults),
        }
    )
    if facts.sign:
        return Box("op", (), variants, heading=Heading(_SIGNS[facts.sign]), spelled=Heading(facts.sign))
    if (formula := facts.description.formula) and options.labels != "backward":
        return _formula_box(facts, formula, variants, titles, options)
    own, parameters = facts.description, facts.parameters.total
    facts = replace(facts, description=by_contents(own, titles))
    titled = titled_box(facts, titles)
    own_class = own.class_name if isinstance(own, NamedModule) else ""
    is_retitled = own_class not in classes_in(facts.description)
    title, name = titled.title.text, _name(facts, titled)
    if titled.is_generic and name:
        title, name = name, ""
    labels, state = _labels(facts, titles, options), _state(facts, name)
    if (rows := titled.setting.rows) and not facts.series:
        rows = ("", titled.setting.listing) if titled.setting.listing else rows
        titled = titled._replace(setting=titled.setting._replace(text=rows[0]))
        labels.insert(0, Label(rows[1], "layers"))
    elif rows := titled.title.rows:
        title = rows[0]
        if not facts.parameters.is_mixed:  # Beside that title, a count would pass for that of its blocks.
            facts = replace(facts, parameters=ParameterCount())
        labels.insert(0, Label(rows[1], "layers"))
    return Box(
        "op" if facts.is_operation else "module",
        tuple(labels),
        variants,
        details=(Detail("class", own_class),) if own_class and is_retitled else (),
        heading=Heading(title, _setting(facts, titled), " · ".join(filter(None, [name, state]))),
        has_spare_name=kind in ("norm", "activation") and bool(facts.path) and not state,
        parameters=parameters,
        title_name=titled.name if facts.description is own else "",
        own_name=name if is_telling(name) else "",
        variables=_variables(facts),
    )


def _formula_box(
    facts: BoxFacts, formula: Formula, variants: tuple[Variant, ...], titles: Titles, options: Options
) -> Box:
    count = f" {steps_text(facts.series.steps)}" if facts.series else ""
    (title, setting), *later = map(equation_text, formula.equations)
    if count:
        title = title + count if setting else f"({title}){count}"
    rows = (Label(text, style) for row in later for text, style in zip(row, _EQUATION, strict=True))
    cut = (equation.whole for equation in formula.equations if equation.term != equation.whole)
    return Box(
        "op" if facts.is_operation else "module",
        (*rows, *_labels(facts, titles, options)),
        (*variants, "formula"),
        details=tuple(Detail("formula", formula_text(whole)) for whole in cut),
        heading=Heading(title, setting),
        own_name=truncated(formula.name, _NAME_CHARS),
        variables=(*_variables(facts), *(formula.names if formula.is_wide else ())),
        equations=len(formula.equations) if formula.is_wide else 0,
    )


def _variables(facts: BoxFacts) -> tuple[str, ...]:
    shown = value_labels.variables_shown(facts.values_of[-1]) if facts.values_of else ()
    return *facts.description.variables, *facts.variables, *shown


def with_details(box: Box, details: BoxDetails, titles: Titles) -> Box:
    """Give the box with its tooltip, and its places in the code and in the backward pass."""
    modules = ", ".join(
        details.modules if len(details.modules) <= _MOST_MODULES else [*details.modules[:_MOST_MODULES], "…"]
    )
    rows = [
        *box.details,
        Detail("operation", titles.word(details.operation) if box.spelled else ""),
        Detail("module", modules, "module") if details.is_modules else Detail("modules", modules),
        Detail("settings", " ".join(details.setup.split())),
        Detail("parameters", f"{details.parameters:,}" if details.parameters else ""),
        Detail("shape", "" if details.shape is None else shape_text(details.shape)),
    ]
    if details.line:
        rows.append(line_detail(details.line))
    return replace(box, details=tuple(row for row in rows if row.value), places=details.places)


def titled_box(facts: BoxFacts, titles: Titles) -> Titled:
    titled = titles.of(facts.description)
    title, setting = titled.title, titled.setting
    if series := facts.series:
        step = f"({title.text})" if title.is_list or title.has_count else title.text
        title = Phrase(
            f"{step} {steps_text(series.steps)}", title.is_list or bool(series.steps.available), True
        )
        is_same = series.is_exact
        is_telling_setting = facts.description.is_layer or facts.description.kind or setting.has_count
        if setting.has_count:
            setting = setting._replace(text=f"{setting.text} each")
        return Titled(title, setting if is_same and is_telling_setting else Phrase())
    if facts.loop and not title.has_count and not setting.has_count:
        return titled._replace(setting=Phrase(loop_text(facts.loop), has_count=True))
    return titled


def _setting(facts: BoxFacts, titled: Titled) -> str:
    """Give the main settings, or the parameters where those say more."""
    setting = titled.setting
    is_known_layer = facts.description.kind and facts.is_layer and not facts.takes_leaf
    stride = f"stride {facts.stride}" if facts.stride and not (setting.text and setting.has_count) else ""
    kernel = settings_text(LayerSettings(facts.kernel), {})
    if facts.description.settings.experts and not facts.series:  # Their number says nothing of their size.
        return ", ".join(filter(None, [setting.text, parameters_text(facts.parameters)]))
    if not facts.parameters.is_mixed and (setting.text or is_known_layer):
        return ", ".join(filter(None, [stride, setting.text or kernel]))
    count = parameters_text(facts.parameters)
    if count and facts.of_each_step:
        count = f"{parameters_text(facts.of_each_step)} each"
    return ", ".join(filter(None, [setting.text if setting.has_count else kernel, stride, count]))


def _name(facts: BoxFacts, titled: Titled) -> str:
    if not facts.path and facts.inner_paths:
        paths = ", ".join(facts.inner_paths)
        is_short = len(facts.inner_paths) == 1 or len(paths) <= _NAME_CHARS
        return path_text(paths) if is_short and is_telling(paths) else ""
    if not facts.path:
        return truncated(", ".join(facts.variables or facts.weights), _NAME_CHARS)
    # A layer's place in a Sequential can be read from the picture.
    is_plain = facts.is_layer or facts.description.kind or titled.title.is_list
    if (
        (facts.is_numbered and is_plain)
        or not is_telling(facts.path)
        or says_class(facts.path, titled.name)
        or says_class(facts.path, titled.title.text)
    ):
        return ""
    return path_text(facts.path)


def _state(facts: BoxFacts, name: str) -> str:
    if facts.is_frozen:  # for a layer that has a name there, the hatching and the footer say it
        return "" if name and facts.is_layer else "frozen"
    return "no grad" if facts.has_parameters and not facts.is_reached else ""


def _labels(facts: BoxFacts, titles: Titles, options: Options) -> list[Label]:
    remarks = series_remarks(facts.series, is_open=False) if facts.series else []
    if facts.dilation > 1:
        remarks.append(f"dilation up to {facts.dilation}")
    if facts.is_backward_pass:
        remarks.append("backward pass")
    if facts.is_checkpointed:
        remarks.append("checkpoint")
    remarks += (MARKS[mark] for mark in facts.marks)
    labels = [Label(", ".join(remarks), "detail")] if remarks else []
    if (
        isinstance(facts.description, NamedModule)
        and facts.description.layers
        and not facts.description.given
    ):
        labels.append(Label(", ".join(map(titles.layer, facts.description.layers)), "layers"))
    if facts.sharing:
        labels.append(Label(sharing_text(facts.sharing), "weight"))
    if facts.attributes_of:
        labels += value_labels.attribute_labels(facts.attributes_of, options.max_attr_chars)
    if facts.values_of:
        labels += value_labels.value_labels(facts.values_of)
    return labels + value_labels.flag_labels(facts.flags) + asked_labels(facts.asked, is_plain=facts.is_plain)
