"""What is loaded ahead, or kept from one worker to the next, changes no result."""

import json
import mmap
import os
from contextlib import closing

import pytest

from batches import SETUP, block, named, run
from gradviz_core.config.settings import read_settings
from gradviz_core.execution.sharing.preload import will_run_code
from gradviz_core.graph import serialize
from gradviz_core.pipeline.batch import WorkerPools, build
from gradviz_core.processes import pool

LEAF = "w = torch.ones({}, requires_grad=True)"


def size(result):
    assert result.problem is None, result.problem.text
    return result.graph.nodes[0].shape[0]


def test_only_a_context_that_needs_the_compiler_has_it_loaded(tmp_path):
    probe = "import sys\n" + LEAF.format("1 + ('sympy' in sys.modules)")
    results = run(tmp_path, [block(tmp_path, code) for code in (probe, f"torch.optim\n{probe}")]).results
    assert list(map(size, results)) == [1, 2]
    used = [json.loads(path.read_text())["used"] for path in tmp_path.glob(".gradviz_cache/runs/*")]
    assert sorted("sympy" in entry["distributions"] for entry in used) == [False, True]


def test_when_torch_is_loaded_before_the_pages_are_read(tmp_path):
    def guesses():
        modes = ("auto", "always", "never")
        return [mode for mode in modes if will_run_code(read_settings({"execute": mode}, tmp_path, tmp_path))]

    (tmp_path / "index.md").write_text("Prose.")
    assert guesses() == []
    (tmp_path / "guide").mkdir()
    (tmp_path / "guide/page.rst").write_text(".. autograd-graph:: model.py")
    assert guesses() == ["auto", "always"]
    (tmp_path / ".gradviz_cache").mkdir()
    assert guesses() == ["always"]


@pytest.mark.skipif(not pool.FORK, reason="needs fork")
def test_a_server_that_started_early_sees_later_changes(tmp_path, monkeypatch):
    (tmp_path / "index.md").write_text("autograd-graph")
    (tmp_path / "src").mkdir()
    settings = read_settings({"setup": SETUP, "path": ["src"]}, tmp_path, tmp_path)
    with closing(WorkerPools()) as workers:

        def built(code):
            return size(build([block(tmp_path, code)], settings, workers=workers).results[0])

        workers.preload_early(settings)
        monkeypatch.setenv("SIZE", "3")
        assert built("import os\n" + LEAF.format("int(os.environ['SIZE'])")) == 3

        # With the same time stamps, by which Python would keep its listing and its bytecode.
        module, stat = tmp_path / "src/sizes.py", (tmp_path / "src").stat()
        for number in (4, 5):
            module.write_text(f"N = {number}")
            for path in (module, module.parent):
                os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
            assert built("import sizes\n" + LEAF.format("sizes.N")) == number


def has_huge_pages():
    with mmap.mmap(-1, 4 << 20, flags=mmap.MAP_PRIVATE) as memory:
        memory.write(bytes(len(memory)))
        try:
            memory.madvise(25)  # MADV_COLLAPSE
        except OSError:
            return False
    return True


@pytest.mark.skipif(not (pool.FORK and has_huge_pages()), reason="needs fork and huge pages")
def test_the_server_forks_with_huge_pages_and_one_thread(tmp_path):
    code = """
        import os
        server = f"/proc/{os.getppid()}"
        huge = int(open(f"{server}/smaps_rollup").read().split("AnonHugePages:")[1].split()[0]) // 1024
        torch.ones(len(os.listdir(f"{server}/task")), huge, requires_grad=True)
        """
    threads, megabytes = run(tmp_path, [block(tmp_path, code)]).results[0].graph.nodes[0].shape
    assert threads == 1
    assert megabytes >= 20


def test_an_import_hook_that_rewrites_the_authors_module_is_obeyed(tmp_path):
    (tmp_path / "sizes.py").write_text("N = 1")
    code = """
        from importlib.machinery import SourceFileLoader
        class Rewriting(SourceFileLoader):
            def source_to_code(self, data, path):
                return compile(data.replace(b"1", b"9"), path, "exec")
        import os
        exec(Rewriting("sizes", os.path.abspath("sizes.py")).get_code("sizes"))
        torch.ones(N, requires_grad=True)
        """
    assert size(run(tmp_path, [block(tmp_path, code)]).results[0]) == 9


def test_a_stored_graph_is_unpacked_only_if_it_is_drawn_or_was_edited(tmp_path, monkeypatch):
    blocks = [block(tmp_path, LEAF.format(2) + "\nnaïve_sum = w.sum()")]
    (first,) = run(tmp_path, blocks).results
    with monkeypatch.context() as patch:
        patch.delattr(serialize, "from_data")
        (second,) = run(tmp_path, blocks).results
    assert (second.svg, second.alt) == (first.svg, first.alt)
    assert second.alt == "Autograd graph of naïve_sum, from w through 1 operation"

    (entry,) = tmp_path.glob(".gradviz_cache/runs/*")
    stored = entry.read_text()
    entry.write_text(json.dumps(json.loads(stored), indent=2))  # as a formatter would leave it
    (reformatted,) = run(tmp_path, blocks, execute="never").results
    assert (named(reformatted, "leaf"), reformatted.svg) == (["w"], first.svg)
    entry.write_text(stored.replace('"leaf"', '"twig"'))
    assert "its cache entry is damaged" in run(tmp_path, blocks, execute="never").results[0].problem.message
