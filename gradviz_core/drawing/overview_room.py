"""How much of the page an overview may take, if it is to leave room for insets."""

from .fit import Fitter
from .layout.diagram import ACROSS
from .models.folding.detail import ModelChoice
from .models.folding.opening import Room

_OVERVIEW_SHARE = 0.45  # of the page's width: the aim beside insets
_WRAPPED_SHARE = 0.66  # an overview as wide as this mostly comes to fit, once its boxes wrap
_KEPT_BELOW = 330  # px, under a wide overview


def usual_room(fitter: Fitter, choice: ModelChoice) -> Room:
    """Give the room that an overview takes. One too wide for insets beside it must leave some below."""
    if not (estimate := fitter.estimate(choice)):
        return "too much"
    is_wide = estimate.across > _WRAPPED_SHARE * fitter.page.widest and not estimate.has_levels
    below = _KEPT_BELOW if is_wide and fitter.page.tallest > 2 * _KEPT_BELOW else 0
    return fitter.room_of(estimate._replace(along=estimate.along + below, is_cramped=False))


def tight_room(fitter: Fitter, needed: int, choice: ModelChoice) -> Room:
    """Give the room that an overview takes, if it must leave half of the page and the ``needed`` height."""
    estimate, page = narrowed(fitter).estimate(choice), fitter.page
    if estimate and (estimate.across > _OVERVIEW_SHARE * page.widest or needs_width(fitter, choice)):
        estimate = fitter.estimate(choice)
        if estimate and estimate.along > min(_OVERVIEW_SHARE * page.tallest, page.tallest - needed):
            return "too much"
    return fitter.room_of(estimate and estimate._replace(is_cramped=False))


def needs_width(fitter: Fitter, choice: ModelChoice) -> bool:
    """Say whether an overview runs across the page or has levels, so that it is not to be made narrow."""
    return fitter.options.direction in ACROSS or bool(
        (estimate := fitter.estimate(choice)) and estimate.has_levels
    )


def narrowed(fitter: Fitter) -> Fitter:
    """Give a fitter for an overview that has insets beside it."""
    return fitter.on(fitter.page.with_width(round(_OVERVIEW_SHARE * fitter.page.widest)))
