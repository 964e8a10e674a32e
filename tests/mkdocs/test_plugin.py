"""Fences in real MkDocs builds."""

import json
import re
import textwrap

import pytest

from sites import REPOSITORY, MarkdownSite, line_of, names


def fence(name, prefix="", options=""):
    code = f"open('ran-{name}', 'w')\n{name} = torch.ones(1, requires_grad=True)\n{name}.sin()"
    return textwrap.indent(f"```autograd-graph\n{options}{code}\n```\n", prefix)


CAPTIONED = ":name: first\n:include-source:\n:caption: A *wombat* and\n  a [link](other.md).\n"
NESTED = f"""
# Title

See [the figure](#first).

{fence("plain", options=CAPTIONED)}
!!! note

{fence("admonished", "    ")}
=== "Tab"

{fence("tabbed", "    ")}
1. Item

{fence("listed", "    ")}
{fence("quoted", "> ")}
<details><summary>More</summary>
{fence("detailed")}</details>

````markdown
{fence("example")}````

<!--
{fence("commented")}-->

Text.

{fence("indented", "    ")}
```mermaid
graph TD
```

```python
print("<other>")
```
"""
DRAWN = ["admonished", "detailed", "listed", "plain", "quoted", "tabbed"]
MATERIAL = """
theme: {name: material, font: false}
plugins: [search, blog, gradviz: {setup: import torch}]
markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.tabbed: {alternate_style: true}
  - pymdownx.superfences:
      custom_fences:
        - {name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format ""}
"""
BUILT_IN = """
theme: %s
plugins: [search, gradviz: {setup: import torch}]
markdown_extensions: [admonition, pymdownx.tabbed]
"""


@pytest.fixture(scope="module", params=["material", "mkdocs", "readthedocs"])
def built(request, tmp_path_factory):
    site = MarkdownSite(tmp_path_factory.mktemp("site") / "docs")
    site.theme = request.param
    site.configure(MATERIAL if site.theme == "material" else BUILT_IN % site.theme)
    site.write("index.md", NESTED)
    site.write("other.md", "# Other\n")
    post = f"---\ndate: 2024-01-02\n---\n\n{fence('excerpt')}\n<!-- more -->\n\n{fence('rest')}"
    site.write("blog/posts/post.md", post)
    site.first = site.build("--strict")
    assert site.first.status == 0, site.first.warnings
    return site


def test_fences_work_wherever_they_nest(built):
    page = built.page()
    assert names(page, "leaf") == DRAWN
    for holder, name in [(".admonition", "admonished"), (".tabbed-set", "tabbed"), ("ol", "listed")]:
        assert [names(element, "leaf") for element in page.select(f"{holder}:has(figure)")] == [[name]]
    assert names(page.blockquote, "leaf") == ["quoted"]
    assert not page.select("p > figure")


def test_examples_are_shown_and_not_run(built):
    assert sorted(path.name.removeprefix("ran-") for path in built.root.glob("ran-*")) == DRAWN
    code = "".join(block.text for block in built.page().select("pre"))
    assert fence("example").strip() in code
    assert fence("indented").strip() in code
    assert "\ue000" not in str(built.page())


def test_the_caption_is_markdown(built):
    caption = built.page().select_one("figure#first figcaption").decode_contents()
    assert caption == 'A <em>wombat</em> and a <a href="other/">link</a>.'


def test_one_batch(built):
    assert re.findall("autograd graphs: (.*)", built.first.warnings) == ["8 ran, 0 from the cache, 0 failed"]


def test_other_fences_are_left_alone(built):
    if built.theme == "material":
        assert built.page().select_one("pre.mermaid").text == "graph TD"
    else:
        assert 'print("<other>")\n' in [
            code.text for code in built.page().select("pre > code.language-python")
        ]


def test_search_has_captions_and_shown_code_and_no_labels(built):
    index = json.dumps(json.loads((built.out / "html/search/search_index.json").read_text()))
    assert "wombat" in index
    assert "ran-plain" in index
    assert "SinBackward0" not in index


def test_only_pages_with_a_graph_get_the_stylesheet(built):
    assert [len(built.page(name).select("link[href*=gradviz]")) for name in ("index", "other")] == [1, 0]
    name = "blog" if built.theme == "material" else "blog/posts/post"
    href = built.page(name).select_one("link[href*=gradviz]")["href"].partition("?")[0]
    assert (built.out / "html" / name / href).exists()
    assert names(built.page(name), "leaf") == (
        ["excerpt"] if built.theme == "material" else ["excerpt", "rest"]
    )


FAULTY = """
---
title: Front matter
---

````markdown
```autograd-graph
1 / 0  # example
```
````

```autograd-graph
1 / 0  # example
```

- Item

    ```autograd-graph
    :caption: Text

    x = 1
    x.y  # nested
    ```

```autograd-graph
:seed: 1
:sorce: model.py
```

```autograd-graph model.py
```

```autograd-graph
:source: missing.py
```

```autograd-graph
torch.ones(1, requires_grad=True)
```

```autograd-graph
never closed
"""


@pytest.mark.parametrize("tool", ["mkdocs", "properdocs", "zensical"])
def test_warnings_name_the_file_and_line(tmp_path, tool):
    site = MarkdownSite(tmp_path / "docs", tool)
    site.write("guide/page.md", FAULTY)
    site.write("index.md", "# Title\n")
    done = site.build()
    assert done.status == 0
    assert re.findall(r"guide/page\.md:(\d+): (.{12})", done.warnings) == [
        (str(line_of(FAULTY, "example\n```\n\n-")), "ZeroDivision"),
        (str(line_of(FAULTY, "# nested")), "AttributeErr"),
        (str(line_of(FAULTY, ":sorce:")), "There is no "),
        (str(line_of(FAULTY, "graph model.py")), "Open the fen"),
        (str(line_of(FAULTY, ":source:") - 1), "There is no "),
        (str(line_of(FAULTY, "never closed") - 1), "This fence i"),
    ]
    assert 'Did you mean "source"?' in done.warnings
    page = site.page("guide/page")
    assert (len(page.select(".gradviz-error")), len(page.select(".gradviz-leaf"))) == (6, 1)
    assert site.build("--strict", "--clean").status != 0


@pytest.mark.parametrize("tool", ["mkdocs", "zensical"])
def test_a_bad_setting(tmp_path, tool):
    site = MarkdownSite(tmp_path / "docs", tool)
    site.configure(
        "plugins: [gradviz: {jobs: 0}]"
        if tool == "mkdocs"
        else "markdown_extensions: [mkdocs_gradviz: {jobs: 0}]"
    )
    site.write("index.md", fence("w"))
    done = site.build()
    assert done.status != 0
    assert "jobs must be a whole number" in done.warnings + done.output


def test_a_fence_leaves_its_neighbours_whole(tmp_path):
    site = MarkdownSite(tmp_path / "docs")
    site.configure("plugins: [gradviz: {setup: import torch}]\nmarkdown_extensions: [def_list]")
    table = "| a |\n| - |\n| 1 |\n"
    parts = ["Text\n", fence("a"), "- x\n- y\n\n", table, fence("b"), table, "\n", fence("c"), "---\n\n"]
    parts += ["- " + fence("d", "  ")[2:], "\nTerm\n:   " + fence("e", "    ")[4:], "\nEnd\n\n"]
    text = "".join([*parts, "```{autograd-graph}\n1\n```\n"])
    site.write("index.md", text)
    assert re.findall(r"index\.md:(\d+)", site.build().warnings) == [str(line_of(text, "{autograd"))]
    main = site.page().select_one("[role=main]")
    tags = "p figure ul table figure table figure hr ul dl p figure"
    assert [child.name for child in main.find_all(recursive=False)] == tags.split()
    assert names(main, "leaf") == ["a", "b", "c", "d", "e"]


def test_plugin_and_extension_together(tmp_path):
    site = MarkdownSite(tmp_path / "docs")
    site.configure("plugins: [gradviz]\nmarkdown_extensions: [mkdocs_gradviz: {setup: import torch}]")
    site.write("index.md", fence("w"))
    assert site.build("--strict").summary == "1 ran, 0 from the cache, 0 failed"
    assert names(site.page(), "leaf") == ["w"]


MODULE = '''
"""The module."""
import torch

_SIZE = 3


class Base:
    def method(self):
        """Does it.

        Examples:
            ```autograd-graph
            :name: inherited
            >>> w = torch.ones(_SIZE, requires_grad=True)
            ```
        """


class Child(Base):
    """Has the same method."""


def broken():
    r"""Fails.

    Args:
        x: Unused.

    ```autograd-graph
    fine = "\\n"
    missing_name
    ```"""
'''


@pytest.mark.parametrize("tool", ["mkdocs", "zensical"])
def test_mkdocstrings(tmp_path, tool):
    site = MarkdownSite(tmp_path / "docs", tool)
    site.configure(
        "plugins: [gradviz, mkdocstrings: {handlers: {python: {paths: [src]}}}]\n"
        + ("markdown_extensions: [mkdocs_gradviz]" if tool == "zensical" else "")
    )
    site.write("../src/pkg/__init__.py", "")
    site.write("../src/pkg/layers.py", MODULE)
    site.write("index.md", "::: pkg.layers\n    options: {inherited_members: true}\n")
    site.write("other.md", "[The leaf](index.md#inherited:w)")
    assert f"src/pkg/layers.py:{line_of(MODULE, 'missing_name')}: NameError" in site.build().warnings
    page = site.page()
    assert [text.text for text in page.select(".gradviz-leaf text")][:2] == ["w", "(3,)"]
    assert [figure.get("id") for figure in page.select("figure:has(svg)")] == ["inherited", None]
    assert len(page.find_all(id="inherited:w")) == 1
    assert str(page).count("--gradviz-font:") == (tool == "zensical")


def test_a_title_that_looks_like_a_coding_line_costs_no_line_number(tmp_path):
    site = MarkdownSite(tmp_path / "docs")
    site.write("index.md", "# Positional encoding: sinusoids\n\n```autograd-graph\n1 / 0\n```\n")
    assert "index.md:4: ZeroDivisionError" in site.build().warnings


# As mkdocs-print-site does.
ALL_PAGES = """
from pathlib import Path

pages = []

def on_page_content(html, **_):
    pages.append(html)

def on_post_build(config):
    Path(config.site_dir, "all").mkdir(exist_ok=True)
    Path(config.site_dir, "all/index.html").write_text("".join(pages))
"""


def test_a_block_does_not_keep_its_pages_converter(tmp_path):
    site = MarkdownSite(tmp_path / "docs")
    site.configure("plugins: [gradviz]\nhooks: [count.py]")
    site.write(
        "../count.py",
        "import gc, markdown, pathlib\n"
        "def on_post_build(config):\n"
        "    gc.collect()\n"
        "    alive = [one for one in gc.get_objects() if type(one) is markdown.Markdown]\n"
        "    pathlib.Path(config.docs_dir, '../alive').write_text(str(len(alive)))\n",
    )
    site.write("graph.json", (REPOSITORY / "tests/data/graph_v1.json").read_text())
    for name in ("index", "other"):
        site.write(f"{name}.md", "```autograd-graph\n:source: graph.json\n```")
    assert site.build("--strict").status == 0
    assert (tmp_path / "alive").read_text() == "0"


def test_a_page_that_another_plugin_writes_and_a_dirty_build(tmp_path):
    site = MarkdownSite(tmp_path / "docs")
    site.configure("plugins: [gradviz]\nhooks: [all_pages.py]")
    site.write("../all_pages.py", ALL_PAGES)
    site.write("index.md", "```autograd-graph\n:source: graph.json\n```")
    graph = site.write("graph.json", (REPOSITORY / "tests/data/graph_v1.json").read_text())
    assert site.build("--strict").status == 0
    assert names(site.page("all"), "leaf") == names(site.page(), "leaf") != []
    assert site.page("all").link["href"].startswith("../assets/gradviz.css")
    graph.write_text("{}")
    site.build("--dirty")
    assert site.page().select(".gradviz-error")


def test_superfences_that_preserves_tabs(tmp_path):
    site = MarkdownSite(tmp_path / "docs")
    site.configure("plugins: [gradviz]\nmarkdown_extensions: [pymdownx.superfences: {preserve_tabs: true}]")
    fence = "```autograd-graph\nimport torch\nif True:\n\tw = torch.ones(2, requires_grad=True)\nw\n```"
    site.write("index.md", f"{fence}\n\n```make\nall:\n\ttrue\n```")
    assert site.build("--strict").status == 0
    assert names(site.page(), "leaf") == ["w"]
    assert "\ttrue" in site.page().select_one("pre").text
