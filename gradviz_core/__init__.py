"""Autograd graphs for documentation. The names in ``__all__`` are public, and every submodule is private.

There is a package for each stage of a graph's way from a block to a page. Start at ``pipeline``, which calls
the others in order.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.draw import draw, record
    from .api.make_dot import make_dot

__all__ = ["draw", "make_dot", "record"]


def load_ipython_extension(shell: Any) -> None:
    """Register our magic with IPython. ``%load_ext gradviz_core`` calls this."""
    import_module(".api.magic", __name__).register(shell)


def __getattr__(name: str) -> Any:
    # On demand, so that docs builds and workers don't load what only notebooks use.
    if name in __all__:
        return getattr(import_module(".api.make_dot" if name == "make_dot" else ".api.draw", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
