"""Formulas, as a reader gets them. Each is worked out as it is shown, and compared with the real result."""

import ast
import functools
import itertools
import math
import random
import re

import pytest
import torch
import torch.nn.functional as F
from msgspec.structs import replace

from gradviz_core import draw
from gradviz_core.config.options import Options
from gradviz_core.drawing.models.scene.formulas import number_text
from gradviz_core.drawing.renderer import Renderer
from truth.figures import Figure
from truth.formulas import MINUS, formula_of, tree_of
from truth.verdict import drawn_and_witnessed, function_of, seeded, svg_of, verdict_on

MODULE = """
class Part(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.eps = nn.Parameter(torch.rand(4, 4) + 0.5), 1e-3
        self.register_buffer("table", torch.rand(4, 4) + 0.5)
    def forward(self, a, b):
        gain, table, eps = self.gain, self.table, self.eps
        value = {}
        return value
part, a, b = Part(), (torch.rand(4, 4) + 0.5).requires_grad_(), torch.rand(4, 4) + 0.5
out = part(a, b)
"""
REDUCTIONS = ("mean", "sum", "amax", "max")


def values_of(code):
    scope = {"torch": torch, "nn": torch.nn, "F": F}
    seeded(exec)(code, scope)
    part = scope["part"]
    return scope | {"gain": part.gain, "table": part.table, "eps": part.eps}


def evaluations(formula, values):
    """Give what a formula comes to, with each choice of keepdim, which it leaves out."""
    tree = tree_of(formula)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    scope = {"inf": math.inf, **values}
    for name in {call.func.id for call in calls}:
        scope[name] = getattr(torch, name, None) or getattr(F, name, None) or getattr(torch.Tensor, name)
    scope |= {"reshape": torch.Tensor.reshape, "kl_div": F.kl_div, "max": torch.amax}
    reductions = [call for call in calls if call.func.id in REDUCTIONS and call.keywords]
    for choice in itertools.product([False, True], repeat=len(reductions)):
        for call, keeps in zip(reductions, choice, strict=True):
            call.keywords[1:] = [ast.keyword("keepdim", ast.Constant(keeps))]
        yield eval(ast.unparse(tree), scope)


def shown(expression):
    """Give the formula that is drawn for an expression, once it is seen to have the real result."""
    code = MODULE.format(expression)
    svg, run = drawn_and_witnessed(function_of(code, f"formula{abs(hash(code))}"), detail="modules")
    assert verdict_on(svg, run).false == []
    (box,) = (box for box in Figure(svg, run).overview.boxes if box.computes)
    name, formula = formula_of(box)
    assert name == "value"
    values = values_of(code)
    real = values["out"]
    results = evaluations(box.tooltip.get("formula", formula), values)
    assert any(
        result.shape == real.shape and torch.allclose(result, real, rtol=5e-3, atol=1e-4, equal_nan=True)
        for result in results
    ), f"{expression} is drawn as {formula}"
    return formula.replace(MINUS, "-")


@pytest.mark.parametrize(
    ("expression", "formula"),
    [
        ("a + (b / 2).exp() * gain", "a + exp(b / 2) · gain"),
        ("a * torch.rsqrt(a.pow(2).mean(-1, keepdim=True) + eps)", "a · rsqrt(mean(a², dim=-1) + eps)"),
        ("(0.25 * (1 - (-a).exp()) ** 2 * a).mean()", "mean(0.25 · (1 - exp(-a))² · a)"),
        ("a @ b.transpose(-2, -1) / 12**0.5", "a @ bᵀ / 3.46"),
        ("a - (b - table)", "a - (b - table)"),
        ("a / (b * gain)", "a / (b · gain)"),
        ("(a * b) @ gain * table", "((a · b) @ gain) · table"),
        ("2 / a + 2**a + (-a) ** 2 - a**-1.5", "2 / a + 2^a + (-a)² - a^(-1.5)"),
        ("a[:, None] - a[None]", "a[:, None] - a[None]"),
        ("a + a.T", "a + aᵀ"),
        ("a + (b - a).detach()", "a + detach(b - a)"),
        ("(a * 2).view(2, 8).sum(1)", "sum(reshape(2 · a, 2, 8), dim=1)"),
        ("a.where(b > 1, table)", "where(b > 1, a, table)"),
        ("torch.add(a, b, alpha=2)", "add(a, b, alpha=2)"),
        ("a.max(1).values * 3", "3 · max(a, dim=1)"),
        ("a[1:, ::2] * gain[:3, :2]", "a[1:, ::2] · gain[:3, :2]"),
        ("a * gain[torch.arange(4) // 2]", "a · gain[arange(4) // 2]"),
        ("torch.cat([gain, a * a], dim=1)", "cat([gain, a · a], 1)"),
        ("torch.einsum('ij, kj -> ik', a, b)", "a @ bᵀ"),
        ("torch.einsum('ij,jk->ik', a, b)", "a @ b"),
        ("torch.einsum('ij,kj->ki', a, b)", 'einsum("ij,kj->ki", a, b)'),
        ("torch.einsum('ij,ij->i', a, b)", 'einsum("ij,ij->i", a, b)'),
        (
            "a.masked_fill(table < 1, -1e9).softmax(dim=-1)",
            "softmax(masked_fill(a, table < 1, -1e9), dim=-1)",
        ),
        ("sum([a, b, table])", "a + b + table"),
        ("a.clone().mul_(b).add_(1)", "a · b + 1"),
    ],
)
def test_a_formula_has_the_real_result(expression, formula):
    assert shown(expression) == formula


def random_expression(pick, depth):
    if not depth:
        return pick.choice(["a", "b", "gain", "table"])
    one, other = (random_expression(pick, pick.randrange(depth)) for _ in range(2))
    number, sign = pick.choice([2, 3, 0.5, -1.25, 10]), pick.choice("+-*/")
    return pick.choice(
        [
            *[f"({one} {sign} {other})"] * 4,
            f"({one} @ {other})",
            f"({one} {sign} {number})",
            f"({number} {sign} {one})",
            f"(-{one})",
            f"({one} ** {pick.choice([2, 3, -1])})",
            f"{one}.{pick.choice(['mT', 'sin()', 'abs()', 'tanh()', 'softmax(0)', 'clamp(min=0.75)'])}",
            f"({one} {sign} {other}.mean({pick.choice([0, -1])}, keepdim=True))",
            f"torch.maximum({one}, {other})",
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_random_formula_has_the_real_result(seed):
    pick = random.Random(seed)
    shown(f"({random_expression(pick, 4)}) {pick.choice('+-*/@')} a.cos()")


def test_a_long_formula_keeps_its_main_operation_and_its_tooltip_has_all():
    soft = (
        "F.log_softmax((a * gain + table).exp() / 4, 1), (b * b + table).sqrt() / (b * table).exp().sum() / 4"
    )
    formula = shown(f"(F.kl_div({soft}, reduction='sum') * 16 + 1).sqrt() / 2")
    assert re.fullmatch(r"sqrt\(16 · kl_div\(log_softmax\(.*/ 4, dim=1\), .*, …\) \+ 1\) / 2", formula)


def test_a_formula_is_broken_into_lines_that_keep_its_box_narrow():
    code = MODULE.format("(a @ gain + b @ table).sigmoid() * (a @ table - b @ gain).tanh()")
    svg = svg_of(function_of(code, "wide"), detail="modules")
    assert re.search(r">= sigmoid\(a @ gain \+ b @ table\) <tspan[^>]*>· tanh\(a @ table . b @ gain\)<", svg)


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (255.0, "255"),
        (0.044715, "0.0447"),
        (1 - 0.8, "0.2"),
        (1 / (1 - 0.8), "5"),
        (0.9999, "0.9999"),
        (0.999999, "0.999999"),
        (1e-5, f"1e{MINUS}5"),
    ],
)
def test_a_number_is_short_and_never_rounded_to_a_whole_one(number, text):
    assert number_text(number) == text


@functools.cache
def case(code, **options):
    svg, run = drawn_and_witnessed(function_of(code, f"case{abs(hash(code))}"), **options)
    assert verdict_on(svg, run).false == []
    return svg, run


def picture(code, **options):
    return Figure(*case(code, **options)).overview


def texts(picture):
    return [box.text("heading", "setting") for box in picture.boxes if box.computes]


SCALED = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(4, 8), nn.Linear(8, 2)
        self.register_buffer("positions", torch.randn(5, 8))
    def forward(self, x):
        return self.head(self.embed(x / 255) + self.positions)
Net()(torch.rand(1, 5, 4))
"""
LOOP = """
cell, xs, h = nn.Linear(4, 4), torch.rand(6, 4), torch.ones(4)
for t in range(6):
    state = cell(h) * (t + 2) + xs[t] * 0.5
    h = state.tanh()
h
"""
LIBRARY = """
from torch.distributions import Normal, kl_divergence
net, x, y = nn.Linear(4, 2), torch.randn(8, 4), torch.randn(8, 2)
guess = Normal(net(x), 1.0)
loss = (kl_divergence(guess, Normal(0.0, 1.0)) - guess.log_prob(y)).mean()
"""
ATTENTION = """
class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.one, self.two = nn.Linear(8, 8), nn.Linear(8, 4), nn.Linear(8, 4)
    def forward(self, x):
        parts = [layer(x).view(1, 5, -1, 2).transpose(1, 2) for layer in (self.wide, self.one, self.two)]
        return F.scaled_dot_product_attention(*parts, {}, enable_gqa=True)
model = nn.Sequential(nn.Linear(8, 8), Attention(), nn.Linear(2, 2))
model(torch.rand(1, 5, 8))
"""
CAUSAL, PLAIN = ATTENTION.format("is_causal=True"), ATTENTION.format("None")


def test_a_step_with_a_number_is_its_sign_and_a_buffer_stands_beside_its_circle():
    drawn = picture(SCALED, detail="modules")
    assert texts(drawn) == ["÷ 255", "Linear | 4→8", "+", "Linear | 8→2"]
    assert [line.tail.text("heading") for line in drawn.lines if line.head.text() == "+"] == [
        "Linear",
        "positions",
    ]


def test_a_repeat_has_only_the_numbers_that_all_its_steps_have():
    assert "state | = cell · … + 0.5 · xs[i]" in texts(picture(LOOP, detail="modules"))


def test_a_librarys_function_is_one_box_under_its_name():
    assert texts(picture(LIBRARY, detail="modules"))[1:] == [
        "kl_divergence",
        "Normal.log_prob",
        f"mean(kl_divergence {MINUS} log_prob)",
    ]


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        ("is_causal=True", "4 heads, 2 kv, causal"),
        ("torch.ones(5, 5).tril().bool()", "4 heads, 2 kv, causal"),
        ("torch.ones(5, 5).triu().bool()", "4 heads, 2 kv"),
        ("None", "4 heads, 2 kv"),
        ("torch.rand(5, 5) * self.wide.bias[0]", "4 heads, 2 kv, learned bias"),
    ],
)
def test_an_attention_says_its_heads_and_whether_it_is_causal(mask, words):
    code = ATTENTION.format(mask)
    assert f"Attention | {words}" in texts(picture(code, depth=1))
    assert f"scaled_dot_product_attention | {words}" in texts(picture(code, depth=2))


def test_the_edges_into_an_attention_are_query_key_and_value():
    lines = [line for line in picture(CAUSAL, depth=2).lines if "attention" in line.head.classes]
    roles = {line.tail.text("name"): line.labels[0].split()[0] for line in lines}
    assert roles == {"wide": "query", "one": "key", "two": "value"}


def test_a_graph_without_arguments_lists_its_operations():
    graph = draw(function_of(MODULE.format("(a * b).exp()"), "older"))._graph
    calls = tuple(replace(call, arguments=None) for call in graph.forward.calls)
    older = replace(graph, forward=replace(graph.forward, calls=calls))
    assert ">mul, exp<" in Renderer().picture(older, Options(detail="modules")).panels[0].svg


PARTS = """
class GEGLU(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = nn.Linear(4, 16)
    def forward(self, x):
        content, gate = self.proj(x).chunk(2, -1)
        return content * F.gelu(gate)
class Router(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(6, 8))
    def forward(self, x):
        best = F.linear(x, self.weight).softmax(-1).topk(2)
        chances = best[0].exp()
        picks = best[0] * best[1]
        return chances, picks
class Mix(nn.Module):
    def forward(self, chances, picks):
        return (chances * picks).sum(-1)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.gated, self.router, self.mix = nn.Embedding(9, 4), GEGLU(), Router(), Mix()
    def forward(self, tokens):
        shifted = tokens.roll(1)
        return self.mix(*self.router(self.gated(F.pad(self.embed(shifted), (0, 0)) / 1)))
Net()(torch.arange(3))
"""


def test_tokens_that_change_have_a_box_and_a_step_that_changes_nothing_has_none():
    drawn = texts(picture(PARTS, depth=1))
    assert drawn[0] == "shifted | = roll(tokens, 1)"
    assert [text.split()[0] for text in drawn[1:]] == ["Embedding", "GEGLU", "Router", "Mix"]


def test_a_gate_does_not_have_its_layers_width_and_a_router_says_how_many_it_picks():
    assert texts(picture(PARTS, depth=1))[2:4] == ["GEGLU | 80 params", "Router | softmax, top 2 of 6"]


def test_an_edge_with_a_few_tensors_has_their_names():
    (line,) = (line for line in picture(PARTS, depth=1).lines if line.head.text("heading") == "Mix")
    assert line.labels == ["chances and picks"]


def test_a_mask_that_makes_a_softmax_causal_says_so():
    code = """
class Masked(nn.Module):
    def forward(self, scores):
        kept = scores.masked_fill(torch.ones(4, 4).{}() == 0, -1e9)
        return kept.softmax(-1)
Masked()(torch.rand(4, 4, requires_grad=True))
"""
    firsts = [texts(picture(code.format(half), depth=1))[0] for half in ("tril", "triu")]
    assert ["causal_mask" in text for text in firsts] == [True, False]


TWO_MODELS = """
def model():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
teacher, student, x, T, rows = model(), model(), torch.rand(2, 4), 4.0, 2
soft = (teacher(x) / T).exp()
best = student(x).amax(1)
loss = (soft.sum(1) - best) * (0.5 * rows) / rows
"""


def test_a_scripts_number_has_its_name_and_a_models_result_says_whose_it_is():
    drawn = picture(TWO_MODELS, depth=0)
    assert {"soft | = exp(teacher(…) / T)", "best | = amax(student(…), dim=1)"} < set(texts(drawn))
    # Two numbers come of the last statement's name, so neither is known to be its value.
    assert re.findall(r"(\w+)\s=\s(\d+)", drawn.footer) == [("T", "4")]


def test_a_masked_scatter_is_a_write():
    code = MODULE.replace("value = {}", "value = a * 2\n        value = value.masked_scatter(b > 0, gain)")
    assert texts(picture(code, detail="modules"))[-1] == "value[b > 0] | ← gain"


WORKED = MODULE.format("(a - b / 2).exp()")
LIES = {
    "a number": (WORKED, 1, "/ 2", "/ 3", "a_formula_is_what_ran"),
    "a sign": (WORKED, 1, f"a {MINUS} b", "a + b", "a_formula_is_what_ran"),
    "an order": (WORKED, 1, f"a {MINUS} b / 2", f"b / 2 {MINUS} a", "a_formula_is_what_ran"),
    "a name": (LOOP, 1, ">state<", ">h<", "a_formula_has_the_name_of_its_result"),
    "a value": (TWO_MODELS, 0, "=\N{NO-BREAK SPACE}4", "=\N{NO-BREAK SPACE}5", "a_formula_is_what_ran"),
    "a model": (TWO_MODELS, 0, "teacher(…)", "student(…)", "a_formula_is_what_ran"),
    "a method": (LIBRARY, 1, "Normal.log_prob", "Normal.cdf", "a_method_ran_under_its_name"),
    "causal": (PLAIN, 2, "2 kv", "2 kv, causal", "an_attention_has_its_heads_and_its_mask"),
    "kv heads": (CAUSAL, 1, "2 kv", "1 kv", "an_attention_has_its_heads_and_its_mask"),
    "a router": (PARTS, 1, "top 2 of 6", "top 2 of 8", "a_router_picks_so_many"),
    "its activation": (PARTS, 1, "softmax, top", "sigmoid, top", "a_router_picks_so_many"),
    "a bias": (PLAIN, 2, "2 kv", "2 kv, learned bias", "an_attention_has_its_heads_and_its_mask"),
    "a role": (CAUSAL, 2, ">key ", ">value ", "query_key_and_value_are_those"),
}


@pytest.mark.parametrize("lie", LIES)
def test_the_test_of_truth_catches_a_lie(lie):
    code, depth, true, false, rule = LIES[lie]
    svg, run = case(code, depth=depth)
    assert true in svg
    assert rule in {rule for rule, _ in verdict_on(svg.replace(true, false), run).false}


def test_a_convolution_with_a_pad_and_a_nested_norm_has_its_settings():
    code = """
class Padded(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.after = nn.Conv1d(2, 4, 3), nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(), nn.PReLU())
    def forward(self, x):
        return self.after(self.conv(F.pad(x, (2, 0))))
nn.Sequential(Padded(), nn.Linear(5, 2))(torch.rand(1, 2, 5))
"""
    assert texts(picture(code, depth=1))[0] == "Padded | kernel 3, 2→4"
