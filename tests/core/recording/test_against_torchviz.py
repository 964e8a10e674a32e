"""The walk on PyTorch's own catalogues of operators and modules, and on random programs."""

import itertools
from collections import Counter

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._pytree import tree_leaves

from oracle import compare, samples_of

pytestmark = pytest.mark.filterwarnings("ignore")
SAMPLES = 2  # for each operator or module


def with_graph(value):
    return [t for t in tree_leaves(value) if isinstance(t, torch.Tensor) and t.grad_fn is not None]


@pytest.mark.long
def test_op_db():
    from torch.testing._internal.common_methods_invocations import op_db

    compared = Counter()
    for op in op_db:
        if not (op.supports_autograd and torch.float32 in op.supported_dtypes("cpu")):
            continue
        torch.manual_seed(0)
        for sample in itertools.islice(samples_of(op, torch.float32), SAMPLES):
            if outputs := with_graph(op(sample.input, *sample.args, **sample.kwargs)):
                try:
                    compared[op.full_name] += compare(outputs)
                except AssertionError as error:
                    raise AssertionError(op.full_name) from error
    assert len(+compared) > 500


def test_module_db():
    from torch.testing._internal.common_modules import module_db

    compared = Counter()
    for info in module_db:
        torch.manual_seed(0)
        inputs = info.module_inputs_func(
            info, device="cpu", dtype=torch.float32, requires_grad=True, training=True
        )
        for sample in [sample for sample in inputs if sample.forward_input][:SAMPLES]:
            module = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs)
            module.to(torch.float32)
            if outputs := with_graph(module(*sample.forward_input.args, **sample.forward_input.kwargs)):
                try:
                    compared[info.name] += compare(outputs, dict(module.named_parameters()))
                except AssertionError as error:
                    raise AssertionError(info.name) from error
    assert len(+compared) > 100


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t):
        result = t**3
        ctx.save_for_backward(result)
        return result


OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a * b,
    lambda a, b: a @ b,
    lambda a, b: a / b.detach(),
    lambda a, b: a.t(),
    lambda a, b: a.tanh(),
    lambda a, b: a.softmax(-1),
    lambda a, b: (a + 1).mul_(b),
    lambda a, b: a[torch.tensor([1, 0])],
    lambda a, b: torch.cat([a, b]).chunk(2)[1],
    lambda a, b: torch.stack(a.unbind()[::-1]),
    lambda a, b: a.sort().values,
    lambda a, b: torch.where(a > b, a, b),
    lambda a, b: Cube.apply(a),
]
picks = st.integers(0, 50)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(OPERATIONS), picks, picks), min_size=1, max_size=12),
    st.lists(picks, max_size=2),
)
def test_random_programs(program, more_outputs):
    values = [torch.ones(2, 2, requires_grad=True), torch.ones(2, 2, requires_grad=True)]
    for operation, first, second in program:
        values.append(operation(values[first % len(values)], values[second % len(values)]))
    outputs = [values[-1], *(values[pick % len(values)].neg() for pick in more_outputs)]
    assert compare(outputs) >= 8
