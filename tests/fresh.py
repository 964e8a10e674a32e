"""Checks that need a fork to run a backward pass.

Once a CUDA build of torch has compiled anything, as other tests do, the forks of that process can't.
"""

import subprocess
import sys


def call_in_fresh_process(function, *args):
    file, name = function.__code__.co_filename, function.__name__
    code = f"import runpy, sys; sys.path[:] = {sys.path!r}; runpy.run_path({file!r})[{name!r}](*{args!r})"
    subprocess.run([sys.executable, "-c", code], check=True)
