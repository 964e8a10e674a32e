"""The "autodoc" setting on code that we did not write: how many examples get a figure, and what that costs.

    python benchmarks/autodoc.py [torch.nn kornia.losses ...] [--keep FOLDER]

Each module gets a Sphinx page with its public classes and functions. The CPU time is that of Sphinx and all
its workers, less that of the same build without the setting. "Imports" is what a build with one object adds.
"""

import argparse
import ctypes
import importlib
import inspect
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

MODULES = ["torch.nn", "kornia.losses", "kornia.filters", "kornia.color", "kornia.enhance"]
SET_CHILD_SUBREAPER = 36


def write_site(root, modules):
    """Gives the number of objects, and the names of those that have an example."""
    root.mkdir(parents=True)
    count, with_example = 0, []
    for name in modules:
        lines = [name, "=" * len(name), "", f".. currentmodule:: {name}", ""]
        for key, value in sorted(vars(importlib.import_module(name)).items()):
            if not key.startswith("_") and (inspect.isclass(value) or inspect.isfunction(value)):
                lines += [f".. auto{'class' if inspect.isclass(value) else 'function'}:: {key}", ""]
                count += 1
                with_example += [f"{name}.{key}"] if ">>>" in (value.__doc__ or "") else []
        (root / f"{name}.rst").write_text("\n".join(lines))
    (root / "index.rst").write_text("API\n===\n\n.. toctree::\n   :glob:\n\n   *\n")
    return count, with_example


def build(root, globs, *, cold=True):
    """Gives the CPU seconds and the log."""
    extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_gradviz"]
    (root / "conf.py").write_text(
        f"extensions = {extensions}\nhtml_theme = 'furo'\ngradviz_autodoc = {globs}\n"
    )
    for folder in (root.parent / "html", root / ".gradviz_cache") if cold else ():
        shutil.rmtree(folder, ignore_errors=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "sphinx", "-v", "--no-color", root, root.parent / "html"]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, log


def measure(root, modules):
    count, names = write_site(root, modules)
    globs = [f"{module}.*" for module in modules]
    plain, plain_warm = build(root, [])[0], build(root, [], cold=False)[0]
    one = build(root, names[:1])[0]
    cold, log = build(root, globs)
    warm, warm_log = build(root, globs, cold=False)
    (root.parent / "log.txt").write_text(log)
    missing = set(re.findall(r"^(\S+): no figure", log, re.MULTILINE)) & set(names)
    drawn = len(names) - len(missing)
    print(", ".join(modules))
    print(f"  {drawn} of {len(names)} examples have a figure ({drawn / len(names):.0%})")
    print(f"  without the setting {plain:.1f} s, imports {one - plain:.1f} s, cold {cold:.1f} s")
    print(f"  imports aside, for each of {count} objects: {(cold - one) / (count - 1):.3f} s")
    print(f"  the same for each example: {(cold - one) / (len(names) - 1):.3f} s")
    print(
        f"  warm {warm:.1f} s, against {plain_warm:.1f} s:", re.search(r"autograd graphs: (.*)", warm_log)[1]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modules", nargs="*", default=MODULES)
    parser.add_argument("--keep", type=Path, help="a new folder for the sites and their logs")
    arguments = parser.parse_args()
    # Workers that outlive their parent become our children, so that their time is counted.
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory() as scratch:
        for library in dict.fromkeys(name.partition(".")[0] for name in arguments.modules):
            modules = [name for name in arguments.modules if name.partition(".")[0] == library]
            measure((arguments.keep or Path(scratch)) / library / "docs", modules)


if __name__ == "__main__":
    main()
