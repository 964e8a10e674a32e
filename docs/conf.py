import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "extensions"))

project = "gradviz-docs"
copyright = "2026, the gradviz-docs contributors"
extensions = ["sphinx_gradviz", "reference"]
html_theme = "furo"
html_title = project
exclude_patterns = ["example"]
numfig = True

gradviz_setup = """
import torch
from torch import nn
"""
gradviz_path = ["models"]
