"""The test of truth: each statement of a finished SVG, checked against plain PyTorch."""

import ast
import linecache
import random
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import torch

from gradviz_core import draw
from truth import (
    block_rules,
    count_rules,
    edge_rules,
    figure_rules,
    flops_rules,
    formula_rules,
    likeness_rules,
    list_rules,
    parameter_rules,
    setting_rules,
    step_rules,
    word_rules,
)
from truth.figures import Figure, part_of
from truth.matching import Match
from truth.reader import SHAPE
from truth.witness import witness

# A rule gives, for each statement that it checks, whether that holds, and what to say if it does not.
RULES = [
    *edge_rules.RULES,
    *count_rules.RULES,
    *block_rules.RULES,
    *parameter_rules.RULES,
    *setting_rules.RULES,
    *list_rules.RULES,
    *step_rules.RULES,
    *formula_rules.RULES,
    *flops_rules.RULES,
    *word_rules.RULES,
]
INSET_RULES = [rule for rule in RULES if rule is not parameter_rules.the_footer_tells_the_parameters_apart]


class Verdict(NamedTuple):
    checked: Counter  # the statements, by rule
    false: list  # each as its rule and a sentence


def verdict_on(svg, run, renamed=()):
    """Check a figure against a run. ``renamed`` has the author's words for classes."""
    figure, verdict = Figure(svg, run), Verdict(Counter(), [])
    if not figure.overview.is_model:
        return verdict
    matches = [whole := Match(figure.overview, run, renamed)]
    _judge(verdict, RULES, whole)
    for inset in figure.insets:
        # A module that ran several times may be shown in any of its calls.
        tries = []
        calls = figure_rules.calls_of(whole, inset)
        for call in dict.fromkeys([*calls[:2], *calls[-1:]]):
            tries.append((Verdict(Counter(), []), Match(inset.picture, part_of(whole, call), renamed)))
            _judge(tries[-1][0], _rules_for(inset), tries[-1][1])
        if tries:
            own, match = min(tries, key=lambda tried: len(tried[0].false))
            verdict.checked.update(own.checked)
            verdict.false.extend((rule, f"inset {inset.letter}: {sentence}") for rule, sentence in own.false)
            matches.append(match)
    _judge(
        verdict,
        [*figure_rules.RULES, *likeness_rules.RULES, flops_rules.the_total_and_each_frame_count_all_that_ran],
        figure,
        matches,
    )
    return verdict


def _rules_for(inset):
    """Give the rules for an inset. One that has no shape even on its inputs says nothing of shapes."""
    has_shapes = any(SHAPE.search(box.text()) for box in inset.picture.boxes if not box.computes)
    return [rule for rule in INSET_RULES if has_shapes or rule is not edge_rules.no_shape_means_no_change]


def _judge(verdict, rules, *given):
    for rule in rules:
        statements = {}
        for holds, sentence in rule(*given):
            statements[sentence] = holds and statements.get(sentence, True)
        verdict.checked[rule.__name__] += len(statements)
        verdict.false.extend((rule.__name__, sentence) for sentence, holds in statements.items() if not holds)


def seeded(function):
    torch.manual_seed(0)
    random.seed(0)
    return function


def svg_of(function, **options):
    with tempfile.TemporaryDirectory() as folder:
        draw(seeded(function), **options).save(path := Path(folder, "picture.svg"))
        return path.read_text(encoding="utf-8")


def drawn_and_witnessed(function, **options):
    """Give the SVG of a function's result, and what a second, plain run of it did."""
    return svg_of(function, **options), witness(seeded(function), counts_flops="show_flops" in options)


def function_of(code, name):
    """Give a function that runs a block's code, and gives the value of its last line."""
    last = ast.parse(code).body[-1]
    result = last.targets[0] if isinstance(last, ast.Assign) else last.value
    lines = code.splitlines() if isinstance(last, ast.Assign) else code.splitlines()[: last.lineno - 1]
    body = ["import torch", "import torch.nn.functional as F", "from torch import nn", *lines]
    source = "def block():\n" + "".join(f"    {line}\n" for line in [*body, f"return {ast.unparse(result)}"])
    file, scope = f"/blocks/{name}.py", {}
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), scope)
    return scope["block"]
