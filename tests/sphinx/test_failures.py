"""Each fault costs one warning, at the author's line, and one box."""

import re

import pytest

from sites import Site, line_of, names

INDEX = """
Title
=====

.. autograd-graph::
   :name: broken
   :caption: Still a figure.

   def project(x):
       return torch.nn.Linear(3, 1)(x)  # exception

   print("<b>so far</b>")
   project(torch.ones(2))

.. autograd-graph::


   x = (1 +* 2)  # syntax

.. autograd-graph:: missing.py

.. autograd-graph::
   :timeout: 0.3

   while True: pass

.. autograd-graph::
   :nofigs:

   undefined  # name

.. autograd-graph::

   x = torch.ones(2)
   x * 2  # no graph

.. autograd-graph::
   :caption: Kept.
   :show-atrs:

   torch.ones(2, requires_grad=True)

.. autograd-graph:: script.py
   :start-after: # begin

.. autograd-graph:: helper:build

.. autograd-graph::

   import helper
   helper.build()  # through a helper

.. include:: part.inc

.. autograd-graph::

   fine = torch.ones(2, requires_grad=True)  # after the include

+---------------------+
| .. autograd-graph:: |
|                     |
|    grid = 1 + ""    |
+---------------------+

.. autograd-graph::

   [][0]  # last

See :ref:`broken`.
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site") / "docs")
    site.write("index.rst", INDEX)
    site.write("script.py", "skipped\n# begin\nx = 1\nx.y\n")
    site.write("helper.py", "def build():\n    raise KeyError('k')\n")
    site.write("part.inc", "Text.\n\n.. autograd-graph::\n   :seed: 1\n\n   a = 1\n   int('x')\n")
    site.first = site.build()
    return site


def at(text):
    return f"index.rst:{line_of(INDEX, text)}"


def warnings_of(build):
    parts = re.split(r"^(\S+): WARNING: ", build.warnings, flags=re.MULTILINE)
    return list(zip(parts[1::2], parts[2::2], strict=True))


EXPECTED = [
    (at("# exception"), "RuntimeError: mat1 and mat2 shapes"),
    (at("# syntax"), "SyntaxError: invalid syntax"),
    (at("missing.py"), "There is no file missing.py"),
    (at(".. autograd-graph::\n   :timeout"), "The code timed out after 0.3 s"),
    (at("# name"), "NameError: name 'undefined' is not defined"),
    (at("# no graph"), "The value has no autograd graph"),
    (at(":show-atrs:"), 'There is no option "show-atrs". Did you mean "show-attrs"?'),
    ("script.py:4", "AttributeError"),
    ("helper.py:2", "KeyError"),
    (at("# through a helper"), "KeyError"),
    ("part.inc:7", "ValueError"),
    (at("grid ="), "TypeError"),
    (at("# last"), "IndexError"),
]


def test_places_and_causes(built):
    warned = warnings_of(built.first)
    warned = [(place, text.replace("addmm: ", "")) for place, text in warned]  # torch 2.16 names the operator
    assert [
        (place, text[: len(cause)]) for (place, text), (_, cause) in zip(warned, EXPECTED, strict=True)
    ] == EXPECTED


def test_the_traceback_has_only_the_authors_frames(built):
    assert warnings_of(built.first)[0][1].replace(" [gradviz.block]", "").split("\n")[1:10] == [
        "It happened in a Linear module, whose input has the shape (2,).",
        "Correct the code at that line.",
        "Traceback (most recent call last):",
        f"  {at('project(torch')}",
        "    project(torch.ones(2))",
        f"  {at('# exception')}, in project",
        "    return torch.nn.Linear(3, 1)(x)  # exception",
        "It printed:",
        "  <b>so far</b>",
    ]
    assert "site-packages" not in built.first.warnings
    assert "gradviz_core" not in built.first.warnings


def test_the_rest_builds(built):
    page = built.page()
    assert (built.first.status, built.first.summary) == (0, "1 ran, 0 from the cache, 13 failed")
    assert names(page, "leaf") == ["fine"]
    assert len(page.select(".gradviz-error")) == len(EXPECTED)
    assert "RuntimeError" in page.select_one("figure#broken .gradviz-error").text
    assert "<b>so far</b>" in built.first.warnings
    assert [caption.text for caption in page.select(".caption-text")] == ["Still a figure.", "Kept."]
    assert str(built.root.parent) not in str(page)


def test_it_fails_again_with_nothing_changed(built):
    again = built.build("-W", "--keep-going")
    assert again.status != 0
    assert warnings_of(again) == warnings_of(built.first)


def test_setup_that_fails(site):
    site.configure('gradviz_setup = "import torch\\nimport nothing_here"')
    site.write("index.rst", ".. autograd-graph::\n\n   1\n")
    ((place, text),) = warnings_of(site.build())
    assert place == "index.rst:1"
    assert 'the "setup" setting:2\n    import nothing_here' in text


def test_bad_settings(site):
    site.write("index.rst", "Text.\n")
    site.configure('gradviz_cachedir = "x"\ngradviz_show_saved = True')
    build = site.build()
    assert 'Did you mean "gradviz_cache_dir"?' in build.warnings
    assert 'put "show-saved" in gradviz_defaults' in build.output
    build = site.build("-D", "gradviz_jobs=many")
    assert build.status != 0
    assert "gradviz_jobs must be a whole number" in build.warnings
