import pytest

from batches import picture, run_cases
from small_models import CASES


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("models"), CASES)


@pytest.fixture(scope="session")
def pictures(results):
    return {name: picture(result) for name, result in results.items()}
