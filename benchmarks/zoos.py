"""Whole libraries of models from one setting: how many get a figure, what that costs, and what a page weighs.

    python benchmarks/zoos.py [smp torchvision monai pytorch_optimizer] [--keep FOLDER]

The settings of each library are in the folder "zoos". The CPU time of a build is that of its tool and all its
workers. It is set against a script that runs, on the CPU, the code that each figure says it was made with,
or else its example.
It exits with 1 if a library falls short of its share of figures, or if a warm build runs anything.
"""

import argparse
import ctypes
import html
import importlib
import inspect
import os
import re
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from gradviz_core.blocks.code_blocks import python_blocks

SET_CHILD_SUBREAPER = 36
# The section "Nets" of MONAI's manual, without the other spellings of a class, and without monai.apps.
MONAI = """
    AHNet DenseNet DenseNet121 DenseNet169 DenseNet201 DenseNet264 EfficientNet BlockArgs EfficientNetBN
    EfficientNetBNFeatures SegResNet SegResNetDS SegResNetVAE ResNet SENet SENet154 SEResNet50 SEResNet101
    SEResNet152 SEResNext50 SEResNext101 HighResNet HighResBlock DynUNet UNet AttentionUnet UNETR SwinUNETR
    BasicUNet BasicUNetPlusPlus FlexibleUNet VNet RegUNet GlobalNet LocalNet AutoEncoder AutoencoderKL
    VarAutoEncoder ViT ViTAutoEnc FullyConnectedNet VarFullyConnectedNet Generator Regressor Classifier
    Discriminator Critic Transchex NetAdapter TorchVisionFCModel MILModel DiNTS TopologyConstruction
    TopologyInstance TopologySearch DAF3D Quicknat VoxelMorphUNet VoxelMorph VQVAE
"""
PLAIN = """
import torch, {module} as module
torch.set_num_threads(1)
for code in {codes!r}:
    exec(code, {{"torch": torch, **vars(module)}})
"""


class Zoo(NamedTuple):
    module: str
    share: float  # of its objects that must get a figure
    tool: str = "sphinx"


ZOOS = {
    "smp": Zoo("segmentation_models_pytorch", 1),
    "torchvision": Zoo("torchvision.models", 0.95),
    "monai": Zoo("monai.networks.nets", 0.7),
    "pytorch_optimizer": Zoo("pytorch_optimizer", 0.95, "mkdocs"),
}


def objects_of(name, module):
    if name == "torchvision":
        return module.list_models(module)
    if name == "monai":
        return MONAI.split()
    if name == "pytorch_optimizer":
        return [key for key in module.loss.__all__ if key != "get_supported_loss_functions"]
    return [key for key, value in vars(module).items() if inspect.isclass(value)]


def write_site(root, zoo, module, names, settings):
    """Gives the command that builds it."""
    (root / "docs").mkdir(parents=True, exist_ok=True)
    if zoo.tool == "mkdocs":
        (root / "docs/index.md").write_text("".join(f"::: {zoo.module}.{name}\n\n" for name in names))
        handlers = {"python": {"options": {"show_root_heading": True}}}
        plugins = [{"mkdocstrings": {"handlers": handlers}}, {"gradviz": settings}]
        config = {"site_name": "Zoo", "site_dir": "html", "plugins": plugins}
        (root / "mkdocs.yml").write_text(yaml.dump(config, sort_keys=False))
        return [sys.executable, "-m", "mkdocs", "build", "-v", "-f", root / "mkdocs.yml"]
    kinds = {name: "class" if inspect.isclass(getattr(module, name)) else "function" for name in names}
    entries = "".join(f".. auto{kind}:: {zoo.module}.{name}\n\n" for name, kind in kinds.items())
    (root / "docs/index.rst").write_text(f"Zoo\n===\n\n{entries}")
    extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_gradviz"]
    lines = [f"extensions = {extensions}", "html_theme = 'furo'"]
    lines += [f"gradviz_{name} = {value!r}" for name, value in settings.items()]
    (root / "docs/conf.py").write_text("\n".join(lines))
    return [sys.executable, "-m", "sphinx", "-v", "--no-color", root / "docs", root / "html"]


def timed(command):
    """Gives the CPU seconds and the log."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def measure(root, name):
    """Says whether the library got its figures, and kept them."""
    zoo = ZOOS[name]
    module = importlib.import_module(zoo.module)
    names = objects_of(name, module)
    written = (Path(__file__).parent / "zoos" / f"{name}.yml").read_text()
    bare = timed(write_site(root / "bare", zoo, module, names, {}))[0]
    command = write_site(root, zoo, module, names, yaml.safe_load(written))
    cold, log = timed(command)
    (root / "log.txt").write_text(log)
    warm, warm_log = timed(command)
    page = (root / "html/index.html").read_text("utf-8")
    codes = [html.unescape(code) for code in re.findall(r'gradviz-notes">Made with (.*?\))\.[ <]', page)]
    # The others were called by their examples.
    quoted = {code.partition("(")[0] for code in codes}
    undrawn = {found.rpartition(".")[2] for found in re.findall(r"(\S+): no figure", log)}
    others = [getattr(module, own) for own in names if own not in quoted | undrawn]
    codes += ["\n".join(python_blocks(inspect.getdoc(value))) for value in others]
    plain = timed([sys.executable, "-c", PLAIN.format(module=zoo.module, codes=codes)])[0]

    drawn, summary = page.count("<gradviz-viewer"), re.search(r"autograd graphs: (.*)", warm_log)[1]
    later = sum(path.stat().st_size for path in root.glob("html/*/gradviz/*.js"))
    print(f"{zoo.module} in {zoo.tool}, with {len(written.splitlines())} lines of settings")
    print(f"  {drawn} of {len(names)} have a figure ({drawn / len(names):.0%})")
    print(f"  cold {cold:.1f} s, of which {bare:.1f} s without the settings")
    print(f"  a script for {len(codes)} of them {plain:.1f} s: {cold / plain:.2f} times that")
    print(f"  warm {warm:.1f} s: {summary}")
    print(f"  the page has {len(page.encode()) / 1e6:.2f} MB, and clicks load up to {later / 1e6:.2f} MB")
    return drawn >= zoo.share * len(names) and summary.startswith("0 ran")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("zoos", nargs="*", default=list(ZOOS))
    parser.add_argument("--keep", type=Path, help="a new folder for the sites and their logs")
    arguments = parser.parse_args()
    # Workers that outlive their parent become our children, so that their time is counted.
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory() as scratch:
        passed = [measure((arguments.keep or Path(scratch)) / name, name) for name in arguments.zoos]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
