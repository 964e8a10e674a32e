"""Every message between the docs process and a worker that runs code.

===============  ==============================================================================
Request          Replies
===============  ==============================================================================
FindMissing      Missing
LoadLibraries    Loaded or Refused
RunContext       Started, a BlockDone for each block up to the first Failure, and then Ended.
                 A worker that was not forked then sends Restored.
===============  ==============================================================================

A worker that can't load torch answers any request with a Failure.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ..blocks.kinds import Arguments, PartKind, Raises
from ..graph.model import Recorded
from ..processes.worker import Worker


class Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Project(Struct, frozen=True):
    """What a worker needs to know to tell the author's files from the others."""

    root: str
    checkout: str
    scratch: str  # a temporary folder of ours
    stand_in: str  # an empty folder, which is the current one while shared libraries load
    released: dict[str, list[str]]  # distributions, by each top-level file and folder that they installed


class Code(Struct, frozen=True):
    """A ``CodePart`` as it runs. A body has a made-up file name, so its place can't affect the run."""

    kind: PartKind
    folder: str
    filename: str
    text: str
    first_line: int = 1
    later: int | None = (
        None  # the statements after it in the code that the block shows. None: it is not shown
    )
    module: str = ""
    function: str = ""
    raises: tuple[Raises, ...] = ()
    cell: int | None = None
    may_raise: bool = False
    is_module: bool = False
    has_skips: bool = False  # some lines of an example are left out
    arguments: Arguments | None = None


class Expression(NamedTuple):
    text: str
    filename: str


class BlockToRun(Struct, frozen=True):
    parts: list[Code]
    setup: Code | None
    seed: int | None  # None: the random numbers go on from the block before
    output: Expression | None  # that of the "output" or the "compare" option
    compares: bool
    raises: str
    show_output: bool
    allow_empty: bool


class FindMissing(Message, frozen=True):
    """A request for the modules that each of these imports would still have to load."""

    imports: list[str]


class LoadLibraries(Message, frozen=True):
    project: Project
    modules: tuple[str, ...]
    own_folders: tuple[str, ...] = ()  # If the modules are the author's, these come first on the path.


class RunContext(Message, frozen=True):
    project: Project
    blocks: list[BlockToRun]
    filenames: list[str]  # of all its code
    folder: str  # of its first block
    imports: list[str]  # those that torch would make for it
    recorded: tuple[Recorded, ...]
    memory_limit: int | None  # in megabytes
    seconds_to_end: float  # for its threads, after the last line
    is_forked: bool
    is_only_job: bool
    usage_log: str = ""  # the file to write it to


Request = FindMissing | LoadLibraries | RunContext


class Missing(Message, frozen=True):
    modules: dict[str, list[str]]  # by import


class Loaded(Message, frozen=True):
    """The reply that the libraries have loaded.

    They can be shared with a context whose folders have none of what they looked for.
    """

    sought_modules: list[str]
    sought_files: list[str]
    # These two are only for the author's modules.
    notes: str = ""  # with which each context's usage log begins
    modules: frozenset[str] = frozenset()  # all that the process has now


class Refused(Message, frozen=True):
    module: str  # the first that can't be shared


class Started(Message, frozen=True):
    pass


class FileLine(NamedTuple):
    filename: str
    number: int


class Frame(NamedTuple):
    line: FileLine
    function: str
    text: str


class Failure(Message, frozen=True):
    message: str  # the cause, then the cure
    kind: str = ""  # such as the exception's class
    frames: tuple[Frame, ...] = ()  # only the author's
    is_typo: bool = False  # It is the fault of the last frame, and not of the arguments that it got.
    last_line: FileLine | None = None  # the last that ran, for a failure with no frames


class BlockDone(Message, frozen=True):
    """The reply that a block's code ran to its end, so that the context can go on."""

    source: str  # these three are as in ``BlockOutput``
    printed: str
    remark: str
    graph: str = ""  # the text of a ``PackedGraph``
    undrawn: Failure | None = None  # why there is no graph
    has_example_failed: bool = False  # The graph is a stand-in that says why.
    is_ahead: bool = False  # Our own backward pass follows, and then a reply that replaces this one.


class Ended(Message, frozen=True):
    threads: list[str]  # the names of those that were still running


class Restored(Message, frozen=True):
    left: str  # what could not be put back. With nothing, the worker can take another context.


Reply = Missing | Loaded | Refused | Started | Failure | BlockDone | Ended | Restored
Send = Callable[[Reply], None]


def to_data(message: Request | Reply) -> Any:
    """Give the message as JSON values. msgspec's own JSON would refuse a file name that is not Unicode."""
    return msgspec.to_builtins(message)


def read_request(data: object) -> Request:
    request: Request = msgspec.convert(data, Request)
    return request


def receive(worker: Worker, timeout: float) -> Reply:
    """Give the worker's next reply. This raises ``TimeoutError`` or ``WorkerDiedError``."""
    reply: Reply = msgspec.convert(worker.receive(timeout), Reply)
    return reply
