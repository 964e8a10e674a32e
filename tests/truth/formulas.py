"""A box's formula as a reader gets it, and the same in Python's own signs."""

import ast
import re
from itertools import accumulate

from truth.reader import TIMES

MINUS = "\N{MINUS SIGN}"
OMITTED, INCOMING = "_omitted", "_incoming"
_SIGNS = {
    "·": "*", MINUS: "-", "÷": "/", "²": "**2", "³": "**3", "^": "**", "ᵀ": ".mT", "…(": f"{OMITTED}(",
    "…": OMITTED, "≠": "!=", "≤": "<=", "≥": ">=", " xor ": " ^ ", "\N{PRIME}": "_other",
}  # fmt: skip
OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.MatMult: "matmul", ast.Pow: "pow",
    ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor",
    ast.USub: "neg", ast.Invert: "invert", ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le",
    ast.Gt: "gt", ast.GtE: "ge",
}  # fmt: skip
_SYNONYMS = {
    "matmul": {"mm", "bmm", "mv"}, "pow": {"square"}, "mul": {"multiply"}, "div": {"divide", "true_divide"},
    "sub": {"subtract", "rsub"}, "neg": {"negative"}, "mod": {"remainder"}, "floordiv": {"floor_divide"},
    "reshape": {"view"}, "detach": {"data"}, "cat": {"concat", "concatenate"},
    "setitem": {"masked_scatter"},
}  # fmt: skip


def formula_of(box):
    """Give the name of a box's result, which may be empty, and its formula's text."""
    text = " ".join(row.strip() for style, row in box.texts if style in ("heading", "setting"))
    if "stacked" in box.classes:  # without its count, and the brackets before that
        text = re.sub(rf"^\((.*)\) {TIMES}.*| {TIMES}[^=]*?(?= = )", r"\1", text)
    name, _, formula = text.rpartition(" = ")
    return name, formula


def tree_of(formula):
    if re.match(rf"[+{MINUS}÷] ", formula):
        formula = f"{INCOMING} {formula}"
    for sign, plain in _SIGNS.items():
        formula = formula.replace(sign, plain)
    formula = f"({formula})"
    while " ← " in formula:  # An assignment fills the brackets around it.
        before, after = formula.split(" ← ", 1)
        depths = accumulate((sign == "(") - (sign == ")") for sign in reversed(before))
        start = len(before) - 1 - list(depths).index(1)
        formula = f"{before[:start]} setitem{before[start:]}, {after}"
    return ast.parse(formula.strip(), mode="eval").body


def function_of_node(node):
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return OPERATORS[type(node.op)]
    if isinstance(node, ast.Compare):
        return OPERATORS[type(node.ops[0])]
    return (
        node.func.id if isinstance(node, ast.Call) else "getitem" if isinstance(node, ast.Subscript) else ""
    )


def spellings(function):
    """Give the names of torch's functions that a formula may write so."""
    forms = ("{}", "linalg_{}", "special_{}", "fft_{}", "new_{}", "{}_like")
    return {form.format(function) for form in forms} | _SYNONYMS.get(function, set())


def functions_in(box):
    trees = map(tree_of, [formula_of(box)[1], box.tooltip.get("formula", "0")])
    nodes = (node for tree in trees for node in ast.walk(tree) if number_of(node) is None)
    return {name for node in nodes for name in spellings(function_of_node(node))}


def number_of(node):
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (number := number_of(node.operand)) is None else -number
    if isinstance(node, ast.Name) and node.id == "inf":
        return float("inf")
    return node.value if isinstance(node, ast.Constant) and type(node.value) in (int, float) else None
