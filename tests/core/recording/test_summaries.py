"""A tensor in a few characters, against what torch computes for the whole of it."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from gradviz_core.graph.model import Summary
from gradviz_core.recording.pytorch import autograd, summaries
from gradviz_core.recording.pytorch.summaries import PIECE, summarise

pytestmark = pytest.mark.filterwarnings("ignore")
NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (25.0, "25"),
        (-0.0, "0"),
        (1 / 3, "0.3333"),
        (12345.6, "12346"),
        (2.5e-7, "2.5e-7"),
        (3e12, "3e12"),
        (True, "True"),
        ([1, 2.5, -3], "[1, 2.5, -3]"),
        ([[1.0, 0], [0, 1]], "[[1, 0], [0, 1]]"),
        ([1 / 3] * 4, "[0.333, 0.333, 0.333, 0.333]"),
        ([1 - 2j], "[1-2j]"),
        ([NAN, -INF], "[nan, -inf]"),
        ([], "[]"),
    ],
)
def test_tiny_tensors_are_whole(value, text):
    summary = summarise(torch.tensor(value))
    assert (summary.text, summary.whole) == (text, True)


ROWS = [torch.ones(2, 3), torch.ones(4, 3)]
KINDS = {
    "float": (lambda: torch.arange(25.0), "mean 12, std 7.36", 70),
    "integers": (lambda: torch.arange(25), "min 0, max 24", 70),
    "mask": (lambda: torch.arange(25) < 9, "9 of 25 True", 3),
    "zeros": (lambda: torch.zeros(100), "all 0", 0),
    "expanded": (lambda: torch.tensor(2.0).expand(10**6, 10**6), "all 2", 2e6),
    "half": (lambda: torch.full([100], 60000.0).half(), "all 60000", 600000),
    "bfloat16": (lambda: torch.ones(100).bfloat16(), "all 1", 10),
    "float8": (lambda: torch.ones(100).to(torch.float8_e4m3fn), "all 1", 10),
    "vanishing": (lambda: torch.arange(25.0).double() * 1e-200, "mean 1.2e-199, std 7.36e-200", 7e-199),
    "exploding": (lambda: torch.arange(25.0).double() * 1e200, "mean 1.2e201, std 7.36e200", 7e201),
    "complex": (lambda: torch.full([100], 3 + 4j).conj(), "mean magnitude 5", 50),
    "sparse": (lambda: torch.eye(9).to_sparse(), "sparse, 9 stored", 3),
    "uncoalesced": (lambda: torch.sparse_coo_tensor([[1, 1]], [2.0, -2.0], [99]), "sparse, 1 stored", 0),
    "compressed": (lambda: torch.eye(9).to_sparse_csr(), "sparse, 9 stored", 3),
    "nested": (lambda: torch.nested.nested_tensor(ROWS), "all 1", 18**0.5),
    "jagged": (lambda: torch.nested.nested_tensor(ROWS, layout=torch.jagged), "all 1", 18**0.5),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_tensor(kind):
    make, text, norm = KINDS[kind]
    tensor = make()
    with autograd.unobserved():
        assert summarise(tensor) == Summary(text, False, pytest.approx(norm, rel=1e-9, abs=0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_modest_tensor_gets_what_its_copy_in_float64_does(dtype):
    whole = (torch.randn(12, 20, generator=torch.Generator().manual_seed(0)) + 3).to(dtype)
    views = [whole, whole.t(), whole[:, :7], whole[:1].expand(5, 20), whole[2:], whole._neg_view(), whole * 0]
    for view in (*views, whole / 0, whole.masked_fill(whole > 3, NAN)):
        expected = summarise(view.double())
        assert summarise(view) == Summary(
            expected.text, False, expected.norm and pytest.approx(expected.norm, rel=1e-12), expected.fault
        )


def test_a_summary_is_not_remembered_past_any_change():
    tensor = torch.ones(20, dtype=torch.float16)
    assert summarise(tensor).text == "all 1"
    assert summarise(tensor.view(torch.bfloat16)).text == "all 0.007812"
    tensor.data.fill_(2)  # which no version counts
    assert summarise(tensor).text == "all 2"
    assert summarise(torch._efficientzerotensor(20)[1:]) in (None, Summary("all 0", False, 0))


def test_tensors_with_nothing_to_read():
    unread = [summarise(torch.ones(3, device="meta")), summarise(torch.ones(3).to_mkldnn())]
    torch.vmap(lambda row: unread.append(summarise(row)) or row)(torch.ones(2, 2))
    assert unread == [None] * 3


def test_faults_are_counted_in_every_piece():
    tensor = torch.ones(3 * PIECE)
    tensor[-1] = INF
    assert summarise(tensor) == Summary(f"1 of {3 * PIECE} inf", False, None, "inf")
    tensor[[0, PIECE]] = NAN
    assert summarise(tensor) == Summary(f"2 of {3 * PIECE} nan", False, None, "nan")


@settings(max_examples=60)
@given(st.lists(st.integers(3, 9), min_size=3, max_size=3), st.permutations(range(3)), st.integers(1, 40))
def test_pieces_add_up_to_the_whole(shape, order, piece):
    tensor = (torch.randn(shape, generator=torch.Generator().manual_seed(piece)) + 100).permute(order)[1:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summaries, "PIECE", piece)
        summary = summarise(tensor)
    mean, std = (float(part.split()[1]) for part in summary.text.split(", "))
    assert summary.norm == pytest.approx(tensor.double().norm().item(), rel=1e-12)
    assert (mean, std) == pytest.approx((tensor.mean().item(), tensor.std().item()), rel=6e-3)


def test_no_temporary_is_larger_than_a_piece():
    tensor = torch.arange(20.0 * PIECE).view(4, 5, -1).permute(2, 0, 1)[::2]
    tensor[0] = NAN
    sizes = []

    class Allocations(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor) and result.untyped_storage() is not tensor.untyped_storage():
                sizes.append(result.untyped_storage().nbytes())
            return result

    with Allocations():
        assert summarise(tensor).fault == "nan"
    assert 0 < max(sizes) <= 8 * PIECE
