"""Blocks that run together in one process, and the address under which their run is cached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..config.options import RECORDED
from ..config.settings import Settings
from ..errors import GradvizError, Problem
from ..hashing import hash_data, relative
from .block import Block
from .sources import CodePart, check_depends, read_parts
from .syntax import parse, plain_python

if TYPE_CHECKING:
    from ..graph.model import Recorded

_IGNORED = ("context", "timeout")  # the running options that can't change a graph
_FORMAT_3_EXAMPLE = (
    '__import__("gradviz_core.execution.examples", fromlist=["_"]).first_call(globals(), *{!r})'
)


@dataclass(frozen=True)
class PlannedBlock:
    """A block whose code has been read."""

    index: int  # of the block in the batch
    block: Block
    parts: tuple[CodePart, ...]
    seed: int | None  # None: the random numbers go on from the block before

    def shown(self, function_source: str = "") -> str:
        """Give the code as the reader sees it."""
        texts = [function_source, *(part.shown for part in self.parts)]
        return "\n\n".join(text.strip("\n").rstrip() for text in texts if text.strip())

    def shown_python(self, function_source: str = "") -> str:
        """Give the Python on each row of ``shown()``, without a session's prompts, prose and output."""
        # A lambda's source may be a piece of a statement.
        python = function_source if parse(function_source) else "\n" * function_source.count("\n")
        pairs = [
            (function_source, python),
            *((part.shown, plain_python(part.runnable)) for part in self.parts),
        ]
        texts = []
        for shown, python in pairs:
            if shown.strip():
                first, last = len(shown) - len(shown.lstrip("\n")), shown.rstrip().count("\n")
                texts.append("\n".join(python.split("\n")[first : last + 1]))
        return "\n\n".join(texts)


class Context(NamedTuple):
    blocks: tuple[PlannedBlock, ...]
    address: str  # of its text, with every comment

    @property
    def modules(self) -> list[CodePart]:
        """Give the files that run as modules, whose text is not in the address."""
        return [part for planned in self.blocks for part in planned.parts if part.is_module]

    @property
    def recorded(self) -> list["Recorded"]:
        return _recorded(self.blocks)


def _recorded(blocks: Sequence[PlannedBlock]) -> list["Recorded"]:
    """Give those of "inputs", "values" and "grads" that any of the blocks asks for."""
    asked = {name for planned in blocks for name in planned.block.options.recorded}
    return [name for name in RECORDED if name in asked]


def code_as_written(block: Block, root: Path) -> str:
    """Give the block's code as the reader sees it, for outputs that run nothing."""
    if block.graph is not None:
        return block.graph_source
    try:
        return PlannedBlock(0, block, read_parts(block, root), None).shown()
    except GradvizError:
        return block.body


def skipped(block: Block, failed: Block) -> Problem:
    return Problem(
        block.place,
        f"Skipped, because the block at line {failed.place.line} of the same context failed. Fix that block.",
        kind="Skipped",
    )


def plan(blocks: Sequence[tuple[int, Block]], settings: Settings) -> tuple[list[Context], dict[int, Problem]]:
    """Group blocks into contexts. A block that can't be read ends its context, and gets a problem."""
    groups: dict[object, list[tuple[int, Block]]] = {}
    for index, block in blocks:
        name = block.options.context
        key = index if name is None else (block.page, name)
        groups.setdefault(key, []).append((index, block))

    contexts, problems = [], {}
    for group in groups.values():
        members: list[PlannedBlock] = []
        for position, (index, block) in enumerate(group):
            planned = _read_block(index, block, not members, settings)
            if isinstance(planned, Problem):
                problems[index] = planned
                for later_index, later in group[position + 1 :]:
                    problems[later_index] = later.problem or skipped(later, block)
                break
            members.append(planned)
        if members:
            contexts.append(Context(tuple(members), address_of(members, settings)))
    return contexts, problems


def _read_block(index: int, block: Block, first: bool, settings: Settings) -> PlannedBlock | Problem:
    seed = block.options.seed if first or "seed" in block.written else None
    try:
        block.options.check_subject()
        parts = () if block.problem else read_parts(block, settings.root)
        # Where nothing runs, the entry tells whether such a file is part of the checkout.
        if not block.problem and settings.execute != "never":
            check_depends(block, settings.root)
    except GradvizError as error:
        return error.at(block.place)
    if first and (module := block.module):
        # A part's folder goes on the import path.
        folder = block.folder
        if module.import_root and str(module.import_root) not in settings.import_path:
            folder = module.import_root
        parts = (CodePart("names", folder, block.place, module=module.name), *parts)
    return block.problem or PlannedBlock(index, block, parts, seed)


def former_addresses(context: Context, settings: Settings) -> list[str]:
    """Give the other addresses that the context had in earlier formats, the latest first."""
    (planned, *_) = context.blocks
    if planned.parts and (example := planned.parts[-1]).kind == "example":
        if example.arguments is not None:
            return []
        # In format 3, an example was a body that called a function of ours. By default it recorded inputs.
        arguments = example.module, example.function, example.code, example.raises
        body = CodePart("body", example.folder, example.place, _FORMAT_3_EXAMPLE.format(arguments))
        block = planned.block
        if "show-inputs" not in block.written:
            block = block._replace(options=replace(block.options, show_inputs=True))
        return [address_of([replace(planned, block=block, parts=(*planned.parts[:-1], body))], settings)]
    # Up to format 3 it had the text of every file, and up to format 2 "timeout" too.
    members = [
        replace(planned, parts=tuple(part._replace(is_module=False) for part in planned.parts))
        for planned in context.blocks
    ]
    addresses = (address_of(members, settings, ignored) for ignored in (_IGNORED, ("context",)))
    return [address for address in dict.fromkeys(addresses) if address != context.address]


def address_of(members: Sequence[PlannedBlock], settings: Settings, ignored: Sequence[str] = _IGNORED) -> str:
    identities = [_identity(planned, settings, ignored) for planned in members]
    return hash_data([settings.setup, identities, *_recorded(members)])


def _identity(planned: PlannedBlock, settings: Settings, ignored: Sequence[str]) -> dict[str, Any]:
    """Give what a block adds to the address. Changing this orphans every committed cache."""
    changed = planned.block.options.changed("running")
    options = {name: value for name, value in changed.items() if name not in ignored}
    parts = [_part_identity(part, settings.root) for part in planned.parts]
    folder = relative(planned.block.folder, settings.root)
    return {"folder": folder, "pieces": parts, "options": {**options, "seed": planned.seed}}


def _part_identity(part: CodePart, root: Path) -> list[object]:
    """Give what a part adds to the address. Changing this orphans every committed cache."""
    origin = relative(part.place.path, root) if part.kind == "file" else part.module
    code = None if part.is_module else part.code.rstrip()  # the entry says what counts of a module
    identity: list[object] = [part.kind, origin, part.function, code, *part.raises]
    if part.may_raise:
        identity.append("may raise")
    if part.kind == "example":
        identity += part.replacements
    if part.arguments is not None:
        identity.append(dict(part.arguments))
    return identity
