"""Whether a closed region is worth the room that it takes to open.

The rules are asked in the order of ``RULES``, and the first to have an opinion decides. A rule gives None if
the case is not its own.
"""

from collections.abc import Callable
from typing import NamedTuple

from ...folding.layer_kinds import kind_of_operation
from ...folding.regions import Region
from ...folding.spans import Span
from .loops import is_recurrence
from .traits import has_scopes, is_most, is_partly_frozen, is_trained, kind_by_class
from .units import ModelUnits


class Case(NamedTuple):
    """A closed region, in the picture as it is so far."""

    units: ModelUnits
    root: Span
    region: Region
    step: Span  # what the region shows, without its wrappers
    is_sparse: bool  # the picture has only a few boxes
    has_trained: bool  # some of the picture is trained
    is_shown_already: Callable[[], bool]  # a region like it is open
    lacks_usual_parts: Callable[[], bool]  # such as a skip that most blocks of its class have

    @property
    def is_most(self) -> bool:
        return is_most(self.region.shown, self.root)


def a_single_operation_opens_only_to_show_a_recurrence(case: Case) -> bool | None:
    if case.step.size != 1:
        return None
    is_cell = case.region.is_series and case.step.kind == "module" and case.is_most
    return is_cell and is_recurrence(case.units, case.region.shown)


def anything_opens_in_a_sparse_picture(case: Case) -> bool | None:
    return True if case.is_sparse else None


def a_piece_of_a_long_row_opens(case: Case) -> bool | None:
    return True if case.region.kind == "piece" else None


def a_kind_of_block_opens_once(case: Case) -> bool | None:
    return False if case.is_shown_already() else None


def a_block_that_lacks_what_most_of_its_class_have_stays_closed(case: Case) -> bool | None:
    return False if case.lacks_usual_parts() else None


def a_layer_or_statement_opens_only_as_the_main_loop(case: Case) -> bool | None:
    if case.step.kind == "statement" or (case.step.kind == "module" and not case.region.has_modules):
        return case.region.is_series and case.is_most
    return None


def a_partly_frozen_block_opens_to_show_what_is_trained(case: Case) -> bool | None:
    if not is_partly_frozen(case.units, case.step):
        return None
    return case.step.kind != "module" or has_scopes(case.step)


def an_untrained_block_stays_closed_beside_trained_ones(case: Case) -> bool | None:
    return False if case.has_trained and not is_trained(case.units, case.step) else None


def a_known_kind_of_layer_stays_closed_unless_it_is_the_main_attention(case: Case) -> bool | None:
    kind = kind_by_class(case.units, case.step)
    if kind in ("", "embedding"):
        return None
    return kind == "attention" and case.is_most


def a_module_with_weights_opens_if_it_holds_layers_with_weights(case: Case) -> bool | None:
    units = case.units
    if case.step.kind != "module" or not units.parameters_of(case.step):
        return None
    parts = (child for child in case.step.children if child.kind not in ("unit", "statement"))
    return any(part.children and units.parameters_of(part) for part in parts)


def a_module_whose_weights_others_computed_stays_closed(case: Case) -> bool | None:
    """Keep such a module closed, since each of its layers would need an edge for its weights."""
    kinds = (kind_of_operation(unit.name) for unit in case.units.within(case.step))
    if case.step.kind == "module" and any(kind in ("conv", "linear") for kind in kinds):
        return False
    return None


def the_rest_opens_unless_it_is_a_module_of_loose_operations(case: Case) -> bool:
    return case.step.kind != "module" or has_scopes(case.step)


RULES: tuple[Callable[[Case], bool | None], ...] = (
    a_single_operation_opens_only_to_show_a_recurrence,
    anything_opens_in_a_sparse_picture,
    a_piece_of_a_long_row_opens,
    a_kind_of_block_opens_once,
    a_block_that_lacks_what_most_of_its_class_have_stays_closed,
    a_layer_or_statement_opens_only_as_the_main_loop,
    a_partly_frozen_block_opens_to_show_what_is_trained,
    an_untrained_block_stays_closed_beside_trained_ones,
    a_known_kind_of_layer_stays_closed_unless_it_is_the_main_attention,
    a_module_with_weights_opens_if_it_holds_layers_with_weights,
    a_module_whose_weights_others_computed_stays_closed,
    the_rest_opens_unless_it_is_a_module_of_loose_operations,
)


def is_worth_opening(case: Case) -> bool:
    return next(verdict for rule in RULES if (verdict := rule(case)) is not None)
