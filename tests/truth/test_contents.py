"""What a closed box says about its layers, and that the test of truth notices when that is false."""

import pytest
import torch
from torch import nn

from gradviz_core import draw
from truth.drawing import box_of, caught, drawn, headings
from truth.figures import Figure
from truth.reader import TIMES, Picture
from truth.verdict import drawn_and_witnessed, function_of

RESIZING = """
class TrimmedConvTranspose1d(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.ConvTranspose1d(4, 2, 6, 3)
    def forward(self, x):
        return self.layer(x)[..., :-3]
first, second = nn.Conv1d(3, 4, 3, 2), TrimmedConvTranspose1d()
y = F.interpolate(second(first(torch.rand(1, 3, 9))), scale_factor=4)
"""
WRAPPERS = """
class ConvNormAct(nn.Sequential):
    def __init__(self, a, b, *activation):
        super().__init__(nn.Conv1d(a, b, 1), nn.BatchNorm1d(b), *activation)
model = nn.Sequential(ConvNormAct(2, 3, nn.ReLU()), ConvNormAct(3, 4), ConvNormAct(4, 5, nn.SiLU()))
y = model(torch.rand(2, 2, 5))
"""
NAMED_WRAPPERS = WRAPPERS.replace("ConvNormAct", "StemConvNormAct")
DILATED_STAGE = """
class Mixed(nn.Sequential):
    def __init__(self, d):
        super().__init__(nn.Conv1d(2, 2, 3, padding=d, dilation=d), nn.ReLU(), nn.Conv1d(2, 2, 1))
class AnyStage(nn.Sequential):
    pass
stage, head = AnyStage(Mixed(1), Mixed(4), Mixed(2)), nn.Linear(4, 2)
y = head(stage(torch.rand(1, 2, 4)))
"""
SPLIT = """
first, wide, narrow = nn.Linear(2, 6), nn.Linear(4, 1), nn.Linear(2, 1)
a, b = first(torch.rand(3, 2)).split([4, 2], 1)
y = wide(a) * narrow(b)
"""
PYRAMID = """
class Levels(nn.ModuleList):
    def forward(self, x):
        return [layer(x) for layer in self]
class Total(nn.Module):
    def forward(self, x):
        return x[0].sum() * x[1].mean() - x[2].amax()
levels, total = Levels(nn.Conv2d(1, 2, 1, stride) for stride in (2, 1, 4)), Total()
y = total(levels(torch.rand(1, 1, 8, 8)))
"""
FROZEN_BLOCK = """
class Tuner(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(4, 2), nn.Linear(2, 4)
    def forward(self, x):
        return x + self.b(self.a(x).tanh())
tuner, rest = Tuner().requires_grad_(False), nn.TransformerEncoderLayer(4, 2, 8)
y = rest(tuner(torch.rand(2, 4)))
"""
POOLED = "conv, pool = nn.Conv2d(1, 2, 1), nn.AdaptiveAvgPool2d(2)\ny = pool(conv(torch.rand(1, 1, 5, 5)))"
POOLED_STAGE = """
class Mixed(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv1d(2, 2, 1), nn.ReLU(), nn.Conv1d(2, 2, 1), nn.ReLU())
class Stage(nn.Sequential):
    pass
stage, head = Stage(Mixed(), Mixed(), nn.MaxPool1d(2), Mixed()), nn.Linear(2, 2)
y = head(stage(torch.rand(1, 2, 4)))
"""


def test_a_stride_says_which_way_it_resizes():
    picture = drawn(RESIZING, depth=0)
    settings = [box.text("setting") for box in picture.boxes if box.computes]
    assert settings == ["kernel 3 /2, 3→4", "kernel 6 ↑3, 4→2", "by 4"]


def test_an_adaptive_pool_says_the_size_that_it_gives():
    assert box_of(drawn(POOLED, depth=0), "AdaptiveAvgPool2d").text("setting") == f"to 2{TIMES}2"


def test_a_count_of_blocks_names_the_pool_among_them():
    assert box_of(drawn(POOLED_STAGE, depth=0), "Stage").text("setting") == f"Mixed {TIMES}2, MaxPool, Mixed"


def test_what_turns_bytes_into_a_layers_input_has_a_box():
    picture = drawn(
        "class Encoder(nn.Sequential):\n"
        "    def forward(self, image):\n"
        "        return self[0](image / 255)\n"
        "y = Encoder(nn.Conv1d(1, 2, 1))(torch.randint(255, (1, 1, 4), dtype=torch.uint8))",
        depth=1,
    )
    assert headings(picture) == ["÷ 255", "Conv1d"]


def test_a_wrapper_lists_its_layers_unless_its_class_says_just_those():
    picture = drawn(NAMED_WRAPPERS, depth=1)
    assert [box.rows() for box in picture.boxes if box.computes] == ["", "Conv, BN", "Conv, BN, SiLU"]


@pytest.mark.parametrize("kind", ["ConvNormAct", "Sequential"])
def test_a_wrapper_whose_class_says_no_more_goes_by_its_layers(kind):
    picture = drawn(WRAPPERS.replace("ConvNormAct", kind), depth=1)
    assert headings(picture) == ["Conv-BN-ReLU", "Conv-BN", "Conv-BN-SiLU"]
    assert box_of(picture, "Conv-BN-ReLU").text("setting") == "kernel 1, 2→3"
    assert box_of(picture, "Conv-BN-ReLU").tooltip.get("class", "Sequential") == kind


def test_a_wrapper_keeps_the_title_that_the_author_gives_its_class():
    assert headings(drawn(WRAPPERS, depth=1, rename={"ConvNormAct": "Unit"})) == ["Unit"] * 3


def test_a_stage_goes_by_its_blocks_and_says_their_dilation():
    picture = drawn(DILATED_STAGE, depth=0)
    assert headings(picture)[0] == f"Mixed {TIMES}3"
    assert box_of(picture, f"Mixed {TIMES}3").text("detail") == "dilation up to 4"


def test_a_split_into_unequal_parts_says_their_sizes():
    assert box_of(drawn(SPLIT, depth=0), "split").text("setting") == "into 4 + 2"


def test_an_edge_does_not_repeat_the_indexing_that_its_formula_has():
    picture = drawn(
        "layer, pairs = nn.Linear(2, 3), torch.randint(4, (2, 5))\n"
        "z = layer(torch.rand(4, 2))\ny = z[pairs[0]] * z[pairs[1]]",
        depth=0,
    )
    assert [line.labels for line in picture.out_of(box_of(picture, "pairs"))] == [[]]


def test_an_edge_names_the_module_that_only_rearranges_its_tensor():
    code = (
        "class Windows(nn.Module):\n"
        "    def forward(self, x):\n"
        "        return x.unflatten(2, (2, 3)).permute(0, 2, 3, 1)\n"
        "model = nn.Sequential(nn.Conv1d(1, 4, 1), Windows(), nn.Linear(4, 1))\n"
        "y = model(torch.rand(1, 1, 6))"
    )
    picture = drawn(code, depth=1)
    (line,) = picture.out_of(box_of(picture, "Conv1d"))
    assert " ".join(line.labels) == "(1, 4, 6) → (1, 2, 3, 4) Windows"
    assert caught(code, (">Windows<", ">Linear<"), depth=1) == {"a_reshape_is_by_the_modules_that_it_names"}


def test_a_closed_stack_lists_its_parts_in_order_with_its_last_norm():
    code = DILATED_STAGE.replace(
        "(Mixed(1), ", "(nn.ConvTranspose1d(2, 2, 1), nn.GroupNorm(1, 2), Mixed(1), "
    )
    code = code.replace("Mixed(2))", "Mixed(2), nn.BatchNorm1d(2))")
    text = f"ConvTranspose-GN, Mixed {TIMES}3, BN"
    assert box_of(drawn(code, depth=0), "AnyStage").text("setting") == text
    for lie in (f"Mixed {TIMES}3, ConvTranspose-GN, BN", f"ConvTranspose-GN, Mixed {TIMES}2, BN"):
        assert "a_listing_has_its_parts_in_order" in caught(code, (text, lie), depth=0)


def test_an_edge_says_the_scales_of_a_pyramid():
    picture = drawn(PYRAMID, depth=0)
    (line,) = picture.out_of(box_of(picture, "Levels"))
    assert line.labels == ["3 tensors", f"8{TIMES}8 to 2{TIMES}2"]


def test_a_norm_that_is_written_out_says_whether_it_has_its_activation():
    picture = drawn(
        "class PowerNormAct(nn.Module):\n"
        "    def __init__(self, activation):\n"
        "        super().__init__()\n"
        "        self.gain, self.activation = nn.Parameter(torch.ones(3)), activation\n"
        "    def forward(self, x):\n"
        "        return self.activation(x / x.square().mean() * self.gain)\n"
        "model = nn.Sequential(PowerNormAct(nn.GELU()), nn.Linear(3, 3), PowerNormAct(nn.Identity()))\n"
        "y = model(torch.rand(3))",
        depth=1,
    )
    assert [box.rows() for box in picture.boxes if "norm" in box.classes] == ["PowerNorm, GELU", "PowerNorm"]


def test_a_closed_block_with_no_inset_lists_what_it_runs():
    assert box_of(drawn(FROZEN_BLOCK), "Tuner").rows() == "Linear, tanh, Linear, + input"


def test_a_branched_block_names_the_pool_of_its_skip_beside_its_parts_with_weights():
    picture = drawn(
        "class Pair(nn.Sequential):\n"
        "    pass\n"
        "class Halving(nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.main, self.skip = Pair(nn.Conv1d(4, 4, 1, 2), nn.Conv1d(4, 4, 1)), nn.AvgPool1d(2)\n"
        "    def forward(self, x):\n"
        "        return self.main(x) + self.skip(x)\n"
        "block, rest = Halving().requires_grad_(False), nn.TransformerEncoderLayer(4, 2, 8)\n"
        "y = rest(block(torch.rand(2, 4, 8)))"
    )
    assert box_of(picture, "Halving").rows() == "with Pair, AvgPool1d"


@pytest.mark.parametrize(
    ("last", "setting"),
    [
        ("nn.Conv1d(8, 3, 1)", f"2→3, (Conv-BN) {TIMES}3, Conv"),
        ("nn.Flatten(), nn.Linear(8, 3)", f"(Conv-BN) {TIMES}3, Linear"),
    ],
)
def test_a_container_has_its_own_widths_if_they_are_of_one_kind(last, setting):
    picture = drawn(
        "layers = [one for a in (2, 4, 6) for one in (nn.Conv1d(a, a + 2, 1), nn.BatchNorm1d(a + 2))]\n"
        f"teacher = nn.Sequential(*layers, {last})\n"
        "y = teacher(torch.rand(2, 2, 1)).exp()",
        depth=0,
    )
    teacher = box_of(picture, "teacher")
    assert teacher.text("setting") == setting


def test_a_block_is_not_tied_to_the_one_weight_that_it_borrows():
    picture = drawn(
        "first, rest = nn.Linear(4, 4), nn.TransformerEncoderLayer(4, 2, 4)\n"
        "rest.linear1.weight = first.weight\ny = rest(first(torch.rand(2, 4)))",
        depth=0,
    )
    assert box_of(picture, "TransformerEncoderLayer").text("weight") == "linear1 tied to first.weight"


def test_a_sum_of_losses_has_no_count_of_additions():
    picture = drawn(
        "a, b = nn.Linear(2, 1), nn.Bilinear(2, 2, 1)\nx = torch.rand(2)\ny = sum([a(x), b(x, x)])", depth=1
    )
    assert not any(TIMES in heading for heading in headings(picture))


@pytest.mark.parametrize(
    ("code", "options", "change", "rule"),
    [
        (RESIZING, {"depth": 0}, ("↑3", "/3"), "a_layer_has_its_settings"),
        (RESIZING, {"depth": 0}, ("by 4", "by 2"), "an_interpolation_has_its_scale"),
        (NAMED_WRAPPERS, {"depth": 1}, ("BN, SiLU", "SiLU, BN"), "a_box_lists_its_layers"),
        (WRAPPERS, {"depth": 1}, ("BN-SiLU", "SiLU-BN"), "a_title_of_layers_has_them_all_in_order"),
        (DILATED_STAGE, {"depth": 0}, ("up to 4", "up to 2"), "a_stage_has_its_dilation"),
        (PYRAMID, {"depth": 0}, (f"to 2{TIMES}2", f"to 4{TIMES}4"), "a_pyramid_has_its_scales"),
        (SPLIT, {"depth": 0}, ("4 + 2", "2 + 4"), "a_split_has_its_sizes"),
        (FROZEN_BLOCK, {}, ("tanh,", "relu,"), "a_box_lists_its_layers"),
        (POOLED, {"depth": 0}, (f"to 2{TIMES}2", f"to 3{TIMES}3"), "a_layer_has_its_settings"),
        (POOLED_STAGE, {"depth": 0}, (" MaxPool,", ""), "a_listing_has_its_parts_in_order"),
    ],
    ids=[
        "stride",
        "scale",
        "order",
        "title",
        "dilation",
        "pyramid",
        "split",
        "operation",
        "pooled size",
        "pool",
    ],
)
def test_a_lie_about_contents_is_caught(code, options, change, rule):
    assert caught(code, change, **options) == {rule}


def test_a_mask_is_not_cast_again_under_the_name_that_it_has_after_its_cast():
    picture = drawn(
        "class Hide(nn.Linear):\n"
        "    def forward(self, x, padding):\n"
        "        return (super().forward(x) * 2).masked_fill(padding, 0)\n"
        "class Outer(nn.Sequential):\n"
        "    def forward(self, x):\n"
        "        return self[1](self[0](x), torch.eye(3).to(torch.bool))\n"
        "y = Outer(nn.Linear(3, 3), Hide(3, 3))(torch.rand(3, 3))",
        expand="Hide",
        depth=2,
    )
    assert headings(picture)[-1] == "masked_fill(2 · z, padding, 0)"


def test_a_weight_behind_a_result_of_an_earlier_run_counts_once():
    class Biased(nn.Linear):
        kept = None

        def forward(self, x):
            self.kept = self.bias.flip(0) if self.kept is None else self.kept
            return x @ self.weight + self.kept

    model, x = nn.Sequential(Biased(3, 3), nn.Linear(3, 2)), torch.ones(3)
    model(x)
    assert "20 parameters, all trainable." in Picture(draw(model, x, depth=1)._repr_svg_()).footer


def test_an_inset_stands_only_for_blocks_whose_layers_have_its_names():
    code = (
        "class Branches(nn.Module):\n"
        "    def __init__(self, side):\n"
        "        super().__init__()\n"
        "        self.main, self.side = nn.Linear(4, 4), side\n"
        "        self.add_module(side, nn.Linear(4, 4))\n"
        "    def forward(self, x):\n"
        "        return (self.main(x) * getattr(self, self.side)(x).sigmoid() + x).relu()\n"
        "model = nn.Sequential(*map(Branches, ['across', 'across', 'down', 'across']))\n"
        "y = model(torch.rand(2, 4))"
    )
    svg, run = drawn_and_witnessed(function_of(code, "branches"), depth=1, insets="model.0")
    assert [inset.remark[:10] for inset in Figure(svg, run).insets] == ["3 of the 4"]
