"""The ``expect`` option."""

import pytest
import torch
from msgspec.structs import replace

from batches import block, run, run_cases
from gradviz_core import draw
from gradviz_core.errors import GradvizError
from gradviz_core.graph import claims, torch_operations

CASES = {
    "cuts": """
encoder, teacher, head, spare = (nn.Linear(2, 2) for _ in range(4))
decoder = nn.Sequential(nn.Linear(2, 2), nn.Tanh()).requires_grad_(False)
x, scale = torch.ones(1, 2), torch.ones(2, requires_grad=True)
features = encoder(x).detach()
with torch.no_grad():
    target = teacher(x)
hidden, copy = head(features), head(features).detach()
flat = hidden.view(2)
aside, last, both, kernel = hidden.exp(), decoder[1], nn.ModuleList([head]), head.weight
loss = nn.functional.mse_loss(decoder(flat)[None], target) + copy.sum()
""",
    "checkpoint": """
from torch.utils.checkpoint import checkpoint
inner, still = nn.Linear(2, 2), nn.Linear(2, 2).requires_grad_(False)
checkpoint(nn.Sequential(inner, still), torch.ones(2, requires_grad=True), use_reentrant=True)
""",
    "locals": """
def step(w):
    doubled = w * 2
    fixed = doubled.detach()
    return doubled * fixed
step(torch.ones(1, requires_grad=True))
""",
}
IN = {
    "cuts": "head head.weight head.* hidden flat loss decoder decoder.1 Tanh TanhBackward0 tanh mse_loss "
    "Linear last both kernel",
    "checkpoint": "inner inner.weight still",
    "locals": "doubled w mul",
}
OUT = {
    "cuts": "encoder encoder.* teacher teacher.bias spare spare.weight decoder.*.weight x scale features "
    "target copy aside detach exp ExpBackward0 dropout",
    "checkpoint": "still.weight",
    "locals": "fixed",
}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    results = run_cases(tmp_path_factory.mktemp("claims"), CASES, pictures=False)
    return {case: result.graph for case, result in results.items()}


def fault(graph, *some):
    try:
        claims.check(graph, some)
    except GradvizError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("case", CASES)
def test_of_a_claim_and_its_denial_the_true_one_holds(graphs, case):
    true = [*IN[case].split(), *(f"not {name}" for name in OUT[case].split())]
    false = [*OUT[case].split(), *(f"not {name}" for name in IN[case].split())]
    assert fault(graphs[case], *true) == ""
    assert [claim for claim in false if "is false" not in fault(graphs[case], claim)] == []


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ("encoder.weight", 'cut at "features = encoder(x).detach()": the tensor is detached'),
        ("encoder", 'cut at "features = encoder(x).detach()": the tensor is detached'),
        ("features", 'cut at "features = encoder(x).detach()": the tensor is detached'),
        ("teacher", 'cut at "target = teacher(x)": it ran under no_grad()'),
        ("decoder.0.weight", "It does not require grad"),
        ("x", "It does not require grad"),
        ("spare", "The output does not depend on it"),
        ("not head.*", "the autograd graph has head.weight, head.bias"),
        ("relu", "no such operation. It has AddBackward0, "),
    ],
)
def test_a_false_claim_says_what_was_found(graphs, claim, words):
    assert words in fault(graphs["cuts"], claim)


@pytest.mark.parametrize("claim", ["not encodr", "encodr", "not encodr.*"])
def test_a_misspelt_name_never_passes(graphs, claim):
    assert "matches no name that the code had. Near names: encoder" in fault(graphs["cuts"], claim)


def test_an_export_has_its_modules_from_the_names_of_weights(graphs):
    nodes = tuple(
        replace(node, call=None, forward_call=None, parameter=None) for node in graphs["cuts"].nodes
    )
    export = replace(graphs["cuts"], nodes=nodes, calls=None, forward=None, parameters=(), names=())
    assert fault(export, "both", "Addmm", "not relu") == ""
    assert "matches no name" in fault(export, "not encoder")


def test_a_claim_is_checked_from_the_cache_with_or_without_a_picture(tmp_path):
    assert run(tmp_path, [block(tmp_path, CASES["locals"])]).results[0].problem is None
    ways = [{"expect": claim, "nofigs": flag} for claim in ("doubled", "fixed") for flag in ("false", "true")]
    for _ in range(2):
        results = run(
            tmp_path, [block(tmp_path, CASES["locals"], **way) for way in ways], execute="never"
        ).results
        assert [bool(r.problem and "is false" in r.problem.message) for r in results] == [
            False,
            False,
            True,
            True,
        ]


def test_in_python():
    w = torch.ones(1, requires_grad=True)
    assert "ExpBackward0" in draw(w.exp(), expect=["w", "not sin"])._repr_svg_()
    with pytest.raises(ValueError, match='The claim "not w" is false'):
        draw(w.exp(), expect="not w")


def test_the_list_of_operations_is_torchs():
    nodes = [
        name for name in dir(torch._C._functions) if "Backward" in name and not name.startswith("Foreach")
    ]
    assert len(set(nodes) & set(torch_operations.NODES.split())) > 0.95 * len(nodes)
