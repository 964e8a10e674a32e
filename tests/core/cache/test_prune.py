"""``autograd-graph cache``."""

import os
import shutil

import pytest

from batches import block, run
from gradviz_core.api.cli import main
from sites import page_file, page_text, site_for

LEAF = "torch.ones({}, requires_grad=True)"


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "docs/.gradviz_cache"


def test_prune_keeps_what_any_site_uses_and_what_is_not_ours(tmp_path, cache, capsys):
    def build(site, sizes, **settings):
        (tmp_path / site).mkdir(exist_ok=True)
        return run(
            tmp_path / site,
            [block(tmp_path / site, LEAF.format(n)) for n in sizes],
            cache_dir=cache,
            **settings,
        )

    build("docs", [1, 2, 3])
    build("other", [3])
    build("docs", [1])
    strangers = [
        cache / name for name in ("notes.txt", "runs/mine.json", "pictures/logo.svg", f"runs/.{'a' * 32}.tmp")
    ]
    left_by_a_kill = cache / f"runs/.{'b' * 32}.tmp"
    for path in [*strangers, left_by_a_kill]:
        path.touch()
    os.utime(left_by_a_kill, (0, 0))
    before = files(cache)

    assert main(["cache", "info"]) == 0
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()[1:]] == ["3", "3", "3"]
    assert main(["cache", "prune", "docs", "--dry-run"]) == 0
    *listed, total = capsys.readouterr().out.splitlines()
    assert total.startswith("would delete 3 files")
    assert files(cache) == before

    assert main(["cache", "prune", str(cache)]) == 0
    assert before - files(cache) == {tmp_path / name for name in listed}
    assert set(strangers) <= files(cache)
    after = files(cache)
    for site, size in (("docs", 1), ("other", 3)):
        assert build(site, [size], execute="never").summary == "0 ran, 1 from the cache, 0 failed"
    assert files(cache) == after


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (None, "Build the site"),
        ("{", "is damaged"),
        ('{"version": 1, "runs": "", "pictures": ""}', "is damaged"),
        ('{"version": 99}', "newer gradviz-docs"),
    ],
)
def test_prune_does_not_guess(cache, capsys, record, expected):
    for name, text in [("runs", "{}"), ("sites", record)][: 1 + bool(record)]:
        (cache / name).mkdir(parents=True)
        (cache / name / f"{'0' * 32}.json").write_text(text)
    before = files(cache)
    assert main(["cache", "prune"]) == 1
    assert expected in capsys.readouterr().err
    assert files(cache) == before
    assert main(["cache", "info"]) == 0
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("host", ["sphinx", "mkdocs"])
def test_a_partial_build_does_not_hide_what_the_whole_site_uses(tmp_path, host):
    site = site_for(host, tmp_path, cache_dir=str(tmp_path / "cache"))

    def write(name, size):
        site.write(page_file(host, name), page_text(host, [("", {}, LEAF.format(size))]))

    write("index", 1)
    write("other", 2)
    site.build()
    if host == "sphinx":
        site.build("-D", "exclude_patterns=other.rst")
    else:
        for name, size in (("other", 3), ("index", 4)):
            write(name, size)
            site.build("--dirty")
    assert main(["cache", "prune", str(tmp_path / "cache")]) == 0
    assert site.build(env={"GRADVIZ_EXECUTE": "never"}).summary == "0 ran, 2 from the cache, 0 failed"


def test_each_language_of_a_site_keeps_its_entries(tmp_path):
    site = site_for("mkdocs", tmp_path)
    site.configure("""
        plugins:
          - gradviz: {setup: import torch}
          - i18n:
              languages: [{locale: en, name: English, default: true}, {locale: fr, name: French}]
    """)
    for name, size in (("index", 1), ("index.fr", 2)):
        site.write(f"{name}.md", page_text("mkdocs", [("", {}, LEAF.format(size))]))
    site.build()
    assert main(["cache", "prune", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob(".gradviz_cache/runs/*"))) == 2
    assert site.build("--strict", env={"GRADVIZ_EXECUTE": "never"}).status == 0


def test_builds_from_mikes_copies_of_the_configuration_count_as_one(tmp_path):
    site = site_for("mkdocs", tmp_path)

    def deploy(size, **env):
        site.write("index.md", page_text("mkdocs", [("", {}, LEAF.format(size))]))
        return site.build(
            "-f", shutil.copy(tmp_path / "mkdocs.yml", tmp_path / f"mike-mkdocs{size}.yml"), env=env
        )

    deploy(1)
    deploy(2)
    assert main(["cache", "prune", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob(".gradviz_cache/runs/*"))) == 1
    assert 'run "mkdocs build" with' in deploy(3, GRADVIZ_EXECUTE="never").warnings


def test_no_cache(cache, capsys):
    assert main(["cache", "info", "."]) == 1
    assert "There is no graph cache" in capsys.readouterr().err
