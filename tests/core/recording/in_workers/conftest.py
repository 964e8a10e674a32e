import pytest

from batches import run_cases
from recordings import ALL, CASES, FILES


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("recording")
    for name, text in FILES.items():
        (root / name).write_text(text)
    return run_cases(root, CASES, pictures=False, **ALL)


@pytest.fixture
def graphs(results):
    def graph_of(case):
        assert results[case].problem is None, results[case].problem.text
        return results[case].graph

    return graph_of
