"""A cache folder that the build has no right to write."""

import ctypes
import os
import subprocess
import sys

import pytest

from sites import DEADLINE, names, page_text

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="takes a capability away from root")
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def obey_permissions():
    """For the program that starts next. Another uid might be unable to reach Python or the checkout."""
    if os.geteuid() == 0 and ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0):
        raise PermissionError("root's right to write anywhere can't be dropped")


def test_it_is_still_read_and_costs_one_warning(site):
    blocks = [("", {}, f"{name} = torch.ones(1, requires_grad=True)") for name in ("kept", "new", "newer")]
    site.write("index.rst", page_text("sphinx", blocks[:1]))
    site.build()
    site.write("index.rst", page_text("sphinx", blocks))
    paths = sorted(site.root.glob(".gradviz_cache/**/*"))
    modes = {path: path.stat().st_mode for path in (site.root / ".gradviz_cache", *paths)}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        done = subprocess.run(
            site.command(), preexec_fn=obey_permissions, capture_output=True, text=True, timeout=DEADLINE
        )
    finally:
        for path, mode in modes.items():
            path.chmod(mode)

    assert done.returncode == 0
    assert "2 ran, 1 from the cache, 0 failed" in done.stdout
    assert ["can't be written (Permission denied)" in line for line in done.stderr.splitlines()] == [True]
    assert names(site.page(), "leaf") == ["kept", "new", "newer"]
    assert sorted(site.root.glob(".gradviz_cache/**/*")) == paths
