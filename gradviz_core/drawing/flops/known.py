"""The operations that are known to hold no products. Any other may, as a library's own operator does."""

import re
from functools import cache

from ...graph.op_names import plain_name
from ...graph.products import bare_name, may_hold_products
from ...graph.torch_operations import FUNCTIONS, NODES

# Those of torch's that are in neither of the other lists.
_MORE = """
accumulate_grad adaptive_avg_pool2d adaptive_avg_pool3d add_batch_dim and apply arange as_tensor asarray
atleast_1d atleast_2d atleast_3d bartlett_window batch_norm bfloat16 binomial blackman_window bool
broadcast_tensors bucketize byte cartesian_prod cdouble cfloat chalf char chunk column_stack combinations
constant copy copy_slices cpu cuda cumulative_trapezoid data deepcopy double dropout dstack empty empty_like
empty_permuted empty_strided expand_as eye fake_quantize_per_channel_affine fake_quantize_per_tensor_affine
feature_dropout fft_fftfreq fft_fftshift fft_ifftshift fft_rfftfreq fill_diagonal float floordiv
frobenius_norm from_numpy frombuffer full full_like fused_moving_avg_obs_fake_quant getitem gradient
grid_sampler group_norm h half hamming_window hann_window histogramdd hstack iand ifloordiv ilshift imod
indices int invert ior ipow irshift isclose isfinite isin isinf isnan isneginf isposinf isreal ixor
kaiming_normal kaiming_uniform kaiser_window layer_norm linalg_diagonal linalg_matrix_norm linalg_norm
linspace log_sigmoid logspace long lshift make_dual max_pool3d meshgrid mh mod movedim mt nested_tensor
nested_to_padded_tensor new new_empty new_empty_strided new_full new_ones new_tensor new_zeros norm_except_dim
ones ones_like or pad_packed_sequence pad_sequence quantize_per_channel quantize_per_tensor
quantize_per_tensor_dynamic rand rand_like randint randint_like randn randn_like randperm range
remove_batch_dim requires_grad reshape reshape_as resize resize_as reversed rlshift ror row_stack rrshift
rshift rxor sample_dirichlet scalar_tensor searchsorted set setitem shape_as_tensor short sparse_coo_tensor
sparse_csr_tensor sum_to_size tensor to to_sparse_coo trapezoid trapz tril_indices triu_indices trunc_normal
type type_as unique unique_consecutive unpack_dual unravel_index unsafe_chunk vander view_as vstack
weight_norm xavier_normal xavier_uniform xor xpu zeros zeros_like
"""


@cache
def _torch_names() -> frozenset[str]:
    nodes = re.sub(r"Backward[0-9]*(?=_copy|\s)", "", NODES)
    return frozenset(bare_name(f"{nodes} {FUNCTIONS} {_MORE}").split())


@cache
def is_free(name: str) -> bool:
    """Say whether a function, or a node without its "Backward0", is torch's and has no products."""
    is_torchs = bare_name(plain_name(name)) in _torch_names() or name.startswith("special_")
    return is_torchs and not may_hold_products(name)
