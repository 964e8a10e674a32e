"""What each written page holds of ours, to write it again if that changes or one of its blocks runs."""

import json
from collections.abc import Mapping, Set
from contextlib import suppress
from functools import cache
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.builders import Builder

from gradviz_core.hashing import hash_bytes, hash_data, hash_own_code
from gradviz_core.output.html import ASSETS
from gradviz_core.pipeline.batch import code_as_written

from .domain import GradvizDomain


def take(app: Sphinx) -> dict[str, str]:
    """Give each page's fingerprint.

    It is a hash of all that the HTML is made from, which is quicker than making it.
    """
    domain = GradvizDomain.of(app.env)
    fingerprints = {}
    for page in dict.fromkeys([*domain.pages, *domain.written_links]):
        blocks = domain.pages.get(page, {})
        shown = [
            [
                hash_bytes(result.picture.pack().encode()),
                result.alt,
                result.source,
                result.printed,
                result.packed.digest if result.packed and item.block.example_of else "",  # it has the remark
                repr(result.problem),
                repr(item.block.options),
                domain.links.anchors_html(key),
            ]
            for key, item in blocks.items()
            if (result := domain.results.get(key))
        ]
        unrun = [
            code_as_written(item.block, Path(app.srcdir))
            for key, item in blocks.items()
            if key not in domain.results and item.block.options.include_source
        ]
        fingerprints[page] = hash_data(
            [_html_version(), str(app.srcdir), shown, unrun, domain.links.of_page(page)]
        )
    return fingerprints


@cache
def _html_version() -> list[str]:
    return [
        hash_own_code(["output", "picture/model", "picture/page", "picture/table", "picture/text"]),
        hash_own_code(["sides", "tables"], Path(__file__).parent),
        *(asset.version for asset in ASSETS),
    ]


def _file(builder: Builder) -> Path:
    """Give the file for the builder's fingerprints.

    Each output folder has one, since builders share the doctree folder.
    """
    return Path(builder.doctreedir) / f"gradviz-{hash_data([builder.name, str(builder.outdir)])}.json"


def read(builder: Builder) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_file(builder).read_bytes()))
    return {}


def write(builder: Builder, fingerprints: Mapping[str, str], stale: Set[str]) -> None:
    path = _file(builder)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({page: mark for page, mark in fingerprints.items() if page not in stale}))
