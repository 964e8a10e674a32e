import sys
from pathlib import Path

sys.path += [str(Path(__file__).parent / folder) for folder in ("extensions", "models")]

project = "gradviz-docs"
copyright = "2026, the gradviz-docs contributors"
extensions = ["sphinx.ext.autodoc", "sphinx_gradviz", "reference"]
html_theme = "furo"
html_title = project
exclude_patterns = ["example"]
autodoc_mock_imports = ["torch"]

gradviz_setup = """
import torch
from torch import nn
"""
gradviz_autodoc = ["mylib.losses.*"]
