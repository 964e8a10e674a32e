"""``autograd-graph cache info`` and ``autograd-graph cache prune``."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..cache.prune import find_cache, let_git_take, take_inventory
from ..config.settings import CACHE_FOLDER
from ..errors import GradvizError
from ..picture.text import counted


def add_commands(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    helps = {"info": "count what the cache holds", "prune": "delete what the last builds did not use"}
    for name, text in helps.items():
        action = actions.add_parser(name, help=text, description=text, allow_abbrev=False)
        where = (
            f"the cache folder, or the one that holds {CACHE_FOLDER} (default: ., docs, docs/source or doc)"
        )
        action.add_argument("folder", nargs="?", type=Path, metavar="DIR", help=where)
        if name == "prune":
            action.add_argument("--dry-run", action="store_true", help="list the files, and delete none")


def _amount(paths: Sequence[Path]) -> str:
    size = sum(path.stat().st_size for path in paths)
    return f"{counted(len(paths), 'file')}, {size / 1024:,.1f} KiB"


def run(arguments: argparse.Namespace) -> int:
    inventory = take_inventory(find_cache(arguments.folder))
    if arguments.action == "info":
        print(f"folder:   {inventory.folder}")
        print(f"runs:     {_amount(inventory.runs)}")
        print(f"pictures: {_amount(inventory.pictures)}")
        try:
            print(f"unused:   {_amount(inventory.unused())}")
        except GradvizError as error:
            print(f"unused:   not known. {error}")
        return 0
    unused = inventory.unused()
    amount = _amount(unused)
    for path in unused:
        print(path)
        if not arguments.dry_run:
            path.unlink(missing_ok=True)
    if not arguments.dry_run and let_git_take(inventory.folder):
        print(f"wrote {inventory.folder / '.gitignore'}, which lets git take the whole cache")
    print(f"{'would delete' if arguments.dry_run else 'deleted'} {amount}")
    return 0
