from contextlib import closing

import pytest

from batches import SETUP, block
from gradviz_core.config.settings import read_settings
from gradviz_core.pipeline.batch import WorkerPools, build


@pytest.fixture(scope="module")
def workers():
    with closing(WorkerPools()) as pools:
        yield pools


@pytest.fixture
def root(tmp_path):
    (tmp_path / "docs/data").mkdir(parents=True)
    return tmp_path / "docs"


@pytest.fixture
def results(root, workers, monkeypatch):
    def results(*codes, **settings):
        monkeypatch.delenv("PYTEST_CURRENT_TEST", raising=False)  # or each test would load torch again
        blocks = [block(root, f"n = 1\n{code}", output="torch.ones(n, requires_grad=True)") for code in codes]
        settings = read_settings({"setup": SETUP, "jobs": 2, **settings}, root, root)
        return build(blocks, settings, pictures=False, workers=workers).results

    return results


@pytest.fixture
def sizes(results):
    """Give a function that gives the ``n`` that each code sets, negative if it came from the cache."""

    def sizes(*codes, **settings):
        built = results(*codes, **settings)
        assert [result.problem.text for result in built if result.problem] == []
        return [result.graph.nodes[0].shape[0] * (1 if result.ran_because else -1) for result in built]

    return sizes
