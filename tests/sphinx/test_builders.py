"""Every builder, all sharing one doctree folder."""

import re
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest

from sites import DEADLINE, Site, labels

INDEX = r"""
Title
=====

See :numref:`main` and :gradviz:node:`its weight <main:weight>`.

.. autograd-graph::
   :name: unseen
   :nofigs:

   0

.. toctree::

   guide/page

.. autograd-graph:: model.py
   :name: main
   :caption: 100% of the <caption> & {more}
   :include-source:

.. autograd-graph::
   :alt: Tall alternative
   :caption: Tall.

   y = torch.ones(1, requires_grad=True)
   for _ in range(400):
       y = y.cos()

.. autograd-graph::
   :width: 50%

   x = torch.ones(1, requires_grad=True)
   {"50% \\N {a|b}": x.tan(), "a" + chr(27): x.sin()}

Boxes that can hold no float [#f]_.

.. [#f] A footnote.

   .. autograd-graph::
      :name: small-print
      :caption: Small print.
      :include-source:

      torch.ones(1, requires_grad=True).sqrt()

.. topic:: A topic

   See :numref:`small-print`.

   .. autograd-graph::
      :align: right
      :caption: Boxed.

      torch.ones(1, requires_grad=True).sqrt()
"""
GUIDE = "Guide\n=====\n\n.. autograd-graph::\n   :caption: Broken.\n\n   {}['50% #_ θ']\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site") / "docs")
    site.configure('project = "site"\nversion = copyright = "1"\nnumfig = True')
    site.write("index.rst", INDEX)
    site.write("guide/page.rst", GUIDE)
    site.write("model.py", "weight = torch.ones(2, requires_grad=True)\nweight.sin()")
    return site


@pytest.mark.parametrize("builder", ["text", "man", "linkcheck", "gettext"])
def test_these_run_nothing(site, builder):
    build = site.build("-D", "gradviz_execute=always", builder=builder)
    assert build.status == 0
    assert "autograd graphs" not in build.output
    assert "gradviz" not in build.warnings
    written = "".join(path.read_text() for path in (site.out / builder).glob("*.*"))
    if builder in ("text", "man"):
        assert all(part in written for part in ("100% of the", "[Tall alternative]", "weight.sin()"))
    if builder == "gettext":
        assert "100% of the" in written
        assert 'msgid "Tall alternative"' in written
        assert "[autograd graph]" not in written


def test_epub(site):
    assert site.build(builder="epub").warnings.count("WARNING") == 1
    with zipfile.ZipFile(site.out / "epub/site.epub") as book:
        images = ElementTree.fromstring(book.read("index.xhtml")).findall(".//{*}figure//{*}img")
        assert images[1].get("alt") == "Tall alternative"
        assert "a\\x1b" in images[2].get("alt")
        assert b">SinBackward0<" in book.read(images[0].get("src"))
        assert [image.get("src").encode() in book.read("content.opf") for image in images] == [True] * 5
        assert b"KeyError" in book.read("guide/page.xhtml")


def test_latex_compiles_to_a_pdf_with_the_labels_as_text(site, program):
    assert site.build(builder="latex").warnings.count("WARNING") == 1
    assert "drawing autograd graphs" not in site.build(builder="latex").output
    folder = site.out / "latex"
    command = [program("latexmk"), "-pdf", "-interaction=nonstopmode", "-halt-on-error", "site.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=DEADLINE)
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.search(r"Float too large|Overfull", (folder / "site.log").read_text(errors="replace"))
    text = subprocess.check_output([program("pdftotext"), folder / "site.pdf", "-"], text=True)
    assert all(part in text for part in ("SinBackward0", "TanBackward0", r"50% \N {a|b}", "KeyError"))
    assert text.count("SqrtBackward0") == 2
    assert f"See Fig. {re.search(r'Fig. ([0-9.]+): Small print', text)[1]}." in text
    assert (
        len(subprocess.check_output([program("pdfimages"), "-list", folder / "site.pdf"]).splitlines()) == 2
    )


@pytest.mark.long
def test_each_builder_stays_correct(site):
    def sizes():
        for builder in ("html", "epub", "singlehtml", "dirhtml"):
            site.build(builder=builder)
        image = re.search(r"_images/[\w-]+\.svg", (site.out / "epub/index.xhtml").read_text())[0]
        pages = [
            site.page(builder=builder).select_one("#main") for builder in ("html", "singlehtml", "dirhtml")
        ]
        return {labels(page, "leaf")[0][1] for page in pages} | set(
            re.findall(r">(\(\d\))<", (site.out / "epub" / image).read_text())
        )

    assert sizes() == {"(2,)"}
    site.write("model.py", "weight = torch.ones(3, requires_grad=True)\nweight.sin()")
    site.build(builder="text")
    assert sizes() == {"(3,)"}
