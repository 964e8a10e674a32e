"""A slip gets the right result, or a message that names it at its own line."""

import re

import pytest

from sites import line_of, names, site_for

LEAF = "torch.ones(1, requires_grad=True)"
FENCES = f"""
```autograd_graph
:align: "right"
:caption:Tight
a = {LEAF}
```

```Autograd-Graph
:source: "model.py"
```

```autograd-graph
:context: reset
1
```

```autograd-graph
nofigs
c = {LEAF}
```

```autograd-graph
:width 300
c = {LEAF}
```

```autograd-graph
name: str
output: torch.Tensor | None
output = {LEAF}
output
```

```autograd-graph
depth: 2
c = {LEAF}
```

```autograd-graph
show-saved: true
```

```autograd-graph
:seed: 1
x = 1

Words, and the fence is not closed.

```python
print()
```

--8<-- "part.md"

```autograd-graph
--8<-- "fine.py"
1 / 0  # after an include
```

```autograd-graph
x = 1
--8<-- "faulty.py:2:"
```

```autograd-graph
import unparsable
```

```autograd-graph
import misspelt
misspelt.f()
```

```autograd-graph
:seed: 2
x = 1

More words.

```
plain
```
"""
DIRECTIVES = f"""
.. autograd-graph:: "model.py"
   :align: "right"

.. autograd-graph:: model.py
   :context: no

.. autograd-graph::
   :caption:Tight

   {LEAF}

.. autograd-graph::

   show-saved: true

.. autograd-graph::

   :legend:
   {LEAF}
"""
MYST = "```{autograd-graph}\nx = 1\n\nWords.\n\n```{note}\nText\n```\n"
FILES = {
    "model.py": f"b = {LEAF}",
    "unparsable.py": "x = 1\ny = (1 +* 2)",
    "misspelt.py": "def f():\n    x = 1\n    return xx",
    "../part.md": "Words.\n\n```autograd-graph\n[][0]\n```",
    "../fine.py": "a = 1\nb = 2\nc = 3",
    "../faulty.py": "a = 1\nb = 2\nint('c')",
}


def messages(build):
    found = re.findall(r"([\w.]+):(\d+): (?:WARNING: )?(.*)", build.output + build.warnings)
    return {(name, int(line)): text for name, line, text in found if not text.startswith("ran because")}


def check(build, expected):
    found = messages(build)
    assert found.keys() == expected.keys()
    assert {place: found[place] for place, text in expected.items() if text not in found[place]} == {}


@pytest.mark.parametrize("tool", ["mkdocs", "zensical"])
def test_in_a_fence(tmp_path, tool):
    site = site_for(tool, tmp_path)
    site.configure(
        "plugins: [gradviz: {setup: import torch}]\nmarkdown_extensions: [pymdownx.snippets, mkdocs_gradviz]"
    )
    for name, text in {**FILES, "index.md": FENCES}.items():
        site.write(name, text)
    build = site.build()
    check(
        build,
        {
            (
                "index.md",
                line_of(FENCES, ":context"),
            ): 'a new name to start afresh, or "false" for no context',
            ("index.md", line_of(FENCES, "nofigs")): 'Write ":nofigs:"',
            ("index.md", line_of(FENCES, ":width")): 'Write ":width: 300"',
            ("index.md", line_of(FENCES, "depth")): 'Write ":depth: 2"',
            ("index.md", line_of(FENCES, "show-saved")): 'Write ":show-saved: true"',
            ("index.md", line_of(FENCES, ":seed: 1") - 1): "never closed",
            ("index.md", line_of(FENCES, ":seed: 2") - 1): "never closed",
            ("index.md", line_of(FENCES, "# after")): "ZeroDivisionError",
            ("part.md", 4): "IndexError",
            ("faulty.py", 3): "ValueError",
            ("unparsable.py", 2): "SyntaxError",
            ("misspelt.py", 3): "NameError",
        },
    )
    assert "starts with no names" not in build.warnings
    assert names(site.page(), "leaf") == ["a", "b", "output"]
    assert site.page().select_one(".align-right figcaption").text == "Tight"


def test_in_a_directive(tmp_path):
    site = site_for("myst", tmp_path)
    for name, text in {**FILES, "index.rst": DIRECTIVES, "other.md": MYST}.items():
        site.write(name, text)
    build = site.build()
    check(
        build,
        {
            ("index.rst", line_of(DIRECTIVES, ":context")): '"false" for no context',
            ("index.rst", line_of(DIRECTIVES, ":caption") - 1): 'Write ":caption: Tight"',
            ("index.rst", line_of(DIRECTIVES, "show-saved")): 'Write ":show-saved: true"',
            ("index.rst", line_of(DIRECTIVES, ":legend:")): "right under the block's first line",
            ("other.md", 1): "never closed",
        },
    )
    assert names(site.page().select_one(".align-right"), "leaf") == ["b"]
