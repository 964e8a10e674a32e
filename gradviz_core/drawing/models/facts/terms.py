"""The terms that a formula is made of, and how a long one is cut down."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from ...folding.layer_kinds import is_loss, kind_of_operation

# Lists, tuples and slices are calls too, of functions with these names.
CONTAINERS = ("[]", "()", ":")
OPERATORS = frozenset(
    {
        "add", "sub", "mul", "div", "matmul", "pow", "neg", "floordiv", "remainder", "and", "or", "xor",
        "invert", "eq", "ne", "lt", "le", "gt", "ge", "getitem", "setitem", "mT",
    }
)  # fmt: skip
_DEEPEST = 12


class Symbol(Struct, frozen=True):
    name: str
    # "edge": it comes along one. "setting": a number that goes by the name that its module has for it.
    # "result": that of an earlier equation in its box.
    role: Literal["edge", "weight", "buffer", "constant", "setting", "result"]
    tensor: int | None = None  # as it was computed, before any reshape
    value: float | None = None  # of a setting, if the footer is to give it


class Plain(Struct, frozen=True):
    """A number, a flag, a word or a type."""

    value: object


class Omitted(Struct, frozen=True):
    """What there is no room for, what was not recorded, or what differs from step to step."""

    varies: bool = False
    beyond: int = 0  # of a slice's end: how far it always is from the start


class Applied(Struct, frozen=True):
    function: str
    arguments: tuple["Term", ...]
    keywords: tuple[str, ...] = ()  # of the last arguments
    is_operator: bool = False  # it has the arguments that its sign takes
    size: int = 0  # roughly in characters
    given: str = ""  # what the author calls the function


Term: TypeAlias = Symbol | Plain | Omitted | Applied


def applied(function: str, arguments: Sequence[Term], keywords: Sequence[str] = ()) -> Applied:
    count = {"neg": 1, "invert": 1, "mT": 1, "setitem": 3}.get(function, 2)
    is_operator = function in OPERATORS and len(arguments) == count and not keywords
    size = sum(map(size_of, arguments)) + sum(len(keyword) + 1 for keyword in keywords)
    if is_operator:
        size += 1 if count == 1 else 3
    elif function == ":":
        size = 1 + sum(size_of(end) for end in arguments if end != Plain(None))
    else:
        size += 2 * len(arguments) + (0 if function in CONTAINERS else len(function))
    return Applied(function, tuple(arguments), tuple(keywords), is_operator, size)


def size_of(term: Term) -> int:
    match term:
        case Applied():
            return term.size
        case Symbol():
            return len(term.name)
        case Plain(value=str() as word):
            return len(word) + 2
        case Plain():
            return min(len(str(term.value)), 5)
    return 1


def all_terms(term: Term) -> Iterator[Term]:
    """Give a term and all inside it, the outer ones first."""
    terms = [term]
    for outer in terms:
        yield outer
        if isinstance(outer, Applied):
            terms += outer.arguments


def shortened(term: Term, room: int) -> Term:
    """Give a term with as few of its inner terms dropped as makes it fit. Its main operation stays."""
    if size_of(term) <= room or not isinstance(term, Applied):
        return term
    if size_of(term := _without_details(term)) <= room or not isinstance(term, Applied):
        return term
    main = max((inner for inner in all_terms(term) if isinstance(inner, Applied)), key=_rank)
    way = {id(outer) for outer in _way_to(main, term)}
    for depth in range(_DEEPEST, -1, -1):
        if size_of(shorter := _down_to(term, depth, depth, way)) <= room:
            return shorter
    # The way to the main operation is itself too long.
    inner = _down_to(main, 0, 0, set())
    if isinstance(inner, Omitted):  # A product has no name to stand for it, so the outer terms say more.
        outer = (_down_to(term, depth, depth, set()) for depth in range(_DEEPEST, 0, -1))
        return next((shorter for shorter in outer if size_of(shorter) <= room), applied("…", [inner]))
    return inner if main is term else applied("…", [inner])


def is_number(term: Term) -> bool:
    """Say whether a term is a plain number, or is worked out from settings."""
    if isinstance(term, Applied):
        return (term.is_operator or term.function in ("log", "sqrt")) and all(map(is_number, term.arguments))
    return isinstance(term, Plain) or (isinstance(term, Symbol) and term.role == "setting")


def picks_from_weight(term: Term) -> bool:
    if not isinstance(term, Applied) or term.function != "getitem":
        return False
    return isinstance(table := term.arguments[0], Symbol) and table.role == "weight"


def _without_details(term: Term) -> Term:
    """Give a term without its flags, and without the indices that pick from a weight."""
    if not isinstance(term, Applied):
        return term
    arguments = list(map(_without_details, term.arguments))
    if picks_from_weight(term):
        return min(term, applied("getitem", [arguments[0], Omitted()]), key=size_of)
    first = len(arguments) - len(term.keywords)
    named = [
        (keyword, value)
        for keyword, value in zip(term.keywords, arguments[first:], strict=True)
        if not (isinstance(value, Plain) and isinstance(value.value, str | bool))
    ]
    dropped = [Omitted()] if len(named) < len(term.keywords) else []
    values = [*arguments[:first], *dropped, *(value for _, value in named)]
    return applied(term.function, values, [keyword for keyword, _ in named])


def _rank(term: Applied) -> int:
    if is_loss(term.function):
        return 4
    if kind_of_operation(term.function) or term.function == "einsum":
        return 3
    if term.function == "matmul":
        return 2
    return int(not term.is_operator and term.function not in (*CONTAINERS, "…"))


def _way_to(main: Applied, term: Term) -> list[Applied]:
    if term is main:
        return [main]
    if isinstance(term, Applied):
        for argument in term.arguments:
            if way := _way_to(main, argument):
                return [term, *way]
    return []


def _down_to(term: Term, left: int, depth: int, way: set[int]) -> Term:
    """Give a term with ``left`` more levels in it. Each term on the ``way`` has the whole ``depth`` again."""
    if not isinstance(term, Applied) or term.function == ":":
        return term
    if id(term) in way:
        left = depth + 1
    if term.function in (*CONTAINERS, "mT") and left >= 0:  # these are no level of their own
        left += 1
    if left > 0:
        arguments = [_down_to(argument, left - 1, depth, way) for argument in term.arguments]
        return applied(term.function, arguments, term.keywords)
    if term.is_operator:
        return term if term.size < 8 else Omitted()
    return min(term, applied(term.function, [Omitted()]), key=size_of)


def in_common(shown: Term, other: Term) -> Term:
    """Give what holds of a step that is shown and of another. What comes along an edge keeps its name."""
    if isinstance(shown, Applied) and isinstance(other, Applied):
        forms = [(term.function, term.keywords, len(term.arguments)) for term in (shown, other)]
        if forms[0] == forms[1]:
            arguments = list(map(in_common, shown.arguments, other.arguments))
            if (length := _length(shown)) and length == _length(other) and isinstance(arguments[1], Omitted):
                arguments[1] = Omitted(varies=True, beyond=length)
            return applied(shown.function, arguments, shown.keywords)
        if shown.function == other.function and not shown.is_operator:
            return applied(shown.function, [Omitted()])
    elif isinstance(shown, Symbol) and isinstance(other, Symbol) and shown.role == other.role != "edge":
        names = {re.sub("[0-9]+(?=]|$)", "i", term.name) for term in (shown, other)}
        if shown.name != other.name and len(names) == 1:  # as in "weights[i]"
            return Symbol(names.pop(), shown.role)
        return shown if shown.name == other.name or shown.role in ("constant", "result") else Omitted()
    # A first step may begin with zeros, and have one reshape less.
    if _is_passed_on(shown) and (_is_passed_on(other) or not edge_operands(other)):
        return shown
    if isinstance(shown, Omitted):
        return Omitted(shown.varies)
    if shown == other:
        return shown
    return Omitted(varies=isinstance(shown, Plain))


def renamed(term: Term, names: Mapping[Symbol, str]) -> Term:
    if isinstance(term, Applied):
        return applied(term.function, [renamed(own, names) for own in term.arguments], term.keywords)
    return replace(term, name=names[term]) if isinstance(term, Symbol) and term in names else term


def _length(term: Applied) -> int:
    """Give the length of a slice whose ends are known, and else 0."""
    match term.arguments if term.function == ":" else ():
        case (Plain(value=int() as start), Plain(value=int() as end), _) if 0 <= start < end:
            return end - start
        case (Omitted(), Omitted(beyond=length), _):
            return length
    return 0


def edge_operands(*terms: Term) -> list[Symbol]:
    inner = (own for term in terms for own in all_terms(term))
    found = (own for own in inner if isinstance(own, Symbol) and own.role == "edge")
    return list(dict.fromkeys(found))


def _is_passed_on(term: Term) -> bool:
    return isinstance(term, Symbol) and term.role == "edge"
