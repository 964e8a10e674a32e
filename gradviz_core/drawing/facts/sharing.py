"""A weight that several boxes use belongs to the first. This is what a box then has to say of it."""

from typing import Literal, NamedTuple


class Sharing(NamedTuple):
    # "same": an earlier call of it has all its weights. "tied": it uses those of another. "shares": the two
    # have some in common. "lends": a later box uses its own.
    how: Literal["same", "tied", "shares", "lends"]
    name: str = ""  # of the weight, or of the module that has them
    weights: int = 0  # how many, if it is to be said
    part: str = ""  # the one layer inside a block that has the shared weight
