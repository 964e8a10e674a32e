"""Every statement of a model picture is true, and the test that says so can fail."""

import functools
import re
from collections import Counter

import pytest

from truth.random_models import PARTS, random_model
from truth.reader import DASH, TIMES, members
from truth.verdict import drawn_and_witnessed, function_of, verdict_on

OPTIONS = [{}, {"show_flops": True}, {"depth": 3}, {"depth": 6, "show_flops": True}]
DIRECTIONS = ["down", "right", "up", "left", "down"]
RUN = "\nlogits = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)"


def test_random_models_get_true_pictures():
    checked, false = Counter(), []
    for seed in range(32):
        function = function_of(random_model(seed), f"seed{seed}")
        options = OPTIONS[seed % len(OPTIONS)] | {"direction": DIRECTIONS[seed % len(DIRECTIONS)]}
        verdict = verdict_on(*drawn_and_witnessed(function, **options))
        checked += verdict.checked
        false += (f"seed {seed}: {sentence}" for _, sentence in verdict.false)
    assert false == []
    assert checked.total() > 3000
    assert len(+checked) >= 18


def test_a_module_around_a_box_is_not_among_those_that_it_holds():
    svg, run = drawn_and_witnessed(function_of(random_model(4), "seed4"), direction="right")
    assert "gradviz-inset" in svg
    assert verdict_on(svg, run).false == []


MODELS = {
    "skips": "Chain([Skip(Attend(2)) for _ in range(4)])",
    "heads": "Chain([Skip(Attend(heads)) for heads in (1, 2, 4)])",
    "halves": "Chain([Halves(True), Gated()])",
    "teacher": "Spare(Teacher(), False)",
    "stages": "Chain([Chain([Causal(2), *(Skip(Causal(3)) for _ in range(n))]) for n in (3, 4)])",
    "beside": "Beside([Skip(Causal(2)) for _ in range(3)])",
    "rare": "Chain([Skip(Halves(False) if at < 2 else Gated()) for at in range(9)])",
    "container": "Plain(shared, nn.Sequential(nn.Linear(8, 8), Mixer([Skip(Gated()) for _ in range(3)])))",
    "gated": "Gated()",
    "held skip": "Chain([PostAttention(), Halves(False)])",
}
POST = """
class PostAttention(Skip):
    def __init__(self):
        super().__init__(Attend(2))
class Mixer(Chain):
    def forward(self, x):
        return super().forward(x, None)
"""


@functools.cache
def case(name, **options):
    return drawn_and_witnessed(function_of(f"{PARTS}{POST}model = Net({MODELS[name]}){RUN}", name), **options)


def without(pattern):
    """Give a change that takes out the first line of the SVG with a match."""
    return rf"(?m)^.*{pattern}.*\n", ""


# For each lie: the model, its options, a change to its SVG, and the rule that must notice.
LIES = {
    "no skip": ("skips", {}, without(r'data-ends="1 (?!2")'), "each_flow_has_an_edge"),
    "another source": ("halves", {"depth": 3}, ('data-ends="0 1"', 'data-ends="0 3"'), "each_edge_is_a_flow"),
    "another shape": ("halves", {}, (r"left \(2, 6, 4\)", "left (2, 6, 8)"), "a_shape_is_what_the_tail_gave"),
    "half a reshape": ("skips", {}, (r"→ \(3, 2, 2, 6, 4\)", " "), "a_shape_is_what_the_tail_gave"),
    "no shape": ("teacher", {}, (r">\(2, 6, 8\)<", "> <"), "no_shape_means_no_change"),
    "solid": (
        "teacher",
        {"depth": 4},
        (r' gradviz-edge-cut(?=" data-ends="1 )', ""),
        "dashed_means_that_no_gradient_crosses",
    ),
    "dashed": (
        "skips",
        {},
        ('edge" data-ends="1 2"', 'edge gradviz-edge-cut" data-ends="1 2"'),
        "dashed_means_that_no_gradient_crosses",
    ),
    "twice": ("skips", {}, (r'(?m)^(.*data-ends="1 2".*\n)', r"\1\1"), "no_tensor_is_drawn_twice"),
    "another count": ("skips", {}, (f">{TIMES}4<", f">{TIMES}5<"), "an_open_count_is_right"),
    "a closed count": (
        "stages",
        {"depth": 2},
        (f"Skip {TIMES}4", f"Skip {TIMES}3"),
        "a_closed_count_is_right",
    ),
    "in series": ("beside", {"depth": 1}, (" side by side", ""), "a_closed_count_is_right"),
    "a layer less": ("stages", {"depth": 2}, ("Causal, ", ""), "a_summary_leaves_out_no_weights"),
    "another range": (
        "skips",
        {},
        (rf"(?<=parts\.)0{DASH}3(?=[ <])", f"0{DASH}4"),
        "a_range_names_its_members",
    ),
    "alike": ("heads", {}, ("heads 1, 2, 4", " "), "differs_is_said_when_steps_differ"),
    "unlike": (
        "skips",
        {},
        (" params each", " params each, steps differ"),
        "differs_is_said_when_steps_differ",
    ),
    "no residual": (
        "held skip",
        {"depth": 2},
        (r"\+ residual", " "),
        "an_attention_says_if_it_holds_a_skip",
    ),
    "hatched": (
        "skips",
        {},
        ("gradviz-node gradviz-op", "gradviz-node gradviz-op gradviz-frozen"),
        "hatched_means_weights_that_get_no_gradient",
    ),
    "not hatched": (
        "teacher",
        {"depth": 4},
        (' gradviz-frozen"', '"'),
        "hatched_means_weights_that_get_no_gradient",
    ),
    "a box's count": ("skips", {}, ("parameters: 32", "parameters: 24"), "a_box_counts_its_parameters"),
    "an outline's count": ("skips", {}, ("304 params", "305 params"), "an_outline_counts_its_parameters"),
    "a box's FLOPs": (
        "skips",
        {"show_flops": True},
        (r">[0-9]+ FLOPs<", ">123 FLOPs<"),
        "a_box_counts_its_flops",
    ),
    "a repeat's FLOPs": (
        "skips",
        {"show_flops": True, "depth": 2},
        (r">[0-9.]+( kFLOPs each)", r">1.23\1"),
        "a_box_counts_its_flops",
    ),
    "an outline's FLOPs": (
        "skips",
        {"show_flops": True, "depth": 3},
        (r">[0-9.]+( kFLOPs each)", r">1.23\1"),
        "an_outline_counts_its_flops",
    ),
    "the total": (
        "skips",
        {"show_flops": True},
        (r"· [0-9.]+ kFLOPs", "· 1.23 kFLOPs"),
        "the_total_and_each_frame_count_all_that_ran",
    ),
    "a norm after": (
        "held skip",
        {"depth": 2},
        (r"norm, (2 heads \+ residual)", r"\1, norm"),
        "an_attention_says_if_it_holds_a_skip",
    ),
    "no class": (
        "container",
        {"depth": 3},
        ("Linear, Mixer", f"Skip {TIMES}3, Linear"),
        "a_title_does_not_pass_over_a_class",
    ),
    "one shape": (
        "gated",
        {"depth": 2},
        (r"content \(2, 6, 8\)", "content"),
        "one_shape_does_not_stand_for_several_results",
    ),
    "two names": ("skips", {}, (">scores<", ">scores, mixed<"), "a_name_is_that_of_the_result"),
    "all trainable": (
        "teacher",
        {},
        (r"parameters: 149 trainable", "parameters, all trainable"),
        "the_footer_tells_the_parameters_apart",
    ),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lie_is_caught(lie):
    name, options, (pattern, replacement), rule = LIES[lie]
    svg, run = case(name, **options)
    assert verdict_on(svg, run).false == []
    changed = re.sub(pattern, replacement, svg)
    assert changed != svg
    assert rule in {rule for rule, _ in verdict_on(changed, run).false}


def test_a_rare_block_that_is_open_beside_the_usual_ones_is_caught():
    svg, run = case("rare", depth=2, expand="parts.0, parts.1")
    assert {rule for rule, _ in verdict_on(svg, run).false} == {"the_open_block_is_the_common_one"}


def test_a_shuffle_with_no_box_is_caught():
    svg, _ = drawn_and_witnessed(function_of(f"{PARTS}model = Net(Halves(False)){RUN}", "plain"), depth=2)
    _, run = drawn_and_witnessed(function_of(f"{PARTS}model = Net(Halves(True)){RUN}", "shuffled"))
    assert {rule for rule, _ in verdict_on(svg, run).false} == {"a_shuffle_has_a_box"}


def test_a_range_is_read_as_a_reader_would():
    assert members("layers.0,2,…,6") == ["layers.0", "layers.2", "layers.4", "layers.6"]
    assert members(f"s1{DASH}2.0,3") == ["s1.0", "s1.3", "s2.0", "s2.3"]
