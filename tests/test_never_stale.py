"""What runs again after each kind of change, in ordinary builds of each host."""

import os
import re
import shutil

import pytest

from sites import REPOSITORY, labels, page_file, page_text, site_for


def leaf(name, size, before=""):
    """A block that says when it runs."""
    log = f"import os; os.system('echo {name} >> \"$RAN\"')"
    return f"{log}\n{before}\n{name} = torch.ones({size}, requires_grad=True)"


class Project:
    def __init__(self, root, host):
        self.root, self.host, self.log = root, host, root.parent / "ran"
        self.settings = {
            "path": [("../" if host == "sphinx" else "") + name for name in ("lib", "site-packages")]
        }
        self.blocks = {
            "alone": ["", {}, leaf("alone", 1)],
            "first": ["", {"context": ""}, leaf("first", 1, "n = 1")],
            "second": ["", {"context": ""}, leaf("second", "n")],
            "importer": ["", {}, leaf("importer", "N", "from pkg import N")],
            "reader": ["", {}, leaf("reader", "int(open('size.txt').read())")],
            "globber": ["", {"depends": "data/*.bin"}, leaf("globber", "len(os.listdir('data'))")],
            "user": ["", {}, leaf("user", "toy.N", "import toy")],
        }
        self.prose, self.line_end, self.env = "", "\n", {}
        self.write("lib/pkg/__init__.py", "from .deep import N")
        self.write("lib/pkg/deep.py", "N = 1\n")
        self.write("docs/size.txt", "1")
        self.write("docs/data/a.bin", "")
        self.write("site-packages/toy.py", "N = 1")
        self.install("toy", 1)

    def write(self, name, text):
        """Keeps an existing file's time stamp."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        stat = path.stat() if path.exists() else None
        path.write_bytes(text.encode())
        if stat:
            os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    def install(self, name, version):
        self.write(f"site-packages/{name}-0.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
        self.write(f"site-packages/{name}-0.dist-info/RECORD", f"{name}.py,,\n")

    def build(self, **env):
        """Gives the blocks that ran."""
        self.site = site_for(self.host, self.root, **self.settings)
        text = (page_text(self.host, self.blocks.values()) + self.prose).replace("\n", self.line_end).encode()
        page = self.site.root / page_file(self.host)
        if not page.exists() or page.read_bytes() != text:
            page.write_bytes(text)
        self.log.write_text("")
        flags = [] if self.host == "zensical" else ["-v"]
        self.done = self.site.build(*flags, env={"RAN": str(self.log), **self.env, **env})
        assert self.done.status == 0, self.done.warnings
        return sorted(self.log.read_text().split())

    @property
    def reasons(self):
        return set(re.findall("ran because (.*)", self.done.output + self.done.warnings))

    @property
    def sizes(self):
        return {name: int(shape.strip("(,)")) for name, shape, *_ in labels(self.site.page(), "leaf")}


@pytest.mark.parametrize("host", ["sphinx", "mkdocs", pytest.param("zensical", marks=pytest.mark.long)])
def test_each_kind_of_change(tmp_path, host):
    project = Project(tmp_path / "checkout", host)
    everything = sorted(project.blocks)
    assert project.build() == everything
    assert project.done.summary == "7 ran, 0 from the cache, 0 failed"

    # Prose, a caption, a drawing option, line ends, the checkout's place, a time stamp.
    project.prose, project.line_end = "More.\n", "\r\n"
    project.blocks["alone"][1] |= {"caption": "New.", "direction": "right"}
    project.write("lib/pkg/deep.py", "N = 1\r\n")
    os.utime(project.root / "docs/size.txt", (0, 0))
    project.root = project.root.rename(tmp_path / "moved")
    assert project.build() == []
    assert project.done.summary == "0 ran, 7 from the cache, 0 failed"
    assert project.site.page().figcaption.text.strip().startswith("New.")

    project.blocks["alone"][1]["seed"] = 1
    project.write("lib/pkg/deep.py", "N = 2\r\n")
    project.write("docs/data/b.bin", "")
    assert project.build() == ["alone", "globber", "importer"]
    assert project.reasons == {"it is new or was edited", "pkg/deep.py changed", "data/b.bin changed"}

    # With the page untouched.
    project.write("docs/size.txt", "3")
    project.write("site-packages/toy.py", "N = 44")
    project.install("toy", 2)
    assert project.build() == ["reader", "user"]
    assert project.reasons == {"size.txt changed", "toy went from 1 to 2"}

    project.blocks["first"][2] = leaf("first", 1, "n = 5")
    assert project.build() == ["first", "second"]
    expected = {"alone": 1, "first": 1, "second": 5, "importer": 2, "reader": 3, "globber": 2, "user": 44}
    assert project.sizes == expected

    project.settings["setup"] = "import torch, math"
    assert project.build() == everything
    project.install("torch", 99)
    assert project.build(GRADVIZ_EXECUTE="never") == []
    assert project.sizes == expected
    assert project.build() == everything

    project.write("docs/size.txt", "4")
    assert project.build(GRADVIZ_EXECUTE="never") == []
    refusal = r'index\.\w+:\d+: .*because size\.txt changed.* run "([\w-]+)'
    assert re.findall(refusal, project.done.warnings) == [host.replace("sphinx", "sphinx-build")]


@pytest.mark.parametrize("host", ["sphinx", pytest.param("mkdocs", marks=pytest.mark.long)])
def test_a_change_to_our_own_code(tmp_path, host):
    project = Project(tmp_path / "checkout", host)
    core = shutil.copytree(REPOSITORY / "gradviz_core", tmp_path / "upgrade/gradviz_core")
    project.env = {"PYTHONPATH": str(core.parent)}
    everything = project.build()

    def edit(path, old, new):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    edit(core / "drawing/svg.py", "_RADIUS + 3", "7")
    assert project.build() == []
    assert project.site.page().select_one(".gradviz-node rect")["rx"] == "7"

    pictures = len(list(project.root.glob("**/pictures/*.svg")))
    (core.parent / "pygraphviz-99.dist-info").mkdir()
    (core.parent / "pygraphviz-99.dist-info/METADATA").write_text("Name: pygraphviz\nVersion: 99\n")
    assert project.build() == []
    assert len(list(project.root.glob("**/pictures/*.svg"))) == pictures + len(everything)

    edit(core / "config/options.py", "legend: bool = _option(False", "legend: bool = _option(True")
    project.build()
    assert project.site.page().select(".gradviz-key")

    edit(core / "recording/capture/walk.py", "class Walk:", "class Walk:  # new")
    assert project.build(GRADVIZ_EXECUTE="never") == []
    assert len(project.sizes) == len(everything)
    assert project.build() == everything


def test_sphinx_reads_and_writes_pages_again_after_an_upgrade(site, tmp_path):
    for name in ("gradviz_core", "sphinx_gradviz"):
        shutil.copytree(REPOSITORY / name, tmp_path / "upgrade" / name)
    site.write("index.rst", ".. autograd-graph::\n\n   torch.ones(2, requires_grad=True)\n")

    def classes_after(file, old, new):
        path = tmp_path / "upgrade" / file
        path.write_text(path.read_text().replace(old, new))
        assert site.build("-W", env={"PYTHONPATH": str(tmp_path / "upgrade")}).status == 0
        return site.page().figure["class"][0], site.page().select_one("figure div")["class"][0]

    assert classes_after("gradviz_core/errors.py", "", "") == ("gradviz", "gradviz-view")
    assert classes_after("gradviz_core/output/viewer.py", '"gradviz-view', '"new-view') == (
        "gradviz",
        "new-view",
    )
    assert classes_after("sphinx_gradviz/figure.py", '["gradviz", ', '["new", ') == ("new", "new-view")
