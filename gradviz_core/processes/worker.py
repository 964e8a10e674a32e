"""One child process as its parent sees it: requests and replies in lines of JSON, and what it printed."""

import json
import os
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, Protocol

# A worker writes this between blocks, so that each block's printing can be told apart. On the
# stream of its replies, it ends whatever was printed there as Python started and the module loaded.
SEPARATOR = b"\0gradviz-docs\0"
SECONDS_TO_END = 5
_PRINTED_BYTES = 4000


class WorkerDiedError(Exception):
    """The worker ended before it replied. The text completes "The process ..."."""

    def __init__(self, ending: str, printed: str = "") -> None:
        super().__init__(ending)
        self.printed = printed


class Process(Protocol):
    def kill(self) -> None: ...

    def wait(self) -> int | None: ...
    def server_output(self) -> bytes: ...

    def detach(self) -> None: ...


class Spawned:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process

    def kill(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    def wait(self) -> int:
        return self._process.wait()

    def server_output(self) -> bytes:
        return b""

    def detach(self) -> None:
        self.kill()
        self.wait()  # nobody else would reap it


class Forked:
    def __init__(self, status_socket: socket.socket, output: IO[bytes]) -> None:
        self._status_socket = status_socket
        self._output = output

    def kill(self) -> None:
        with suppress(OSError):
            self._status_socket.shutdown(socket.SHUT_WR)

    def wait(self) -> int | None:
        self._status_socket.settimeout(SECONDS_TO_END)
        with self._status_socket, suppress(OSError, ValueError):
            return int(self._status_socket.recv(16))
        return None

    def server_output(self) -> bytes:
        with suppress(OSError, ValueError):  # the pool has closed
            self._output.seek(0)
            return self._output.read()[-_PRINTED_BYTES - 1 :]
        return b""

    def detach(self) -> None:
        self.kill()
        self._status_socket.close()


class Worker:
    """One process, at work on its first request."""

    def __init__(self, process: Process, request: object, pipes: Sequence[IO[bytes]]) -> None:
        self._process = process
        self._requests, replies, printed = pipes
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._printed = [b""]
        self._status: int | None = None
        self._stopped = False
        # Threads, because pipes can't be polled on Windows.
        self._talker = threading.Thread(target=self._talk, args=(_line(request), replies), daemon=True)
        self._drainer = threading.Thread(target=self._drain, args=(printed,), daemon=True)
        self._talker.start()
        self._drainer.start()

    def _talk(self, request: bytes, replies: IO[bytes]) -> None:
        with suppress(OSError), self._requests, replies:
            self._requests.write(request)
            self._requests.flush()
            for line in replies:  # pass over what was printed as the worker started
                if line.endswith(SEPARATOR + b"\n"):
                    break
            for line in replies:
                self._replies.put(line)
        self._replies.put(None)

    def _drain(self, printed: IO[bytes]) -> None:
        with printed:
            while chunk := os.read(printed.fileno(), 1 << 16):
                parts = (self._printed[-1] + chunk).split(SEPARATOR)
                self._printed[-1:] = [part[-_PRINTED_BYTES - 1 :] for part in parts]

    def send(self, request: object) -> None:
        """Send a further request, to a worker that has replied to the last and goes on."""
        with suppress(OSError, ValueError):  # it has died, and ``receive`` will say how
            self._requests.write(_line(request))
            self._requests.flush()

    def receive(self, timeout: float | None) -> Any:
        """Give the next reply. It raises ``TimeoutError`` or ``WorkerDiedError``."""
        try:
            line = self._replies.get(timeout=timeout)
        except queue.Empty:
            raise TimeoutError from None
        if line is None or not line.endswith(b"\n"):
            self.stop()
            raise WorkerDiedError(ending_of(self._status), self.printed(0))
        return json.loads(line)

    def printed(self, part: int) -> str:
        """Give the end of what the worker wrote after so many separators. It is whole only after ``stop``."""
        data = self._printed[part] if part < len(self._printed) else b""
        text = data.decode(errors="replace").replace("\r\n", "\n").rstrip()
        text = re.sub(r"(?m)^.*\r", "", text)  # as on a terminal, where a progress bar writes over itself
        return "[...]\n" + text.split("\n", 1)[-1] if len(data) > _PRINTED_BYTES else text

    def interrupt(self) -> None:
        self._process.kill()
        self._replies.put(None)

    def detach(self) -> None:
        """Stop it without waiting for the kernel to take it down, and so without the last that it printed."""
        if not self._stopped:
            self._stopped = True
            self._process.detach()

    def stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            self._process.kill()
            self._status = self._process.wait()
            self._drainer.join(1)  # a daemon that the block detached may hold the pipe for ever
            if self._status is None and self._printed == [b""]:  # the server died, perhaps before it forked
                self._printed = [self._process.server_output()]


def _line(request: object) -> bytes:
    return json.dumps(request).encode() + b"\n"


def ending_of(status: int | None) -> str:
    if status is None:
        return "ended unexpectedly"
    if status >= 0:
        return f"exited with status {status}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"
