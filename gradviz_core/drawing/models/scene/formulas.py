"""A formula as text."""

import re

from ....graph.arguments import Dtype
from ....picture.maths import cells_of
from ...scene.wording import truncated
from ..facts.formulas import Formula
from ..facts.terms import Applied, Omitted, Plain, Symbol, Term, is_number

_MINUS = "\N{MINUS SIGN}"
# How tightly each kind of term binds.
_ASSIGNMENT, _COMPARISON, _LOGIC, _SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(8)
_SIGNS = {
    "add": ("+", _SUM), "sub": (_MINUS, _SUM), "mul": ("·", _PRODUCT), "div": ("/", _PRODUCT),
    "matmul": ("@", _PRODUCT), "floordiv": ("//", _PRODUCT), "remainder": ("%", _PRODUCT),
    "and": ("&", _LOGIC), "or": ("|", _LOGIC), "xor": ("xor", _LOGIC),
    "eq": ("==", _COMPARISON), "ne": ("≠", _COMPARISON), "lt": ("<", _COMPARISON), "le": ("≤", _COMPARISON),
    "gt": (">", _COMPARISON), "ge": ("≥", _COMPARISON),
}  # fmt: skip
_STEPS = {"add": "+", "sub": _MINUS, "div": "÷"}
_NAME_CHARS = 30
_POWERS: dict[object, str] = {2: "²", 3: "³"}


def formula_text(term: Term) -> str:
    return _written(term)[0]


def equation_text(formula: Formula) -> tuple[str, str]:
    """Give an equation's left side, and the rest with its sign. One with no name is all in the first."""
    term = formula.term
    if isinstance(term, Applied) and term.function == "setitem" and term.is_operator:
        target, index, value = term.arguments
        if isinstance(target, Symbol) and formula.name == target.name:
            return f"{target.name}[{_index(index)}]", f"← {_within(value, _COMPARISON)}"
    if not formula.name:
        return step_text(term) or formula_text(term), ""
    return truncated(formula.name, _NAME_CHARS * len(formula.name.split())), f"= {formula_text(term)}"


def step_text(term: Term) -> str:
    """Give "÷ 255" for a term that does one thing to what comes in, and nothing for any other."""
    if not isinstance(term, Applied) or not term.is_operator or term.function not in _STEPS:
        return ""
    left, right = term.arguments
    is_plain = isinstance(right, Plain) or (isinstance(right, Symbol) and right.role != "edge")
    if isinstance(left, Symbol) and left.role == "edge" and is_plain:
        return f"{_STEPS[term.function]} {formula_text(right)}"
    return ""


def number_text(number: float) -> str:
    """Give a number in three digits, or in as many as it was written with, if those are few."""
    if isinstance(number, int) or (number.is_integer() and abs(number) < 1e6):
        text = str(int(number))
    elif len(f"{abs(number):.15g}".replace(".", "").strip("0")) <= 4 and 1e-3 <= abs(number) < 1e6:
        text = f"{number:.15g}"  # without the error of 1 - 0.8
    else:
        # 0.99999 is not 1.
        texts = (f"{number:.{digits}g}" for digits in range(3, 18))
        text = next(text for text in texts if not text.lstrip("-").isdigit())
    return re.sub(r"e\+?(-?)0*", r"e\1", text).replace("-", _MINUS)


def _written(term: Term) -> tuple[str, int]:
    """Give a term's text, and how tightly it binds."""
    match term:
        case Symbol():
            return term.name, _ATOM
        case Omitted():
            return "…", _ATOM
        case Plain():
            text = _plain_text(term.value)
            return text, _SIGNED if text.startswith(_MINUS) else _ATOM
    return _operator(term) if term.is_operator else (_call(term), _ATOM)


def _plain_text(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number_text(value)
    if isinstance(value, str):
        return f'"{value.replace(" ", "")}"'
    return value.name if isinstance(value, Dtype) else "..." if value is ... else str(value)


def _call(term: Applied) -> str:
    texts = [_within(argument, _COMPARISON) for argument in term.arguments]
    for back, keyword in enumerate(reversed(term.keywords), 1):
        texts[-back] = f"{keyword}={texts[-back]}"
    listed = ", ".join(texts)
    if term.function == "[]":
        return f"[{listed}]"
    if term.function == "()":
        return f"({listed})" if len(texts) != 1 else f"({listed},)"
    return _index(term) if term.function == ":" else f"{term.given or term.function}({listed})"


def _is_several_indices(term: Applied) -> bool:
    """Say whether it is a tuple, or a list with a slice in it, which torch takes for one."""
    has_slice = any(isinstance(item, Applied) and item.function == ":" for item in term.arguments)
    return bool(term.arguments) and (term.function == "()" or (term.function == "[]" and has_slice))


def _index(term: Term) -> str:
    if isinstance(term, Omitted):
        return "i" if term.varies else "…"
    if isinstance(term, Applied) and _is_several_indices(term):
        return ", ".join(map(_index, term.arguments))
    if isinstance(term, Applied) and term.function == ":":
        ends = ["" if end == Plain(None) else formula_text(end) for end in term.arguments]
        for at, letter in enumerate("ij"):
            if term.arguments[at] == Omitted(varies=True):
                ends[at] = letter
        if isinstance(end := term.arguments[1], Omitted) and end.beyond:
            ends[1] = f"i+{end.beyond}"
        return ":".join(ends if ends[-1] else ends[:-1])
    return formula_text(term)


def _within(term: Term, least: int) -> str:
    """Give a term's text, in brackets if it binds less tightly than this."""
    text, binding = _written(term)
    return text if binding >= least else f"({text})"


def _operator(term: Applied) -> tuple[str, int]:
    function, (first, *others) = term.function, term.arguments
    if function == "getitem":
        return f"{_within(first, _ATOM)}[{_index(others[0])}]", _ATOM
    if function == "setitem":
        return (
            f"{_within(first, _ATOM)}[{_index(others[0])}] ← {_within(others[1], _COMPARISON)}",
            _ASSIGNMENT,
        )
    if function == "mT":
        return f"{_within(first, _ATOM)}ᵀ", _POWER
    if function in ("neg", "invert"):
        return f"{_MINUS if function == 'neg' else '~'}{_within(first, _POWER)}", _SIGNED
    (second,) = others
    if function == "pow":
        raised = _POWERS.get(second.value) if isinstance(second, Plain) else None
        return f"{_within(first, _ATOM)}{raised or f'^{_within(second, _ATOM)}'}", _POWER
    return _binary(function, first, second, term.given)


def _binary(function: str, left: Term, right: Term, given: str) -> tuple[str, int]:
    sign, binding = _SIGNS[function]
    if cells_of(given) == 1:  # A word is a title, and no sign.
        sign = given
    # torch hears 2 * x as x * 2.
    if (
        function == "mul"
        and is_number(right)
        and not is_number(left)
        and _function(left) not in ("matmul", "div")
    ):
        left, right = right, left
    is_scaled = is_number(right) and function in ("mul", "div")
    is_mixed = "matmul" in (function, _function(left)) and function != _function(left) and not is_scaled
    is_chain = binding in (_SUM, _PRODUCT) and not (is_mixed and _written(left)[1] == _PRODUCT)
    texts = [
        _within(left, binding if is_chain else max(binding + 1, _SUM)),
        _within(right, max(binding + 1, _SUM)),
    ]
    if function in ("add", "mul") and _is_chain(right, function):
        texts[1] = formula_text(right)
    if texts[1].startswith(_MINUS) and binding != _COMPARISON:
        texts[1] = f"({texts[1]})"
    return f" {sign} ".join(texts), binding


def _function(term: Term) -> str:
    return term.function if isinstance(term, Applied) and term.is_operator else ""


def _is_chain(term: Term, function: str) -> bool:
    """Say whether it is nothing but a sum or a product, and so needs no brackets in another."""
    if not isinstance(term, Applied) or _function(term) != function:
        return False
    binding = _SIGNS[function][1]
    return all(_is_chain(part, function) or _written(part)[1] > binding for part in term.arguments)
