"""Blocks in docstrings, and in MyST."""

import re

import pytest

from sites import REPOSITORY, labels, line_of, names

MODULE = '''
"""The module."""

import torch

_SIZE = 3


class Base:
    def method(self, x):
        """Does it.

        Parameters
        ----------
        x : int
            Unused.

        Examples
        --------
        .. autograd-graph::
           :context:

           w = torch.ones(_SIZE, requires_grad=True)

        .. autograd-graph::
           :context:

           w.inherited
        """


def first(x):
    """Fails.

    Parameters
    ----------
    x : int
        Unused.

    Notes
    -----
    .. autograd-graph::
       :context:

       y = "\\\\n"
       w  # twice
    """


def second():
    """Fails in the same words.

    .. autograd-graph::
       :context:

       y = "\\\\n"
       w  # twice
    """  # the end


class Holder:
    @property
    def value(self):
        """A property.

        .. autograd-graph::
           :shw-saved:
        """

    def from_file(self):
        """Paths start from the docs root.

        .. autograd-graph:: script.py
        """
'''
PACKAGE = """
from ._impl import Base, Holder, first, second

class Child(Base):
    def method(self, x):
        pass
"""
API = """
API
===

.. autofunction:: pkg.first

.. autofunction:: pkg.second

.. automethod:: pkg.Child.method

.. autosummary::
   :toctree:

   pkg.Holder.from_file
   pkg.Holder.value
"""


@pytest.mark.parametrize("style", ["sphinx.ext.napoleon", "numpydoc"])
def test_autodoc(site, style):
    site.write(
        "conf.py",
        f"""
        import os, sys
        sys.path.insert(0, os.path.abspath(".."))
        extensions = ["sphinx_gradviz", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "{style}"]
        autodoc_mock_imports = ["torch"]
        root_doc = "api/index"
        """,
    )
    site.write("../pkg/__init__.py", PACKAGE)
    site.write("../pkg/_impl.py", MODULE)
    site.write("script.py", "from_root = torch.ones(_SIZE, requires_grad=True)")
    site.write("api/index.rst", API)
    build = site.build("-j", "2")
    assert sorted(
        (int(n), text) for n, text in re.findall(r"_impl\.py:(\d+): WARNING: (\w+)", build.warnings)
    ) == [
        (line_of(MODULE, "w.inherited"), "AttributeError"),
        (line_of(MODULE, "# twice"), "NameError"),
        (line_of(MODULE, "# the end") - 1, "NameError"),
        (line_of(MODULE, ":shw-saved:"), "There"),
    ]
    assert build.warnings.count("WARNING") == 4
    assert labels(site.page("api/index"), "leaf")[0][:2] == ["w", "(3,)"]
    assert names(site.page("api/pkg.Holder.from_file"), "leaf") == ["from_root"]


MYST = """
---
orphan: true
---
# Title

```{autograd-graph}
:caption: Text

x = 1
x.backticks
```

:::{autograd-graph}
x = 1
x.colons
:::

::::{note}
:::{autograd-graph}
:seed: 1

x = 1
x.nested
:::
::::

- Item

  ```{autograd-graph}
  ---
  seed: 2
  ---
  x = 1
  x.yaml
  ```

> ```{autograd-graph}
> :seed: 1
> :thme: classic
> ```

```{autograd-graph}
:source: model.py
```

```{eval-rst}
.. autograd-graph::

   x = 1
   x.restructured
```
"""


def test_myst_line_numbers(site):
    site.configure('extensions += ["myst_parser"]\nmyst_enable_extensions = ["colon_fence"]')
    site.write("index.md", MYST)
    parts = ["x.backticks", "x.colons", "x.nested", "x.yaml", ":thme:", ":source:", "x.restructured"]
    lines = re.findall(r"index\.md:(\d+): WARNING", site.build().warnings)
    assert lines == [str(line_of(MYST, part)) for part in parts]


NAMED = '''
class Base:
    def method(self):
        """Does it.

        .. autograd-graph:: graph.json
           :name: shared
           :alt: A chain
        """


class Child(Base):
    def method(self):
        pass
'''


def test_an_inherited_name_is_given_once_and_alt_is_translated(site):
    site.configure(
        """
        import os, sys
        sys.path.insert(0, os.path.abspath("."))
        extensions += ["sphinx.ext.autodoc"]
        language = "de"
        """
    )
    site.write("layers.py", NAMED)
    site.write("graph.json", (REPOSITORY / "tests/data/graph_v1.json").read_text())
    base, child = (f".. automethod:: layers.{name}.method\n   :no-index:\n\n" for name in ("Base", "Child"))
    site.write("index.rst", f"{base}{child}:ref:`It <shared>`")
    site.write("other.rst", f":orphan:\n\n{child}")
    site.write("locales/de/LC_MESSAGES/index.po", 'msgid "A chain"\nmsgstr "Eine Kette"')
    assert site.build("-W").warnings == ""
    figures = [*site.page().select("figure"), *site.page("other").select("figure")]
    assert [(figure.get("id"), figure.svg["aria-label"]) for figure in figures] == [
        ("shared", "Eine Kette"),
        (None, "Eine Kette"),
        (None, "A chain"),
    ]
