"""What the graph says of the forward pass: modules, inputs, calls, statements and cuts."""

import math
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from gradviz_core import draw, record
from gradviz_core.graph import serialize


def graph_of(drawing):
    graph = drawing._graph
    assert graph.gaps == ()
    assert serialize.loads(serialize.dumps(graph)) == graph
    return graph


def inputs(graph):
    return sorted((tensor.name, tensor.shape) for tensor in graph.forward.tensors if tensor.role == "input")


def counts(graph, name):
    """Count all parameters of a module, and the trained ones."""
    (call,) = (call for call in graph.calls if call.name == name)
    parameters = [graph.parameters[number] for number in call.parameters]
    return sum(math.prod(p.shape) for p in parameters), sum(
        math.prod(p.shape) for p in parameters if not p.frozen
    )


def cuts(graph):
    return [(graph.forward.calls[t.maker].name, t.cut) for t in graph.forward.tensors if t.cut and not t.role]


class Forward(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, images, mask=None, *, time=0):
        return self.function(self, images, mask)


def test_a_module_call_has_its_tensors_and_settings():
    net = nn.Sequential(nn.Conv2d(3, 8, 5, stride=2), nn.Identity(), nn.Flatten())
    graph = graph_of(draw(net, torch.ones(1, 3, 9, 9)))
    assert [(call.name, call.kind) for call in graph.calls] == [
        ("net", "Sequential"),
        ("net.0", "Conv2d"),
        ("net.1", "Identity"),
        ("net.2", "Flatten"),
    ]
    conv, tensors = graph.calls[1], graph.forward.tensors
    assert [(name, tensors[index].shape) for name, index in conv.inputs] == [("input", (1, 3, 9, 9))]
    assert [tensors[index].shape for index in conv.outputs] == [(1, 8, 3, 3)]
    module = graph.forward.modules[conv.module]
    assert module.description == "3, 8, kernel_size=(5, 5), stride=(2, 2)"
    assert dict(module.settings).items() >= {"kernel_size": "(5, 5)", "stride": "(2, 2)"}.items()


def test_a_batch_from_another_process_has_its_shape():
    net = nn.Linear(4, 2)
    with record():
        batch = torch.empty(0).set_(torch.ones(8, 4).untyped_storage(), 0, (8, 4))  # as it is unpickled
        y = net(batch)
    assert inputs(graph_of(draw(y))) == [("batch", (8, 4))]


def test_settings_are_those_of_each_call_and_hold_no_free_text():
    attention, drop, x = nn.MultiheadAttention(8, 2), nn.Dropout(0.1), torch.ones(3, 8)
    attention.token = "secret"
    with record():
        y = drop(attention(x, x, x)[0])
        drop.p = 0.5
        y = drop(y)
    graph = graph_of(draw(y))
    first, second, third = (dict(graph.forward.modules[call.module].settings) for call in graph.calls)
    assert (first["num_heads"], second["p"], third["p"]) == ("2", "0.1", "0.5")
    assert "secret" not in serialize.dumps(graph)


def test_parameters_count_with_their_owner():
    table, head = nn.Embedding(10, 4), nn.Linear(4, 10, bias=False)
    head.weight = table.weight
    parts = {
        "norm": nn.LayerNorm(4).requires_grad_(False),
        "unused": nn.Linear(2, 2),
        "lazy": nn.LazyLinear(4),
    }
    net = Forward(lambda m, *_: m.head(m.lazy(m.norm(m.table.weight))), table=table, head=head, **parts)
    graph = graph_of(draw(net, None))
    assert counts(graph, "net") == (40 + 8 + 6 + 20, 40 + 6 + 20)
    assert [counts(graph, f"net.{name}") for name in ("norm", "lazy", "head")] == [(8, 0), (20, 20), (40, 40)]
    leaves = {node.name: graph.parameters[node.parameter].name for node in graph.nodes if node.kind == "leaf"}
    assert leaves == {name: name for name in ("net.table.weight", "net.lazy.weight", "net.lazy.bias")}


def test_inputs_are_named_by_variable_or_by_signature():
    net = Forward(
        lambda m, x, mask: m.fc(m.bn((x - 0.5) / 2)).masked_fill(mask, 0),
        fc=nn.Linear(3, 2),
        bn=nn.BatchNorm1d(3),
    )
    photos = torch.rand(4, 3) * 255
    mask = ("mask", (4, 2))
    assert inputs(graph_of(draw(net, photos, torch.ones(4, 2) > 0))) == [mask, ("photos", (4, 3))]
    scaled = graph_of(draw(lambda: net(photos / 255, torch.ones(4, 2) > 0)))
    assert (inputs(scaled), scaled.forward.calls[0].name) == ([mask, ("photos", (4, 3))], "div")
    nameless = graph_of(draw(lambda: net(torch.rand(4, 3) * 2, mask=torch.ones(4, 2) > 0, time=7)))
    assert inputs(nameless) == [("images", (4, 3)), mask, ("time", None)]
    buffers = {tensor.name for tensor in nameless.forward.tensors if tensor.role == "buffer"}
    assert buffers == {"net.bn.running_mean", "net.bn.running_var"}


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_composite_function_is_one_call(device):
    with torch.device(device), record():
        w = torch.ones(2, 3, requires_grad=True)
        loss = F.cross_entropy(F.normalize(w), torch.arange(2))
    graph = graph_of(draw(loss))
    made = [graph.forward.calls[node.forward_call].name for node in graph.nodes if node.order is not None]
    assert set(made) == {"normalize", "cross_entropy"}
    assert min(map(made.count, made)) >= 2


def test_statements_and_functions():
    def spread(t):
        centred = t - t.mean()
        return centred.square()

    w = torch.ones(3, requires_grad=True)
    with record():
        a, b = [
            w.sin(),
            w.cos(),
        ]
        for _ in range(2):
            a = spread(a)
        loss = sum(t.sum() for t in (a, b))
    graph = graph_of(draw(loss))
    forward = graph.forward
    by_statement = {}
    for call in forward.calls:
        by_statement.setdefault(call.statement, []).append(call.name)
    assert [(forward.statements[number].variables, names) for number, names in by_statement.items()] == [
        (("a", "b"), ["sin", "cos"]),
        *[(("centred",), ["mean", "sub"]), ((), ["square"])] * 2,
        (("loss",), ["sum", "add", "sum", "add"]),
    ]
    assert (
        graph.lines[forward.statements[forward.calls[1].statement].line].text == "a, b = [w.sin(), w.cos()]"
    )
    calls = [function for function in forward.functions if function.name.endswith("spread")]
    assert [forward.statements[function.statement].variables for function in calls] == [("a",), ("a",)]
    assert calls[0].statement != calls[1].statement


def test_where_the_gradient_is_cut():
    w, x, frozen = torch.ones(2, requires_grad=True), torch.ones(2), nn.Linear(2, 2).requires_grad_(False)
    with record():
        with torch.no_grad():
            quiet = w.exp()
        y = w * quiet * frozen(x) * w.sin().detach() * w.argmax() * w.cos().data * torch.ones_like(w.tan())
    graph = graph_of(draw(y))
    assert sorted(cuts(graph)) == [
        ("argmax", "integer"),
        ("data", "detach"),
        ("detach", "detach"),
        ("exp", "no_grad"),
        ("linear", "frozen"),
    ]
    assert "tan" not in [call.name for call in graph.forward.calls]  # only its shape was used


def write_by_item(layer, out):
    out[0] = layer(torch.ones(2))
    return out


def write_through_a_view(layer, out):
    out[0].add_(layer(torch.ones(2)))
    return out


def write_under_a_view(layer, out):
    row = out[0]
    out.add_(layer(torch.ones(2)))
    return row


def write_to_out(layer, out):
    torch.add(out, layer(torch.ones(2)), out=out)
    return out


@pytest.mark.parametrize("write", [write_by_item, write_through_a_view, write_under_a_view, write_to_out])
def test_a_frozen_module_is_followed_through_a_change_in_place(write):
    w, layer = torch.ones(2, requires_grad=True), nn.Linear(2, 2).requires_grad_(False)
    graph = graph_of(draw(lambda: w * write(layer, torch.zeros(2, 2))))
    assert [call.name for call in graph.calls] == ["layer"]


def test_a_checkpoint_shows_the_module_in_it():
    layer, x = nn.Linear(2, 2), torch.ones(2, requires_grad=True)
    graph = graph_of(draw(lambda: checkpoint(layer, x, use_reentrant=True)))
    inner, outer = graph.forward.calls
    assert (graph.calls[inner.call].name, inner.inside, outer.name) == ("layer", 1, "CheckpointFunction")
    assert [node.forward_call for node in graph.nodes if node.order is not None] == [1]
    assert cuts(graph) == []


def test_history_ends_at_an_earlier_training_step():
    cell, encoder, state = nn.GRUCell(2, 2), nn.Linear(2, 2).requires_grad_(False), torch.zeros(1, 2)
    with record():
        features = encoder(torch.ones(1, 2))
        for _ in range(3):
            state = cell(features, state.detach())
            loss = state.sum()
            loss.backward()
    graph = graph_of(draw(loss))
    assert [call.name for call in graph.calls] == ["encoder", "cell"]
    assert [tensor.shape for tensor in graph.forward.tensors if tensor.role == "earlier"] == [(1, 2)]


def test_a_double_backward_on_the_engines_own_thread(monkeypatch):
    """Run the engine on a thread, as CUDA and MPS do. That thread numbers its nodes from 0."""
    engine = torch.autograd._engine_run_backward

    def on_a_thread(*args, **kwargs):
        results = []
        thread = threading.Thread(target=lambda: results.append(engine(*args, **kwargs)))
        thread.start()
        thread.join()
        return results[0]

    net = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2))
    x = torch.ones(1, 2, requires_grad=True)

    def penalty():
        (gradient,) = torch.autograd.grad((net(x) * x).sum(), x, create_graph=True)
        return gradient.square().sum()

    def drawn():
        return graph_of(draw(penalty, show_values=True))

    here = drawn()
    monkeypatch.setattr(torch.autograd, "_engine_run_backward", on_a_thread)
    assert drawn() == here
    assert [call.name for call in here.calls if call.gradient] == ["", "net", "net.2", "net.1", "net.0"]
