"""A real ``mkdocs serve`` and ``zensical serve``, on the loopback address."""

import signal
import socket
import subprocess
import time
import urllib.request

import pytest
from bs4 import BeautifulSoup

from sites import DEADLINE, MarkdownSite, labels, wait_for

PAGE = """
```autograd-graph
:depends: ../data/*.txt
import glob, os
from sizes import N
print(os.getppid(), file=open("../servers", "a"))
torch.ones(N + len(glob.glob("../data/*.txt")) + %d, requires_grad=True)
```
"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.mark.parametrize(
    ("cache_dir", "flags"),
    [(".gradviz_cache", ["--dirty"]), pytest.param("docs/.cache", [], marks=pytest.mark.long)],
)
def test_serve(tmp_path, cache_dir, flags):
    site = MarkdownSite(tmp_path / "docs")
    site.configure(f"plugins: [gradviz: {{setup: import torch, path: [src], cache_dir: {cache_dir}}}]")
    site.write("index.md", PAGE % 0)
    module = site.write("../src/sizes.py", "N = 1")
    address, log = free_address(), tmp_path / "log"
    with log.open("w") as output:
        server = subprocess.Popen(
            site.command("-a", address, "--livereload", *flags, verb="serve"),
            cwd=tmp_path,
            stderr=output,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )

    def shown():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://{address}/"
        ) as response:
            page = BeautifulSoup(response.read(), "html.parser")
        time.sleep(0.1)
        error = page.select_one(".gradviz-error")
        return error.text if error else labels(page, "leaf")[0][1]

    try:
        wait_for(lambda: "Serving on" in log.read_text())
        assert shown() == "(1,)"
        site.write("index.md", PAGE % 10)
        wait_for(lambda: shown() == "(11,)")
        module.write_text("N = 2")
        wait_for(lambda: shown() == "(12,)")
        site.write("../data/new.txt", "")
        wait_for(lambda: shown() == "(13,)")
        module.unlink()
        wait_for(lambda: "No module named" in shown())  # which a built site does not say
        module.write_text("N = 5")
        wait_for(lambda: shown() == "(16,)")

        # The server polls twice a second, so a loop would never be quiet for this long.
        def is_quiet():
            before = log.read_text()
            time.sleep(2)
            return log.read_text() == before

        wait_for(is_quiet)
        servers = (tmp_path / "servers").read_text().split()
        assert (len(servers), len(set(servers))) == (5, 1)

        # A failure is not cached, and this one writes into the folder that the server watches.
        site.write("index.md", "```autograd-graph\ntorch.save(1, 'a.pt')\nfrom later import w\nw\n```")
        wait_for(lambda: "No module named 'later'" in shown())
        wait_for(is_quiet)
        later = site.write("../src/later.py", "import os\nos._exit(1)")
        wait_for(lambda: "exited with status 1" in log.read_text())
        wait_for(is_quiet)
        later.write_text("import torch\nw = torch.ones(7, requires_grad=True)")
        wait_for(lambda: shown() == "(7,)")
    finally:
        server.send_signal(signal.SIGINT)
        server.wait(DEADLINE)


def test_zensical_takes_the_plugins_settings_and_warns_of_a_picture_that_it_keeps(tmp_path):
    site = MarkdownSite(tmp_path / "docs", "zensical")
    site.configure(
        "plugins: [gradviz: {setup: import torch, path: [src]}]\nmarkdown_extensions: [mkdocs_gradviz]"
    )
    page = site.write("index.md", "```autograd-graph\n:source: model.py\n```\n")
    site.write("../src/sizes.py", "N = 2")
    model = site.write("model.py", "from sizes import N\ntorch.ones(N, requires_grad=True)")
    log, built = tmp_path / "log", site.out / "html/index.html"
    with log.open("w") as output:
        command = site.command("-a", free_address(), verb="serve")
        server = subprocess.Popen(command, cwd=tmp_path, stdout=output, stderr=output)
    try:
        wait_for(lambda: "issues found" in log.read_text())
        assert ">(2,)<" in built.read_text()
        model.write_text("torch.ones(3, requires_grad=True)")
        wait_for(lambda: f"{page}: {model} has changed" in log.read_text())
        page.write_text(page.read_text() + "\nWords.")
        wait_for(lambda: ">(3,)<" in built.read_text())
    finally:
        server.terminate()
        server.wait(DEADLINE)
