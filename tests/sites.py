"""Real sites, built in a process of their own."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from bs4 import BeautifulSoup

REPOSITORY = Path(__file__).parents[1]
DEADLINE = 300  # against hangs only


@dataclass
class Build:
    status: int
    output: str
    warnings: str

    @property
    def summary(self):
        return re.search(r"autograd graphs: (.*)", self.output + self.warnings)[1]


class Site:
    def __init__(self, root):
        self.root = root
        self.out = root.parent / "out"
        self.configure()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        return path

    def configure(self, more=""):
        lines = ['extensions = ["sphinx_gradviz"]', 'gradviz_setup = "import torch"', textwrap.dedent(more)]
        self.write("conf.py", "\n".join(lines))

    def command(self, *flags, builder="html", python=sys.executable):
        # Sphinx lets every builder but gettext share the doctrees.
        doctrees = self.out / ("doctrees" + ("-own" if builder == "gettext" else ""))
        options = ["--no-color", "-b", builder, "-d", doctrees]
        return [python, "-P", "-m", "sphinx", *options, self.root, self.out / builder, *flags]

    def build(self, *flags, env=None, **how):
        # With no PATH, no system Graphviz can help.
        environment = {**os.environ, "PATH": "", **(env or {})}
        done = subprocess.run(
            self.command(*flags, **how),
            env=environment,
            cwd=self.root.parent,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
        )
        return Build(done.returncode, done.stdout, done.stderr.replace(f"{self.root}{os.sep}", ""))

    def page(self, name="index", builder="html"):
        return BeautifulSoup((self.out / builder / f"{name}.html").read_text("utf-8"), "html.parser")


class MarkdownSite(Site):
    """For MkDocs, ProperDocs and Zensical."""

    def __init__(self, root, tool="mkdocs"):
        self.tool = tool
        super().__init__(root)

    def configure(self, more=None):
        settings = "\n      setup: import torch\n"
        listed = (
            "markdown_extensions:\n  - mkdocs_gradviz:"
            if self.tool == "zensical"
            else "plugins:\n  - gradviz:"
        )
        text = listed + settings if more is None else textwrap.dedent(more)
        self.write("../mkdocs.yml", f"site_name: Site\nsite_dir: out/html\n{text}")

    def command(self, *flags, verb="build"):
        return [Path(sys.executable).with_name(self.tool), verb, *flags]

    def page(self, name="index"):
        return super().page(name if name == "index" else f"{name}/index")


def wait_for(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def site_for(host, root, **settings):
    """A site of any host, with the same settings."""
    settings = {"setup": "import torch", **settings}
    if host in ("sphinx", "myst", "colons"):
        site = Site(root / "docs")
        more = "".join(f"gradviz_{name} = {value!r}\n" for name, value in settings.items())
        myst = 'extensions += ["myst_parser"]\nmyst_enable_extensions = ["colon_fence"]'
        site.configure(more + myst * (host != "sphinx"))
    else:
        site = MarkdownSite(root / "docs", host)
        listed = (
            "markdown_extensions: [mkdocs_gradviz: %s]" if host == "zensical" else "plugins: [gradviz: %s]"
        )
        site.configure(listed % json.dumps(settings))
    return site


def page_text(host, blocks):
    """Blocks, each (source, options, body), in the host's syntax."""
    text = "Title\n=====\n\n"
    for source, options, body in blocks:
        lines = "".join(f":{name}: {value}".replace("\n", "\n   ") + "\n" for name, value in options.items())
        if host == "sphinx":
            text += f".. autograd-graph:: {source}\n" + textwrap.indent(f"{lines}\n{body}\n\n", "   ")
        elif fence := {"myst": "```", "colons": ":::"}.get(host):
            text += f"{fence}{{autograd-graph}} {source}\n{lines}\n{body}\n{fence}\n\n"
        else:
            text += f"```autograd-graph\n{source and f':source: {source}'}\n{lines}{body}\n```\n\n"
    return text


def page_file(host, name="index"):
    return f"{name}.rst" if host == "sphinx" else f"{name}.md"


def line_of(text, part):
    """In a file that ``Site.write`` wrote from the text."""
    text = text.lstrip("\n")
    return text[: text.index(part)].count("\n") + 1


def labels(element, kind):
    """The lines of each box of one kind."""
    return sorted(
        [text.get_text() for text in box.select("text")] for box in element.select(f".gradviz-{kind}")
    )


def names(element, kind):
    return [lines[0] for lines in labels(element, kind)]
