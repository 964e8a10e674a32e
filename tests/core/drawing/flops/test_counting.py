"""The FLOPs of a graph: against torch's own counter where that knows the operations, and else by formulas."""

import copy
import itertools
import re
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention.flex_attention import flex_attention
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from gradviz_core import draw
from gradviz_core.drawing.flops.counting import total_of, with_flops
from gradviz_core.graph import serialize
from gradviz_core.graph.model import Flops
from oracle import samples_of

pytestmark = pytest.mark.filterwarnings("ignore")
HAS_TORCHSCRIPT = hasattr(torch.jit, "script")


def total(function):
    graph = draw(lambda: function(), allow_empty=True)._graph
    return total_of(with_flops(serialize.loads(serialize.dumps(graph))))


def ours(function):
    return total(function).flops


def torchs(function):
    with FlopCounterMode(display=False) as counter:
        function()
    return counter.get_total_flops()


def on_meta(value):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), value)


def ones(*shape):
    return torch.ones(shape, requires_grad=True)


def module_cases(most):
    from torch.testing._internal.common_modules import module_db

    for info in module_db:
        for training in (True, False) if info.train_and_eval_differ else (True,):
            cases = info.module_inputs_func(info, "cpu", torch.float32, True, training)
            for case in cases[:: max(1, len(cases) // most)]:
                module = info.module_cls(*case.constructor_input.args, **case.constructor_input.kwargs)
                # Some inputs have a history of their own.
                given = tree_map_only(
                    torch.Tensor, torch.detach, (case.forward_input.args, case.forward_input.kwargs)
                )
                yield info.name, module.float().train(training), *given


@pytest.mark.parametrize("most", [2, pytest.param(1000, marks=pytest.mark.long)])
def test_module_db(most):
    """We count on the CPU, and in evaluation mode with no gradient. torch counts on the meta device."""
    with_products, wrong = set(), []
    for name, module, args, kwargs in module_cases(most):
        if "Lazy" in name:
            module(*args, **kwargs)
        try:
            expected = torchs(partial(copy.deepcopy(module).to("meta"), *on_meta(args), **on_meta(kwargs)))
        except (RuntimeError, NotImplementedError, IndexError):  # it needs values
            continue
        if not expected and name in ("nn.Bilinear", "nn.LinearCrossEntropyLoss"):  # torch has no formula
            continue
        with torch.set_grad_enabled(module.training):
            counted = ours(partial(module, *args, **kwargs))
        if counted != Flops(expected):
            wrong.append((name, counted, expected))
        if expected:
            with_products.add(name)
    assert wrong == []
    assert len(with_products) >= 24


# torch's counter has no formula for a vector, or for these.
UNKNOWN_TO_TORCH = ("dot", "vdot", "mv", "addmv", "addbmm", "linalg.vecdot", "nn.functional.bilinear")
UNKNOWN_TO_TORCH += ("nn.functional.linear_cross_entropy", "tensordot")
NO_FORMULA = (
    r"linalg|fft|stft|cholesky|svd|qr|lu|solve|det|inverse|dist|lowrank|matrix_exp|cov|corrcoef|sparse"
)


@pytest.mark.parametrize("most", [1, pytest.param(30, marks=pytest.mark.long)])
def test_op_db_has_no_silent_zero(most):
    from torch.testing._internal.common_methods_invocations import op_db

    exact, uncounted, wrong = set(), set(), []
    for op in (op for op in op_db if op.supports_autograd and torch.float32 in op.supported_dtypes("cpu")):
        for sample in itertools.islice(samples_of(op, torch.float32), most):
            given = sample.input, *sample.args
            try:
                expected = torchs(partial(op.op, *on_meta(given), **on_meta(sample.kwargs)))
            except (
                RuntimeError,
                NotImplementedError,
                TypeError,
                ValueError,
                AssertionError,
            ):  # it needs values
                continue
            counted = ours(partial(op.op, *given, **sample.kwargs))
            has_vector = any(getattr(leaf, "ndim", 2) == 1 for leaf in tree_leaves(given)[:2])
            if counted.uncounted:
                uncounted.add(op.name)
            elif counted.total == expected:
                exact |= {op.name} if expected else set()
            elif expected or not (has_vector or op.name in UNKNOWN_TO_TORCH):
                wrong.append((op.name, counted.total, expected))
    assert wrong == []
    assert len(exact) >= 12
    assert [name for name in uncounted if not re.search(NO_FORMULA, name)] == []


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 5, 4), (2, 3, 7, 4)]),
        ("ij, jk", [(2, 3), (3, 5)]),
        ("...ij,...jk->...ik", [(7, 1, 2, 3), (4, 3, 5)]),
        ("...i,...i->", [(7, 2, 3), (2, 3)]),
        ("bi,oij,bj->bo", [(2, 3), (4, 3, 5), (2, 5)]),
        ("abc,cd->d", [(2, 3, 4), (4, 5)]),
        ("ii,ij->j", [(3, 3), (3, 5)]),
        ("ij,jk->ik", [(2, 1), (3, 5)]),
        ("i,j->ij", [(2,), (3,)]),
        ("ij->ji", [(2, 3)]),
    ],
)
def test_einsum(equation, shapes, monkeypatch):
    monkeypatch.setattr(torch.backends.opt_einsum, "enabled", False)
    tensors = list(itertools.starmap(ones, shapes))
    expected = Flops(torchs(lambda: torch.einsum(equation, *tensors)))
    assert ours(lambda: torch.einsum(equation, *tensors)) == expected
    assert ours(lambda: torch.einsum(equation, tensors)) == expected


def packed(layer):
    return layer(pack_padded_sequence(ones(5, 3, 4), [5, 3, 1]))[0].data


# Each with its multiply-adds.
BY_FORMULA = {
    "matrix times vector": (lambda: ones(3, 5) @ ones(5), 3 * 5),
    "vector times batch": (lambda: ones(5) @ ones(2, 5, 3), 2 * 5 * 3),
    "dot": (lambda: ones(7).dot(ones(7)), 7),
    "addmv": (lambda: torch.addmv(ones(3), ones(3, 5), ones(5)), 3 * 5),
    "addbmm": (lambda: torch.addbmm(ones(3, 7), ones(2, 3, 5), ones(2, 5, 7)), 2 * 3 * 5 * 7),
    "in place": (lambda: torch.zeros(3, 7).addmm_(ones(3, 5), ones(5, 7)), 3 * 5 * 7),
    "keywords": (lambda: F.linear(weight=ones(7, 5), input=ones(3, 5)), 3 * 5 * 7),
    "vecdot": (lambda: torch.linalg.vecdot(ones(2, 1, 5), ones(3, 5)), 2 * 3 * 5),
    "tensordot": (lambda: torch.tensordot(ones(2, 3, 5), ones(3, 5, 7)), 2 * 3 * 5 * 7),
    "chain": (lambda: torch.linalg.multi_dot([ones(9, 2), ones(2, 9), ones(9)]), 2 * 9 + 9 * 2),
    "bilinear": (lambda: nn.Bilinear(3, 5, 7)(ones(2, 3), ones(2, 5)), 2 * 7 * (3 * 5 + 5)),
    "time first": (lambda: torch.conv_tbc(ones(9, 2, 3), ones(2, 3, 5), ones(5)), 8 * 2 * 5 * 2 * 3),
    "operator": (lambda: torch.ops.aten.mm.default(ones(3, 5), ones(5, 7)), 3 * 5 * 7),
    "experts": (
        lambda: torch._grouped_mm(ones(12, 8), ones(3, 8, 4), torch.tensor([4, 4, 12], dtype=torch.int32)),
        12 * 8 * 4,
    ),
    "packed LSTM": (lambda: packed(nn.LSTM(4, 6, bidirectional=True)), 9 * 2 * 4 * 6 * (4 + 6)),
    "packed GRU": (lambda: packed(nn.GRU(4, 6, 2)), 9 * 3 * 6 * (4 + 6 + 6 + 6)),
    "projected LSTM": (
        lambda: nn.LSTM(4, 6, proj_size=2)(ones(5, 3, 4))[1][1],
        15 * (4 * 6 * (4 + 2) + 6 * 2),
    ),
    "grouped queries": (
        lambda: F.scaled_dot_product_attention(
            ones(1, 4, 5, 8), ones(1, 2, 7, 8), ones(1, 2, 7, 3), enable_gqa=True
        ),
        4 * 5 * 7 * (8 + 3),
    ),
    "flex": (
        lambda: flex_attention(*nn.Linear(16, 16).requires_grad_(False)(torch.ones(3, 1, 2, 5, 16))),
        30 * 16 * 16 + 2 * 5 * 5 * 32,
    ),
    "vmap": (lambda: torch.vmap(nn.Linear(5, 7))(ones(4, 3, 5)), 4 * 3 * 5 * 7),
    "checkpoint": (lambda: checkpoint(nn.Linear(5, 7), ones(3, 5), use_reentrant=False), 3 * 5 * 7),
    "reentrant": (lambda: checkpoint(nn.Linear(5, 7), ones(3, 5), use_reentrant=True), 3 * 5 * 7),
    "Function": (lambda: Product.apply(ones(3, 5), ones(5, 7)), 3 * 5 * 7),
}


class Product(torch.autograd.Function):
    forward = staticmethod(lambda ctx, a, b: a @ b)


class InNumpy(torch.autograd.Function):
    forward = staticmethod(
        lambda ctx, a: torch.from_numpy(a.detach().numpy() @ a.detach().numpy()).float() * 1
    )


class InKernel(torch.autograd.Function):
    forward = staticmethod(lambda ctx, a: torch.empty_like(a.contiguous()))


@pytest.mark.parametrize("case", BY_FORMULA)
def test_by_formula(case):
    function, multiply_adds = BY_FORMULA[case]
    assert ours(function) == Flops(2 * multiply_adds)


@pytest.mark.parametrize("mode", ["train", "meta", "eval", "no_grad", "fast path", "inference"])
def test_every_mode_gives_the_same(mode):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder, attention = nn.TransformerEncoder(layer, 2), nn.MultiheadAttention(8, 2, batch_first=True)
    model = nn.ModuleList([encoder, attention, recurrent := nn.LSTM(8, 4)])
    device = "meta" if mode == "meta" else "cpu"
    model.to(device).train(mode in ("train", "meta", "no_grad"))
    tokens, padding = torch.ones(2, 5, 8, device=device), torch.arange(5) >= torch.tensor([[2], [4]])

    def run():
        hidden = encoder(tokens, src_key_padding_mask=padding.to(device))
        return recurrent(attention(hidden, hidden, hidden, need_weights=False)[0])[0]

    with torch.inference_mode(mode == "inference"), torch.set_grad_enabled(mode in ("train", "meta", "eval")):
        names = {call.name for call in draw(run, allow_empty=True)._graph.forward.calls}
        counted = ours(run)
    assert ("_nested_tensor_from_mask" in names) == (mode in ("fast path", "inference"))
    one_attention = 4 * 10 * 8 * 8 + 2 * 10 * 5 * 8
    assert counted == Flops(2 * (3 * one_attention + 2 * 2 * 10 * 8 * 16 + 10 * 4 * 4 * (8 + 4)))


@torch.library.custom_op("gradviz_tests::relu", mutates_args=())
def named_like_torchs(a: torch.Tensor) -> torch.Tensor:
    return a @ a


def scripted_square(a):
    return a @ a


UNCOUNTED = {
    "compiled code": lambda x: torch.compile(lambda a: a @ a, backend="eager")(x),
    "relu": lambda x: torch.ops.gradviz_tests.relu(x.detach()),
    "InNumpy": InNumpy.apply,
    "InKernel": InKernel.apply,
    "sparse mm": lambda x: torch.mm(torch.eye(3).to_sparse(), x),
    "linalg_solve": lambda x: torch.linalg.solve(torch.eye(3), x),
    "multi_head_attention_forward": lambda x: torch.vmap(nn.MultiheadAttention(3, 1))(*[x[None]] * 3)[0],
    "the code in": lambda x: torch.jit.script(nn.Linear(3, 3))(x),
    "mm": lambda x: torch.jit.script(scripted_square)(x + 1),
}
if not HAS_TORCHSCRIPT:
    del UNCOUNTED["the code in"], UNCOUNTED["mm"]


@pytest.mark.parametrize("name", UNCOUNTED)
def test_what_cannot_be_counted_is_named(name):
    counted = ours(lambda: UNCOUNTED[name](ones(3, 5) @ ones(5, 3)))
    assert counted.total == 2 * 3 * 5 * 3
    assert counted.uncounted[0].startswith(name)


class Between(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.first, self.last, self.step = nn.Linear(5, 3), nn.Linear(3, 7), step
        self.table = {"deep": [torch.from_numpy(torch.ones(3, 3).numpy())]}

    def forward(self, x):
        return self.last(self.step(self.first(x)) + self.table["deep"][0])


def native_square(a):
    """Multiply as a C++ extension does, out of every mode's hearing."""
    with torch._C.DisableTorchFunction():
        return a @ a


def kernel_square(a):
    result = torch.empty_like(a)
    result.numpy()[:] = a.detach().numpy() @ a.detach().numpy()
    return result + a


def scripted_with_constants(a):
    return a + torch.ones(3, 3) @ torch.ones(3, 3)


def filled_in_rows(a):
    result = torch.empty_like(a)
    result[:1].copy_(a[:1])
    result[1:] = a[1:]
    return torch.einsum("ij,k->jk", result[:1], a[0]).mul_(2) + torch.empty(3).normal_()


UNHEARD = {
    "script": (lambda: torch.jit.script(scripted_square), "scripted_square"),
    "script's constants": (lambda: torch.jit.script(scripted_with_constants), "scripted_with_constants"),
    "extension": (lambda: native_square, "the code in"),
    "kernel": (lambda: kernel_square, "the code in"),
    "NumPy": (lambda: lambda a: a * torch.from_numpy(a.detach().numpy() @ a.detach().numpy()), "the code in"),
    "nothing": (lambda: filled_in_rows, ""),
}
if not HAS_TORCHSCRIPT:
    del UNHEARD["script"], UNHEARD["script's constants"]


@pytest.mark.parametrize("has_gradient", [True, False])
@pytest.mark.parametrize("case", UNHEARD)
def test_code_that_no_mode_hears_is_named_though_it_leaves_no_node(case, has_gradient):
    make_step, name = UNHEARD[case]
    model = Between(make_step())
    with torch.set_grad_enabled(has_gradient):
        counted = ours(lambda: model(torch.ones(3, 5)))
    assert counted.total == 2 * (3 * 5 * 3 + 3 * 3 * 7)
    if (case, has_gradient) == ("extension", True):
        name = "mm"
    assert any(said.startswith(name) for said in counted.uncounted) if name else not counted.uncounted


@pytest.mark.skipif(not HAS_TORCHSCRIPT, reason="this PyTorch has no TorchScript")
def test_a_scripted_function_joins_the_layers_around_it_under_no_grad():
    first, step, last = nn.Linear(5, 3), torch.jit.script(scripted_square), nn.Linear(3, 7)
    with torch.no_grad():
        counted = total(lambda: last(step(first(torch.ones(3, 5)))))
    assert counted[:2] == (Flops(2 * (3 * 5 * 3 + 3 * 3 * 7), ("scripted_square",)), Flops())


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head, self.spare = nn.Linear(3, 5), nn.Linear(5, 7), nn.Sequential(nn.Linear(5, 11))

    def forward(self, x):
        hidden = self.body(x)
        return self.head(hidden), self.spare(hidden)


def test_a_layer_that_leads_to_no_output_costs_the_same():
    model = TwoHeads()
    counted = total(lambda: model(ones(2, 3))[0])
    assert counted[:2] == (Flops(torchs(lambda: model(ones(2, 3)))), Flops(2 * 2 * 5 * 11))
    assert total(lambda: model(ones(2, 3)))[:2] == (counted.flops, Flops())


def test_an_older_graph_counts_what_its_shapes_tell():
    attention, linear = nn.MultiheadAttention(4, 2), nn.Linear(3, 4)
    data = serialize.to_data(draw(lambda: attention(*[linear(ones(5, 3))] * 3)[0])._graph)
    for call in data["forward"]["calls"]:
        del call["arguments"]
    counted = total_of(with_flops(serialize.from_data(data))).flops
    assert counted == Flops(2 * 5 * 3 * 4, ("multi_head_attention_forward",))


def test_a_graph_with_no_forward_pass_names_its_products():
    graph = draw(nn.Linear(3, 4)(ones(5, 3)).relu())._graph
    assert total_of(with_flops(graph)).flops == Flops(0, ("addmm",))
