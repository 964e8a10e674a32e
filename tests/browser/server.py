"""A server on localhost, for what file:// can't do: instant navigation, and headers."""

import base64
import hashlib
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class _Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.path.endswith("?csp"):
            self.send_header("Content-Security-Policy", self._policy())
        super().end_headers()

    def _policy(self):
        """No inline script but the theme's own, which a page with no graph has too."""
        home = Path(self.translate_path(self.path)).with_name("index.html").read_text("utf-8")
        digests = (
            hashlib.sha256(code.encode()) for code in re.findall(r"<script>(.*?)</script>", home, re.S)
        )
        hashes = "".join(f" 'sha256-{base64.b64encode(digest.digest()).decode()}'" for digest in digests)
        return (
            f"default-src 'self'; script-src 'self'{hashes}; style-src 'self' 'unsafe-inline'; "
            "img-src 'self' data:"
        )

    def do_GET(self):
        if self.path != "/favicon.ico":
            return super().do_GET()
        self.send_response(204)
        return self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
