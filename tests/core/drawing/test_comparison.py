import pytest
from bs4 import BeautifulSoup

from batches import block, run, run_cases
from gradviz_core.graph import serialize
from gradviz_core.picture.model import unpack
from gradviz_core.picture.page import PAGE

LEAVES = "w, v = torch.ones(3, requires_grad=True), torch.ones(3, requires_grad=True)\n"
BLOCKS = """
import copy
from torch.utils.checkpoint import checkpoint
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.fc, self.act = nn.LayerNorm(8), nn.Linear(8, 8), nn.GELU()
    def forward(self, x):
        return x + self.act(self.fc(self.norm(x)))
class LoRA(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base, self.down, self.up = base, nn.Linear(8, 2, bias=False), nn.Linear(2, 8, bias=False)
    def forward(self, x):
        return self.base(x) + self.up(self.down(x))
net = nn.Sequential(nn.Linear(4, 8), *[Block() for _ in range(12)], nn.Linear(8, 2))
other, x = copy.deepcopy(net), torch.ones(5, 4)
"""
BOTH = {"compare": "net(x), other(x)"}
DETACH = LEAVES + "plain = (w.exp() * v.sin()).sum()\nstopped = (w.exp() * v.sin().detach()).sum()"
CASES = {
    "detach": (DETACH, {"compare": "plain, stopped", "hide": "AccumulateGrad", "notes": "v: Only here"}),
    "edge": (LEAVES + "y = w.exp()", {"compare": "y * y, y * y.detach()", "show-grads": ""}),
    "three": (LEAVES, {"compare": "{'<a>': w.exp(), 'b': w.sin().exp(), 'c': w.sin().exp()}"}),
    "classic": (LEAVES, {"compare": "w.sin().cos() * v, w.sin().erf().cos() * v", "theme": "classic"}),
    "equal": (BLOCKS, BOTH),
    "wrapped": (
        BLOCKS + "net = other = nn.Sequential(net[0], net[1:-1], net[-1])",
        {**BOTH, "detail": "modules", "depth": "2"},
    ),
    "deep": (BLOCKS + "other[7].act = nn.Sequential(nn.GELU(), nn.Dropout())", BOTH),
    "too deep": (
        BLOCKS + "x, net, other = torch.ones(5, 8), Block(), nn.Sequential(Block(), nn.Softmax(0))\n"
        "for _ in range(16):\n"
        "    net, other = (nn.Sequential(Block(), one, nn.Tanh()) for one in (net, other))",
        BOTH,
    ),
    "lora": (BLOCKS + "other.requires_grad_(False)\nfor one in other[1:-1]: one.fc = LoRA(one.fc)", BOTH),
    "unnamed": (
        "from collections import OrderedDict as Named\n"
        "def run(names):\n"
        "    return nn.Sequential(Named((name, nn.Linear(2, 2)) for name in names))(torch.ones(1, 2))",
        {"compare": "run('acd'), run('abcd')", "detail": "modules"},
    ),
    "wider": (BLOCKS + "other[-1] = nn.Linear(8, 3)", BOTH),
    "checkpoint": (
        BLOCKS + "net = net[:3]",
        {"compare": "net(x), checkpoint(net, x, use_reentrant=False)", "show-memory": ""},
    ),
    "fused": (
        "import torch.nn.functional as F\nz, t = torch.ones(4, requires_grad=True), torch.ones(4)",
        {"compare": "F.binary_cross_entropy(z.sigmoid(), t), F.binary_cross_entropy_with_logits(z, t)"},
    ),
    "heads": (
        "a, b = (nn.TransformerEncoderLayer(16, heads, 32) for heads in (2, 8))\nx = torch.ones(5, 1, 16)",
        {"compare": "{'Few': a(x), 'Many': b(x)}"},
    ),
    "tied": (
        "a, b = (nn.Sequential(nn.Embedding(9, 4), nn.Tanh(), nn.Linear(4, 9, bias=False)) for _ in 'ab')\n"
        "b[2].weight, x = b[0].weight, torch.tensor([1])",
        {"compare": "a(x), b(x)", "detail": "modules"},
    ),
    "longer stages": (
        BLOCKS + "def stages(blocks):\n"
        "    def block(width, out):\n"
        "        return nn.Sequential(nn.Linear(width, out), nn.Tanh(), nn.Linear(out, out))\n"
        "    return nn.Sequential(*(\n"
        "        nn.Sequential(block(n, 2 * n), *(block(2 * n, 2 * n) for _ in range(blocks)))\n"
        "        for n in (4, 8, 16)\n"
        "    ))\n"
        "net, other = stages(1), stages(2)",
        BOTH,
    ),
    "order": (LEAVES, {"compare": "w - v, v - w"}),
    "numbers": (LEAVES, {"compare": "w * 2, w * 3, w * 2.5"}),
    "values": (
        LEAVES + "a, b = (w + torch.ones(3) * n for n in (1, 2))",
        {"compare": "a, b", "show-values": ""},
    ),
    "gradients": (
        LEAVES + "a, b = (v.sin() + w * torch.full((3,), n) for n in (1., 2.))",
        {"compare": "a, b", "show-grads": ""},
    ),
    "memory": (
        "net = nn.Sequential(nn.Linear(8, 8), nn.Tanh())\nx = torch.ones(20, 8)",
        {"compare": "net(x[:2]), net(x[:2].clone())", "show-memory": "", "detail": "modules"},
    ),
    "flags": (
        LEAVES + "a, b = w.exp(), w.exp()\nb.retain_grad()",
        {"compare": "a.sum(), b.sum()", "show-flags": ""},
    ),
    "names": (BLOCKS + "y = x.clone()", {"compare": "net(x), other(y)"}),
    "whole model": (BLOCKS + "net.rate, other.rate = 0.1, 0.2", BOTH),
    "frozen inside": (
        "a, b = (nn.Sequential(nn.Conv1d(1, 1, 3, 1, n, n)).requires_grad_(False) for n in (1, 2))\n"
        "w, x = torch.ones(5, requires_grad=True), torch.ones(1, 5)",
        {"compare": "{'A': a(x) * w, 'B': b(x) * w}"},
    ),
    "claims": (DETACH, {"compare": "plain, stopped", "expect": "w, plain: v, stopped: not v"}),
    "false": (DETACH, {"compare": "plain, stopped", "expect": "v, stoped: w"}),
    "one": (DETACH, {"compare": "plain"}),
    "four": (DETACH, {"compare": "plain, plain, plain, plain"}),
    "no tensor": (DETACH, {"compare": "plain, 'stopped'"}),
    "and output": (DETACH, {"compare": "plain, stopped", "output": "plain"}),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("compare"), CASES)


def panels(result):
    assert (result.problem, result.warning) == (None, "")
    return [BeautifulSoup(panel.svg, "html.parser") for panel in result.picture.panels]


def titles(result, selector):
    return [sorted(box.find("text").get_text() for box in panel.select(selector)) for panel in panels(result)]


def heights(panel):
    boxes = panel.select(".gradviz-node:not(.gradviz-only, .gradviz-input)")
    faces = [box.select("rect")[-1] for box in boxes]
    return sorted(int(face["y"]) + int(face["height"]) / 2 for face in faces)


def test_detach(results):
    result = results["detach"]
    assert titles(result, ".gradviz-only") == [["SinBackward0", "v"], []]
    assert titles(result, ".gradviz-differs") == [[], []]
    assert "gradient stops here" in panels(result)[1].get_text()
    assert result.picture.message == "Only in plain: v and SinBackward0. Hidden: AccumulateGrad."
    assert [panel.title for panel in result.picture.panels] == ["plain", "stopped"]


def test_an_edge_alone_can_be_the_difference(results):
    result = results["edge"]
    assert [len(panel.select(".gradviz-edge-only")) for panel in panels(result)] == [1, 0]
    assert result.picture.message.startswith("Only in y * y: an edge from ExpBackward0 to MulBackward0.")
    totals = [panel.select_one(".gradviz-leaf .gradviz-grad").get_text() for panel in panels(result)]
    assert totals == ["grad [14.78, 14.78, 14.78]", "grad [7.389, 7.389, 7.389]"]


def test_gradients_are_the_same_without_fork(results, tmp_path):
    body, options = CASES["edge"]
    (spawned,) = run(
        tmp_path, [block(tmp_path, body, **options)], pictures=False, start_method="spawn"
    ).results
    assert [node.step for node in spawned.graph.nodes if node.name == "AccumulateGrad"] == [2]
    assert spawned.graph == results["edge"].graph


def test_the_classic_theme_marks_the_same_box(results):
    assert titles(results["classic"], ".gradviz-only, .gradviz-differs") == [[], ["ErfBackward0"]]


def test_equal_models_have_no_mark(results):
    assert titles(results["equal"], ".gradviz-only, .gradviz-differs") == [[], []]
    assert results["equal"].picture.message.startswith("No difference")


def test_a_module_around_one_box_is_open_in_both(results):
    one, other = (
        [box.get_text() for box in panel.select(".gradviz-node")] for panel in panels(results["wrapped"])
    )
    assert one[:-1] == other[:-1]


def test_a_deep_difference_opens_its_fold_in_both(results):
    result = results["deep"]
    assert titles(result, ".gradviz-only, .gradviz-differs") == [[], ["Dropout"]]
    plain, other = titles(result, ".gradviz-node:not(.gradviz-only)")
    assert plain == other


def test_a_difference_is_opened_even_if_that_does_not_fit(results):
    assert titles(results["too deep"], ".gradviz-only") == [[], ["Softmax"]]
    assert int(panels(results["too deep"])[1].svg["height"]) > PAGE.tallest


def test_lora(results):
    result = results["lora"]
    assert titles(result, ".gradviz-only") == [[], ["+", "Linear", "Linear"]]
    assert "Frozen or cut off in other(x): Linear" in result.picture.message
    assert all("\u00d712" in panel.get_text() for panel in panels(result))


def test_layers_are_matched_by_name_in_a_model_that_has_no_variable(results):
    assert results["unnamed"].picture.message.startswith("Only in run('abcd'): b (Linear).")


def test_another_shape_marks_only_where_it_is(results):
    assert titles(results["wider"], ".gradviz-differs, .gradviz-only") == [["Linear", "output"]] * 2


@pytest.mark.parametrize(
    ("name", "boxes", "sentence"),
    [
        (
            "heads",
            [["MultiheadAttention"]] * 2,
            "num_heads differs at self_attn (MultiheadAttention): 2 in Few; 8 in Many.",
        ),
        ("tied", [[], ["Embedding", "Linear"]], "Sharing weights in b(x): Embedding and Linear."),
        ("order", [["SubBackward0"]] * 2, "The order of arguments differs at SubBackward0."),
        (
            "numbers",
            [[number, "MulBackward0"] for number in ("2", "3", "2.5")],
            "A number differs at MulBackward0: 2 in w * 2; 3 in w * 3; 2.5 in w * 2.5.",
        ),
        ("values", [["AddBackward0", "a"], ["AddBackward0", "b"]], "Values differ at AddBackward0, a and b."),
        ("gradients", [["MulBackward0", "w"]] * 2, "Values differ at MulBackward0. Gradients differ at w."),
        ("memory", [["Linear"]] * 2, "Memory differs at Linear."),
        ("flags", [["ExpBackward0"]] * 2, "Flags differ at ExpBackward0."),
        ("names", [["x"], ["y"]], "Names differ at x and y."),
        ("whole model", [[], []], "rate differs at Sequential: 0.1 in net(x); 0.2 in other(x)."),
        ("frozen inside", [["a · Sequential"], ["b · Sequential"]], ": (1,) in A; (2,) in B."),
    ],
)
def test_each_kind_of_fact_is_marked_and_named(results, name, boxes, sentence):
    assert titles(results[name], ".gradviz-only, .gradviz-differs") == boxes
    assert sentence in results[name].picture.message


def test_stages_that_are_only_longer_differ_in_nothing_else(results):
    result = results["longer stages"]
    assert titles(result, ".gradviz-only, .gradviz-differs")[0] == []
    assert result.picture.message.startswith("Only in other(x):")
    assert "differ" not in result.picture.message


def test_a_tooltip_has_each_setting_that_differs(results):
    for panel in panels(results["heads"]):
        rows = panel.select_one(".gradviz-differs title").text.splitlines()
        assert rows[-2:] == ["num_heads: 2 in Few; 8 in Many", "head_dim: 8 in Few; 2 in Many"]


def test_each_panel_has_its_own_memory(results):
    plain, checked = (panel.footer for panel in results["checkpoint"].picture.panels)
    assert plain.startswith("Kept for backward: 1.09 KiB")
    assert checked.startswith("Kept for backward: 80 B")
    assert "Saved tensors differ at" in results["checkpoint"].picture.message


def test_a_fused_loss(results):
    assert titles(results["fused"], ".gradviz-only") == [
        ["BinaryCrossEntropyBackward0", "SigmoidBackward0"],
        ["BinaryCrossEntropyWithLogitsBackward0"],
    ]


@pytest.mark.parametrize("name", ["detach", "edge", "three", "equal", "deep", "lora", "checkpoint", "fused"])
def test_what_is_shared_is_level(results, name):
    first, *others = panels(results[name])
    for other in others:
        assert other.svg["height"] == first.svg["height"]
        assert heights(other) == pytest.approx(heights(first), abs=1.5)


def test_it_survives_being_stored(results):
    result = results["three"]
    assert unpack(result.picture.pack()) == result.picture
    assert serialize.loads(serialize.dumps(result.graph)) == result.graph
    assert [panel.title for panel in result.graph.panels] == ["<a>", "b", "c"]


def test_a_claim_is_about_every_panel_or_the_one_that_it_names(results):
    assert results["claims"].problem is None
    first, second = results["false"].problem.message.split("\n")
    assert first.startswith('In stopped: The claim "v" is false')
    assert (
        second
        == 'The claim "stoped: w" is about "stoped", which is no panel. The panels are: plain, stopped.'
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("one", "got one value, of type Tensor"),
        ("four", "two or three graphs, and got 4"),
        ("no tensor", """Give "compare" an expression for such a tensor in place of 'stopped'"""),
        ("and output", '"output" and "compare" both say what to draw'),
    ],
)
def test_mistakes(results, name, words):
    assert words in results[name].problem.message


def test_a_block_of_a_context_needs_no_code_of_its_own(tmp_path):
    blocks = [block(tmp_path, DETACH, context="a"), block(tmp_path, context="a", compare="plain, stopped")]
    assert [panel.title for panel in run(tmp_path, blocks).results[1].graph.panels] == ["plain", "stopped"]
