"""The recording version covers what a worker uses, and no more."""

import shutil
import subprocess
import sys

import pytest

from batches import block, run
from gradviz_core.execution.version import RECORDING_CODE
from sites import REPOSITORY


@pytest.mark.parametrize("method", ["auto", "spawn"])
def test_it_covers_every_module_of_ours_in_a_worker(tmp_path, method):
    code = """
        import sys
        torch.ones(1, requires_grad=True).exp()
        """
    listing = """
        ours = [name for name in sys.modules if name.startswith("gradviz_core.")]
        print(*(name for name in ours if not hasattr(sys.modules[name], "__path__")))
        """
    blocks = [
        block(tmp_path, code, context=True, show_grads=True, show_values=True),
        block(tmp_path, listing, context=True, show_output=True, nofigs=True),
    ]
    printed = run(tmp_path, blocks, start_method=method).results[1].printed
    paths = [name.removeprefix("gradviz_core.").replace(".", "/") for name in printed.split()]
    assert "processes/forkserver" in paths
    assert [path for path in paths if {path, path.partition("/")[0]}.isdisjoint(RECORDING_CODE)] == []


def test_which_edits_change_it(tmp_path):
    shutil.copytree(REPOSITORY / "gradviz_core", tmp_path / "gradviz_core")

    def version_after_editing(name):
        with open(tmp_path / "gradviz_core" / name, "a") as file:
            file.write("# edited\n")
        code = "from gradviz_core.execution.version import recording_version as v; print(v())"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)

    assert len({version_after_editing(name) for name in ("config/options.py", "graph/claims.py")}) == 1
    used = ("config/options.py", "processes/pool.py", "graph/model.py")
    assert len({version_after_editing(name) for name in used}) == 3
