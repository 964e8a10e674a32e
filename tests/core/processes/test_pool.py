"""Workers serve many requests, and are replaced when they fail."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from gradviz_core.processes import pool
from gradviz_core.processes.worker import WorkerDiedError
from sites import DEADLINE, is_running, wait_for

SERVER = """
import os, time

def preload(import_path):
    print('a greeting', end='')

def serve(request, reply):
    if request == "crash":
        print("last words")
        os.kill(os.getpid(), 9)
    if request.startswith("/"):
        open(f"{request}.{os.getpid()}", "w").close()
        while os.path.exists(request):
            time.sleep(0.01)
    reply(os.getpid())
    return request != "retire"
"""


@pytest.fixture(params=[True, False], ids=["fork", "spawn"])
def workers(request, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "FORK", request.param and pool.FORK)
    (tmp_path / "pid_server.py").write_text(SERVER)
    (tmp_path / "hold").touch()
    with closing(pool.Pool("pid_server", [str(tmp_path)])) as made:
        yield made


def test_a_worker_is_kept_until_it_retires(workers):
    first = workers.ask("")
    assert workers.ask("retire") == first != workers.ask("")


def test_a_worker_that_hangs_or_crashes_is_replaced(workers, tmp_path):
    first = workers.ask("")
    with pytest.raises(TimeoutError):
        workers.ask(str(tmp_path / "hold"), 0.1)
    assert not is_running(first)
    second = workers.ask("")
    with pytest.raises(WorkerDiedError, match="killed by SIGKILL") as died:
        workers.ask("crash")
    assert died.value.printed == "last words"
    assert len({first, second, workers.ask("")}) == 3


def test_a_worker_that_died_while_idle_costs_no_request(workers):
    first = workers.ask("")
    os.kill(first, signal.SIGKILL)
    assert workers.ask("") != first


def test_busy_workers_get_company_and_idle_ones_can_be_trimmed(workers, tmp_path):
    with ThreadPoolExecutor(3) as threads:
        replies = [threads.submit(workers.ask, str(tmp_path / "hold")) for _ in range(3)]
        wait_for(lambda: len(list(tmp_path.glob("hold.*"))) == 3)
        (tmp_path / "hold").unlink()
    workers.trim(2)
    assert sum(is_running(reply.result()) for reply in replies) == 2


def test_closing_ends_a_busy_worker(workers, tmp_path):
    with ThreadPoolExecutor(1) as threads, closing(workers):
        reply = threads.submit(workers.ask, str(tmp_path / "hold"))
        wait_for(lambda: any(tmp_path.glob("hold.*")))
    assert isinstance(reply.exception(), WorkerDiedError)
    assert not is_running(next(tmp_path.glob("hold.*")).suffix[1:])


def test_a_server_that_dies_shows_what_it_printed(workers, tmp_path):
    (tmp_path / "pid_server.py").write_text("raise SystemError('no such symbol')")
    with pytest.raises(WorkerDiedError) as died:
        workers.ask("", DEADLINE)
    assert died.value.printed.endswith("SystemError: no such symbol")
