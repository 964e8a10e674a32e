"""The box of a closed region."""

import re

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import ForwardPass
from ...folding.naming import merged_name, relative_name
from ...folding.regions import Region
from ...folding.spans import Span, module_calls
from ...scene import value_labels
from ...scene.asked_labels import (
    fault_labels,
    memory_labels,
    saved_labels,
    weight_gradient_labels,
    with_rows_and_step,
)
from ...scene.graph_index import GraphIndex
from ...scene.number_format import first_to_last
from ...scene.parts import Box, BoxKind, Heading, Label, Variant, shape_text, truncated
from ...scene.signs import SIGNS
from ...scene.wording import MARKS, TIMES
from ..folding.folded import FoldedModel
from .headings import Described, Headings
from .parameters import Parameters, weight_name
from .series import count_of, remarks_on

_NAME_CHARS = 30


def name_of(folded: FoldedModel, region: Region) -> str:
    if region.is_series and any(part.kind != "module" for part in region.shown_step.children):
        return ""
    names = (relative_name(folded.units.calls, call, folded.bases) for call in module_calls(region.steps))
    name = merged_name(names)
    return "" if " … " in name else name if len(name) <= _NAME_CHARS else f"…{name[1 - _NAME_CHARS :]}"


class RegionBoxes:
    def __init__(
        self,
        folded: FoldedModel,
        headings: Headings,
        parameters: Parameters,
        graph_index: GraphIndex,
        options: Options,
    ) -> None:
        self._folded, self._units, self._headings = folded, folded.units, headings
        self._parameters, self._graph_index, self._options = parameters, graph_index, options
        self._forward = folded.units.graph.forward or ForwardPass()

    def box(self, region: Region, sources: int, *, is_shared_above: bool, takes_leaf: bool) -> Box:
        """``sources`` counts the boxes that feed it."""
        span, parameters, units = region.shown, self._parameters, self._units
        described = self._described(region)
        is_loose = span.kind in ("unit", "statement")
        owned = parameters.of(region) if not is_loose or described.kind else set[int]()
        counted = owned - parameters.borrowed(region)
        sharing = parameters.sharing(region) if owned and not is_shared_above else ""
        setting = described.setting
        is_mixed = 0 < parameters.count(counted, trained_only=True) < parameters.count(counted)
        if is_mixed or (not setting and (not described.kind or not described.is_layer or takes_leaf)):
            is_depth = bool(re.search(rf"(^| ){TIMES}", setting))
            setting = ", ".join(filter(None, [setting if is_depth else "", parameters.text(counted)]))

        inside = [unit for unit in units.within(span) if not unit.left_out]
        is_reached = any(unit.is_reached for unit in inside)
        has_frozen = parameters.are_frozen(owned) and self._options.show_frozen is not False
        title, name = described.title, self._name(region, described)
        if title in ("Sequential", "module") and name.strip("0123456789"):
            title, name = name, ""
        # The hatching and the footer say it for each layer of a frozen model.
        state = "no grad" if owned and not is_reached and not has_frozen else ""
        state = "frozen" if has_frozen and not (name and described.is_layer) else state
        heading = Heading(title, setting, " · ".join(filter(None, [name, state])))

        remarks = remarks_on(units, region) if region.is_series else []
        # With no forward pass, such a box has the names of the layers that it differentiates.
        remarks += ["backward pass"] if not units.graph.forward and all(u.is_derived for u in inside) else []
        remarks += ["checkpoint"] if _core(region.shown_step).is_checkpointed else []
        remarks += (MARKS[mark] for mark in inside[0].marks if mark in MARKS and span.kind == "unit")
        lines = [Label(", ".join(remarks), "detail")] if remarks else []
        lines += [Label(sharing, "weight")] if sharing else []
        asked, faults = self._asked(region)
        found: dict[Variant, bool] = {
            described.kind: bool(described.kind),
            "layer": described.is_layer,
            "derived": all(unit.is_derived for unit in inside)
            or (is_loose and any(u.is_derived for u in inside)),
            "stacked": region.is_series,
            "frozen": has_frozen or not is_reached,
            "fault": bool(faults),
        }
        variants = tuple(variant for variant, holds in found.items() if holds)
        lines += [*asked, *faults]
        unit = inside[0]
        is_sign = span.kind == "unit" and unit.name in SIGNS and 2 <= sources <= 3 and not unit.weights
        if is_sign and not lines and self._options.labels != "backward":
            return Box(
                "op",
                (),
                ("sign", *(v for v in variants if v != "frozen")),
                heading=Heading(SIGNS[unit.name]),
            )
        kind: BoxKind = "op" if span.kind == "unit" else "module"
        return Box(kind, tuple(lines), variants, heading=heading, parameters=parameters.count(counted))

    def _described(self, region: Region) -> Described:
        headings, span = self._headings, region.shown
        described = headings.of(region.shown_step)
        if region.is_series:
            title = f"({described.title})" if ", " in described.title else described.title
            is_one = region.shown_step.size == 1
            is_same = span.exact and (described.is_layer or described.kind)
            setting = described.setting if is_same or f" {TIMES}" in described.setting else ""
            return Described(f"{title} {count_of(self._units, region)}", setting, described.kind, is_one)
        if (
            span.kind == "module"
            and not described.kind
            and span.size > 8
            and f" {TIMES}" not in described.title
        ):
            # A loop over its experts, heads or time steps.
            loops = (one for one in region.children if one.is_series and 2 * one.shown.size > span.size)
            if (loop := next(loops, None)) and f" {TIMES}" not in described.setting:
                return described._replace(setting=count_of(self._units, loop))
        return described

    def _name(self, region: Region, described: Described) -> str:
        span, units = region.shown, self._units
        if span.kind not in ("unit", "statement"):
            name = name_of(self._folded, region)
            # A layer's place in a Sequential can be read from the picture.
            is_plain = described.is_layer or described.kind or ", " in described.title
            return "" if (name.isdigit() and is_plain) or name.lower() == described.title.lower() else name
        weights = {units.weights[one].name for one in units.weights_used(span)}
        if described.kind and (variable := self._headings.variable(span.start)):
            return truncated(variable, _NAME_CHARS)
        is_few = len(weights) <= 2 and not described.kind
        return truncated(", ".join(map(weight_name, sorted(weights))), _NAME_CHARS) if is_few else ""

    def _asked(self, region: Region) -> tuple[list[Label], list[Label]]:
        options, index, lines = self._options, self._graph_index, list[Label]()
        shows = options.show_values, options.show_grads, options.show_saved, options.show_memory
        if not (any(shows) or options.show_attrs or options.show_flags or index.graph.error):
            return [], []
        steps = [self._units.nodes_of(span) for span in region.spans]
        lasts = (
            next(u for u in reversed(self._units.within(span)) if not u.left_out) for span in region.spans
        )
        faces = [index.graph.nodes[unit.face] for unit in lasts if unit.face is not None]
        is_plain = region.shown.size == 1
        if faces and options.show_attrs and is_plain:
            for key, _ in faces[-1].attrs:
                values = [truncated(dict(face.attrs).get(key, ""), options.max_attr_chars) for face in faces]
                lines.append(Label(f"{key}: {first_to_last(values)}", "attr"))
        lines += value_labels.value_labels(faces) if faces and options.show_values else []
        lines += (
            value_labels.flag_labels(faces[-1].flags) if faces and options.show_flags and is_plain else []
        )
        lines += weight_gradient_labels(index, steps) if options.show_grads else []
        lines += saved_labels(index, steps) if options.show_saved else []
        lines += memory_labels(index, steps) if options.show_memory else []
        members = [node for span in (*region.spans, *region.extras) for node in self._units.nodes_of(span)]
        return lines, fault_labels(index, options, members, is_plain)

    def finished(self, box: Box, region: Region, members: list[int], root: int | None) -> Box:
        """With what takes no room: its tooltip, and its places in the code and in the backward pass.

        In an inner picture, paths start from the ``root`` call, so that equal blocks can share it.
        """
        units, span = self._units, region.shown
        inside = [unit for unit in units.within(span) if not unit.left_out]
        rows = [f"operation: {self._headings.word(inside[0])}"] if "sign" in box.variants else []
        if calls := module_calls(region.steps):
            paths = (relative_name(units.calls, call, set() if root is None else {root}) for call in calls)
            module = units.calls[calls[-1]].module
            description = (
                "" if module is None or region.is_series else self._forward.modules[module].description
            )
            rows += [f"module: {merged_name(paths)}", f"settings: {' '.join(description.split())}"]
        if count := self._parameters.count(self._parameters.of(region)):
            rows.append(f"parameters: {count:,}")
        if inside[-1].shape is not None:
            rows.append(f"shape: {shape_text(inside[-1].shape)}")
        statements = {unit.statement for one in region.spans for unit in units.within(one)}
        lines = {
            line
            for one in statements
            if one is not None and (line := self._forward.statements[one].line) is not None
        }
        if len(lines) == 1 and span.kind in ("unit", "statement"):
            source = units.graph.lines[min(lines)]
            rows.append(f"{source.file or 'line'}: {truncated(source.text.strip(), 120)}")
        tooltip = "\n".join(row for row in rows if not row.endswith(": "))
        return with_rows_and_step(replace(box, tooltip=tooltip), units.graph, members, self._options, lines)


def _core(step: Span) -> Span:
    return step.children[0] if step.kind == "step" and len(step.children) == 1 else step
