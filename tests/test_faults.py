"""Each fault costs one error box at the right line, and bad manners cost nothing."""

import os
import re
import resource
import signal
import subprocess
import sys
import time

import pytest

from sites import DEADLINE, is_running, line_of, names, page_file, page_text, site_for, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and limits memory")


def good(name, before=""):
    return f"{before}\n{name} = torch.ones(1, requires_grad=True)".lstrip()


CHILDREN = """import subprocess, sys, threading, time
sleep = [sys.executable, "-c", "import time; time.sleep(999)"]
children = subprocess.Popen(sleep), subprocess.Popen(sleep, start_new_session=True)
print(*(child.pid for child in children), file=open("../pids", "w"), flush=True)
threading.Thread(target=time.sleep, args=[999], daemon=True).start()"""
# The options, the code, and the cause. With no traceback, a fault is reported at the block's first line.
FAULTS = [
    ({"timeout": "0.5"}, "while True: pass", "timed out"),
    ({}, "import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    ({}, "import os; os._exit(0)", "exited with status 0"),
    ({}, "import sys; sys.exit(1)", "SystemExit"),
    ({}, "input()", "EOFError"),
    ({}, "bytearray(10**9)", "MemoryError"),
    ({"context": "a"}, "1 / 0", "ZeroDivisionError"),
    ({"context": "a"}, "after = 1", "Skipped, because the block at line"),
    ({"direction": "up"}, "torch.ones(2, requires_grad=True)", "Graphviz reported an error"),
    ({"direction": "left"}, "torch.ones(3, requires_grad=True)", "lost part of the graph"),
    (
        {"direction": "right", "timeout": "4"},
        "torch.ones(4, requires_grad=True)",
        "did not finish the layout",
    ),
]
HARMLESS = [
    ({}, good("printer", "print('x' * 20_000_000)")),
    ({"context": "b"}, good("mover", "import os; os.chdir('/')")),
    ({"context": "b"}, good("stayer", "assert os.getcwd() == '/'")),
    ({}, good("meddler", "torch.set_default_dtype(torch.half); torch.set_grad_enabled(False)")),
    ({}, good("bystander", "assert torch.is_grad_enabled() and torch.ones(1).dtype == torch.float")),
    ({}, good("reader", "open('here.txt')")),
    ({}, good("parent", CHILDREN)),
]
FAULTY_DOT = """
import json, os, sys, time, pygraphviz
source = sys.stdin.read() if "-V" not in sys.argv else sys.exit()
layout = json.loads(pygraphviz.AGraph(string=source).draw(format="json0", prog="dot"))
if "rankdir=BT" in source: os.abort()
if "rankdir=RL" in source: layout["objects"].pop()
if "rankdir=LR" in source: time.sleep(999)
print(json.dumps(layout))
"""


@pytest.mark.parametrize("host", ["sphinx", pytest.param("mkdocs", marks=pytest.mark.long), "zensical"])
def test_faults(tmp_path, host):
    dot = tmp_path / "dot"
    dot.write_text(f"#!{sys.executable}{FAULTY_DOT}")
    dot.chmod(0o755)
    site = site_for(host, tmp_path, memory_limit=300, dot=str(dot))
    text = page_text(host, [("", options, code) for options, code, *_ in FAULTS + HARMLESS])
    site.write(page_file(host), text)
    site.write("here.txt", "")
    build = site.build()

    assert (build.status, build.summary) == (0, "7 ran, 0 from the cache, 11 failed")
    assert names(site.page(), "leaf") == [
        "bystander",
        "meddler",
        "mover",
        "parent",
        "printer",
        "reader",
        "stayer",
    ]
    boxes = [box.text for box in site.page().select(".gradviz-error")]
    starts = [number for number, line in enumerate(text.split("\n"), 1) if "autograd-graph" in line]
    for box, start, (_, code, cause) in zip(boxes, starts, FAULTS, strict=False):
        line = line_of(text, code) if cause.endswith(("Error", "Exit")) else start
        assert re.match(rf"No autograd graph: {page_file(host)}:{line}\D", box)
        assert re.search(rf"{page_file(host)}:{line}: .*{cause}", build.warnings)
    kinds = [re.fullmatch(r".*:\d+(.*)\. The build's log has the details\.", box)[1] for box in boxes]
    assert (
        kinds
        == ["Timeout", "Crash", "Crash", *(fault[2] for fault in FAULTS[3:7]), "Skipped"]
        + ["Error in the block"] * 3
    )
    assert len(build.output + build.warnings) < 20_000
    wait_for(lambda: not any(map(is_running, (tmp_path / "pids").read_text().split())))


@pytest.mark.parametrize("host", ["mkdocs", "zensical"])
def test_ctrl_c(tmp_path, host):
    site = site_for(host, tmp_path)
    code = "import os\nopen(f'../pid-{os.getpid()}', 'w')\nwhile True: pass  # %s"
    for name in ("index", "other", "third"):
        site.write(page_file(host, name), page_text(host, [("", {"timeout": 9999}, code % name)]))
    build = subprocess.Popen(
        site.command(),
        cwd=tmp_path,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    wait_for(lambda: any(tmp_path.glob("pid-*")))
    os.killpg(build.pid, signal.SIGINT)  # as a terminal does
    assert build.wait(DEADLINE) != 0
    wait_for(lambda: not any(is_running(path.name[4:]) for path in tmp_path.glob("pid-*")))


MANY = [("", {}, f"torch.ones({size}, requires_grad=True).sin()") for size in range(1, 25)]


def many(root, host="sphinx", **settings):
    site = site_for(host, root, **settings)
    site.write(page_file(host), page_text(host, MANY))
    return site


def figures(site):
    return [str(svg) for svg in site.page().select("figure svg")]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    site = many(tmp_path_factory.mktemp("clean"))
    site.build()
    assert len(figures(site)) == len(MANY)
    return figures(site)


def test_two_builds_at_once(tmp_path, clean):
    sites = [many(tmp_path / host, host, cache_dir=str(tmp_path / "cache")) for host in ("sphinx", "mkdocs")]
    builds = [
        subprocess.Popen(site.command(flag, "-q"), cwd=site.root.parent)
        for site, flag in zip(sites, ["-W", "--strict"], strict=True)
    ]
    assert [build.wait(DEADLINE) for build in builds] == [0, 0]
    assert [figures(site) for site in sites] == [clean, clean]
    assert sites[0].build().summary == "0 ran, 24 from the cache, 0 failed"


@pytest.mark.long
def test_a_build_killed_at_each_stage(tmp_path, clean):
    site = many(tmp_path)
    for sign in ("**/runs/*", "**/pictures/*", "**/environment.pickle"):
        build = subprocess.Popen(site.command("-q"))
        deadline = time.monotonic() + DEADLINE
        while not any(tmp_path.glob(sign)) and time.monotonic() < deadline:
            time.sleep(0.001)
        build.kill()
        build.wait()
    assert site.build("-W").status == 0
    assert figures(site) == clean


def test_a_full_disk_costs_one_warning(tmp_path, clean):
    site = many(tmp_path, "mkdocs", cache_dir="cache")
    lift = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({resource.RLIM_INFINITY},) * 2)"
    site.write("../workers/sitecustomize.py", f"import resource; {lift}")
    # Only in the docs process and while the batch runs, or the site itself could not be written.
    site.write(
        "../full.py",
        f"""
        import resource
        from mkdocs.plugins import event_priority

        def on_page_content(html, **_):
            resource.setrlimit(resource.RLIMIT_FSIZE, (200, {resource.RLIM_INFINITY}))

        @event_priority(-100)
        def on_env(env, **_):
            {lift}
        """,
    )
    site.write("../mkdocs.yml", (tmp_path / "mkdocs.yml").read_text() + "\nhooks: [full.py]")
    env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": str(tmp_path / "workers")}
    warnings = re.findall("WARNING.*", site.build(env=env).warnings)
    assert ["The cache can't be written" in warning for warning in warnings] == [True]
    assert figures(site) == clean
    assert not list(tmp_path.glob("cache/*/*"))


def test_only_and_include(site):
    block = ".. autograd-graph::\n   :context:\n\n   n = globals().get('n', 0) + 1\n"
    block += "   torch.ones(n, requires_grad=True)\n"
    site.write("part.inc", block)
    site.write(
        "index.rst",
        """
        .. include:: part.inc

        .. only:: gpu

           .. autograd-graph::

              torch.ones(1, device="nowhere")

        .. only:: html

           .. include:: part.inc

        .. only:: latex

           .. include:: part.inc

        .. include:: part.inc
        """,
    )
    assert site.build("-W").status == 0
    assert [text.text for text in site.page().select("svg .gradviz-detail") if "(" in text.text] == [
        "(1,)",
        "(2,)",
        "(4,)",
    ]
    assert "nowhere" in site.build("-t", "gpu").warnings
    assert len(site.page().select(".gradviz-error")) == 1


HOSTILE = '<script>x</script> "q" {a|b} 50% &'


@pytest.mark.parametrize("host", ["sphinx", "mkdocs", "zensical"])
def test_text_stays_text(tmp_path, host):
    site = site_for(host, tmp_path)
    options = {"caption": HOSTILE, "alt": HOSTILE, "include-source": ""}
    blocks = [
        ("", options, f"{{{HOSTILE!r}: torch.ones(1, requires_grad=True) * 2}}"),
        ("", {}, f"raise type({HOSTILE!r}, (OSError,), {{}})"),
    ]
    site.write(page_file(host), page_text(host, blocks))
    site.build()
    page = site.page()
    assert not [script for script in page.select("script") if script.text == "x"]
    assert names(page, "output") == [HOSTILE] == [page.select_one("figure svg")["aria-label"]]
    assert page.figcaption.text.strip().rstrip("¶").replace("\u201c", '"').replace("\u201d", '"') == HOSTILE
    assert HOSTILE in page.select_one(".gradviz-error").text


@pytest.mark.long
def test_limits(site):
    with (site.root / "huge.py").open("wb") as file:
        file.truncate(100_000_001)
    nodes = ",".join(["{}"] * 1_000_001)
    site.write("huge.json", f'{{"format": "autograd-graph", "version": 1, "nodes": [{nodes}]}}')
    chain = good("y") + "\nimport functools\nfunctools.reduce(lambda t, _: -t, range(1_000_000), y)"
    site.write(
        "index.rst",
        page_text("sphinx", [("huge.py", {}, ""), ("huge.json", {}, ""), ("", {"timeout": DEADLINE}, chain)]),
    )
    limits = re.findall("over the limit of (.*?)[.]", site.build().warnings)
    assert limits == ["100 MB for a source", "1,000,000 nodes", "1,000,000 nodes"]
