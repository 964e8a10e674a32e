"""A site's record of each of its blocks, and which block of one build is which of another.

Each block has a file of its own, which does not say where on its page it stands. So an edit, or a new figure,
changes no other figure's file, and two branches have no list to disagree about.
"""

import json
import re
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from ..errors import GradvizError
from ..hashing import LENGTH, hash_data
from .entries import VERSION

ADDRESS = re.compile(f"[0-9a-f]{{{LENGTH}}}")
FILE_NAME = re.compile(r"[a-z0-9_-]*-[0-9a-f]{12}\.json")
_MOST_WORDS = 24
_LEAST_LIKENESS = 0.4


class FigureRecord(NamedTuple):
    page: str
    name: str = ""  # its "name" option, or the object that it is the example of
    title: str = ""  # its caption or its source, for one with no name
    run: str = ""  # the address of its cache entry
    block: int = 0  # among the blocks of that entry
    picture: str = ""  # its address
    options: dict[str, Any] = {}  # noqa: RUF012 (the drawing options that are off their default)
    words: str = ""  # as ``sketch_of`` gives them
    is_shown: bool = True  # A block with no picture has a record too, so that its entry is kept.
    has_failed: bool = False


def sketch_of(code: str) -> str:
    """Give short hashes of some of the code's words, by which it is still known after an edit."""
    words = set(re.findall(r"\w+", code))
    hashes = {f"{zlib.crc32(word.encode(errors='replace')) % 4096:03x}" for word in words}
    return " ".join(sorted(hashes)[:_MOST_WORDS])


def figure_files(figures: Iterable[FigureRecord]) -> dict[str, str]:
    """Give the text of each one's file, by its name. That of a named figure stays through every edit."""
    defaults, texts = FigureRecord._field_defaults, dict[str, str]()
    for figure in figures:
        data = {name: value for name, value in figure._asdict().items() if value != defaults.get(name)}
        text = json.dumps({"version": VERSION, **data}, indent=1) + "\n"
        slug = "-".join(re.findall(r"[a-z0-9_]+", f"{figure.page} {figure.name}".lower()))[-48:]
        own = figure.name or [figure.run, figure.block, figure.options, figure.title, figure.is_shown]
        name = f"{slug}-{hash_data([figure.page, own])[:12]}.json"
        if texts.get(name, text) != text:  # as for two blocks with one name
            name = f"{slug}-{hash_data(text)[:12]}.json"
        texts[name] = text
    return texts


def read_figure(text: str, path: str) -> FigureRecord:
    try:
        data = json.loads(text)
        if data.pop("version") <= VERSION:
            figure, plain = FigureRecord(**data), FigureRecord("")
            addresses = filter(None, (figure.run, figure.picture))
            if list(map(type, figure)) != list(map(type, plain)) or not all(
                map(ADDRESS.fullmatch, addresses)
            ):
                raise TypeError
            return figure
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise GradvizError(f"{path} is damaged. Build the site, then try again.") from None
    raise GradvizError(f"{path} is from a newer gradviz-docs. Upgrade gradviz-docs.")


def pair_figures(
    old: Sequence[FigureRecord],
    new: Sequence[FigureRecord],
    graphs: tuple[Sequence[str], Sequence[str]] | None = None,
) -> dict[int, int]:
    """Give for each new figure that was there before its index among the old.

    ``graphs`` are hashes of the old ones' graphs and of the new ones', if those are known.
    """
    pairs: dict[int, int] = {}
    digests = graphs or ([""] * len(old), [""] * len(new))
    # From the surest sign to the weakest. A sign with an empty part says nothing.
    signs: list[Callable[[FigureRecord, str], tuple[Hashable, ...]]] = [
        lambda figure, graph: (figure.page, figure.name),
        lambda figure, graph: (figure.page, figure.run, str(figure.block), repr(figure.options)),
        lambda figure, graph: (figure.page, figure.run, str(figure.block)),
        lambda figure, graph: (figure.page, graph),
        lambda figure, graph: (figure.name,),
        lambda figure, graph: (figure.run, str(figure.block)),
        lambda figure, graph: (graph,),
        lambda figure, graph: (figure.page, figure.title),
    ]
    for sign in signs:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for at in sorted(set(range(len(old))) - set(pairs.values())):
            waiting[sign(old[at], digests[0][at])].append(at)
        for to, figure in enumerate(new):
            if to not in pairs and all(key := sign(figure, digests[1][to])) and waiting[key]:
                pairs[to] = waiting[key].popleft()
    for page in {figure.page for to, figure in enumerate(new) if to not in pairs}:
        taken = set(pairs.values())
        olds = {at: figure for at, figure in enumerate(old) if figure.page == page and at not in taken}
        news = {to: figure for to, figure in enumerate(new) if figure.page == page and to not in pairs}
        pairs |= _pair_edited(olds, news)
    return pairs


def _pair_edited(old: dict[int, FigureRecord], new: dict[int, FigureRecord]) -> dict[int, int]:
    """Pair the figures of one page whose code is more like each other's than like any other's."""
    least = 0 if len(old) == len(new) == 1 else _LEAST_LIKENESS
    scores = {
        (to, at): score
        for to in new
        for at in old
        if not (old[at].name and new[to].name) and (score := _likeness(old[at], new[to])) > least
    }
    pairs = {}
    while scores:
        (to, at), best = max(scores.items(), key=lambda item: item[1])
        rivals = [scores.pop(pair) for pair in list(scores) if pair[0] == to or pair[1] == at]
        if rivals.count(best) == 1:
            pairs[to] = at
    return pairs


def _likeness(first: FigureRecord, second: FigureRecord) -> float:
    words, others = set(first.words.split()), set(second.words.split())
    return len(words & others) / max(len(words | others), 1)
