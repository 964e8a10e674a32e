"""For ``make spawn``: the cache is the same, byte for byte, whether workers are forked or used again."""

import random
import runpy
import shutil

import pytest

import recordings
import small_models
from batches import SETUP, block
from gradviz_core.config.options import OPTIONS
from gradviz_core.config.settings import read_settings
from gradviz_core.pipeline.batch import build
from messes import MODULE, PUT_BACK, RETIRING, WITNESS, W, cache_of
from models import MODELS
from networks import network
from sites import REPOSITORY

TABLES = ("CASES", "OTHER", "OTHERS", "OUTPUTS", "DRAWN", "FAULTS")


def tables():
    """Each with its page, and the options of all its blocks. Most test modules keep their own."""
    yield "small_models", small_models.CASES, {}
    yield "recordings", recordings.CASES, recordings.ALL
    for path in sorted(REPOSITORY.glob("tests/core/**/test_*.py")):
        if "run_cases(" in path.read_text():
            variables = runpy.run_path(str(path))
            own = (dict(variables.get(name, {})) for name in TABLES)
            yield from ((path.stem, table, {}) for table in own if table != recordings.CASES)


def written_blocks():
    """Each as a body and its options."""
    for page, table, common in tables():
        for case in table.values():
            body, *rest = case if isinstance(case, tuple) else (case,)
            options = rest[0] if rest and isinstance(rest[0], dict) else {}
            if isinstance(body, str) and {name.replace("_", "-") for name in options} <= OPTIONS.keys():
                yield body, {**common, **options, "page": page}
    yield from ((body, {}) for _, body in MODELS.values() if body)
    yield from ((network(number), {}) for number in range(16))
    for number, mess in enumerate((PUT_BACK | RETIRING).values()):
        yield from [(f"{mess}\n{W}", {}), (f"copy = {number}\n{WITNESS}", {})]


def outcome(folder, start_method, seed):
    """Always in one folder, which error messages may name."""
    root = folder / "docs"
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    (root / "mine.py").write_text(MODULE)
    contexts = {}
    for number, (body, options) in enumerate(written_blocks()):
        key = (options["page"], options["context"]) if "context" in options else number
        contexts.setdefault(key, []).append(block(root, body, line=100 * number, **options))
    shuffled = random.Random(seed).sample(list(contexts.values()), len(contexts))
    blocks = [one for context in shuffled for one in context]
    settings = read_settings({"setup": SETUP, "start_method": start_method}, root, root)
    results = build(blocks, settings, pictures=False).results
    print(f"{len(blocks)} blocks, {len(cache_of(root))} entries")
    failed = {one.body for one, result in zip(blocks, results, strict=True) if result.problem}
    return cache_of(root), failed


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    return folder, *outcome(folder, "auto", 0)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_shuffled_blocks(forked, seed):
    folder, expected, expected_failures = forked
    cache, failures = outcome(folder, "spawn", seed)
    assert failures == expected_failures
    # Only a fork can keep a backward pass with hooks apart from later blocks, or outlive its crash.
    left_out = {name for name, data in cache.items() if b"can't be kept apart" in data}
    crashed = {name for name, data in expected.items() if b"ran in a process of its own" in data}
    assert (len(left_out), len(crashed)) == (2, 1)
    assert cache.keys() == expected.keys() - crashed
    assert len(cache) > 200
    for name in cache.keys() - left_out:
        assert cache[name].decode() == expected[name].decode()
