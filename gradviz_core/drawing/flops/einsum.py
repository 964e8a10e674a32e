"""The multiply-adds of an einsum, contracted from left to right as torch does without opt_einsum."""

import re
from collections.abc import Sequence
from math import prod

from .operands import Operands, Sizes, UncountableError, require

# The sizes of an operand by their subscripts. Those that "..." covers are numbered from the right.
_Term = dict[str, int]


def einsum(operands: Operands) -> int:
    equation = operands.value(0, "equation")
    if not isinstance(equation, str):
        raise UncountableError
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    subscripts, shapes = given.split(","), operands.shapes_from(1, "tensors")
    require(len(subscripts) == len(shapes))
    terms = list(map(_term, subscripts, shapes))
    kept = set(wanted) if arrow else {letter for letter in given if given.count(letter) == 1}
    if not arrow or "..." in wanted:
        kept.update(label for term in terms for label in term if label.isdigit())
    return _contracted(terms, kept)


def _term(subscripts: str, shape: Sizes) -> _Term:
    """Give an operand's sizes, without those of 1, which are broadcast."""
    before, dots, after = subscripts.partition("...")
    covered = len(shape) - len(before) - len(after)
    require(re.fullmatch("[A-Za-z]*", before + after) and (covered >= 0 if dots else covered == 0))
    labels = [*before, *map(str, range(covered, 0, -1)), *after]
    return {label: size for label, size in zip(labels, shape, strict=True) if size != 1}


def _contracted(terms: Sequence[_Term], kept: set[str]) -> int:
    count, left = 0, terms[0]
    for place, right in enumerate(terms[1:], 2):
        needed = kept.union(*terms[place:])
        summed = (left.keys() & right.keys()) - needed
        # What only one side has, and nothing needs, is summed before the product.
        left = {label: size for label, size in (left | right).items() if label in needed}
        if summed:  # or else it is a plain multiplication
            count += prod(left.values()) * prod(right[label] for label in summed)
    return count
