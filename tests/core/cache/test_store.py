"""What runs again, and what never does."""

import compileall
import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from batches import block, picture, run
from sites import REPOSITORY, Site, labels, names

LEAF = "torch.ones({}, requires_grad=True)"


def ran(report):
    assert [result.problem for result in report.results if result.problem] == []
    return [index for index, result in enumerate(report.results) if result.ran_because]


def sizes(report):
    return [result.graph.nodes[0].shape[0] for result in report.results]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rewrite(path, text):
    """Write the file and keep its time stamp, as a quick edit or a checkout can."""
    stat = path.stat()
    path.write_text(text)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project/docs").mkdir(parents=True)
    return tmp_path / "project/docs"


@pytest.fixture
def no_processes(monkeypatch):
    def forbid():
        monkeypatch.setattr(subprocess, "Popen", lambda *args, **kwargs: pytest.fail("a process was started"))

    return forbid


def test_a_second_build_starts_no_process(root, no_processes):
    first = run(root, [block(root, LEAF.format(2))])
    no_processes()
    second = run(root, [block(root, LEAF.format(2) + "\r\n", line=40, caption="New")])
    assert second.summary == "0 ran, 1 from the cache, 0 failed"
    assert second.results[0].svg == first.results[0].svg


def test_drawing_options_run_nothing(root):
    code = LEAF.format(2) + ".sin()"
    first = run(root, [block(root, code, nofigs=True)])
    variants = [{}, {"show_saved": True}, {"show_attrs": True}, {"theme": "classic"}, {"direction": "left"}]
    variants += [{"include_source": True}, {"detail": "ops"}, {"show_flags": True}, {"labels": "forward"}]
    second = run(root, [block(root, code, **options) for options in variants])
    assert (ran(first), ran(second)) == ([0], [])
    assert len({result.svg for result in second.results}) == len(variants)


def test_an_edit_runs_its_context_and_no_other(root):
    def blocks(n=1, seed=0):
        return [
            block(root, f"n = {n}\n" + LEAF.format("n"), context=""),
            block(root, LEAF.format(5), seed=seed),
            block(root, LEAF.format("n + 1"), context=""),
            block(root, LEAF.format("'n' in dir() or 9"), context="", page="other"),
        ]

    assert sizes(run(root, blocks())) == [1, 5, 2, 9]
    edited = run(root, blocks(n=2))
    assert (ran(edited), sizes(edited)) == ([0, 2], [2, 5, 3, 9])
    assert ran(run(root, blocks(seed=1))) == [1]
    assert ran(run(root, blocks(), setup="import torch")) == [0, 1, 2, 3]
    assert ran(run(root, blocks(), execute="always")) == [0, 1, 2, 3]


def test_equal_blocks_run_once_and_fail_each_at_its_own_line(root):
    report = run(
        root, [block(root, code, line=line) for code in (LEAF.format(2), "1 / 0") for line in (10, 20)]
    )
    assert report.summary == "2 ran, 0 from the cache, 2 failed"
    assert [result.problem.place.line for result in report.results[2:]] == [11, 21]
    assert len(list(root.glob(".gradviz_cache/runs/*"))) == 1


def test_what_a_run_used(root):
    source = root.parent / "src"
    (source / "pkg").mkdir(parents=True)
    (source / "pkg/__init__.py").write_text("from .deep import N")
    (source / "pkg/deep.py").write_text("N = 1")
    (root / "size.txt").write_text("1")
    (root / "data").mkdir()
    blocks = [
        block(root, "from pkg import N\n" + LEAF.format("N")),
        block(root, LEAF.format("int(open('size.txt').read())")),
        block(root, "import os\n" + LEAF.format("len(os.listdir('data'))"), depends="data/*.bin"),
        block(root, "open('made.txt', 'w').write('1')\n" + LEAF.format("int(open('made.txt').read())")),
    ]

    def build():
        report = run(root, blocks, path=["../src"])
        return ran(report), sizes(report)

    assert build() == ([0, 1, 2, 3], [1, 1, 0, 1])
    (root / "made.txt").unlink()
    os.utime(root / "size.txt", (0, 0))
    assert build() == ([], [1, 1, 0, 1])

    compileall.compile_dir(source, quiet=1)  # a .pyc that will pass for fresh
    rewrite(source / "pkg/deep.py", "N = 2")
    rewrite(root / "size.txt", "3")
    assert build() == ([0, 1], [2, 3, 0, 1])
    (root / "data/new.bin").touch()
    assert build() == ([2], [2, 3, 1, 1])


def test_inputs_that_are_easy_to_miss(root):
    (root / "bytes.bin").write_bytes(b"1")
    (root / "size.txt").write_text("1")
    workers = "num_workers=1, multiprocessing_context='fork'"
    loader = f"torch.utils.data.DataLoader([0], {workers}, collate_fn=lambda _: open('size.txt').read())"
    codes = [
        "import numpy\nn = len(numpy.memmap('bytes.bin'))",
        "try:\n    from optional import n\nexcept ImportError:\n    n = 1",
        f"n = int(next(iter({loader})))",
        "import os\ntorch.save(4, 'own.pt')\nn = torch.load('own.pt')\nos.remove('own.pt')",
    ]
    blocks = [block(root, f"{code}\n{LEAF.format('n')}") for code in codes]
    assert sizes(run(root, blocks)) == [1, 1, 1, 4]
    assert ran(run(root, blocks)) == []
    (root / "bytes.bin").write_bytes(b"12")
    (root / "optional.py").write_text("n = 2")
    (root / "size.txt").write_text("2")
    report = run(root, blocks)
    assert (ran(report), sizes(report)) == ([0, 1, 2], [2, 2, 2, 4])


@pytest.mark.parametrize(("origin", "after_edit"), [(None, []), ({"dir_info": {}}, [0])])
def test_distributions(root, origin, after_edit):
    site = root.parent / "site-packages"
    info = site / "toy-1.dist-info"
    info.mkdir(parents=True)
    (site / "toy.py").write_text("N = 1")
    (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (info / "RECORD").write_text("toy.py,,\n")
    if origin:
        (info / "direct_url.json").write_text(json.dumps(origin))
    blocks = [block(root, "import toy\n" + LEAF.format("toy.N")), block(root, LEAF.format(1))]

    assert ran(run(root, blocks, path=[site])) == [0, 1]
    (site / "toy.py").write_text("N = 22")
    assert ran(run(root, blocks, path=[site])) == after_edit
    (site / "toy.py").write_text("N = 333")
    (info / "METADATA").write_text("Name: toy\nVersion: 2\n")
    assert sizes(run(root, blocks, path=[site])) == [333, 1]
    assert sizes(run(root, blocks, execute="never")) == [333, 1]


def test_equal_input_gives_equal_bytes_in_any_folder(tmp_path):
    caches = []
    for root in (tmp_path / "one/docs", tmp_path / "another/place/docs"):
        root.mkdir(parents=True)
        (root / "helper.py").write_text("import torch\ncell = torch.nn.GRUCell(2, 3)")
        code = "from helper import cell\nx = torch.randn(1, 2)\ncell(x, cell(x))"
        run(
            root,
            [block(root, code, show_saved=True, show_attrs=True, direction=d) for d in ("down", "left")],
        )
        caches.append(contents(root / ".gradviz_cache"))
    assert caches[0] == caches[1]
    assert len(caches[0]) == 6  # .gitignore, the run, and a picture and a record for each figure
    assert not any(os.fsencode(tmp_path.name) in data for data in caches[0].values())


def test_damage_is_a_miss(root):
    blocks = [block(root, LEAF.format(n)) for n in range(1, 5)]
    run(root, blocks)
    cache = root / ".gradviz_cache"
    clean = contents(cache)
    entries = [b"", b'{"version": 1}', b"\xff[", b'{"version": 1, "blocks": 3}']
    for path, data in zip(cache.glob("runs/*"), entries, strict=True):
        path.write_bytes(data)
    insertions = ["<script>alert(1)</script>", '<g onclick="a"></g>', "<g>", "<!-- -->"]
    for path, text in zip(cache.glob("pictures/*"), insertions, strict=True):
        path.write_text(path.read_text().replace("</svg>", f"{text}</svg>"))
    assert ran(run(root, blocks)) == [0, 1, 2, 3]
    assert contents(cache) == clean


def test_a_cache_that_cannot_be_written_costs_one_warning(root):
    (root / "taken").touch()
    report = run(root, [block(root, LEAF.format(n)) for n in (1, 2)], cache_dir="taken/cache")
    assert all(result.svg for result in report.results)
    assert ["cache_dir" in warning.message for warning in report.warnings] == [True]


def test_the_folder_ignores_itself_until_the_author_says_otherwise(root):
    run(root, [block(root, LEAF.format(1))])
    ignore = root / ".gradviz_cache/.gitignore"
    assert ignore.read_text().splitlines()[-1] == "*"
    ignore.unlink()
    run(root, [block(root, LEAF.format(1), theme="classic")])
    assert not ignore.exists()


def test_a_site_records_what_it_uses(root):
    run(root, [block(root, LEAF.format(n)) for n in (1, 2)])
    kept = run(root, [block(root, LEAF.format(2))]).results[0]
    (record,) = (json.loads(path.read_text()) for path in root.glob(".gradviz_cache/sites/*/*"))
    assert (root / f".gradviz_cache/runs/{record['run']}.json").exists()
    assert (root / f".gradviz_cache/pictures/{record['picture']}.svg").read_text().startswith(kept.svg)


def test_never_refuses_a_miss(root, no_processes):
    no_processes()
    problem = run(root, [block(root, LEAF.format(1))], execute="never").results[0].problem
    assert 'variable GRADVIZ_EXECUTE set to "auto"' in problem.message


def test_an_import_that_would_now_find_something_else(root):
    (root / "pkg").mkdir()
    (root / "pkg/__init__.py").write_text("try:\n    from .fast import n\nexcept ImportError:\n    n = 1")
    (root / "grown.py").write_text("n = 1")
    blocks = [block(root, f"from {name} import n\n{LEAF.format('n')}") for name in ("pkg", "grown")]
    assert (sizes(run(root, blocks)), ran(run(root, blocks))) == ([1, 1], [])
    (root / "pkg/fast.py").write_text("n = 2")
    (root / "grown").mkdir()
    (root / "grown/__init__.py").write_text("n = 3")
    assert sizes(run(root, blocks)) == [2, 3]


def test_never_checks_a_package_that_is_in_the_checkout_but_not_installed(root):
    (root.parent / "src").mkdir()
    module = root.parent / "src/mine.py"
    module.write_text("N = 2")
    blocks = [block(root, "from mine import N\n" + LEAF.format("N"))]
    run(root, blocks, path=["../src"])
    assert sizes(run(root, blocks, execute="never")) == [2]
    for change in (lambda: module.write_text("N = 3"), module.unlink):
        change()
        assert "mine.py changed" in run(root, blocks, execute="never").results[0].problem.message


def test_an_entry_from_a_newer_version_says_so(root):
    run(root, [block(root, LEAF.format(1))])
    (path,) = root.glob(".gradviz_cache/runs/*")
    path.write_text('{"version": 99}')
    assert (
        "newer gradviz-docs"
        in run(root, [block(root, LEAF.format(1))], execute="never").results[0].problem.text
    )


def test_a_changed_entry_is_a_miss_or_harmless(root):
    blocks = [block(root, LEAF.format(1), nofigs=True, include_source=True)]
    run(root, blocks)
    (path,) = root.glob(".gradviz_cache/runs/*")
    clean = path.read_text()
    texts = st.text(max_size=4) | st.sampled_from(["", "../x", "a/\0", "os", "/etc", "torch"])
    values = st.recursive(
        st.none() | st.integers() | texts, lambda v: st.lists(v) | st.dictionaries(texts, v), max_leaves=3
    )

    @given(
        st.sampled_from(
            ["version", "recorder", "used", "blocks", "files", "modules", "code", "depends", "distributions"]
        ),
        values,
    )
    def check(key, value):
        data = json.loads(clean)
        (data if key in data else data["used"])[key] = value
        path.write_text(json.dumps(data))
        result = run(root, blocks, execute="never").results[0]
        assert result.graph or "has to run" in result.problem.message

    check()


def test_a_cache_of_format_1(root):
    """Read an old cache. The files in tests/data stand for users' data: never write them again."""
    shutil.copytree(REPOSITORY / "tests/data/site_v1", root, dirs_exist_ok=True)
    blocks = [
        block(root, source="model.py:build", seed=3),
        block(root, "n = int(open('size.txt').read())", context="", nofigs=True, depends="*.txt"),
        block(root, "from model import build\nbuild(n)", context="", timeout=90),
    ]
    report = run(root, blocks, execute="never", cache_dir="cache")
    assert report.summary == "0 ran, 3 from the cache, 0 failed"
    assert [result.graph and result.graph.nodes[0].shape for result in report.results] == [(2,), None, (7,)]
    assert "ExpBackward0" in report.results[2].svg
    # Its recording code is not today's.
    assert ran(run(root, blocks, cache_dir="cache")) == [0, 1, 2]


def test_a_cache_of_format_2(root):
    shutil.copytree(REPOSITORY / "tests/data/site_v2", root, dirs_exist_ok=True)
    (root / "model.py").write_text((root / "model.py").read_text().replace("Two layers", "A layer"))
    blocks = [
        block(root, source="model:build", include_source=True, detail="modules"),
        block(root, "w = torch.tensor(2.0, requires_grad=True)", context="", nofigs=True),
        block(root, "loss = (w * 3) ** 2", context="", show_inputs=True, show_values=True, show_grads=True),
    ]
    report = run(root, blocks, execute="never", cache_dir="cache")
    assert report.summary == "0 ran, 3 from the cache, 0 failed"
    model, _, scalars = report.results
    assert "A layer" in model.source
    assert labels(picture(model), "module") == [["Linear", "3→4"], ["Tanh"]]
    assert ">value 36<" in scalars.svg
    assert ">grad 36<" in scalars.svg


def test_a_cache_of_format_3(root):
    shutil.copytree(REPOSITORY / "tests/data/site_v3", root, dirs_exist_ok=True)
    blocks = [
        block(root, source="model:build", include_source=True),
        block(root, "w = torch.tensor(2.0, requires_grad=True)", context="", nofigs=True),
        block(root, "loss = (w * 3) ** 2", context="", show_inputs=True, show_values=True, show_grads=True),
    ]
    report = run(root, blocks, execute="never", cache_dir="cache")
    assert report.summary == "0 ran, 3 from the cache, 0 failed"
    model, _, scalars = report.results
    assert "encoder" in picture(model).select_one(".gradviz-frozen").text
    assert ">grad 36<" in scalars.svg


def test_a_cache_of_format_3_with_a_comparison_and_examples(tmp_path):
    site = Site(tmp_path / "docs")
    shutil.copytree(REPOSITORY / "tests/data/site_v3_api", tmp_path, dirs_exist_ok=True)
    built = site.build("-W", env={"GRADVIZ_EXECUTE": "never"})
    assert (built.status, built.summary) == (0, "0 ran, 4 from the cache, 0 failed")
    assert "1 drawn, 0 with no example, 1 with no graph" in built.output
    assert names(site.page(), "output") == ["output", "plain", "sized", "stopped"]


def test_a_cache_of_format_4(tmp_path):
    site = Site(tmp_path / "docs")
    shutil.copytree(REPOSITORY / "tests/data/site_v4", tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "docs/cache/pictures")  # so that all comes from the graphs
    built = site.build("-W", env={"GRADVIZ_EXECUTE": "never"})
    assert (built.status, built.summary) == (0, "0 ran, 5 from the cache, 0 failed")
    page = site.page()
    assert names(page, "output") == ["logits", "loss", "output", "plain", "stopped"]
    for said in ("1.42 kFLOPs", "40 frozen (embed)", "mean + exp(log_var / 2)", "grad 36", "printed 36.0"):
        assert said in page.text
