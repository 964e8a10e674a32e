"""How long a build takes to stop after Ctrl-C, and to refuse a graph that is too large. Linux only."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOOP = "\nwhile True: pass"
# Where each build is when the signal comes: its block, the text in the command line of a server, how many
# processes with that text to wait for, and for how long after that.
STAGES = {
    "loading torch": (LOOP, "gradviz_core.execution.worker.server", 1, 0.3),
    "running": (LOOP, "gradviz_core.execution.worker.server", 2, 1),
    "laying out": (
        ":detail: full\n:theme: classic\n\nimport torch; cell = torch.nn.GRUCell(2, 2); h = None\n"
        "for _ in range(40): h = cell(torch.ones(2), h)",
        "gradviz_core.drawing.server",
        2,
        0.3,
    ),
}


def processes(folder: str, text: str = "gradviz_core.processes.forkserver") -> int:
    count = 0
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            ours = f"BENCH={folder}".encode() in (entry / "environ").read_bytes()
            count += ours and text.encode() in (entry / "cmdline").read_bytes()
        except OSError:
            continue
    return count


def write_site(folder: Path, host: str, code: str) -> list[str]:
    (folder / "docs").mkdir()
    if host == "sphinx":
        (folder / "docs/conf.py").write_text('extensions = ["sphinx_gradviz"]')
        (folder / "docs/index.rst").write_text(".. autograd-graph::\n   " + code.replace("\n", "\n   "))
        return [sys.executable, "-m", "sphinx", "docs", "out"]
    (folder / "mkdocs.yml").write_text(
        "site_name: x\nplugins: [gradviz]\nmarkdown_extensions: [mkdocs_gradviz]"
    )
    (folder / "docs/index.md").write_text(f"```autograd-graph\n{code}\n```")
    return [sys.executable, "-m", host, "build"]


def seconds_to_stop(host: str, code: str, awaited: str, count: int, delay: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        build = subprocess.Popen(
            write_site(Path(folder), host, code),
            cwd=folder,
            env={**os.environ, "BENCH": folder},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while processes(folder, awaited) < count and build.poll() is None:
            time.sleep(0.02)
        time.sleep(delay)
        assert build.poll() is None
        start = time.perf_counter()
        os.killpg(build.pid, signal.SIGINT)
        build.wait()
        while processes(folder):
            time.sleep(0.01)
        return time.perf_counter() - start


def seconds_to_refuse() -> tuple[float, float]:
    import torch

    from gradviz_core import draw

    start, y = time.perf_counter(), torch.ones(1, requires_grad=True)
    for _ in range(1_000_001):
        y = y.neg()
    made = time.perf_counter()
    try:
        draw(y)
    except ValueError:
        return made - start, time.perf_counter() - made
    raise AssertionError("it was not refused")


if __name__ == "__main__":
    for host in ("sphinx", "mkdocs", "zensical"):
        for stage, how in STAGES.items():
            print(f"Ctrl-C, {host}, {stage}: {seconds_to_stop(host, *how):.2f} s")
    print("1,000,001 operations: made in {:.1f} s, refused in {:.1f} s".format(*seconds_to_refuse()))
