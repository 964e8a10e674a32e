import os
import shutil
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from sites import Site

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ.pop("GRADVIZ_EXECUTE", None)
# Few tests, but long ones. Begun last, they would leave the other cores idle.
_SLOW_FILES = ("test_edit_sequences", "test_serve", "test_manual", "test_hosts", "test_properties")


def pytest_collection_modifyitems(items):
    """Parallel runs hand out the files in this order: the slow ones, then those with the most tests."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        counts = Counter(item.path for item in items)
        items.sort(key=lambda item: (item.path.stem not in _SLOW_FILES, -counts[item.path], item.path))


@pytest.fixture(scope="session", autouse=True)
def _own_key(tmp_path_factory):
    """For the hashes of environment variables, in place of the one in the user's home."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "project" / "docs")


@pytest.fixture(scope="session")
def program():
    """Finds a system program. Without it a test skips, except in CI."""

    def find(name):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
        return shutil.which(name)

    return find
