"""What a model picture says with no options, and where things stand in it."""

import pytest

from batches import picture, run_cases
from geometry import box, corners, edges, extent, faults, middle, rows, words
from sites import labels, names

TIMES, DASH = "\N{MULTIPLICATION SIGN}", "\N{EN DASH}"
PARTS = """
import torch.nn.functional as F
def module(name, forward, **parts):
    made = type(name, (nn.Module,), {"forward": forward})()
    for key, part in parts.items():
        setattr(made, key, nn.ModuleList(part) if isinstance(part, list) else part)
    return made
def residual(width=6):
    parts = {"norm": nn.LayerNorm(width), "fc": nn.Linear(width, width)}
    return module("Residual", lambda s, x: x + s.fc(s.norm(x)), **parts)
def stack(count, width=6):
    return nn.Sequential(*[residual(width) for _ in range(count)])
"""
CASES = {
    "settings": """
net = nn.Sequential(nn.Conv2d(1, 4, 7, stride=3), nn.GroupNorm(2, 4), nn.GELU(), nn.Dropout2d(),
                    nn.Conv2d(4, 6, 3, dilation=2), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(54, 3))
scores = net(torch.ones(2, 1, 37, 37))
""",
    "inputs": """
def read(s, words, memory, hidden):
    x = s.embed(words)
    for attend in s.attends:
        x = x + attend(x, memory, memory, key_padding_mask=hidden)[0]
    return x
attends = [nn.MultiheadAttention(6, 3) for _ in range(5)]
net = module("Reader", read, embed=nn.Embedding(11, 6), attends=attends)
net(torch.arange(4), torch.ones(9, 6), torch.zeros(9, dtype=torch.bool))
""",
    "scaled input": (
        'module("Net", lambda s, photo: s.fc(photo / 255), fc=nn.Linear(3, 2))(torch.ones(3))',
        {"detail": "modules"},
    ),
    "functions": """
def attend(s, x):
    heads = [part(x).tensor_split(1)[0].view(1, 4, 3, 2).swapdims(1, 2) for part in (s.q, s.k, s.v)]
    return F.normalize(F.scaled_dot_product_attention(*heads).flatten(1))
net = module("Net", attend, q=nn.Linear(6, 6), k=nn.Linear(6, 6), v=nn.Linear(6, 6))
loss = F.cross_entropy(net(torch.ones(4, 6)), torch.zeros(1, dtype=torch.long))
""",
    "terms": """
actor, critic, state = nn.Linear(5, 3), nn.Linear(5, 1), torch.ones(2, 5)
logits, value = actor(state), critic(state)
policy_loss = -(logits.log_softmax(1)[:, 0] * 2).mean()
value_loss = (value - 1).pow(2).mean()
entropy = -(logits.softmax(1) * logits).sum()
loss = policy_loss + value_loss + entropy
""",
    "first needs no gradient": """
nn.TransformerEncoder(nn.TransformerEncoderLayer(6, 2, 8), 5)(torch.ones(3, 1, 6))
""",
    "every fourth": """
def layer(is_scaled):
    return module("Layer", lambda s, x: x + (s.fc(x) * 2 if is_scaled else s.fc(x)), fc=nn.Linear(3, 3))
nn.Sequential(*[layer(n % 4 == 3) for n in range(14)])(torch.ones(3))
""",
    "experts": """
def mix(s, x):
    weights = s.router(x).softmax(-1)
    return x + sum(s.experts[n](x) * weights[n] for n in (0, 2, 3, 5))
def layer():
    experts = [nn.Sequential(nn.Linear(4, 5), nn.SiLU(), nn.Linear(5, 4)) for _ in range(7)]
    return module("Mixture", mix, router=nn.Linear(4, 7), experts=experts)
nn.Sequential(*[layer() for _ in range(3)])(torch.ones(4))
""",
    "towers": """
def tower(count):
    return module("Tower", lambda s, x: s.norm(s.body(s.stem(x))), stem=nn.Linear(2, 6), body=stack(count),
                  norm=nn.LayerNorm(6))
net = module("Pair", lambda s, sound, video: s.ear(sound) @ s.eye(video), ear=tower(4), eye=tower(9))
net(torch.ones(2), torch.ones(2))
""",
    "wrapped tower": """
def tall(name):
    def run(s, x):
        for part in s.parts:
            x = x + part(x)
        return x
    kinds = nn.LayerNorm, nn.RMSNorm, nn.PReLU, nn.BatchNorm1d, lambda n: nn.Linear(n, n)
    return module(name, run, parts=[*(kind(6) for kind in kinds), nn.Tanh(), nn.GELU()])
def tower(name, count):
    body = nn.Sequential(*[tall(f"{name}Layer") for _ in range(count)])
    return module(name, lambda s, x: s.body(s.stem(x)), stem=nn.Linear(6, 6), body=body)
decoder = module("Headed", lambda s, x: s.head(s.tower(x)), tower=tower("Decoder", 9), head=nn.Linear(6, 2))
net = module("Pair", lambda s, x: s.decoder(s.encoder(x)), encoder=tower("Encoder", 7), decoder=decoder)
net(torch.ones(2, 6))
""",
    "two heads": """
def head(width):
    return module("Head", lambda s, x: s.b(s.a(x)), a=nn.Sequential(nn.Linear(6, 5), nn.ReLU()),
                  b=nn.Linear(5, width))
def detect(s, x):
    x = s.body(s.stem(x))
    return s.kinds(x), s.places(x)
first = nn.Sequential(nn.Linear(2, 4), nn.Tanh())
stem = module("Stem", lambda s, x: s.b(s.a(x)) * 2, a=first, b=nn.Linear(4, 6))
module("Detector", detect, stem=stem, body=stack(6), kinds=head(3), places=head(4))(torch.ones(2))
""",
    "embedded inputs": """
def denoise(s, noisy_latents, text_embeddings, pooled_projection, style_reference, camera_position):
    given = noisy_latents, text_embeddings, pooled_projection, style_reference, camera_position
    return s.mixer(*[embed(one) for embed, one in zip(s.input_embedders, given)])
mixer = module("MultimodalAttention", lambda s, *parts: s.fc(torch.cat(parts)), fc=nn.Linear(20, 2))
embedders = [nn.Linear(2 + n, 2 + n) for n in range(5)]
net = module("Denoiser", denoise, input_embedders=embedders, mixer=mixer)
net(*[torch.ones(2 + n) for n in range(5)])
""",
    "nearly all trained": """
frozen = nn.LayerNorm(6).requires_grad_(False)
net = nn.Sequential(frozen, nn.Linear(6, 20_000), nn.Linear(20_000, 6), stack(3))
net(torch.ones(6))
""",
    "stages": """
def stage(a, b, count):
    return module("Stage", lambda s, x: s.blocks(s.widen(x)), widen=nn.Linear(a, b), blocks=stack(count, b))
nn.Sequential(stage(2, 3, 2), stage(3, 4, 5), stage(4, 5, 11), stage(5, 6, 3))(torch.ones(2))
""",
    "twice": """
branch = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 5))
anchor, other = torch.ones(2), torch.zeros(2)
gap = torch.dist(branch(anchor), branch(other))
""",
    "adapters": """
def adapted():
    return module("Adapted", lambda s, x: s.dense(x) + s.up(s.down(x)),
                  dense=nn.Linear(6, 6).requires_grad_(False),
                  down=nn.Linear(6, 1, bias=False), up=nn.Linear(1, 6, bias=False))
net = nn.Sequential()
net.trunk, net.tuned = nn.Linear(3, 6).requires_grad_(False), nn.Sequential(*[adapted() for _ in range(5)])
net(torch.ones(3))
""",
    "u": """
def level(a, b):
    return module("Level", lambda s, x, step, *skip: (s.fc(torch.cat([x, *skip])) * step).tanh(),
                  fc=nn.Linear(a, b))
def denoise(s, x, time):
    step, kept = s.clock(time), []
    for down in s.downs:
        kept.append(x := down(x, step))
    x = s.bottom(x, step)
    for up in s.ups:
        x = up(x, step, kept.pop())
    return x
net = module("U", denoise, clock=nn.Linear(1, 1), downs=[level(2, 3), level(3, 5), level(5, 7)],
             bottom=level(7, 7), ups=[level(14, 5), level(10, 3), level(6, 2)])
net(torch.ones(2), torch.ones(1))
""",
    "inner steps": """
net, x = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)), torch.ones(2)
fast = dict(net.named_parameters())
for _ in range(4):
    error = torch.func.functional_call(net, fast, x).square().sum()
    slopes = torch.autograd.grad(error, list(fast.values()), create_graph=True)
    fast = {name: fast[name] - slope for name, slope in zip(fast, slopes)}
outer = torch.func.functional_call(net, fast, x).abs().sum()
""",
    "loop": """
w = state = torch.ones(2, requires_grad=True)
for _ in range(40):
    state = (w * state).tanh()
""",
    "running sum": """
def run(s, x):
    total = 0
    for layer in s.layers:
        x = layer(x)
        total = total + x.sum()
    return total
module("Net", run, layers=[nn.Linear(2, 2) for _ in range(6)])(torch.ones(2))
""",
    "one line": (
        """
x = nn.Linear(2, 2)(torch.ones(2))
early = x.sin() * 2; late = early.cos() * 3
nn.Linear(2, 1)(late)
""",
        {"detail": "modules"},
    ),
    "borrowed": """
net = module("Net", lambda s: s.body(s.norm(s.slots.weight)), slots=nn.Embedding(5, 6), norm=nn.LayerNorm(6),
             body=stack(4))
net()
""",
    "view": "nn.Sequential(stack(7), nn.Linear(6, 2))(torch.ones(1, 3, 6))",
    "checkpoint": """
from torch.utils.checkpoint import checkpoint
x, blocks = torch.ones(6, requires_grad=True), stack(5)
for one in blocks:
    x = checkpoint(one, x, use_reentrant=True)
x
""",
    "wrapped": """
def rotate(x):
    return x.cos() + x.sin()
def as_module(function):
    return module("Func", lambda s, *args: function(*args))
wrapper = [as_module(rotate)]
module("Net", lambda s, x: wrapper[0](s.body(x)), body=stack(4))(torch.ones(6))
""",
    "transposed branch": """
def mix(s, x):
    x = s.widen(x)
    return s.body(x + s.conv(x.transpose(1, 2)).transpose(1, 2))
module("Net", mix, widen=nn.Linear(2, 6), conv=nn.Conv1d(6, 6, 1), body=stack(4))(torch.ones(1, 5, 2))
""",
    "tied namesakes": """
def half():
    return module("Half", lambda s, ids: s.body(s.embed(ids)), embed=nn.Embedding(9, 6), body=stack(3))
net = module("Net", lambda s, a, b: s.encoder(a) * s.decoder(b), encoder=half(), decoder=half())
net.decoder.embed.weight = net.encoder.embed.weight
net(torch.arange(2), torch.arange(2))
""",
    "vague name": """
layer, head = nn.TransformerEncoderLayer(6, 2, 8), nn.Linear(6, 2)
head(layer(nn.Embedding(9, 6)(torch.arange(3))))
""",
    "many inputs": """
def read(s, words, kinds, places, mask):
    return s.body(s.embed(words) + s.embed(kinds) + s.embed(places)) * mask[:, None]
net = module("Reader", read, embed=nn.Embedding(9, 6), body=stack(4))
def encode(count):
    batch = {name: torch.arange(count) for name in ("words", "kinds", "places", "mask")}
    return net(**batch).masked_fill(~batch["mask"].bool()[:, None], 0).sum(0)
score = encode(3) @ encode(5)
""",
    "plain list": (
        """
def run(s, x):
    for each in s.parts:
        x = each(x)
    return x
module("Net", run, parts=(nn.Linear(2, 3), nn.Linear(3, 4)))(torch.ones(2))
""",
        {"detail": "modules"},
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    pairs = {name: case if isinstance(case, tuple) else (case, {}) for name, case in CASES.items()}
    cases = {name: (PARTS + code, options) for name, (code, options) in pairs.items()}
    return run_cases(tmp_path_factory.mktemp("models"), cases)


@pytest.fixture(scope="module")
def pictures(results):
    return {name: picture(result) for name, result in results.items()}


@pytest.mark.parametrize("case", CASES)
def test_it_fits_the_column_with_forward_names_and_nothing_overlaps(pictures, case):
    svg = pictures[case]
    assert "gradviz-model" in svg.svg["class"]
    assert faults(svg) == []
    assert int(svg.svg["width"]) <= 760
    assert "Backward" not in words(svg)


def test_a_layer_gives_its_class_and_settings_and_has_the_colour_of_its_kind(pictures, results):
    svg = pictures["settings"]
    assert rows(svg) == [
        "input (2, 1, 37, 37)",
        f"Conv2d 7{TIMES}7 /3, 1→4",
        "GroupNorm",
        "GELU",
        f"Conv2d 3{TIMES}3, dilation 2, 4→6",
        f"AvgPool2d 2{TIMES}2",
        "Linear 54→3",
        "scores (2, 3)",
    ]
    kinds = {"norm": "GroupNorm", "activation": "GELU", "pool": "AvgPool2d", "linear": "Linear"}
    assert {kind: names(svg, kind)[0] for kind in kinds} == kinds
    assert len({extent(one)[::2] for one in svg.select(".gradviz-module")}) == 1
    assert results["settings"].picture.footer == "595 parameters, all trained. Left out: reshapes, dropout."


def test_inputs_go_by_the_names_of_arguments(pictures):
    svg = pictures["inputs"]
    assert labels(svg, "input") == [["hidden", "(9,)"], ["memory", "(9, 6)"], ["words", "(4,)"]]
    assert ("memory", "MultiheadAttention", "") in edges(svg, "edge-input")
    assert box(svg, f"{TIMES}5")
    assert names(pictures["scaled input"], "input") == ["photo"]


def test_functions_get_a_box_and_reshapes_none(pictures):
    assert names(pictures["functions"], "op") == [
        "cross_entropy",
        "normalize",
        "scaled_dot_product_attention",
    ]
    assert names(pictures["functions"], "module") == ["Linear"] * 3


def test_loose_operations_take_the_name_of_their_statement(pictures):
    assert {"policy_loss", "value_loss", "entropy"} <= set(names(pictures["terms"], "module"))
    assert labels(pictures["terms"], "output") == [["loss", "scalar"]]


def test_steps_are_one_repeat_though_their_nodes_differ(pictures):
    assert f"layers.0{DASH}4" in words(box(pictures["first needs no gradient"], f"{TIMES}5"))
    assert box(pictures["every fourth"], f"{TIMES}14", "every fourth differs")
    assert box(pictures["view"], f"{TIMES}7")
    assert len(labels(pictures["view"], "output")) == 1


def test_a_stack_has_no_arrow_back_and_its_skip_ends_in_a_sign(pictures):
    svg = pictures["view"]
    assert not svg.select(".gradviz-edge-loop")
    sign = extent(box(svg, "+"))
    (skip,) = (way for way in map(corners, svg.select(".gradviz-edge")) if len(way) > 3)
    assert skip[-1] == (sign[0], (sign[1] + sign[3]) / 2)


def test_experts_stand_side_by_side(pictures):
    svg = pictures["experts"]
    assert box(svg, f"{TIMES}3", "378 params each")
    assert f"{TIMES}7, 4 ran" in words(svg)
    assert not svg.select(".gradviz-edge-loop")


def test_towers_stand_side_by_side_at_one_level(pictures):
    ear, eye = (extent(box(pictures["towers"], f"{TIMES}{count}")) for count in (4, 9))
    assert ear[2] < eye[0]
    assert ear[1::2] == eye[1::2]


def test_a_tower_in_one_more_wrapper_is_opened_as_far_as_its_peer(pictures):
    shut = [lines[0] for lines in labels(pictures["wrapped tower"], "module") if TIMES in lines[0]]
    assert sorted(shut) == [f"DecoderLayer {TIMES}9", f"EncoderLayer {TIMES}7"]


def test_twin_heads_are_opened_together(pictures):
    outlines = [row.split()[0] for row in rows(pictures["two heads"], "cluster")]
    assert {"kinds", "places"} <= set(outlines)


def test_inputs_that_do_not_fit_in_one_row_stand_above_each_other(pictures):
    svg = pictures["embedded inputs"]
    assert len(labels(svg, "input")) == 5
    assert len({middle(one)[1] for one in svg.select(".gradviz-input")}) > 1


def test_a_few_frozen_parameters_are_not_rounded_away(results):
    footer = results["nearly all trained"].picture.footer
    assert footer.startswith("260,168 of 260,180 parameters are trained.")


def test_every_depth_can_be_read(pictures):
    assert all(f"{TIMES}{count}" in words(pictures["stages"]).split() for count in (2, 5, 11, 3))


def test_a_second_call_is_marked_once(pictures, results):
    svg = pictures["twice"]
    assert rows(svg, "cluster") == ["branch 50 params", "branch same weights"]
    assert words(svg).count("same weights") == 1
    assert results["twice"].picture.footer == "50 parameters, all trained."


def test_frozen_parts_are_hatched_and_counted(pictures, results):
    svg = pictures["adapters"]
    assert [lines[-1] for lines in labels(svg, "frozen")] == ["trunk", "dense"]
    assert all(one.select(".gradviz-hatch") for one in svg.select(".gradviz-frozen"))
    assert box(svg, f"{TIMES}5", "12 of 54 trained")
    assert results["adapters"].picture.footer.startswith("60 of 294 parameters are trained.")


def test_nested_skips_make_a_u_and_a_busy_tensor_gets_tags(pictures):
    svg = pictures["u"]
    for down, up in ((0, 2), (1, 1), (2, 0)):
        left, right = middle(box(svg, f"downs.{down}")), middle(box(svg, f"ups.{up}"))
        assert (left[0] < right[0], left[1]) == (True, right[1])
    assert names(svg, "duplicate") == ["clock"] * 8


def test_a_recurrence_keeps_its_arrow_back(pictures):
    svg = pictures["inner steps"]
    assert box(svg, f"{TIMES}4")
    assert [tail for tail, *_ in edges(svg, "edge-loop")] == ["fast"]
    assert names(svg, "node.gradviz-derived") == ["slopes"]


def test_the_step_that_gives_the_output_belongs_to_its_loop(pictures):
    assert f"{TIMES}40" in words(pictures["loop"])


def test_an_arrow_back_in_a_stack_says_that_it_is_no_recurrence(pictures):
    assert {label for *_, label in edges(pictures["running sum"], "edge-loop")} == {"to next step"}


def test_statements_on_one_line_do_not_take_each_others_names(pictures):
    assert "sin, mul, cos" in words(pictures["one line"])
    assert "early" not in words(pictures["one line"])


def test_a_borrowed_weight_is_seen_to_feed_its_user(pictures):
    assert ("slots.weight", "LayerNorm", "") in edges(pictures["borrowed"])
    assert box(pictures["borrowed"], "LayerNorm", "12 params")


def test_a_checkpoint_is_marked_and_shows_its_module(pictures):
    assert box(pictures["checkpoint"], f"{TIMES}5", "checkpoint")
    assert names(pictures["checkpoint"], "module") == ["LayerNorm", "Linear"]


def test_a_shape_that_only_one_branch_has_stands_after_the_fork(pictures):
    svg = pictures["transposed branch"]
    fork = min(way[0][1] for way in map(corners, svg.select(".gradviz-edge")) if len(way) > 3)
    assert "(1, 6, 5)" not in [one.text for one in svg.select(".gradviz-edge text") if int(one["y"]) < fork]
    assert "(1, 5, 6)" in words(svg)


def test_a_weight_is_not_tied_to_its_own_name(pictures):
    assert "tied to encoder.embed" in words(pictures["tied namesakes"])


def test_an_outline_with_a_vague_name_gives_its_class(pictures):
    assert "TransformerEncoderLayer" in words(pictures["vague name"])


def test_a_crowd_of_inputs_shares_boxes(pictures):
    svg = pictures["many inputs"]
    assert sorted(labels(svg, "input")) == [
        ["mask", "(3,)"],
        ["mask", "(5,)"],
        ["words", "kinds", "places", "(3,)"],
        ["words", "kinds", "places", "(5,)"],
    ]
    assert sum(tail == "mask" and "masked_fill" in head for tail, head, _ in edges(svg)) == 2
    assert rows(svg, "cluster")[-1] == "encode same weights"


def test_a_wrapped_function_goes_by_its_own_name(pictures):
    assert "rotate" in words(pictures["wrapped"])
    assert "Func" not in words(pictures["wrapped"])


def test_layers_of_a_plain_list_are_not_named_after_the_loop(pictures):
    assert labels(pictures["plain list"], "module") == [["Linear", "2→3"], ["Linear", "3→4"]]
