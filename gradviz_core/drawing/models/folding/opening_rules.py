"""Whether a closed region belongs open in an overview, and how early it gets its turn.

An overview has the way through the model, and each repeat or part that occurs once. A block that occurs in
several places, or has branches of its own, is left to an inset. The rules are asked in the order of
``RULES``, and the first to have an opinion decides. A rule gives None if the case is not its own.
"""

from collections.abc import Callable
from enum import IntEnum
from itertools import combinations, pairwise, starmap
from typing import NamedTuple

from ...folding.layer_kinds import kind_of_operation
from ...folding.regions import Region
from ...folding.spans import Span, has_modules
from .blocks import NAMELESS, Blocks
from .interest import Interest
from .loops import is_recurrence
from .traits import core_of, has_scopes, is_most, is_nearly_all, is_partly_frozen, joins_scales, kind_by_class

_LEAST_MAIN = 0.2  # of the picture
_MOST_HEADS = 3


class Turn(IntEnum):
    WANTED = 0  # an option names something in it
    TRUNK = 1  # it holds the model's blocks
    REPEAT = 2
    STAGES = 3
    DETAIL = 4
    NEVER = 5


class Case(NamedTuple):
    """A closed region, in the picture as it is so far."""

    blocks: Blocks
    interest: Interest
    root: Span
    region: Region
    step: Span  # what the region shows, without its wrappers
    is_in_repeat: bool
    is_inset: bool

    @property
    def is_most(self) -> bool:
        return is_most(self.region.shown, self.root)

    @property
    def is_main(self) -> bool:
        return self.interest.share(self.region.spans) >= _LEAST_MAIN

    def has_likes_elsewhere(self, block: Span) -> bool:
        """Say whether a block's class has so many calls outside the region that it can't stand for them."""
        calls = self.blocks.by_class(self.root).get(self.blocks.units.class_of(block), ())
        inside = sum(any(own.start <= call.start < own.end for own in self.region.spans) for call in calls)
        outside = (call for call in calls if not call.start <= block.start < call.end)
        others = sum(
            not any(own.start <= call.start < own.end for own in self.region.spans) for call in outside
        )
        return 3 * others > inside


def a_layer_opens_only_as_the_main_loop(case: Case) -> Turn | None:
    region, units = case.region, case.blocks.units
    if not case.blocks.is_layer(case.step) and case.step.kind != "statement":
        return None
    if not region.is_series or not case.is_most:
        return Turn.NEVER
    is_cell = case.step.kind == "module" and is_recurrence(units, region.shown)
    if case.step.kind == "module" and not is_cell and (case.is_inset or case.has_likes_elsewhere(case.step)):
        return Turn.NEVER  # Its box lists its layers, as those of its likes do.
    return Turn.REPEAT if is_cell or case.step.size > 1 else Turn.NEVER


def a_convolution_with_its_norm_stays_closed(case: Case) -> Turn | None:
    """Keep it closed, since one row such as "Conv-BN-ReLU" says all that three would."""
    is_one = case.blocks.is_convolution(case.step) and not case.region.is_series
    return Turn.NEVER if is_one and not case.is_most else None


def a_piece_of_a_long_row_opens(case: Case) -> Turn | None:
    return Turn.TRUNK if case.region.kind == "piece" else None


def an_untrained_part_stays_closed_beside_trained_ones(case: Case) -> Turn | None:
    return Turn.NEVER if case.interest.is_untrained(case.step) else None


def the_main_repeat_opens_unless_its_blocks_occur_elsewhere(case: Case) -> Turn | None:
    if not case.region.is_series:
        return None
    blocks = case.blocks.blocks_of(case.region.shown_step)
    if case.step.kind != "module":  # No inset can show a step of several parts.
        return Turn.REPEAT if case.is_main else Turn.DETAIL
    if case.blocks.is_stage(case.step) or any(map(case.has_likes_elsewhere, blocks)):
        return Turn.NEVER
    is_plain = case.blocks.is_chain(case.step) or case.blocks.is_residual(case.step)
    return Turn.REPEAT if case.is_main and (is_plain or not case.is_inset) else Turn.NEVER


def a_function_opens_if_it_holds_layers_or_attention(case: Case) -> Turn | None:
    if case.step.kind == "module":
        return None
    if has_modules(case.step):
        return Turn.TRUNK if case.is_main else Turn.DETAIL
    units = case.blocks.units
    names = [unit.name for unit in units.shown_within(case.step)]
    is_attention = "softmax" in names or "attention" in map(kind_of_operation, names)
    has_weights = any(kind_of_operation(name) in ("conv", "linear") for name in names)
    is_most = is_nearly_all(case.region.shown, case.root) if case.step.is_library else case.is_most
    return Turn.DETAIL if is_most or is_attention or has_weights else Turn.NEVER


def a_module_within_its_own_class_opens(case: Case) -> Turn | None:
    """Open it, since it is a level of a network that holds its next level."""
    class_name = case.blocks.units.class_of(case.step)
    calls = case.blocks.by_class(case.root).get(class_name, [])
    is_nested = len(calls) > 1 and all(outer.end >= inner.end for outer, inner in pairwise(calls))
    return Turn.TRUNK if is_nested else None


def a_stage_opens_only_if_it_has_all_the_blocks(case: Case) -> Turn | None:
    if not case.blocks.is_stage(case.step):
        return None
    is_alone = not any(map(case.has_likes_elsewhere, case.blocks.blocks_of(case.step)[:1]))
    holds_stages = any(
        case.blocks.is_stage(case.blocks.module_in(part)) for part in core_of(case.step).children
    )
    if is_alone or holds_stages:
        return Turn.TRUNK
    # A first stage often lacks the downsampling for which the others open.
    likes = case.blocks.by_class(case.root).get(case.blocks.units.class_of(case.step), ())
    others = [like for like in likes if not case.blocks.is_stage(like) and case.blocks.main_blocks(like)]
    return (
        Turn.STAGES if 2 * len(others) > len(likes) and all(map(case.blocks.is_chain, others)) else Turn.NEVER
    )


def a_partly_frozen_block_opens_to_show_what_is_trained(case: Case) -> Turn | None:
    is_mixed = is_partly_frozen(case.blocks.units, case.step) and has_scopes(case.step)
    return Turn.TRUNK if is_mixed and not case.has_likes_elsewhere(case.step) else None


def a_module_whose_weights_others_computed_stays_closed(case: Case) -> Turn | None:
    """Keep such a module closed, since each of its layers would need an edge for its weights."""
    units = case.blocks.units
    kinds = (kind_of_operation(unit.name) for unit in units.within(case.step))
    has_layers = any(kind in ("conv", "linear") for kind in kinds)
    return Turn.NEVER if has_layers and not units.parameters_of(case.step) else None


def a_pyramid_with_branches_stays_closed(case: Case) -> Turn | None:
    """Keep it closed, since its inset has a column for each scale. One with no branches is the arm of a U."""
    is_branched = joins_scales(case.blocks.units, case.step) and not case.blocks.is_chain(case.step)
    return Turn.NEVER if is_branched else None


def a_holder_of_heads_opens(case: Case) -> Turn | None:
    """Open a module that only runs a few blocks side by side, since its inset would be just their boxes."""
    units, parts = case.blocks.units, core_of(case.step).children
    are_blocks = all(units.class_of(part) not in NAMELESS and has_modules(part) for part in parts)
    if case.is_in_repeat or not are_blocks or not 1 < len(parts) <= _MOST_HEADS:
        return None
    is_apart = not any(starmap(units.feeds, combinations(parts, 2)))
    return Turn.DETAIL if is_apart and not case.has_likes_elsewhere(case.step) else None


def what_holds_the_blocks_opens(case: Case) -> Turn | None:
    blocks, step = case.blocks, case.step
    if not blocks.main_blocks(step):
        return None
    is_row = blocks.is_chain(step)
    if not case.has_likes_elsewhere(step):
        if case.is_in_repeat and not is_row:
            return None
        is_one_of_several = is_row and all(map(case.has_likes_elsewhere, blocks.main_blocks(step)[:1]))
        is_nameless = blocks.units.class_of(step) in NAMELESS
        return Turn.STAGES if is_one_of_several and is_nameless else Turn.TRUNK
    calls = blocks.by_class(case.root)[blocks.units.class_of(step)]
    if len(calls) == 2 and case.is_main:  # an encoder and a decoder, or two towers
        return Turn.TRUNK
    return Turn.STAGES if is_row else Turn.NEVER


def a_block_that_occurs_elsewhere_stays_closed(case: Case) -> Turn | None:
    return Turn.NEVER if case.has_likes_elsewhere(case.step) else None


def a_block_with_no_branches_opens(case: Case) -> Turn | None:
    blocks, step = case.blocks, case.step
    is_plain = blocks.is_chain(step) and kind_by_class(blocks.units, step) != "attention"
    if has_scopes(step) and (is_plain or blocks.is_residual(step)):
        return Turn.TRUNK if case.is_most else Turn.DETAIL
    return None


def any_other_block_opens_only_if_it_is_most_of_the_picture(case: Case) -> Turn:
    units = case.blocks.units
    # An attention has most of the operations of its layer, and a rotation most of those of an attention.
    is_attention = kind_by_class(units, case.step) == "attention" != kind_by_class(units, case.root)
    is_slight = is_attention or not units.parameters_of(case.step)
    is_enough = is_nearly_all(case.region.shown, case.root) if is_slight else case.is_most
    has_twin = sum(part.size > case.step.size / 2 for part in case.blocks.parts(core_of(case.root))) > 1
    return Turn.TRUNK if is_enough and not case.is_in_repeat and not has_twin else Turn.NEVER


RULES: tuple[Callable[[Case], Turn | None], ...] = (
    a_layer_opens_only_as_the_main_loop,
    a_convolution_with_its_norm_stays_closed,
    a_piece_of_a_long_row_opens,
    an_untrained_part_stays_closed_beside_trained_ones,
    the_main_repeat_opens_unless_its_blocks_occur_elsewhere,
    a_function_opens_if_it_holds_layers_or_attention,
    a_module_within_its_own_class_opens,
    a_stage_opens_only_if_it_has_all_the_blocks,
    a_partly_frozen_block_opens_to_show_what_is_trained,
    a_module_whose_weights_others_computed_stays_closed,
    a_pyramid_with_branches_stays_closed,
    a_holder_of_heads_opens,
    what_holds_the_blocks_opens,
    a_block_that_occurs_elsewhere_stays_closed,
    a_block_with_no_branches_opens,
    any_other_block_opens_only_if_it_is_most_of_the_picture,
)


def turn_of(case: Case) -> Turn:
    return next(turn for rule in RULES if (turn := rule(case)) is not None)
