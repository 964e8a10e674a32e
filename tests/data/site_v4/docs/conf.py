import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

extensions = ["sphinx.ext.autodoc", "sphinx_gradviz"]
gradviz_setup = "import torch"
gradviz_autodoc = ["layers.hinge"]
gradviz_cache_dir = "cache"
