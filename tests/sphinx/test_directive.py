"""The directive as a figure in a page."""

import pytest

from sites import Site, labels, names

INDEX = """
Title
=====

See :numref:`main`, :ref:`main` and :ref:`the setup <prepared>`.

.. toctree::

   guide/page
   plain

.. autograd-graph::
   :context:
   :nofigs:
   :include-source:
   :name: prepared

   print("chatter")
   w = torch.ones(3, requires_grad=True)

.. autograd-graph::
   :context:
   :name: main
   :caption: The *square* of <w>.
   :alt: Say "square"
   :align: right
   :width: 50%
   :class: framed wide
   :detail: full

   square = w * w

.. note::

   .. autograd-graph::
      :context:
      :output: square.exp()
      :show-saved: false
"""
GUIDE = """
Guide
=====

.. autograd-graph:: ../model.py:build
   :include-source:

.. autograd-graph::
   :theme: classic

   >>> import from_conf
   >>> torch.ones(from_conf.N, requires_grad=True)
"""
CONF = """
import sys
sys.path.insert(0, "../lib")
numfig = True
gradviz_defaults = {"show-saved": True}

def check(app, error):
    assert "torch" not in sys.modules

def setup(app):
    app.connect("build-finished", check)
"""


def make(root):
    site = Site(root / "docs")
    site.configure(CONF)
    site.write("index.rst", INDEX)
    site.write("guide/page.rst", GUIDE)
    site.write("plain.rst", "Plain\n=====\n")
    site.write("model.py", "def build():\n    return torch.nn.PReLU()(torch.ones(2))\n")
    site.write("../lib/from_conf.py", "N = 6")
    return site


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = make(tmp_path_factory.mktemp("site"))
    site.first = site.build("-W", "-n")
    assert (site.first.status, site.first.warnings) == (0, "")
    return site


def test_the_figure(built):
    figure = built.page().select_one("figure.gradviz#main")
    assert set(figure["class"]) == {"gradviz", "framed", "wide", "align-right"}
    assert figure.select_one(".caption-text").decode_contents() == "The <em>square</em> of &lt;w&gt;."
    assert (figure.svg["role"], figure.svg["aria-label"]) == ("img", 'Say "square"')
    assert (figure["style"].strip(";"), figure.svg.has_attr("data-fills")) == ("width: 50%", True)
    assert (names(figure, "output"), len(figure.select(".gradviz-edge"))) == (["square"], 5)


def test_references(built):
    page = built.page()
    links = [(link["href"], link.text) for link in page.select_one("section > p").select("a")]
    assert links == [("#main", "Fig. 1"), ("#main", "The square of <w>."), ("#prepared", "the setup")]
    assert page.select_one("#prepared")


def test_a_block_turns_a_default_off(built):
    first, second = built.page().select("figure.gradviz")
    assert labels(first, "leaf") == [["w", "(3,)", "saved as self, other"]]
    assert labels(second, "leaf") == [["w", "(3,)"]]
    assert second.svg["aria-label"] == "Autograd graph of the output, from w through 2 operations"


def test_include_source(built):
    assert [code.text.split("\n")[0] for code in built.page().select("pre")] == ['print("chatter")']
    assert built.page("guide/page").select_one(".highlight-python").text.startswith("def build():")


def test_blocks_import_what_conf_py_can(built):
    assert labels(built.page("guide/page").select_one(".gradviz-classic"), "node") == [["(6)"]]


def test_progress_and_silence(built):
    assert "running autograd graphs... [100%]" in built.first.output
    assert built.first.summary == "5 ran, 0 from the cache, 0 failed"
    assert "chatter" not in built.first.output


def test_only_pages_with_a_graph_get_the_stylesheet(built):
    counts = [
        len(built.page(name).select("link[href*=gradviz]")) for name in ("index", "guide/page", "plain")
    ]
    assert counts == [1, 1, 0]
    assert (built.out / "html/_static/gradviz.css").exists()


def test_labels_stay_out_of_the_search_index(built):
    index = (built.out / "html/searchindex.js").read_text().lower()
    assert "squar" in index
    assert "mulbackward0" not in index


def test_a_parallel_build_gives_the_same_bytes(built, tmp_path):
    site = make(tmp_path)
    for number in range(6):  # older versions read a few pages serially
        site.write(f"more{number}.rst", ":orphan:\n\n" + GUIDE.replace("../", ""))
    build = site.build("-W", "-j", "2")
    assert (build.status, build.warnings) == (0, "")
    for name in ("html/index.html", "html/guide/page.html"):
        assert (site.out / name).read_bytes() == (built.out / name).read_bytes()
    assert [len(site.page(f"more{number}").select("figure svg")) for number in range(6)] == [2] * 6


def test_singlehtml(built):
    assert built.build("-W", builder="singlehtml").summary == "0 ran, 5 from the cache, 0 failed"
    page = built.page(builder="singlehtml")
    assert len(page.select("figure.gradviz svg")) == 4
    assert len(page.select("link[href*=gradviz]")) == 1


def test_a_block_under_a_false_ifconfig_does_not_run(site):
    site.configure(
        """
        extensions += ["sphinx.ext.ifconfig"]
        def setup(app):
            app.add_config_value("edition", "public", "env")
        """
    )
    page = "".join(
        f".. ifconfig:: edition == {edition!r} and builder == 'html'\n\n"
        "   .. autograd-graph::\n      :context:\n\n"
        f"      open({edition!r}, 'w').close()\n      {edition} = torch.ones(1, requires_grad=True)\n\n"
        for edition in ("internal", "public")
    )
    site.write("index.rst", page)
    assert site.build("-W").summary == "1 ran, 0 from the cache, 0 failed"
    assert (names(site.page(), "leaf"), (site.root / "internal").exists()) == (["public"], False)
    site.build("-W", "-D", "edition=internal")
    assert names(site.page(), "leaf") == ["internal"]
