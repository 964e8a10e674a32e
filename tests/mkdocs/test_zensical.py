"""The Markdown extension alone."""

from gradviz_core.api.cli import main
from sites import MarkdownSite, labels

PAGE = """
# Title

```autograd-graph
:caption: A wombat.
import os
print(os.getppid(), file=open("../server %s", "a"))  # each its own, or they would race
torch.ones(int(open("../size.txt").read()), requires_grad=True).sin()
```
"""


def servers_in(folder):
    return [server for path in folder.glob("server *") for server in path.read_text().split()]


def test_a_zensical_site(tmp_path):
    site = MarkdownSite(tmp_path / "docs", "zensical")
    site.write("index.md", PAGE % 1 + PAGE % 2)
    site.write("other.md", PAGE % 3)
    site.write("../size.txt", "2")
    assert site.build("--strict").status == 0
    assert str(site.page()).count("--gradviz-font:") == 1
    servers = servers_in(tmp_path)
    assert (len(servers), len(set(servers))) == (3, 1)  # torch was loaded once
    index = (site.out / "html/search.json").read_text()
    assert ("wombat" in index, "SinBackward0" in index, "gradviz" in index) == (True, False, False)

    # No page has changed, which is all that Zensical's own cache looks at.
    site.write("../size.txt", "3")
    assert site.build().summary == "3 ran, 0 from the cache, 0 failed"
    assert labels(site.page("other"), "output") == [["output", "(3,)"]]
    assert site.build().summary == "0 ran, 3 from the cache, 0 failed"
    assert len(servers_in(tmp_path)) == 6


def test_a_failing_block_fails_every_strict_build(tmp_path):
    site = MarkdownSite(tmp_path / "docs", "zensical")
    site.write("index.md", "```autograd-graph\n:source: missing.py\n```")
    assert site.build().status == 0
    assert site.build("--strict").status != 0


SECTIONS = '''
def f():
    """Text.

    ```autograd-graph
    torch.ones(1, requires_grad=True)
    ```

    Note:
        ```autograd-graph
        torch.ones(2, requires_grad=True)
        ```
    """
'''


def test_each_section_of_a_docstring_is_counted_and_survives_pruning(tmp_path):
    site = MarkdownSite(tmp_path / "docs", "zensical")
    site.configure(
        "plugins: [mkdocstrings: {handlers: {python: {paths: [src]}}}]\n"
        "markdown_extensions: [mkdocs_gradviz: {setup: import torch}]"
    )
    site.write("../src/sections.py", SECTIONS)
    site.write("index.md", "::: sections\n")
    first = site.build()
    assert main(["cache", "prune", str(tmp_path)]) == 0
    second = site.build(env={"GRADVIZ_EXECUTE": "never"})
    assert [box[1] for box in labels(site.page(), "leaf")] == ["(1,)", "(2,)"]
    assert first.summary == "2 ran, 0 from the cache, 0 failed"
    assert second.summary == "0 ran, 2 from the cache, 0 failed"
