"""The one call that the figure of a documented object shows: its example's, or one from given arguments."""

import re
import socket

import pytest
import torch

from batches import figures_of, picture
from gradviz_core.config.settings import read_settings
from gradviz_core.output.examples import example_report, outcome_of, untaken_arguments
from sites import labels, names

EXAMPLES = '''
import torch
from torch import nn

seen = []


def remember(x):
    """>>> remember(torch.ones(2))"""
    seen.append(x)
    return torch.cat(seen)


def double_(x):
    """>>> double_(torch.ones(2))"""
    x *= 2
    return x


def project(x):
    """
    >>> with torch.autocast("cpu"):
    ...     y = project(torch.ones(2, 2))
    """
    return x @ x


def inferred(x):
    """
    >>> with torch.inference_mode():
    ...     y = inferred(torch.ones(2))
    """
    return x * x.exp()


def checked(x):
    """
    >>> checked(torch.ones(2, 2))
    Traceback (most recent call last):
    ValueError: one dimension
    >>> checked(torch.ones(3))
    """
    if x.dim() != 1:
        raise ValueError("one dimension")
    return x.sin()


def focal(logits, target, scale, class_weights, y_true, attn_mask):
    """>>> focal(torch.ones(4, 3), torch.tensor([0, 1, 2, 0]), *torch.ones(4, 3))"""
    chosen = nn.functional.one_hot(target, 3)
    return (logits * chosen * scale * class_weights * y_true * attn_mask).mean()


def through_numpy(x):
    """>>> through_numpy(torch.ones(2))"""
    return torch.tensor(x.numpy())


def viewed(x):
    """>>> viewed(torch.ones(2, 2))"""
    return x.view(4)


def _error(x, target):
    difference = x - target
    return difference.abs().sum(-1)


def relative(x, target):
    """>>> relative(torch.ones(2, 3), torch.ones(2, 3))"""
    return _error(x, target) / target.sum(-1)


def steep(x, gain, cutoff=0.5, clip=False):
    """>>> steep(torch.ones(2), 3)"""
    return (gain * (x - cutoff)).sigmoid()


def pooled(x, size, stride=(1, 1)):
    """>>> pooled(torch.ones(1, 1, 4, 4), (2, 2))"""
    return nn.functional.avg_pool2d(x, size, stride).abs()


class RNN(nn.RNN):
    """>>> RNN(2, 3)(torch.ones(4, 1, 2))"""


class FromReference(nn.Module):
    """>>> FromReference()(torch.ones(2))"""

    def __init__(self):
        super().__init__()
        self.register_buffer("reference", torch.zeros(2))
        self.power = 4

    def forward(self, x):
        return (x - self.reference.exp()) ** self.power


def square(x):
    """>>> square(torch.ones(2, 2))"""
    return x @ x


class RMSNorm(nn.Module):
    """>>> RMSNorm()(torch.ones(2, 8))"""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(8))

    def forward(self, x):
        rms = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 0.5)
        return x * rms * self.weight


class Coder(nn.Module):
    """
    >>> coder = Coder().eval()
    >>> coder.reset()
    >>> z = coder.encode(torch.ones(1, 4))
    """

    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Linear(4, 2), nn.Linear(2, 4)

    def reset(self):
        pass

    def encode(self, x):
        return self.down(x).tanh()

    def forward(self, x):
        return self.up(self.encode(x))


class Both(Coder):
    """
    >>> both = Both()
    >>> z = both.encode(torch.ones(1, 4))
    >>> y = both(torch.ones(1, 4))
    """


def coder():
    """>>> coder()(torch.ones(1, 4))"""
    return Coder()


class LeakyReLU(nn.Module):
    """>>> LeakyReLU()(torch.ones(2))"""

    def forward(self, x):
        return nn.functional.leaky_relu(x)
'''
ZOO = '''
import socket

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, width, depth=1, token=None):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Linear(width, width) for _ in range(torch.tensor(depth).item())))
        self.head = nn.Linear(width, width, bias=False)
        self.head.weight = self.layers[0].weight

    def forward(self, x):
        return self.head(self.layers(x))


class Deep(Net):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)


def net(**kwargs) -> Net:
    return Net(**kwargs)


def untold(**kwargs):
    return Net(**kwargs)


class Routed(Net):
    def forward(self, x):
        return self.head(x) if x.sum() > 0 else x


class Built(Net):
    """>>> built = Built(4, depth=2)"""


class Lacking(Net):
    def __init__(self, width, heads):
        super().__init__(width)

    def forward(self, x, memory):
        return x


class Wrong(Net):
    def forward(self, x):
        return self.head(x.T)


class Pretrained(Net):
    def __init__(self, width, port):
        super().__init__(width)
        socket.create_connection(("127.0.0.1", port))


def spread(x, memory):
    return (x - memory).abs().max()


def counted(x):
    """>>> counted(torch.arange(2))"""
    return x * 2


def clean_up() -> None:
    raise SystemExit("It was called.")


class Settings:
    def __init__(self):
        raise SystemExit("It was built.")
'''


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    figures, _ = figures_of(tmp_path_factory.mktemp("examples"), EXAMPLES)
    return {name: result for name, (_, result) in figures.items()}


def nodes_of(result, kind):
    return sorted(node.name for node in result.graph.nodes if node.kind == kind)


def operations_of(result):
    return [name for name in nodes_of(result, "op") if name != "AccumulateGrad"]


def test_the_object_is_called_once(examples):
    assert labels(picture(examples["remember"]), "output") == [["output", "(2,)"]]


def test_an_argument_can_be_changed_in_place(examples):
    result = examples["double_"]
    assert (nodes_of(result, "leaf"), operations_of(result)) == (["x"], ["MulBackward0"])
    assert names(picture(result), "output") == ["output"]


def test_the_call_is_made_inside_the_examples_with(examples):
    x = torch.ones(2, 2, requires_grad=True)
    with torch.autocast("cpu"):
        product = (x @ x).grad_fn
    assert set(operations_of(examples["project"])) == {product.name(), product.next_functions[0][0].name()}
    assert "ToCopyBackward0" in names(picture(examples["project"]), "op")
    assert operations_of(examples["inferred"]) == ["ExpBackward0", "MulBackward0"]


def test_a_call_that_is_shown_to_raise_is_passed_over(examples):
    assert labels(picture(examples["checked"]), "output") == [["output", "(3,)"]]


def test_targets_masks_and_weights_are_drawn_and_get_no_gradient(examples):
    result = examples["focal"]
    assert nodes_of(result, "leaf") == ["logits", "scale"]
    drawn = {*names(picture(result), "input"), *names(picture(result), "leaf")}
    assert drawn == {"logits", "target", "scale", "class_weights", "y_true", "attn_mask"}
    assert picture(result).select_one(".gradviz-title text").text == "focal"


def test_each_statement_is_a_formula_also_in_a_helper(examples):
    def formulas(name):
        return sorted(" ".join(rows) for rows in labels(picture(examples[name]), "node"))

    assert {"rms = rsqrt(mean(x², dim=\N{MINUS SIGN}1) + 0.5)", "x · rms · weight"} < set(formulas("RMSNorm"))
    assert any(text.startswith("difference = x \N{MINUS SIGN} target") for text in formulas("relative"))
    assert "x @ x" in formulas("square")
    assert "chosen = one_hot(target, 3)" in formulas("focal")


def test_the_numbers_and_buffers_of_a_formula_have_their_names(examples):
    footers = [examples[name].picture.footer.split() for name in ("steep", "FromReference")]
    assert list(map(" ".join, footers)) == [
        "Here cutoff = 0.5, gain = 3.",
        "Here power = 4. Fixed: reference (2,).",
    ]


def test_the_remark_has_the_sizes_that_the_example_chose(examples):
    assert [outcome_of(examples[name]).remark for name in ("steep", "pooled")] == [
        "",
        "The example has size=(2, 2).",
    ]


def test_our_gradient_is_not_blamed_on_the_example(examples):
    assert outcome_of(examples["through_numpy"])[:2] == (
        "no graph",
        "the call does not allow a gradient for x (at: through_numpy(torch.ones(2)))",
    )


def test_a_method_is_drawn_unless_the_instance_is_called_too(examples):
    called = {name: [call.kind for call in examples[name].graph.calls] for name in ("Coder", "Both", "coder")}
    assert called == {
        "Coder": ["Coder.encode", "Linear"],
        "Both": ["Both", "Linear", "Linear"],
        "coder": ["Coder", "Linear", "Linear"],
    }


def test_a_figure_that_would_repeat_the_name_is_left_out_unless_it_has_nodes(examples, tmp_path):
    assert (outcome_of(examples["LeakyReLU"]).no_figure, examples["LeakyReLU"].svg) == ("own name", "")
    assert outcome_of(examples["RNN"]).no_figure == "own name"
    figures, _ = figures_of(tmp_path, EXAMPLES, ["LeakyReLU"], autodoc_options={"detail": "full"})
    result = figures["LeakyReLU"][1]
    assert "leaky_relu" in names(picture(result), "op")
    assert outcome_of(result).remark == "For this figure, requires_grad was set on x."


def test_the_graph_is_that_of_a_call_with_leaves(tmp_path):
    options = {"show-saved": True, "show-grads": True}
    figures, _ = figures_of(tmp_path, EXAMPLES, ["inferred", "viewed"], autodoc_options=options)
    graph = figures["inferred"][1].graph
    saved = sorted(graph.nodes[edge.tail].kind for edge in graph.edges if edge.kind == "saved")
    assert saved == ["leaf", "saved", "saved"]
    (leaf,) = (node for node in graph.nodes if node.kind == "leaf")
    assert leaf.grad.norm == pytest.approx(2 * torch.e * 2**0.5, rel=1e-3)
    steps = sorted(node.step for node in graph.nodes if node.step is not None)
    assert steps == list(range(steps[0], steps[0] + len(steps)))
    assert sorted(node.kind for node in figures["viewed"][1].graph.nodes) == ["leaf", "op", "op", "output"]


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as server:
        arguments = {
            "lib.*": f"width=4, x=torch.ones(1, 4), port={server.getsockname()[1]}, haeds=2",
            "lib.Net": "width=10_000, depth=10, x=torch.ones(1, 10_000), token='FAKE-SECRET'",
            "lib.Deep": "depth=3",
            "lib.spread": "memory=torch.zeros(4), width=5",
        }
        root = tmp_path_factory.mktemp("zoo")
        figures, settings = figures_of(root, ZOO, autodoc_arguments=arguments, memory_limit=2000)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    return figures, settings


def test_each_object_takes_the_arguments_that_it_names(zoo):
    said = {name: outcome_of(result).remark for name, (_, result) in zoo[0].items()}
    call = ".eval()(x=torch.ones(1, 4))."
    assert re.match(
        'its call from "autodoc_arguments" raised RuntimeError: .*mat1 and mat2', said.pop("Wrong")
    )
    assert said.pop("Pretrained").startswith('its call from "autodoc_arguments" tries to use the network')
    assert said == {
        "Net": "Made with Net(width=10000, depth=10, token='…').eval()(x=torch.ones(1, 10000)).",
        "Deep": f"Made with Deep(width=4, depth=3){call}",
        "net": f"Made with net(width=4){call}",
        "untold": f"Made with untold(width=4){call}",
        "Routed": f"Made with Routed(width=4){call}",
        "Built": f"Made with Built(4, depth=2){call}",
        "Lacking": '"autodoc_arguments" does not give it heads, memory',
        "spread": "Made with spread(x=torch.ones(1, 4), memory=torch.zeros(4)).",
        "counted": "the call has no graph, and no float tensor to give it one",
        "clean_up": "it has no example, takes no tensor and returns no module",
        "Settings": "it has no example, and its instances can't be called",
    }


def test_a_model_is_on_the_meta_device_where_that_works(zoo):
    graphs = {name: zoo[0][name][1].graph for name in ("Net", "Built", "Routed")}
    devices = {name: graph.nodes[0].flags.device for name, graph in graphs.items()}
    assert devices == {"Net": "meta", "Built": "meta", "Routed": "cpu"}
    # The head's weight is tied. Together they would not fit the limit on memory.
    assert [parameter.shape for parameter in graphs["Net"].parameters].count((10_000, 10_000)) == 10


def test_the_summary_and_the_warnings_lead_to_the_missing_arguments(zoo):
    figures, settings = zoo
    assert example_report(list(figures.values()))[0] == (
        "autograd graphs of examples: 7 drawn, 2 with no example, 1 with no graph, 2 whose example failed, "
        "1 with arguments missing. Most often missing: heads (1), memory (1)"
    )
    assert untaken_arguments(settings, list(figures.values())) == [
        'Nothing that "lib.*" matches takes "haeds", which "autodoc_arguments" gives. Did you mean "heads"?',
        'Nothing that "lib.spread" matches takes "width", which "autodoc_arguments" gives. Correct it, or '
        "remove it.",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a=1", "must be a mapping"),
        ({"lib.*": {"a": 1}}, 'The arguments of "lib.*" are no string'),
        ({"lib.*": "a=(1"}, "can't be read"),
        ({"lib.*": "a=1, a=2"}, "keyword argument repeated"),
        ({"lib.*": "8, a=1"}, "has no name"),
        ({"lib.*": "a=1) + f(b=2"}, "has no name"),
    ],
)
def test_wrong_arguments(tmp_path, arguments, message):
    with pytest.raises(ValueError, match="autodoc_arguments") as raised:
        read_settings({"autodoc_arguments": arguments}, tmp_path, tmp_path)
    assert message in str(raised.value)


def test_the_layout_of_arguments_changes_nothing(tmp_path):
    texts = ["a=1,b='x'", '\n  a = 1,  # one\n  b="x",\n']
    first, second = (read_settings({"autodoc_arguments": {"*": text}}, tmp_path, tmp_path) for text in texts)
    assert first.autodoc_arguments == second.autodoc_arguments == (("*", (("a", "1"), ("b", "'x'"))),)
