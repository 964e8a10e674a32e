"""What a pattern means."""

import pytest

from batches import run_cases
from gradviz_core.errors import GradvizError
from gradviz_core.graph import claims
from gradviz_core.graph.patterns import Matcher, ThingNames
from gradviz_core.graph.select import Selector

CASES = {
    "namesakes": """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.head = nn.Linear(4, 4), nn.Linear(4, 4)
    def forward(self, x):
        return self.head(self.linear(x).detach())
net, w = Net(), torch.ones(4, requires_grad=True)
mean = w.detach().median()
features = net(torch.ones(4)).tanh()
loss = (features.square() - w - mean).mean()
""",
    "paths": """
net = nn.Sequential()
net.embed = nn.Embedding(5, 4)
net.layers = nn.Sequential(*(nn.TransformerEncoderLayer(4, 2, 4, dropout=0) for _ in range(3)))
net.head = nn.Linear(4, 5, bias=False)
net.head.weight = net.embed.weight
nn.functional.cross_entropy(net(torch.arange(3)), torch.arange(3))
""",
}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    results = run_cases(tmp_path_factory.mktemp("select"), CASES, pictures=False)
    return {case: result.graph for case, result in results.items()}


def meaning(graph, pattern):
    """The names of the nodes, and the paths of the modules."""
    selection = Selector(graph).select(pattern)
    nodes = sorted(graph.nodes[index].name for index in selection.nodes)
    return nodes + sorted(graph.calls[index].name for index in selection.calls)


def holds(graph, claim):
    try:
        claims.check(graph, [claim])
    except GradvizError as error:
        if "is false" not in str(error):
            raise
        return False
    return True


def test_the_authors_names_come_before_operations(graphs):
    graph = graphs["namesakes"]
    assert meaning(graph, "linear") == meaning(graph, "net.l*r") == ["net.linear"]
    assert [holds(graph, claim) for claim in ("linear", "not linear", "mean", "not mean")] == [
        False,
        True,
    ] * 2
    assert meaning(graph, "Mean") == meaning(graph, "MeanBackward0") == ["MeanBackward0"]
    assert holds(graph, "Mean")


def test_a_variable_is_the_node_that_made_it_and_not_one_that_saved_it(graphs):
    graph = graphs["namesakes"]
    assert ("saved", "features") in {(node.kind, node.name) for node in graph.nodes}
    assert meaning(graph, "features") == ["TanhBackward0"]


def test_a_function_is_the_nodes_that_it_made(graphs):
    assert meaning(graphs["paths"], "cross_entropy") == ["LogSoftmaxBackward0", "NllLossBackward0"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("head.weight", ["net.embed.weight"]),
        ("1.self_attn.out_proj", [f"net.layers.1.self_attn.out_proj.{name}" for name in ("bias", "weight")]),
        ("layers[2].linear1", ["net.layers.2.linear1"]),
        ("net.layers[0].norm?", ["net.layers.0.norm1", "net.layers.0.norm2"]),
        ("layers.[01].norm1", ["net.layers.0.norm1", "net.layers.1.norm1"]),
    ],
)
def test_every_path_of_the_model_is_a_name(graphs, pattern, expected):
    graph = graphs["paths"]
    selection = Selector(graph).select(pattern)
    weights = sorted(graph.parameters[index].name for index in selection.parameters)
    assert (sorted(graph.calls[index].name for index in selection.calls) or weights) == expected
    assert [holds(graph, pattern), holds(graph, f"not {pattern}")] == [True, False]


def test_an_option_that_needs_a_module_says_what_its_pattern_means_instead(graphs):
    with pytest.raises(GradvizError, match="It means features, which is a tensor"):
        Selector(graphs["namesakes"]).module_calls("focus", "features")


THINGS = [
    ThingNames(("net.blocks.0",), "BertAttention"),
    ThingNames(("net.blocks.0.rnn", "cell"), "LSTM"),
    ThingNames(("net.blocks.0.rnn.weight",)),
    ThingNames(("net.heads.cls",), "Linear"),
    ThingNames(("outs[0]",)),
    ThingNames(words=("lstm",)),
    ThingNames(words=("MulBackward0", "Mul", "mul")),
]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("blocks", [0]),
        ("0", [0]),
        ("cell", [1]),
        ("LSTM", [1]),
        ("lstm", [1, 5]),
        ("heads['cls']", [3]),
        ("outs[0]", [4]),
        ("L*", [1, 3]),
        ("m*", [6]),
        ("attention", [0]),
        ("tention", []),
    ],
)
def test_the_first_rule_that_matches_anything_decides(pattern, expected):
    assert Matcher(THINGS).matches(pattern) == expected
