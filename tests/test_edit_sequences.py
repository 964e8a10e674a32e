"""After any sequence of edits, an incremental build equals a clean one.

The hosts run in this process and share warm workers, which is quick and is also the harder case.
"""

import io
import os
import shutil
import tempfile
from pathlib import Path

import numpy
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from mkdocs.commands.build import build as build_mkdocs
from mkdocs.config import load_config
from safetensors.numpy import save_file
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from gradviz_core.pipeline.worker_pools import WorkerPools
from sites import page_file, page_text, site_for

SIZES = {
    "constant": "2",
    "random": "int(torch.randint(1, 99, ()))",
    "setup": "S",
    "shared": "(n := globals().get('n', 0) + 1)",
    "module": "__import__('outer').N",
    "docstring": "len(__import__('outer').__doc__)",
    "file": "int(open('size.txt').read())",
    "glob": "len(__import__('glob').glob('*.bin'))",
    "listing": "len(__import__('os').listdir('data'))",
    "variable": "int(__import__('os').getenv('SIZE', 4))",
    "shadowed": "getattr(__import__('colorsys'), 'N', 5)",
    "native": "len(__import__('safetensors').safe_open('w' + '.st', 'np').get_tensor('w'))",
    "written": "torch.load('saved.out')",
    "wheel": "__import__('toy').N",
    "broken": "1 // 0",
    "function": "__import__('parts').first()",
    "drawn": "2",  # The module's own lines are in this one's graph.
    "thread": "__import__('parts').in_thread()",
    "source": "len(__import__('inspect').getsource(__import__('parts').second))",
    "line": "__import__('sys')._getframe().f_lineno",
    "own source": "len(__import__('inspect').stack()[0].code_context[0])",
    "copy": "int(__import__('os').environ.copy().get('SIZE', 4))",
}
# Each of its {} is a number, or a call that makes one function depend on another.
PARTS = """
import threading, torch
BASE = {}
def first():
    return BASE + {}
def second():
    return 1 + {}
def third():
    return 2 + {}
def in_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(third()))
    thread.start()
    thread.join()
    return found[0]
class Net(torch.nn.Module):
    def forward(self, x):
        x = x.sin()
        x = x.repeat(1 + {})
        return x
"""
LAYOUTS = [("", ""), ("\n", "  # Note\n\n"), ("repeat(1 + ", "repeat(\n1\n+\n"), ("x = x", "x=x")]
BLOCK_LAYOUTS = [
    ("", ""),
    ("torch.ones(", "torch.ones(  # Note\n\n"),
    (".requires_", " . requires_"),
    ("'", '"'),
]
COMMENTS = ["", "# Note\n", "# Two\n# notes\n\n"]
OPTIONS = [
    {},
    {"context": ""},
    {"context": ""},
    {"seed": 3},
    {"caption": "Text"},
    {"theme": "classic"},
    {"nofigs": ""},
    {"include-source": ""},
    {"include-source": "", "context": ""},
]
blocks = st.tuples(st.sampled_from(list(SIZES)), st.sampled_from(OPTIONS))
pages = st.sampled_from(["index", "other", "third", "fourth"])
digits = st.integers(1, 3)


def bare_theme(host, folder):
    """Compiling a real theme's templates would take a third of each step."""
    folder.mkdir(exist_ok=True)
    (folder / "page.html").write_text("{{ body }}")
    (folder / "search.html").write_text("")
    (folder / "main.html").write_text("{{ page.content }}")
    if host == "sphinx":
        return {"templates_path": [str(folder)], "html_theme": "basic", "html_use_index": False}
    return {"theme": {"name": None, "custom_dir": str(folder)}}


def contents(folder):
    return frozenset(
        (path.relative_to(folder), path.read_bytes()) for path in folder.rglob("*") if path.is_file()
    )


class Edits(RuleBasedStateMachine):
    def __init__(self, host, folder, clean_builds):
        super().__init__()
        self.overrides, self.clean_builds = bare_theme(host, folder / "theme"), clean_builds
        self.host, self.folder = host, Path(tempfile.mkdtemp(dir=folder))
        self.installed = folder / "site-packages"
        self.site = site_for(host, self.folder / "a", setup="import torch; S = 1", path=[str(self.installed)])
        self.pages = {
            "index": [("module", {}), ("shared", {"context": ""}), ("variable", {}), ("listing", {})],
            "other": [("file", {}), ("glob", {}), ("docstring", {}), ("shadowed", {})],
            "third": [("native", {}), ("written", {}), ("wheel", {}), ("line", {}), ("own source", {})],
            "fourth": [(size, {}) for size in ("function", "thread", "source", "copy", "drawn")],
        }
        self.pages["index"] += [("shared", {"context": "", "include-source": ""})]
        self.block_layouts = dict.fromkeys(self.pages, (COMMENTS[0], BLOCK_LAYOUTS[0]))
        self.values, self.layout = ["1"] * 5, LAYOUTS[0]
        self.edit_part(0, "1")
        self.edit_weights(1)
        self.edit_writer(1)
        if not self.installed.exists():
            self.rebuild_wheel(1)
        self.edit_docstring("A")
        self.edit_variable(None)
        self.site.write("data/0", "")
        self.edit_file("inner.py", 1)
        self.edit_file("size.txt", 1)
        for page in self.pages:
            self.write(page)

    def write(self, page, prose=""):
        comment, layout = self.block_layouts[page]
        written = [
            (
                "",
                {**options, **({"depends": "*.bin"} if size == "glob" else {})},
                comment
                + ("__import__('parts').Net()(%s)" if size == "drawn" else "%s")
                % f"torch.ones({SIZES[size]}).requires_grad_()".replace(*layout),
            )
            for size, options in self.pages[page]
        ]
        self.site.write(page_file(self.host, page), prose + page_text(self.host, written))

    @rule(page=pages, index=st.integers(0, 3), block=blocks | st.none(), replace=st.booleans())
    def edit_block(self, page, index, block, replace):
        self.pages[page][index : index + (replace or not block)] = [block] if block else []
        self.write(page)

    @rule(page=pages, comment=st.sampled_from(COMMENTS), layout=st.sampled_from(BLOCK_LAYOUTS))
    def edit_layout_of_blocks(self, page, comment, layout):
        self.block_layouts[page] = comment, layout
        self.write(page)

    @rule(page=pages, lines=digits)
    def edit_prose(self, page, lines):
        self.write(page, "Text.\n\n" * lines)

    @rule(name=st.sampled_from(["inner.py", "size.txt"]), value=digits | st.none())
    def edit_file(self, name, value):
        if value is None:
            (self.site.root / name).unlink(missing_ok=True)
        else:  # always the same size and time stamp
            os.utime(self.site.write(name, f"N = {value}" if name == "inner.py" else str(value)), (9, 9))

    @rule(text=st.sampled_from(["A", "Two\nlines", r"\xi is a bad escape"]))
    def edit_docstring(self, text):
        self.site.write("outer.py", f'"""{text}"""\nfrom inner import N')

    @rule(place=st.integers(0, 4), value=st.sampled_from(["1", "2", "3", "second()", "third()"]))
    def edit_part(self, place, value):
        self.values[place] = value
        self.edit_layout(self.layout)

    @rule(layout=st.sampled_from(LAYOUTS))
    def edit_layout(self, layout):
        self.layout = layout
        os.utime(self.site.write("parts.py", PARTS.format(*self.values).replace(*layout)), (9, 9))

    @rule(name=st.sampled_from(["1.bin", "2.bin", "data/1", "data/2", "colorsys.py"]))
    def toggle_file(self, name):
        path = self.site.root / name
        path.unlink() if path.exists() else path.write_text("N = 6")

    @rule(value=digits | st.none())
    def edit_variable(self, value):
        os.environ.update(SIZE=str(value)) if value else os.environ.pop("SIZE", None)

    @rule(value=digits)
    def edit_weights(self, value):
        save_file({"w": numpy.ones(value)}, self.site.root / "w.st")

    @rule(value=digits | st.none())
    def edit_writer(self, value):
        """Its page is between those of its readers. None deletes what it wrote."""
        if value is None:
            (self.site.root / "saved.out").unlink(missing_ok=True)
        else:
            block = "", {"nofigs": ""}, f"torch.save({value}, 'saved.out')"
            self.site.write(page_file(self.host, "saver"), page_text(self.host, [block]))

    @rule(value=digits)
    def rebuild_wheel(self, value):
        shutil.rmtree(self.installed, ignore_errors=True)
        (info := self.installed / "toy-1.dist-info").mkdir(parents=True)
        (self.installed / "toy.py").write_text(f"N = {value}")
        (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
        (info / "WHEEL").write_text("Root-Is-Purelib: true\n")
        (info / "RECORD").write_text(f"toy.py,sha256={value},5\n")

    @rule(value=digits)
    def edit_setup(self, value):
        setup = f"import torch; S = {value}"
        site_for(self.host, self.site.root.parent, setup=setup, path=[str(self.installed)])

    @rule()
    def move_checkout(self):
        moved = self.site.root.parent.rename(
            self.site.root.parent.with_name(self.site.root.parent.name + "a")
        )
        self.site.root, self.site.out = moved / "docs", moved / "out"

    def figures(self, site):
        if self.host == "sphinx":
            with docutils_namespace():
                folders = site.root, site.root, site.out / "html", site.out / "doctrees"
                Sphinx(*folders, "html", self.overrides, status=None, warning=io.StringIO()).build()
        else:
            build_mkdocs(load_config(str(site.root.parent / "mkdocs.yml"), **self.overrides))
        return [
            [str(e) for e in site.page(page).select("figure.gradviz, .gradviz-error")] for page in self.pages
        ]

    @invariant()
    def equals_a_clean_build(self):
        shutil.rmtree(self.folder / "clean", ignore_errors=True)
        clean = site_for(self.host, self.folder / "clean")
        left_out = shutil.ignore_patterns("out", "*.out", ".gradviz_cache")
        shutil.copytree(self.site.root.parent, clean.root.parent, ignore=left_out, dirs_exist_ok=True)
        figures = self.figures(self.site)
        # Each sequence starts alike, and some edits change nothing.
        state = contents(clean.root.parent), contents(self.installed), os.environ.get("SIZE")
        if state not in self.clean_builds:
            self.clean_builds[state] = self.figures(clean)
        assert figures == self.clean_builds[state]
        for found, written in zip(figures, self.pages.values(), strict=True):
            assert len(found) >= sum("nofigs" not in options for _, options in written)


@pytest.mark.parametrize("host", ["sphinx", pytest.param("mkdocs", marks=pytest.mark.long)])
def test_edit_sequences(tmp_path, monkeypatch, host):
    monkeypatch.setenv("SIZE", "1")  # so that it is put back
    warm, clean_builds = WorkerPools(), {}
    get = WorkerPools.get
    monkeypatch.setattr(WorkerPools, "get", lambda self, site: get(warm, site))
    try:
        run_state_machine_as_test(
            lambda: Edits(host, tmp_path, clean_builds),
            settings=settings(max_examples=5, stateful_step_count=12),
        )
    finally:
        warm.close()
