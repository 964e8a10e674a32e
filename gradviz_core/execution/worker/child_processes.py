"""Hearing of spawned processes, and failing at once where one would not find a class or function of a body.

Such a process looks in ``__main__``, which it gets by running the script again, and a body is no script.
Left alone, a ``DataLoader`` then reports a dead worker, and a pool starts new ones for ever.
"""

import multiprocessing.spawn
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

from ...errors import GradvizError
from ...recording.pytorch.patches import patched


@contextmanager
def watching_spawns(on_spawn: Callable[[], None]) -> Iterator[None]:
    prepare = multiprocessing.spawn.get_preparation_data
    start = BaseProcess.start
    lacks_script = False

    def note_spawn(name: str) -> dict[str, Any]:
        nonlocal lacks_script
        on_spawn()
        data = prepare(name)
        lacks_script = "init_main_from_path" not in data
        return data

    def note_start(process: Any) -> None:
        if process._start_method not in (None, "fork"):  # joblib has a method of its own
            on_spawn()
        start(process)

    def check(pickler: object, value: Any) -> Any:
        if lacks_script and isinstance(value, type | FunctionType) and value.__module__ == "__main__":
            raise GradvizError(
                f"{value.__qualname__} is defined in a block, where a spawned process can't find it. Move it "
                "to a module that the block imports, or start no process, as with num_workers=0."
            )
        return NotImplemented

    ForkingPickler.reducer_override = check  # type: ignore[method-assign]
    try:
        with (
            patched(multiprocessing.spawn, "get_preparation_data", note_spawn),
            patched(BaseProcess, "start", note_start),
        ):
            yield
    finally:
        del ForkingPickler.reducer_override
