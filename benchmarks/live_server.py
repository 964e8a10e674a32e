"""``mkdocs serve`` on a generated site, and how long it takes over an edit."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

from generated_site import Site


class LiveServer:
    def __init__(self, site: Site) -> None:
        self._site = site
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        self._process = subprocess.Popen(
            [sys.executable, "-m", "mkdocs", "serve", "--livereload", "--dev-addr", address],
            cwd=site.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )
        self._read_until("Serving on")

    def rebuild_seconds(self, snippets: Sequence[str], prose: str, runs: int) -> float:
        """Rewrite the first page. The server's wait for further changes is not counted."""
        self._site.write_page(0, snippets, prose)
        self._read_until("Building documentation")
        start = time.perf_counter()
        said = self._read_until("Reloading browsers")  # MkDocs drops a "built in" line that repeats
        if self._site.tool == "ours" and f"graphs: {runs} ran" not in said:
            raise SystemExit(f"{runs} should have run:\n{said}")
        return time.perf_counter() - start

    def close(self) -> None:
        self._process.send_signal(signal.SIGINT)
        self._process.communicate()

    def _read_until(self, text: str) -> str:
        said = ""
        for line in self._process.stdout or ():
            said += line
            if text in line:
                return said
        raise SystemExit(f"mkdocs serve ended:\n{said}")
