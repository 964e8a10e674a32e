"""What is recorded against what torch gives with nobody watching: on random programs, and on its op_db."""

import copy
import itertools
import math
import random
import threading
from collections import defaultdict
from functools import partial

import pytest
import torch
from msgspec.structs import replace
from torch.utils._pytree import tree_leaves

from batches import block
from gradviz_core.config.settings import read_settings
from gradviz_core.pipeline.batch import build
from gradviz_core.recording.capture.capture import Capture
from gradviz_core.recording.capture.in_process import graph_of, recording
from gradviz_core.recording.capture.walk import Walk
from gradviz_core.recording.observers.names import Names
from gradviz_core.recording.observers.recorder import Recorder
from gradviz_core.recording.pytorch import autograd
from oracle import samples_of

pytestmark = pytest.mark.filterwarnings("ignore")
PROGRAMS = 12
OPTIONS = [
    (),
    ("show_inputs",),
    ("show_values",),
    ("show_grads",),
    ("show_inputs", "show_values", "show_grads"),
]
START = """\
import torch
import torch.nn.functional as F
class Cube(torch.autograd.Function):
    forward = staticmethod(lambda ctx, t: ctx.save_for_backward(t) or t**3)
    backward = staticmethod(lambda ctx, g: g * 3 * ctx.saved_tensors[0] ** 2)
def stale(t, u):
    base = t + 1
    view = base.t()
    base.add_(u)
    alias = view
    return view.detach() + u.sin() + alias
torch.manual_seed(0)
c, s = torch.randn(2, 2), torch.randn((), requires_grad=True)
v0, v1 = torch.randn(2, 2, requires_grad=True), torch.randn(2, 2, requires_grad=True)
"""
EXPRESSIONS = [
    "{a} + {b}",
    "{a} * {b} * s",
    "{a} @ {b} - s",
    "{a} * c / 3",
    "{a} - {b}.detach()",
    "{a}.tanh() + s",
    "({a} + 1).mul_({b})",
    "{a}[torch.tensor([1, 0])]",
    "torch.cat([{a}, {b}]).chunk(2)[1]",
    "{a}.sort().values",
    "torch.where({a} > c, {a}, {b})",
    "F.linear(c, {a}, {b}[0])",
    "F.dropout({a}, 0.3)",
    "F.normalize({a}) * s",
    "F.layer_norm({a}, [2, 2], c)",
    "Cube.apply({a}.sin())",
    "stale({a}, {b})",
]
# Every bit of every result, the random state, and how many nodes were made.
DIGEST = (
    "str([(t.tolist(), t.is_leaf and t.grad is not None and t.grad.tolist()) for t in [s, {}]])"
    " + str(torch.rand(1).item()) + str(c.requires_grad_().neg().grad_fn._sequence_nr() - first)"
)


class Program:
    def __init__(self, seed):
        chance = random.Random(seed)
        self.names, lines = ["v0", "v1"], ["first = s.neg().grad_fn._sequence_nr()"]
        for number, expression in enumerate(chance.sample(EXPRESSIONS, 8), 2):
            lines.append(f"v{number} = {expression.format(a=self.names[-1], b=chance.choice(self.names))}")
            self.names.append(f"v{number}")
        self.forward = START + "\n".join(lines) + f"\nloss = ({self.names[-1]} * s).square().sum()\n"
        self.own_backward = seed % 2 == 0
        code = self.forward + "loss.backward()\n" * self.own_backward
        digest = DIGEST.format(", ".join([*self.names, "loss"]))
        plain = {}
        exec(code, plain)
        self.body = f"{code}assert {digest} == {eval(digest, plain)!r}\nc.requires_grad_(False)\nloss"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("programs")
    programs = [Program(seed) for seed in range(PROGRAMS)]
    blocks = [block(root, p.body, **dict.fromkeys(asked, True)) for p in programs for asked in OPTIONS]
    results = iter(build(blocks, read_settings({}, root, root), pictures=False).results)
    return [(program, list(itertools.islice(results, len(OPTIONS)))) for program in programs]


def structure(graph):
    """Give the operations, outputs, leaves and saved tensors, without the labels that options add."""
    nodes = [replace(node, values=(), variables=(), grad=None, step=None, factors=()) for node in graph.nodes]
    edges = [edge for edge in graph.edges if edge.kind == "saved" or nodes[edge.tail].kind != "input"]
    return (
        [node for node in nodes if node.kind not in ("saved", "input")],
        [
            replace(e, grad=None, rule="", carried=None, tail=0 if e.kind == "saved" else e.tail)
            for e in edges
            if e.kind != "detach"
        ],
        graph.storages,
        graph.lines,
    )


def test_no_option_changes_a_result_or_the_graph(runs):
    for _, results in runs:
        assert [result.problem.text for result in results if result.problem] == []
        for result in results[1:]:
            assert structure(result.graph) == structure(results[0].graph)


def test_values_and_gradients_are_torchs(runs):
    compared = 0
    for program, results in runs:
        graph, variables = results[-1].graph, {}
        assert graph.backward == ("snippet" if program.own_backward else "ours")
        exec(program.forward, variables)
        for node in graph.nodes:
            names = [node.name] if node.kind == "leaf" else node.variables
            for name, value in zip(names, node.values, strict=False):
                if name not in (*program.names, "s"):
                    continue
                assert value.norm == pytest.approx(variables[name].double().norm().item(), rel=1e-12)
                if len(names) == 1:
                    (gradient,) = torch.autograd.grad(variables["loss"], variables[name], retain_graph=True)
                    assert node.grad.norm == pytest.approx(gradient.double().norm().item(), rel=1e-12)
                    compared += 1
        assert [edge.grad for edge in results[3].graph.edges if edge.grad] == [
            e.grad for e in graph.edges if e.grad
        ]
    assert compared > 8 * PROGRAMS


def test_a_leafs_edges_add_up_to_its_total(runs):
    most = 0
    for _, results in runs:
        graph, leaving = results[-1].graph, defaultdict(list)
        for edge in graph.edges:
            if edge.kind == "flow" and graph.nodes[edge.tail].kind != "input":
                leaving[edge.tail].append(edge)
        (leaf,) = (index for index, node in enumerate(graph.nodes) if node.name == "s")
        (into,) = leaving[leaf]
        parts = [math.copysign(edge.grad.norm, float(edge.grad.text)) for edge in leaving[into.head]]
        total = math.copysign(graph.nodes[leaf].grad.norm, float(graph.nodes[leaf].grad.text))
        assert sum(parts) == pytest.approx(total, abs=1e-6 * sum(map(abs, parts)))
        assert into.grad == graph.nodes[leaf].grad
        most = max(most, len(parts))
    assert most >= 4


def call(op, sample):
    """Call the operator with only its first argument needing a gradient.

    Give the number of nodes made too.
    """
    torch.manual_seed(0)
    args = [arg.detach() if isinstance(arg, torch.Tensor) else arg for arg in sample.args]
    start = autograd.next_sequence_nr()
    results = tree_leaves(op(sample.input, *args, **sample.kwargs))
    outputs = [t for t in results if isinstance(t, torch.Tensor) and t.grad_fn is not None]
    return outputs, autograd.next_sequence_nr() - start


@pytest.mark.parametrize("dtype", [torch.float32, pytest.param(torch.complex64, marks=pytest.mark.long)])
def test_listening_to_op_db(dtype, monkeypatch):
    from torch.testing._internal.common_methods_invocations import op_db

    # Or record() in a later test would get the last recorder, which follows only this file.
    monkeypatch.setattr("gradviz_core.recording.observers.recorder._threads", threading.local())
    heard = 0
    for op in (op for op in op_db if op.supports_autograd and dtype in op.supported_dtypes("cpu")):
        if dtype.is_complex and op.name == "to_sparse":  # which op_db lists in error
            continue
        for sample in itertools.islice(samples_of(op, dtype), 1):
            expected, count = call(op, sample)
            recorder = Recorder(__file__.__eq__)
            with recorder.listening(["inputs", "values"]), recorder.tracing():
                outputs, made = call(op, sample)
            assert made == count, op.full_name
            torch.testing.assert_close(outputs, expected, rtol=0, atol=0, equal_nan=True, msg=op.full_name)
            if outputs and outputs[0].layout == torch.strided and outputs[0].isfinite().all():
                with autograd.unobserved():
                    graph = Capture([("", outputs[0])], Names({}), recorder, ["values"]).graph
                norm = outputs[0].detach().to(torch.complex128).norm().item()
                assert graph.nodes[0].values[0].norm == pytest.approx(norm), op.full_name
                heard += 1
    assert heard > 250


def test_after_the_run_gradients_are_what_backward_left():
    w = torch.tensor([1.0, 2.0], requires_grad=True)
    h = w * 3
    h.retain_grad()
    loss = h.square().sum()
    before = graph_of(loss, {"w": w, "h": h}, False, ["grads"])
    assert (before.recorded, before.backward, w.grad) == (("flags", "memory"), "", None)
    loss.backward()
    after = graph_of(loss, {"w": w, "h": h}, False, ["grads"])
    assert (after.recorded, after.backward) == (("flags", "grads"), "grad-attribute")
    assert {node.name: node.grad.text for node in after.nodes if node.grad} == {
        "MulBackward0": "[6, 12]",
        "w": "[18, 36]",
    }


def fingerprint(function):
    """Give the autograd graph, every bit of the results, and the random state."""
    torch.manual_seed(0)
    results = [t for t in tree_leaves(function()) if isinstance(t, torch.Tensor)]
    with autograd.unobserved():
        graph = Walk([("", t) for t in results], Names({})).graph if results else None
        dense = [t.detach() for t in results if t.layout == torch.strided and not t.is_nested]
        bits = [torch.cat([t.reshape(-1), t.new_zeros(2)]).view(torch.uint8).tolist() for t in dense]
    return graph and (graph.nodes, graph.edges), bits, torch.get_rng_state().tolist()


def recorded(function):
    with recording([]):
        result = function()
    assert not Recorder.of_this_thread().state.has_failed
    return result


@pytest.mark.long
def test_a_recorded_operator_is_a_plain_one():
    from torch.testing._internal.common_methods_invocations import op_db

    compared = 0
    for op in (op for op in op_db if torch.float32 in op.supported_dtypes("cpu")):
        if "empty" in op.name or "jiterator" in op.name:  # the second needs a GPU
            continue
        for sample in itertools.islice(samples_of(op, torch.float32, op.supports_autograd), 3):
            function = partial(op, sample.input, *sample.args, **sample.kwargs)
            if (plain := fingerprint(function)) == fingerprint(function):  # some read fresh memory
                assert fingerprint(partial(recorded, function)) == plain, op.full_name
                compared += 1
    assert compared > 600


@pytest.mark.parametrize("learns", [True, False], ids=["training", "frozen in evaluation"])
@pytest.mark.long
def test_a_recorded_module_is_a_plain_one(learns):
    from torch.testing._internal.common_modules import module_db

    compared = set()
    for info in module_db:
        for sample in info.module_inputs_func(info, "cpu", torch.float64, learns, learns)[:4]:
            if given := sample.forward_input:
                built = sample.constructor_input
                module = info.module_cls(*built.args, **built.kwargs).double().train(learns)
                for parameter in module.parameters():
                    parameter.requires_grad = learns

                def function(module=module, given=given):
                    return copy.deepcopy(module)(*given.args, **given.kwargs)

                assert fingerprint(partial(recorded, function)) == fingerprint(function), info.name
                compared.add(info.name)
    assert len(compared) > 100


def test_frozen_attention_keeps_its_fast_path():
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    net, x = torch.nn.TransformerEncoder(layer, 2).eval().requires_grad_(False), torch.randn(2, 3, 8)
    function = partial(net, x, src_key_padding_mask=torch.tensor([[False, False, True]] * 2))
    assert fingerprint(partial(recorded, function)) == fingerprint(function)
    graph = graph_of(recorded(function), {"x": x}, True)
    assert [call.name for call in graph.forward.calls].count("_transformer_encoder_layer_fwd") == 2
    assert "x" in [tensor.name for tensor in graph.forward.tensors]


def test_an_argument_that_torch_does_not_hand_to_modes_is_kept():
    x, weight = torch.tensor([1.0, 3.0]), torch.tensor([1.0, 0.0])
    assert recorded(lambda: torch.nn.functional.l1_loss(x, torch.zeros(2), weight=weight)) == 1
