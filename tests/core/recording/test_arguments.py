"""What the graph says of each forward call's arguments, and of the library code that made the call."""

import math
import os
import sysconfig

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Normal, kl_divergence

from gradviz_core import draw
from gradviz_core.graph import serialize
from gradviz_core.graph.arguments import Dtype, NotRecorded, TensorArgument, arguments_of, tensor_argument
from gradviz_core.graph.model import ForwardCall


def forward_of(function, *shapes):
    graph = draw(function, *(torch.rand(shape, requires_grad=True) for shape in shapes))._graph
    assert graph.gaps == ()
    assert serialize.loads(serialize.dumps(graph)) == graph
    return graph.forward


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda x, y: x.mean(-1, keepdim=True), "t0, -1, keepdim=True"),
        (lambda x, y: 1 - x, "1, t0"),
        (lambda x, y: 2.5 / x, "2.5, t0"),
        (lambda x, y: x * x, "t0, t0"),
        (lambda x, y: torch.add(other=y, input=x), "other=t0, input=t1"),
        (lambda x, y: torch.cat([x, y], dim=1), "[t0, t1], dim=1"),
        (lambda x, y: x[..., 1:, None], "t0, (..., slice(1, None, None), None)"),
        (lambda x, y: torch.einsum("ij,kj->ik", x, y), "'ij,kj->ik', t0, t1"),
        (lambda x, y: x.to("cpu", torch.float64), "t0, _, torch.float64"),
        (lambda x, y: F.gelu(x, approximate="tanh"), "t0, approximate='tanh'"),
        (lambda x, y: x[[0, 1, 2, 0, 1, 2, 0, 1, 2]], "t0, _"),
    ],
)
def test_arguments_are_stored_as_they_were_passed(function, text):
    assert forward_of(function, (3, 3), (3, 3)).calls[-1].arguments == text


def test_stored_arguments_are_read_back():
    call = ForwardCall(
        "f", (7, 9), arguments="[t1], (slice(1, None, 2), ...), -inf, 1e-06, _, a='i,j->', b=t0"
    )
    arguments = arguments_of(call)
    index = (slice(1, None, 2), ...)
    assert arguments.positional == ([TensorArgument(1)], index, -math.inf, 1e-6, NotRecorded())
    assert (arguments.get(5, "a"), tensor_argument(call, 6, "b")) == ("i,j->", 7)
    assert arguments_of(ForwardCall("f", arguments="torch.int64")).positional == (Dtype("int64"),)


@pytest.mark.parametrize("text", [None, "t1", "[" * 10**5, "(1", "a=", "slice()", "open('x')", "'", "t-1"])
def test_damaged_arguments_count_as_not_recorded(text):
    assert arguments_of(ForwardCall("f", (0,), arguments=text)) is None


def test_data_that_is_typed_in_stays_out():
    class Scale(nn.Module):
        def forward(self, x):
            return x * torch.tensor([4711.0, 815.0])

    assert [call.arguments for call in forward_of(Scale(), (2,)).calls] == ["_", "t0, t1"]


def test_each_part_of_a_split_has_its_place():
    forward = forward_of(lambda x: torch.sub(*x.split([1, 2, 3])[::-2]), (6,))
    assert [(forward.tensors[at].place, forward.tensors[at].shape) for at in forward.calls[-1].inputs] == [
        (2, (3,)),
        (0, (1,)),
    ]


def test_each_call_of_a_librarys_function_is_known():
    def loss(mean, y):
        guess = Normal(mean, mean.exp())
        terms = [guess.log_prob(y * scale) for scale in (1, 2)]
        return terms[0] + terms[1] + guess.log_prob(y) + kl_divergence(guess, guess)

    forward = forward_of(loss, (3,), (3,))
    named = [name for name in forward.library_functions if name != "Normal.__init__"]
    assert named == [*["Normal.log_prob"] * 3, "kl_divergence"]
    assert [call.name for call in forward.calls if call.library_function is None].count("add") == 3
    assert {"var", "var_ratio"} <= {name for tensor in forward.tensors for name in tensor.library_variables}


def test_a_mask_is_known_to_be_causal_by_its_values():
    earlier = torch.ones(4, 4).tril().bool()
    for mask, expected in [(earlier, True), (earlier.T, False), (torch.ones(4, 4).bool(), False)]:
        for function in (
            lambda x, mask=mask: F.scaled_dot_product_attention(x, x, x, mask),
            lambda x, mask=mask: x.masked_fill(~mask, -math.inf).softmax(-1),
        ):
            assert forward_of(function, (2, 4, 4)).calls[-1].is_causal == expected


def test_a_module_says_where_its_class_is_defined():
    (setup,) = forward_of(nn.Linear(2, 2), (2,)).modules
    assert setup.defined_in == "torch.nn.modules.linear"


@pytest.mark.parametrize(
    ("gives", "names"), [("x + 1, x * 2", ["left", "right"]), ("[], [x + 1, x * 2]", [])]
)
def test_a_library_names_a_modules_results_only_if_it_unpacks_those(gives, names):
    source = f"""
class Inner(nn.Module):
    def forward(self, x):
        return {gives}
def unpack(module, x):
    left, right = module(x)
    listed = [x.exp() for _ in range(2)]
    return left, right, listed
"""
    library = {"nn": nn}
    exec(compile(source, os.path.join(sysconfig.get_path("purelib"), "some_library.py"), "exec"), library)
    forward = forward_of(lambda x: library["unpack"](library["Inner"](), x), (2,))
    assert sorted(name for tensor in forward.tensors for name in tensor.library_variables) == names
