"""The right words for each kind of model that a picture could misdescribe."""

import pytest

from gradviz_core import draw
from gradviz_core.drawing.folding.naming import listed_names, merged_name
from truth.drawing import box_of, caught, drawn, headings, leaving, net
from truth.figures import Figure
from truth.random_models import PARTS
from truth.reader import DASH, TIMES
from truth.verdict import drawn_and_witnessed, function_of, verdict_on


def test_a_stage_counts_the_block_that_differs_too():
    picture = drawn(
        "stage = nn.Sequential()\n"
        "for at in range(4):\n"
        "    block = nn.TransformerEncoderLayer(8, 2, 32 if at else 8)\n"
        "    stage.add_module(f'block{at}', block)\n"
        "model = nn.Sequential(nn.Linear(3, 8), stage)\ny = model(torch.rand(2, 3))",
        depth=1,
    )
    assert headings(picture)[1] == f"TransformerEncoderLayer {TIMES}4"


@pytest.mark.parametrize(
    ("body", "setting"),
    [
        ("Beside([Skip(Causal(k)) for k in (2, 3, 4)])", f"Skip {TIMES}3 side by side"),
        ("Chain([Causal(2), Skip(Causal(3)), Skip(Causal(3))])", f"Causal, Skip {TIMES}2"),
        (
            "Chain([Skip(Gated()), Causal(2), Halves(False), Skip(Gated())])",
            "Skip, Causal, Halves, Skip",
        ),
    ],
)
def test_a_closed_box_says_how_its_blocks_run_and_what_else_has_weights(body, setting):
    picture = net(body, depth=1)
    assert box_of(picture, body.partition("(")[0]).text("setting", "layers") == setting


def test_a_pad_a_slice_a_split_and_a_shuffle_get_boxes():
    picture = net("Chain([Causal(3), Halves(True)])", depth=3)
    assert headings(picture) == [
        "÷ 255",
        "Linear",
        "pad(xᵀ, (2, 0))",
        "Conv1d",
        "chunk",
        "Linear",
        "joined",
        "shuffle",
        "x[:, 0]",
        "Linear",
    ]
    assert leaving(picture, "chunk") == ["left (2, 6, 4)", "right (2, 6, 4)"]
    assert leaving(picture, "Conv1d") == ["(2, 8, 6) → (2, 6, 8)"]


def test_a_highlight_on_a_part_marks_its_edge_alone():
    code = f"{PARTS}model = Net(Attend(2))\ny = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)"
    svg = draw(function_of(code, "part"), depth=2, highlight="key")._repr_svg_().partition("</style>")[2]
    (marked,) = [line for line in svg.splitlines() if "highlight" in line]
    assert "gradviz-edge" in marked
    assert ">key (2, 2, 6, 4)<" in marked


def test_a_shape_is_given_unless_all_that_enters_has_it():
    picture = drawn(
        "few, many, after = nn.Linear(3, 8), nn.Linear(3, 8), nn.Linear(8, 8)\n"
        "read = nn.MultiheadAttention(8, 2)\nkeys = many(torch.rand(50, 3))\n"
        "read_out = read(few(torch.rand(4, 3)), keys, keys)[0]\ny = after(read_out) + read_out",
        detail="modules",
    )
    assert leaving(picture, "MultiheadAttention") == ["", "read_out (4, 8)"]  # once, before it forks


@pytest.mark.parametrize(
    ("runs", "remark"), [(False, "spare"), (True, "spare ran, but no graph leads from there to the output")]
)
def test_the_footer_tells_trainable_from_cut_off_and_unused(runs, remark):
    footer = net(f"Spare(Teacher(), {runs})").footer
    assert footer.startswith(
        f"491 parameters: 149 trainable, 72 cut off (body.inner.teacher), 270 unused (body.{remark})."
    )


def test_weights_that_get_a_gradient_in_a_later_step_are_not_hatched():
    picture = drawn(
        "cell, h = nn.GRUCell(2, 2), torch.zeros(1, 2)\nfor step in range(12):\n"
        "    h = cell(torch.ones(1, 2), h.detach() if step == 8 else h)\ny = h / 255",
        detail="modules",
    )
    assert not any("frozen" in box.classes for box in picture.boxes)
    assert picture.footer.startswith("36 parameters, all trainable.")


def test_each_result_of_a_tuple_keeps_its_own_name():
    picture = net("Gated()", depth=3)
    assert {"content", "gate"} <= {text for box in picture.boxes for _, text in box.texts}
    assert leaving(net("Gated()", depth=2), "Two") == ["content (2, 6, 8)", "gate (2, 6, 1)"]


def test_a_result_that_a_hook_took_is_not_named_after_the_models():
    picture = drawn(
        "model, taken = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 4), nn.Linear(4, 5)), []\n"
        "model[1].register_forward_hook(lambda _, given, result: taken.append(result))\n"
        "logits = model(torch.ones(2))\ny = taken[0].sum().sqrt()",
        detail="modules",
    )
    assert "logits" not in [label.split()[0] for line in picture.lines for label in line.labels]


def test_the_usual_kind_of_block_is_the_open_one():
    picture = net("Chain([Skip(Halves(False) if at < 2 else Gated()) for at in range(9)])")
    assert [o.text("heading") for o in picture.outlines if "stacked" in o.classes] == [f"{TIMES}7"]


def test_steps_differ_in_their_settings_too_but_not_in_their_place():
    assert "heads 1, 2, 4" in net("Chain([Skip(Attend(heads)) for heads in (1, 2, 4)])").outlines[0].text()
    picture = drawn(
        "parts = [Skip(Attend(2)) for _ in range(3)]\nfor at, part in enumerate(parts):\n"
        "    part.layer_idx = at\n"
        "model = Net(Chain(parts))\ny = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)"
    )
    assert "differ" not in picture.outlines[0].text()


def test_a_mask_that_each_layer_adds_is_no_skip():
    picture = drawn(
        "class Biased(nn.Linear):\n    def forward(self, x, bias):\n"
        "        return (super().forward(x) * 3 + bias).sin()\n"
        "model = Chain([Skip(Biased(8, 8)) for _ in range(5)])\nbias = torch.zeros(6, 1)\n"
        "y = model(torch.rand(6, 8, requires_grad=True), bias)"
    )
    assert f"{TIMES}5" in picture.outlines[0].text()
    assert "differ" not in picture.outlines[0].text()


def test_two_containers_with_the_same_kinds_of_layer_are_no_repeat_unless_they_are_the_same():
    picture = drawn(
        "def pair():\n    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))\n"
        "model = nn.Sequential(nn.Sequential(pair(), nn.Tanh()), nn.Sequential(pair()))\n"
        "y = model(torch.ones(4))",
        depth=3,
    )
    assert headings(picture).count("Tanh") == 3


def test_a_state_and_the_outputs_beside_it_each_have_one_edge():
    picture = drawn(
        "encoder, cell = nn.GRU(2, 4), nn.GRUCell(4, 4)\nresults = encoder(torch.ones(7, 2))\n"
        "class Read(nn.Linear):\n    def forward(self, state, memory):\n"
        "        return (super().forward(state) * memory).sum(0, True)\n"
        "read, state = Read(4, 4), results[1]\nfor _ in range(6):\n"
        "    state = cell(read(state, results[0]), state)\nstate"
    )
    assert leaving(picture, "GRU") == ["results (7, 4)", "state (1, 4)"]


def test_a_dropout_that_does_nothing_in_place_cuts_no_gradient():
    picture = drawn(
        "first, last = nn.Conv1d(1, 2, 2), nn.Sequential(nn.Dropout(inplace=True), nn.Linear(4, 1)).eval()\n"
        "y = last(first(torch.ones(1, 1, 3)).flatten(1))",
        detail="modules",
    )
    assert [line.is_dashed for line in picture.out_of(box_of(picture, "Conv1d"))] == [False]


def test_what_ran_as_a_model_was_built_is_no_part_of_its_picture():
    picture = drawn(
        "model = nn.Sequential(nn.utils.parametrizations.spectral_norm(nn.Linear(3, 4)), nn.Linear(4, 2))\n"
        "y = model(torch.ones(3))",
        detail="modules",
    )
    assert headings(picture) == ["ParametrizedLinear", "Linear"]
    assert picture.footer.startswith("26 parameters, all trainable.")


@pytest.mark.parametrize(
    ("numbers", "name"),
    [
        ([0, 2, 4, 6], "0,2,…,6"),
        ([0, 2, 5, 7, 10, 12], "0,2,5,7,10,12"),
        ([0, 1, 5, 6], f"0{DASH}1,5{DASH}6"),
        ([3, 2, 1], f"3{DASH}1"),
        ([0, 2, 5, 7, 10, 12, 15], f"7 of 0{DASH}15"),
    ],
)
def test_a_range_names_exactly_its_members(numbers, name):
    assert merged_name(map(str, numbers)) == name


def test_names_that_are_not_every_combination_are_listed_apart():
    names = ["s1.0", "s1.1", "s2.0", "s2.1", "s2.2", "head"]
    assert listed_names(names) == [f"s1.0{DASH}1", f"s2.0{DASH}2", "head"]
    assert merged_name(names[:5]) == f"5 of s1{DASH}2.0{DASH}2"


def test_a_model_that_ends_with_plain_python_keeps_its_unused_weights():
    picture = drawn(
        "class Slow(Spare):\n    def forward(self, x):\n        y = self.inner(x, None)\n"
        "        for _ in range(200):\n            pass\n        return y\n"
        "model = Slow(Gated(), False)\ny = model(torch.ones(8))",
        detail="modules",
    )
    assert picture.footer.startswith("351 parameters: 81 trainable, 270 unused (spare).")


STAGES = """
class MBConv(nn.Module):
    def __init__(self, given, width):
        super().__init__()
        self.block = nn.Sequential(nn.Conv1d(given, 16, 1), nn.BatchNorm1d(16), nn.Conv1d(16, width, 1))
    def forward(self, x):
        y = self.block(x)
        return x + y if x.shape == y.shape else y
stages = [nn.Sequential(MBConv(2, 4)), nn.Sequential(MBConv(4, 6), *(MBConv(6, 6) for _ in range(4)))]
model = nn.Sequential(nn.Conv1d(1, 2, 1), *stages, nn.Sequential(MBConv(6, 9)), nn.Conv1d(9, 1, 1))
y = model(torch.ones(2, 1, 3))
"""


def test_the_open_block_has_the_skip_that_most_of_its_class_have():
    picture = drawn(STAGES)
    assert headings(picture).count("BatchNorm1d") == 1
    assert [box.text() for box in picture.boxes if "sign" in box.classes] == ["+"]
    assert caught(STAGES, depth=1, expand="model.1.0") == {"an_open_block_has_the_skip_that_most_have"}


def test_a_container_goes_by_its_own_parts_and_not_by_what_is_in_them():
    picture = drawn(
        "class Mixer(Chain):\n    def forward(self, x):\n        return super().forward(x, None)\n"
        "stage = nn.Sequential(nn.Linear(8, 8), Mixer([Skip(Gated()) for _ in range(3)]))\n"
        "model = nn.Sequential(nn.Linear(3, 8), stage)\ny = model(torch.ones(3))",
        depth=1,
    )
    assert headings(picture) == ["Linear", "Linear, Mixer"]


@pytest.mark.parametrize(
    ("result", "setting"),
    [
        ("x + self.inner(self.norm(x), mask)", "norm, 2 heads + residual"),
        ("self.norm(x + self.inner(x, mask))", "2 heads + residual, norm"),
    ],
)
def test_an_attention_says_where_its_skip_and_its_norm_are(result, setting):
    picture = drawn(
        f"class HeldAttention(Skip):\n    def forward(self, x, mask):\n        return {result}\n"
        "held = HeldAttention(Attend(2))\nheld.heads, model = 2, Net(held)\n"
        "y = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)",
        depth=1,
    )
    assert box_of(picture, "HeldAttention").text("setting") == setting


STATES = """
class Keep(nn.Linear):
    def forward(self, x, state):
        y = super().forward(x + state[self.layer_id]).tanh()
        state[self.layer_id] = y
        return y * 2
model, state = Chain([Keep(4, 4) for _ in range(5)]), torch.zeros(5, 4)
for at, part in enumerate(model.parts):
    part.layer_id = at
y = model(torch.ones(4), state)
"""


def test_a_last_step_does_not_differ_by_what_it_would_have_passed_on():
    code = STATES.replace("x + state[self.layer_id]", "x + state.sum(0)")
    assert box_of(drawn(code, depth=2), f"Keep {TIMES}5").text("detail") == ""


@pytest.mark.parametrize(("read", "tensors"), [("self.layer_id", 1), ("self.layer_id - 1", 2)])
def test_a_slice_of_a_tensor_comes_only_from_a_write_to_that_slice(read, tensors):
    code = STATES.replace("x + state[self.layer_id]", f"x + state[{read}]")
    picture = drawn(code, highlight="parts.0", depth=2)
    (first,) = [box for box in picture.boxes if "highlight" in box.classes]
    assert ["2 tensors" in line.labels for line in picture.out_of(first)] == [tensors == 2]


def test_an_input_that_is_written_in_place_is_still_an_input_with_no_gradient():
    picture = drawn(
        "total, layer = torch.ones(2), nn.Linear(3, 2)\ntotal += layer(torch.ones(3))\ny = total.sin()",
        detail="modules",
    )
    assert [line.is_dashed for line in picture.out_of(box_of(picture, "total"))] == [True]


BRANCHES = """
class Branches(nn.Module):
    def __init__(self, given, width):
        super().__init__()
        self.wide, self.narrow = (nn.Sequential(nn.Linear(given, width), nn.Tanh()) for _ in range(2))
        self.plain = nn.LayerNorm(width) if given == width else None
    def forward(self, x):
        y = self.wide(x) + self.narrow(x)
        return y + self.plain(x) if self.plain else y
body = nn.Sequential(Branches(4, 6), *(Branches(6, 6) for _ in range(4)))
model = nn.Sequential(Branches(2, 4), body, nn.Linear(6, 1))
y = model(torch.ones(2))
"""


def test_the_open_block_has_the_branch_that_most_of_its_class_have():
    picture = drawn(BRANCHES, insets=False)
    assert headings(picture).count("LayerNorm") == 1
    assert headings(picture).count("Branches") == 2
    assert caught(BRANCHES, depth=1, expand="model.0") == {"an_open_block_has_the_parts_that_most_have"}


def test_an_attention_that_goes_on_after_its_skip_is_a_block():
    picture = drawn(
        "class AttentionBlock(Chain):\n    pass\n"
        "model = Net(AttentionBlock([Skip(Attend(2)), Skip(Plain(nn.Linear(8, 8)))]))\n"
        "y = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)",
        depth=1,
    )
    block = box_of(picture, "AttentionBlock")
    assert "attention" not in block.classes
    assert block.text("setting") == f"Skip {TIMES}2"


def test_a_result_that_feeds_two_boxes_ends_a_box_of_its_own():
    picture = drawn(
        "first, left, right = (nn.Linear(2, 2) for _ in range(3))\n"
        "y = left((shared := first(torch.ones(2)).sin().cos()).exp()) * right(shared)",
        detail="modules",
    )
    assert headings(picture)[:3] == ["Linear", "cos(sin(x))", "exp"]


def test_a_class_that_is_made_at_run_time_is_a_module_like_any_other():
    picture = drawn(
        "Made = type('Made', (nn.Linear,), {})\nmodel = nn.Sequential(Made(2, 3), Made(3, 4))\n"
        "y = model(torch.ones(2))",
        depth=1,
    )
    assert headings(picture) == ["Made", "Made"]


@pytest.mark.parametrize(("names", "folded"), [("abcd", []), ("abcdef", [f"(x[:, i:i+2]) {TIMES}6"])])
def test_statements_that_are_merely_alike_do_not_pass_for_one_of_them(names, folded):
    slices = "".join(f"{name} = {'uv'[at % 2]}[:, {at}:{at + 2}]\n" for at, name in enumerate(names))
    picture = drawn(
        "first, second, x = nn.Linear(2, 8), nn.Linear(2, 8), torch.ones(1, 2)\nu, v = first(x), second(x)\n"
        f"{slices}y = torch.cat([{', '.join(names)}])",
        detail="modules",
    )
    assert [heading for heading in headings(picture) if TIMES in heading] == folded


def test_an_assignment_inside_a_formula_is_in_brackets():
    picture = drawn(
        "layer, x = nn.Linear(2, 2), torch.rand(2)\nh, table = layer(x), torch.zeros(3, 2)\n"
        "y = table.__setitem__(0, h) or table.sin()",
        depth=1,
    )
    assert "sin((table[0] ← h))" in picture.boxes[1].text()


TWO_STACKS = """
class AbsolutePositionEmbedding(nn.Embedding):
    def forward(self, tokens):
        return super().forward(torch.arange(tokens.shape[1]))
class Stack(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.word_table, self.position_table = nn.Embedding(30, 8), AbsolutePositionEmbedding(9, 8)
        self.norm = nn.LayerNorm(8)
        self.blocks = nn.ModuleList(kind(8, 2, 12, batch_first=True) for _ in range(4))
    def forward(self, tokens, *context):
        h = self.norm(self.word_table(tokens) + self.position_table(tokens))
        for block in self.blocks:
            h = block(h, *context)
        return h
reader, writer, head = Stack(nn.TransformerEncoderLayer), Stack(nn.TransformerDecoderLayer), nn.Linear(8, 30)
writer.word_table.weight = head.weight = reader.word_table.weight
source, target = torch.randint(30, (1, 6)), torch.randint(30, (1, 4))
loss = F.cross_entropy(head(writer(target, reader(source)))[0], target[0])
"""


def test_the_inset_of_one_stack_does_not_take_the_letter_from_the_layers_of_another():
    svg, run = drawn_and_witnessed(function_of(TWO_STACKS, "stacks"))
    assert verdict_on(svg, run).false == []
    names = [inset.name for inset in Figure(svg, run).insets]
    assert sorted(names) == ["Stack", "TransformerDecoderLayer", "TransformerEncoderLayer"]


WIDE = """
class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = (Chain([Skip(Attend(2)) for _ in range(6)]) for _ in range(2))
        self.levels = nn.ModuleDict({name: nn.Linear(8, size) for size, name in enumerate("abcdefgh", 1)})
        self.merge = nn.Linear(36, 8)
    def forward(self, x, mask):
        x = self.before(x, mask)
        return self.after(self.merge(torch.cat([level(x) for level in self.levels.values()], -1)), mask)
model = Pyramid()
y = model(torch.rand(2, 6, 8), torch.rand(2, 6) < 0.3)
"""


def test_small_parts_that_are_too_many_side_by_side_share_a_box():
    svg, run = drawn_and_witnessed(function_of(PARTS + WIDE, "wide"))
    assert verdict_on(svg, run).false == []
    picture = Figure(svg, run).overview
    assert max(box.extent[2] for box in picture.boxes) <= 760
    texts = " ".join(part.text() for part in (*picture.boxes, *picture.outlines))
    assert "before" in texts
    assert "after" in texts
