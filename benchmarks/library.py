"""A site of 60 figures from one library, built after each kind of edit, as docs/speed.rst describes."""

import argparse
import compileall
import re
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

from builds import HOSTS, alternate, ratios, report
from generated_site import Site

MODULES, MODELS_IN_EACH, FIGURES_OF_EACH = 15, 2, 2
LAYERS = '''\
"""What the models share."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.fc = nn.LayerNorm(width), nn.Linear(width, width)

    def forward(self, x):
        return x + self.fc(self.norm(x)).relu()
'''
MODEL = '''

class Net{number}(nn.Module):
    """A stem, some blocks and a head."""

    def __init__(self, depth):
        super().__init__()
        self.stem = nn.Linear(4, {width})
        self.blocks = nn.Sequential(*(Block({width}) for _ in range(depth)))
        self.head = nn.Linear({width}, 2)

    def forward(self, x):
        features{number} = self.blocks(self.stem(x))
        return self.head(features{number}.tanh())
'''
HELPER = '''

def load_part_{number}(model, path, strict=True):
    """Load some weights. No figure calls this."""
    state = torch.load(path, map_location="cpu")
    state = {{name.removeprefix("module."): value for name, value in state.items()}}
    missing = [name for name in model.state_dict() if name not in state]
    if strict and missing:
        raise KeyError(f"{{path}} lacks {{missing[:3]}}")
    model.load_state_dict(state, strict=False)
    return model
'''
HELPERS = "".join(HELPER.format(number=number) for number in range(12))


def write_library(folder: Path) -> None:
    """Its ``__init__`` imports every module, as most libraries' do. Each has about 170 lines."""
    folder.mkdir()
    (folder / "layers.py").write_text(LAYERS + HELPERS)
    for module in range(MODULES):
        numbers = range(module * MODELS_IN_EACH, (module + 1) * MODELS_IN_EACH)
        models = "".join(MODEL.format(number=number, width=8 + number) for number in numbers)
        imports = "import torch\nfrom torch import nn\n\nfrom .layers import Block\n"
        (folder / f"family{module}.py").write_text(imports + models + HELPERS)
    (folder / "__init__.py").write_text("".join(f"from .family{n} import *\n" for n in range(MODULES)))


def edit(files: list[Path], old: str, new: str) -> None:
    for file in files:
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))


def count_runs(site: Site) -> int:
    command = [word for word in site.command if word != "-q"]
    done = subprocess.run(command, cwd=site.root, capture_output=True, text=True, check=True)
    return int(re.findall(r"autograd graphs: (\d+) ran", done.stdout + done.stderr)[0])


def measure(folder: Path, host: str, rounds: int) -> None:
    blocks = [
        f"import torch, library\ny = library.Net{number}({depth})(torch.ones(1, 4))"
        for number in range(MODULES * MODELS_IN_EACH)
        for depth in range(2, 2 + FIGURES_OF_EACH)
    ]
    plain, ours = Site(folder, host, "none", blocks), Site(folder, host, "ours", blocks)
    for site in (plain, ours):
        write_library(site.root / "docs/library")
        site.build(cache=False)
    library = ours.root / "docs/library"
    shared, everywhere = [library / "layers.py"], sorted(library.glob("family*.py"))
    for title, files, old, new in [
        (
            "a comment in the shared module",
            shared,
            "        return x +",
            "        # A skip.\n        return x +",
        ),
        ("an edit to an unused function", everywhere[:1], "missing[:3]", "missing[:5]"),
        ("such an edit in every module", everywhere, '"cpu"', '"meta"'),
    ]:
        edit(files, old, new)
        # An entry that holds is not written again, so each later build has the same edit to look at.
        ran = count_runs(ours)
        costs = alternate([(ours, True), (plain, True)], rounds)
        report(f"{title}: {ran} ran", ratios(*costs), "x", 1.5)
        report(
            "  the same, in CPU time",
            (a.cpu_seconds / b.cpu_seconds for a, b in zip(*costs, strict=True)),
            "x",
        )
    edit(everywhere[:1], "features0.tanh()", "features0.sigmoid()")
    print(f"  an edit to one model, which has {FIGURES_OF_EACH} figures: {count_runs(ours)} ran")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", nargs="+", choices=HOSTS, default=HOSTS)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    for package in ("gradviz_core", "mkdocs_gradviz", "sphinx_gradviz"):  # as pip does
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    for host in arguments.hosts:
        print(f"{host}: against the site with no graphs")
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), host, arguments.rounds)


if __name__ == "__main__":
    main()
