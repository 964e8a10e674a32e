"""Which of torch's operations may hold products of matrices or vectors, by their names."""

import re
from functools import cache

_WITH_PRODUCTS = re.compile(
    r"mm(reduceimpl)?$|matmul|mv$|dot$|^inner$|einsum|^(bi|tri|mkldnn)?linear|conv|attention|transformer"
    r"|rnn|lstm|gru|linalg(?!.*(norm|cross|diagonal)$)|matrix(exp|power)|cholesky|svd|qrf?$|solve$|inverse$"
    r"|det$|^lu$|[cp]dist|euclidean|^cov$|corrcoef|fft(?!.*(freq|shift))|stft|lobpcg|lowrank"
)


def bare_name(name: str) -> str:
    """Give a form that a function and its node share: "maxpool2d" for max_pool2d and for MaxPool2D."""
    return name.partition(".")[0].replace("_", "").lower()


@cache
def may_hold_products(name: str) -> bool:
    return bool(_WITH_PRODUCTS.search(bare_name(name)))
