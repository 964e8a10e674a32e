"""Real notebooks, run by a real kernel."""

import nbformat
from nbclient import NotebookClient

from sites import DEADLINE, REPOSITORY

EXAMPLE = REPOSITORY / "docs/example/notebook/regression.ipynb"


def executed(folder, more=()):
    """The manual's notebook, with more code cells after its own."""
    notebook = nbformat.read(EXAMPLE, 4)
    notebook.cells += map(nbformat.v4.new_code_cell, more)
    resources = {"metadata": {"path": str(folder)}}
    return NotebookClient(notebook, timeout=DEADLINE, allow_errors=True, resources=resources).execute()
