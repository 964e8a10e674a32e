"""One site, written for us, for each peer, or with no graphs, and built in a process of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from blocks import torchviz_call

PER_PAGE = 3
PROSE = "Autograd records *each operation* as it runs, and `backward` walks the record. " * 4

_DIRECTIVE = """
from docutils import nodes
from docutils.parsers.rst import Directive

class Torchviz(Directive):
    has_content = True

    def run(self):
        exec("\\n".join(self.content), names := {})
        return [nodes.raw("", names["svg"], format="html")]

def setup(app):
    app.add_directive("torchviz", Torchviz)
"""
_CONFIGURATION = {
    ("sphinx", "none"): "",
    ("sphinx", "ours"): 'extensions = ["sphinx_gradviz"]',
    ("sphinx", "directive"): _DIRECTIVE,
    ("sphinx", "myst-nb"): 'extensions = ["myst_nb"]\nnb_execution_mode = "cache"\n'
    'nb_execution_cache_path = ".jupyter_cache"',
    ("mkdocs", "none"): "",
    ("mkdocs", "ours"): "plugins: [search, gradviz]",
    ("mkdocs", "markdown-exec"): "plugins: [search, markdown-exec]\n"
    "markdown_extensions: [pymdownx.superfences]",
}
# The host as "python -m" runs it, followed by the peak memory of that process alone.
_LAUNCHER = """
import atexit, runpy, sys
atexit.register(lambda: print(*(row for row in open("/proc/self/status") if "VmHWM" in row)))
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""
# All of the way that macOS and Windows take. The setting start_method covers only the workers that run code.
_WITHOUT_FORK = "import gradviz_core.processes.pool as pool; pool.FORK = False"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # of all its processes
    megabytes: float  # of the docs process


class Site:
    def __init__(
        self, parent: Path, host: str, tool: str, blocks: Sequence[str], *, fork: bool = True
    ) -> None:
        self.root = Path(tempfile.mkdtemp(prefix=f"{host}-{tool}-{len(blocks)}-", dir=parent))
        self._launcher = _LAUNCHER if fork else _WITHOUT_FORK + _LAUNCHER
        self.host, self.tool, self._count = host, tool, len(blocks)
        docs = self.root / "docs"
        docs.mkdir(parents=True)
        if host == "sphinx":
            (docs / "conf.py").write_text(_CONFIGURATION[host, tool])
            (docs / "index.rst").write_text("Site\n====\n\n.. toctree::\n   :glob:\n\n   page*\n")
        else:
            (self.root / "mkdocs.yml").write_text(
                f"site_name: Site\nsite_dir: out\n{_CONFIGURATION[host, tool]}"
            )
            (docs / "index.md").write_text("# Site\n")
        for start in range(0, len(blocks), PER_PAGE):
            self.write_page(start // PER_PAGE, blocks[start : start + PER_PAGE])

    def write_page(self, number: int, blocks: Sequence[str], more: str = "") -> None:
        is_rst = self.host == "sphinx" and self.tool != "myst-nb"
        text = f"Page {number}\n========\n\n"
        if self.tool == "myst-nb":
            text = f"---\nfile_format: mystnb\nkernelspec: {{name: python3}}\n---\n{text}"
        text += "".join(f"{PROSE}\n\n{self._block(code)}\n\n" for code in blocks)
        (self.root / f"docs/page{number}.{'rst' if is_rst else 'md'}").write_text(text + more)

    def _block(self, code: str) -> str:
        drawn = f"{code}\nfrom torchviz import make_dot\ndot = {torchviz_call(code)}\n"
        piped = f"{drawn}svg = '<svg' + dot.pipe(format='svg', encoding='utf-8').partition('<svg')[2]"
        if self.tool == "ours" and self.host == "sphinx":
            return ".. autograd-graph::\n\n" + textwrap.indent(code, "   ")
        return {
            "none": "",
            "ours": f"```autograd-graph\n{code}\n```",
            "directive": ".. torchviz::\n\n" + textwrap.indent(piped, "   "),
            "myst-nb": f"```{{code-cell}}\n:tags: [remove-input]\n{drawn}dot\n```",
            "markdown-exec": f'```python exec="true" html="true"\n{piped}\nprint(svg)\n```',
        }[self.tool]

    @property
    def command(self) -> list[str]:
        arguments = ["-q", "-W", "docs", "out"] if self.host == "sphinx" else ["build", "--strict"]
        return [sys.executable, "-c", self._launcher, self.host, *arguments]

    def build(self, *, cache: bool) -> Cost:
        """Always into a fresh output folder."""
        caches = [] if cache else [*self.root.rglob(".gradviz_cache"), *self.root.rglob(".jupyter_cache")]
        for folder in [self.root / "out", self.root / "jupyter_execute", *caches]:
            shutil.rmtree(folder, ignore_errors=True)
        start, cpu = time.perf_counter(), sum(os.times()[2:4])
        done = subprocess.run(self.command, cwd=self.root, capture_output=True, text=True, check=False)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - cpu
        if done.returncode or self._pictures() != (0 if self.tool == "none" else self._count):
            raise SystemExit(f"{self.root.name} has {self._pictures()} pictures:\n{done.stderr}")
        return Cost(seconds, cpu, int(done.stdout.split()[-2]) / 1024)

    def _pictures(self) -> int:
        out = self.root / "out"
        if self.tool == "myst-nb":
            return len(list(out.glob("_images/*.svg")))
        pages = [*out.glob("page*.html"), *out.glob("page*/index.html")]
        sign = 'class="gradviz-view' if self.tool == "ours" else "<svg"
        return sum(page.read_text().count(sign) for page in pages)
