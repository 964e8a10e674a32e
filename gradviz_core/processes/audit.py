"""Hearing Python's audit events for a while. A process gets one hook, since a hook can't be removed."""

import sys
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

# It is given the event, its arguments, and the frame that caused it. What it raises stops the operation.
Listener = Callable[[str, tuple[Any, ...], FrameType | None], None]

# Python has one event for all guarded attributes, and a trace function causes it all the time.
CODE_READ = "function.__code__"
_listeners: list[tuple[Set[str], Listener]] = []
_events: set[str] = set()  # all that anyone has ever listened for


@cache
def install_hook() -> None:
    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "object.__getattr__" and arguments[1] == "__code__":
            event = CODE_READ
        if event in _events:
            caller = sys._getframe().f_back
            for events, listener in reversed(_listeners):
                if event in events:
                    listener(event, arguments, caller)

    sys.addaudithook(hear)


@contextmanager
def listening(events: Set[str], listener: Listener) -> Iterator[None]:
    """Pass these events to the listener, ahead of the listeners that came before it."""
    install_hook()
    _events.update(events)
    _listeners.append((events, listener))
    try:
        yield
    finally:
        _listeners.remove((events, listener))
