"""The entry points of ``main``, for a server that has also loaded torch's compiler."""

from . import main
from .main import serve

__all__ = ["preload", "serve"]


def preload() -> None:
    main.preload(compiler=True)
