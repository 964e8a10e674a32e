"""The manual's own pages, against torchviz's counts."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from sites import DEADLINE, REPOSITORY, Site


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("manual") / "docs")
    shutil.copytree(REPOSITORY / "docs", site.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    build = site.build("-W")
    assert (build.status, build.warnings) == (0, "")
    return site


def test_the_gallery_has_torchvizs_nodes_and_edges(manual, tmp_path):
    classic = Site(tmp_path / "docs")
    shutil.copytree(manual.root, classic.root, dirs_exist_ok=True)
    with (classic.root / "conf.py").open("a") as conf:
        conf.write('gradviz_defaults = {"detail": "full", "theme": "classic"}\n')
    assert classic.build("-W").status == 0
    counts = {
        figure["id"]: (len(figure.select(".gradviz-node")), len(figure.select(".gradviz-edge")))
        for figure in classic.page("gallery").select("figure[id^=gallery]")
    }
    assert counts == {
        "gallery-mlp": (14, 13),
        "gallery-mlp-saved": (18, 17),
        "gallery-mlp-double": (25, 27),
        "gallery-alexnet": (60, 59),
        "gallery-alexnet-double": (89, 112),
        "gallery-lstm": (25, 27),
    }


def test_the_readmes_picture_is_what_its_block_draws(tmp_path):
    block = re.search(
        r"```rst\n\.\. autograd-graph::\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.S
    )[1]
    options, code = block.split("\n\n", 1)
    (tmp_path / "block.py").write_text(textwrap.dedent(code))
    flags = [f"--{option.strip(' :')}" for option in options.split("\n")]
    command = [
        sys.executable,
        "-c",
        "import gradviz_core.cli as c; c.main()",
        "draw",
        "block.py",
        "-o",
        "a.svg",
    ]
    subprocess.run([*command, *flags], cwd=tmp_path, check=True, timeout=DEADLINE)
    fresh, committed = (
        re.findall(r">([^<]+)</text>", path.read_text())
        for path in (tmp_path / "a.svg", REPOSITORY / "docs/readme.svg")
    )
    assert fresh == committed != []
