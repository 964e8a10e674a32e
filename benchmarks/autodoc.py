"""The "autodoc" setting on code that we did not write: how many examples get a figure, and what that costs.

    python benchmarks/autodoc.py [torch.nn kornia.losses ...] [--keep FOLDER] [--rounds 3]

Each module gets a Sphinx page with its public classes and functions. The CPU time is that of Sphinx and all
its workers, less that of the same build with a figure for one object, which pays for the imports.
"""

import argparse
import ctypes
import doctest
import importlib
import inspect
import multiprocessing
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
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


def seconds_alone(names):
    """To run the examples as a doctest would, in one process that has its imports, with nothing drawn."""
    import torch

    torch.set_num_threads(1)
    start = time.process_time()
    for name in names:
        module, _, key = name.rpartition(".")
        value = getattr(sys.modules[module], key)
        variables = {"torch": torch, "nn": torch.nn, **vars(sys.modules[value.__module__])}
        with suppress(Exception), redirect_stdout(None), warnings.catch_warnings(action="ignore"):
            for example in doctest.DocTestParser().get_examples(value.__doc__):
                exec(example.source, variables)
    return time.process_time() - start


def spread(values):
    return f"{statistics.median(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def measure(root, modules, rounds):
    count, names = write_site(root, modules)
    globs = [f"{module}.*" for module in modules]
    plain, plain_warm = build(root, [])[0], build(root, [], cold=False)[0]
    imports, costs, ratios = [], [], []
    for _ in range(rounds):  # in turn, since the machine's speed drifts
        one = build(root, names[:1])[0]
        cold, log = build(root, globs)
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            ratios.append((cold - one) / process.submit(seconds_alone, names).result())
        imports.append(one - plain)
        costs.append(cold - one)
    warm, warm_log = build(root, globs, cold=False)
    (root.parent / "log.txt").write_text(log)
    missing = set(re.findall(r"^(\S+): no figure", log, re.MULTILINE)) & set(names)
    drawn = len(names) - len(missing)
    print(", ".join(modules))
    print(f"  {drawn} of {len(names)} examples have a figure ({drawn / len(names):.0%})")
    print(f"  without the setting {plain:.1f} s, imports {statistics.median(imports):.1f} s")
    print(f"  imports aside, seconds for each of {count} objects: {spread([c / (count - 1) for c in costs])}")
    print(f"  the same for each example: {spread([cost / (len(names) - 1) for cost in costs])}")
    print(f"  against the examples alone: {spread(ratios)}")
    print(
        f"  warm {warm:.1f} s, against {plain_warm:.1f} s:", re.search(r"autograd graphs: (.*)", warm_log)[1]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modules", nargs="*", default=MODULES)
    parser.add_argument("--keep", type=Path, help="a new folder for the sites and their logs")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # Workers that outlive their parent become our children, so that their time is counted.
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory() as scratch:
        for library in dict.fromkeys(name.partition(".")[0] for name in arguments.modules):
            modules = [name for name in arguments.modules if name.partition(".")[0] == library]
            measure((arguments.keep or Path(scratch)) / library / "docs", modules, arguments.rounds)


if __name__ == "__main__":
    main()
