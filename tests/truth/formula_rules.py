"""The rules of truth for formulas, for a library's functions, and for what an attention says."""

import ast
import math
import re
from itertools import pairwise

import torch

from truth.edge_rules import flows_of
from truth.formulas import MINUS, OMITTED, formula_of, function_of_node, number_of, spellings, tree_of
from truth.matching import TRANSPOSES
from truth.witness import Given

ROLES = ("query", "key", "value")
_FUSED = ("scaled_dot_product_attention", "multi_head_attention_forward")


def names_on(line):
    """Give the names that a line's label has for what it carries."""
    names = (
        re.match(r"(?!from |to next|no_grad|detach|scalar|step)[A-Za-z_][\w, ]*", row) for row in line.labels
    )
    lists = (found[0].removesuffix(" scalar") for found in names if found)
    return {name.strip() for names in lists for name in re.split(",| and ", names)}


class _Reading:
    """Whether a formula's terms are the calls that ran, with their numbers and their tensors in order."""

    def __init__(self, match, box):
        self.match, self.named = match, {}
        for line in match.picture.into(box):
            sources = {flow.source for flow in flows_of(match, line)}
            for name in names_on(line) if "dot" not in line.tail.classes else ():
                self.named.setdefault(name, set()).update(sources)

    def way(self, value):
        """Give a value, and each that it was before calls that need no box."""
        way = [value]
        while (maker := self.match.maker(way[-1])) and maker.inputs:
            if not self.match.may_be_left_out(maker):
                break
            way.append(max(maker.inputs[:2], key=lambda given: given.shape != (0,)))
        return way

    def is_term(self, node, given):
        """Say whether a term stands for a tensor, or for a plain argument."""
        is_tensor = hasattr(given, "maker")
        if (number := number_of(node)) is not None:
            return type(given) in (int, float) and math.isclose(number, given, rel_tol=0.0051)
        if isinstance(node, ast.Name):
            if not is_tensor:
                if said := re.search(rf"\b{node.id}\s=\s(\S*[0-9])", self.match.picture.footer):
                    return math.isclose(float(said[1].replace(MINUS, "-")), given, rel_tol=0.0051)
                return node.id == OMITTED or (node.id == "eps" and 0 < given < 0.01)
            return not self.named.get(node.id) or not self.named[node.id].isdisjoint(self.way(given))
        if not is_tensor:
            return False
        is_result = isinstance(node, ast.Call) and ast.unparse(node) == f"{node.func.id}({OMITTED})"
        if is_result and (models := [call for call in self.match.run.calls if node.func.id in call.paths]):
            return any(call.start <= self.way(given)[-1].maker < call.end for call in models)
        if isinstance(node, ast.Attribute) and node.attr != "mT":
            return not self.match.maker(self.way(given)[-1])  # a weight by its path
        if isinstance(node, ast.Subscript) and not self.match.maker(self.way(given)[-1]):
            return True  # one of a list of weights or inputs
        makers = (self.match.maker(value) for value in self.way(given))
        return any(self.is_call(node, maker) for maker in makers if maker)

    def is_call(self, node, operation):
        if isinstance(node, ast.Attribute):
            return operation.name in TRANSPOSES and self.is_term(node.value, operation.inputs[0])
        function = function_of_node(node)
        if function in (OMITTED, "to") or function[:1].isupper():  # a cast, or a custom Function
            return True
        if function == "getitem" and operation.name != "getitem":  # one of several results
            return bool(function_of_node(node.value)) and self.is_call(node.value, operation)
        if function == "matmul" and operation.name == "einsum":
            return self.is_product(node, operation)
        if operation.name not in spellings(function):
            return False
        given = [operation.inputs[item] if type(item) is Given else item for item in operation.arguments]
        given += [2] * (operation.name == "square")
        if isinstance(node, ast.BinOp):
            return self.are_operands(type(node.op), _chain(node), given)
        if isinstance(node, ast.Compare):
            return self.are_operands(None, [node.left, *node.comparators], given)
        if not all(_has_length(length, given) for length in _lengths(node)):
            return False
        terms = list(_arguments(node))
        if function == "where":  # The method has the condition second.
            return all(any(self.is_term(term, item) for item in given) for term in terms)
        rest = iter(given)
        return all(any(self.is_term(term, item) for item in rest) for term in terms)

    def is_product(self, node, einsum):
        """Say whether an einsum gives what a product of matrices does, by trying both."""
        is_turned = isinstance(node.right, ast.Attribute) and node.right.attr == "mT"
        left, right = (torch.randn(value.shape, dtype=torch.double) for value in einsum.inputs)
        if left.shape[-1] != right.shape[-1 if is_turned else -2]:
            return False
        real, said = torch.einsum(einsum.equation, left, right), left @ (right.mT if is_turned else right)
        terms = node.left, node.right.value if is_turned else node.right
        return (
            real.shape == said.shape and real.allclose(said) and all(map(self.is_term, terms, einsum.inputs))
        )

    def are_operands(self, sign, terms, given):
        orders = [given[:2], given[1::-1]] if sign is ast.Mult else [given[:2]]
        return len(given) > 1 and any(
            self.is_chain(sign, terms[:cut], left) and self.is_chain(sign, terms[cut:], right)
            for cut in range(1, len(terms))
            for left, right in orders
        )

    def is_chain(self, sign, terms, given):
        if len(terms) == 1:
            return self.is_term(terms[0], given)
        node = terms[0]
        for term in terms[1:]:
            node = ast.BinOp(node, sign(), term)
        return self.is_term(node, given)


def _chain(node):
    """Give the terms of a sum or the factors of a product, which need no brackets. Else the two operands."""
    terms = []
    for side in (node.left, node.right):
        is_same = isinstance(side, ast.BinOp) and type(side.op) is type(node.op) in (ast.Add, ast.Mult)
        terms += _chain(side) if is_same else [side]
    return terms


def _lengths(node):
    """Give the length of each slice such as "i:i+1" in a call's own index."""
    target = node.args[0] if function_of_node(node) == "setitem" else node
    slices = ast.walk(target.slice) if isinstance(target, ast.Subscript) else ()
    ends = (ast.unparse(own.upper) for own in slices if isinstance(own, ast.Slice) and own.upper)
    return [int(end.removeprefix("i + ")) for end in ends if re.fullmatch(r"i \+ [0-9]+", end)]


def _has_length(length, given):
    numbers = [item for item in given if type(item) is float]
    return any(end - start == length for start, end in pairwise(numbers))


def _arguments(node):
    """Give the tensors and numbers that a call is written with, out of their lists and slices."""
    children = [*node.args, *node.keywords] if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    for child in children:
        is_target = function_of_node(node) == "setitem" and child is node.args[0]
        if isinstance(child, ast.List | ast.Tuple | ast.Slice | ast.keyword) or is_target:
            yield from _arguments(child)
        elif isinstance(node, ast.Slice) and ast.unparse(child).startswith("i + "):
            continue
        elif isinstance(child, ast.Name):
            if child.id not in (OMITTED, "i", "j"):
                yield child
        elif number_of(child) is not None or (
            isinstance(child, ast.expr) and type(child) is not ast.Constant
        ):
            yield child


def a_formula_is_what_ran(match):
    for box, operations in match.operations.items():
        if "formula" in box.classes and all(operation.arguments is not None for operation in operations):
            reading = _Reading(match, box)
            for text in filter(None, [formula_of(box)[1], box.tooltip.get("formula")]):
                tree = tree_of(text)
                yield any(reading.is_call(tree, op) for op in operations), f"nothing in {box} computed {text}"


def a_formula_has_the_name_of_its_result(match):
    for box, operations in match.operations.items():
        if "formula" in box.classes and (name := formula_of(box)[0]).isidentifier():
            held = {variable for op in operations for variable in match.names_after(op)}
            if name in match.variables:
                yield not held.isdisjoint([name, f"{name}_states", f"{name}_layer"]), f"{box} is not {name}"


def a_method_ran_under_its_name(match):
    for box, operations in match.operations.items():
        name = box.text("heading")
        is_method = re.fullmatch(r"[A-Z]\w+\.\w+", name) and box not in match.calls
        if is_method and all(operation.functions is not None for operation in operations):
            yield any(name in operation.functions for operation in operations), f"{box} never ran"


def _attentions(match, box):
    """Give each attention that a box may hold: its call, and its query, key and value."""
    for op in match.operations[box]:
        if op.name in _FUSED and op.arguments is not None:
            yield op, op.inputs[:3]
        elif op.name in ("matmul", "bmm") and op.arguments is not None:
            softmax = match.maker(_Reading(match, box).way(op.inputs[0])[-1])
            scores = softmax if softmax and softmax.name == "softmax" else None
            while scores and scores.inputs and scores.name not in ("matmul", "bmm"):
                scores = match.maker(scores.inputs[0])
            if scores and scores.inputs:
                yield softmax, [*scores.inputs, op.inputs[1]]


def an_attention_has_its_heads_and_its_mask(match):
    for box in match.operations:
        text = box.text("setting")
        if "attention" not in box.classes or not (ran := list(_attentions(match, box))):
            continue
        if re.search(r"\bcausal", text):
            choose = all if match.is_exact(box) else any
            yield choose(op.is_causal for op, _ in ran), f"{box} sees later positions"
        if "learned bias" in text:
            yield any(len(op.inputs) > 3 and op.inputs[3].is_reached for op, _ in ran), f"{box} has no bias"
            if box not in match.calls and (said := box.text("name")):
                masks = (op.inputs[3] for op, _ in ran if len(op.inputs) > 3)
                real = {name for mask in masks for name in _weights_behind(match, mask)} | match.variables
                ends = {name.removeprefix("…").rpartition(".")[2] for name in said.split(", ")}
                yield ends <= real or said.endswith("…"), f"{box} has a bias of another name"
        if said := re.search(r"([0-9]+) heads, ([0-9]+) kv", text):
            ways = ((query, _Reading(match, box).way(value)) for _, (query, _, value) in ran)
            counts = {
                (query.shape[1], own.shape[1]) for query, way in ways for own in way if len(own.shape) == 4
            }
            yield (int(said[1]), int(said[2])) in counts, f"{box} has other heads"


def _weights_behind(match, value):
    """Give the attribute names of the weights that a tensor was made of."""
    values = [value]
    for value in values:
        if not value.weight and (maker := match.maker(value)):
            values += (earlier for earlier in maker.inputs if earlier not in values)
    return {name for value in values if value.weight for name in value.weight.names}


def a_router_picks_so_many(match):
    for box, operations in match.operations.items():
        if said := re.search(r"top ([0-9]+) of ([0-9]+)", box.text("setting")):
            picks = {
                (op.results[0].shape[-1], op.inputs[0].shape[-1]) for op in operations if op.name == "topk"
            }
            yield (int(said[1]), int(said[2])) in picks, f"{box} picks {picks}"
            if scoring := re.match(r"(\w+), top", box.text("setting")):
                ran = [op.name for op in operations]
                yield scoring[1] in ran, f"{box} runs {ran}"


def query_key_and_value_are_those(match):
    for line in match.picture.lines:
        if "attention" not in line.head.classes or not (ran := list(_attentions(match, line.head))):
            continue
        sources = {flow.source for flow in flows_of(match, line)}
        for place, role in enumerate(ROLES):
            if role in names_on(line):
                behind = (_behind(match, line.head, tensors[place]) for _, tensors in ran)
                yield any(not sources.isdisjoint(values) for values in behind), f"{line} is not the {role}"


def _behind(match, box, value):
    """Give what a tensor was made of, in a box and by the reshapes before it."""
    values = [value]
    for value in values:
        maker = match.maker(value)
        if maker and (match.may_be_left_out(maker) or match.is_sure_of(box, maker)):
            values += (earlier for earlier in maker.inputs if earlier not in values)
    return values


RULES = [
    a_formula_is_what_ran,
    a_formula_has_the_name_of_its_result,
    a_method_ran_under_its_name,
    an_attention_has_its_heads_and_its_mask,
    a_router_picks_so_many,
    query_key_and_value_are_those,
]
