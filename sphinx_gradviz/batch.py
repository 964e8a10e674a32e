"""Hands the whole site to the core once all pages are read, and says which pages must be written again."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.builders import Builder
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.display import status_iterator

from gradviz_core.build import Result, build, summary
from gradviz_core.hashing import hash_bytes, hash_data, hash_own_code, relative
from gradviz_core.markup import ASSETS
from gradviz_core.problem import Problem
from gradviz_core.snippet import Snippet

from .config import settings_of
from .domain import GradvizDomain, Listed
from .placement import image_folder, medium_of

logger = logging.getLogger(__name__)


def anticipate(app: Sphinx) -> None:
    if medium_of(app.builder) != "text":
        GradvizDomain.of(app.env).workers.anticipate(settings_of(app))


def run(app: Sphinx, env: BuildEnvironment) -> list[str]:
    domain = GradvizDomain.of(env)
    listed = (item for page in sorted(domain.pages) for item in domain.pages[page].items())
    snippets = {key: block.snippet for key, block in listed if _is_needed(block, app)}
    domain.results, domain.fingerprints, domain.medium = {}, None, medium_of(app.builder)
    if domain.medium == "text":
        return []

    def progress(steps: Iterator[str], title: str, count: int) -> Iterator[str]:
        return status_iterator(steps, f"{title} autograd graphs... ", "purple", count, app.verbosity)

    pdfs = image_folder(app.doctreedir) if domain.medium == "pdf" else None
    settings, batch = settings_of(app, app.builder.name), list(snippets.values())
    with closing(domain.workers):
        report = build(batch, settings, progress, pdfs=pdfs, workers=domain.workers, part=_variant(app))
    domain.results = dict(zip(snippets, report.results, strict=True))
    for snippet, result in zip(snippets.values(), report.results, strict=True):
        if result.ran_because:
            logger.verbose("%s: ran because %s", snippet.place, result.ran_because)
        # On every build, or -W would pass the second time.
        if result.problem:
            _warn(result.problem, "block")
    for problem in report.warnings:
        _warn(problem, "build")

    domain.fingerprints = {
        page: _fingerprint([(snippets[key], domain.results[key]) for key in blocks if key in snippets], app)
        for page, blocks in domain.pages.items()
    }
    written = _read_fingerprints(app.builder)
    stale = [page for page, fingerprint in domain.fingerprints.items() if written.get(page) != fingerprint]
    if stale:  # if this build is killed, nobody knows what these pages hold
        _write_fingerprints(app.builder, {page: mark for page, mark in written.items() if page not in stale})
    return stale


def finish(app: Sphinx, error: Exception | None) -> None:
    domain = GradvizDomain.of(app.env)
    domain.workers.close()
    if domain.fingerprints and not error:
        _write_fingerprints(app.builder, domain.fingerprints)
    if domain.results and not error:
        logger.info("autograd graphs: %s", summary(domain.results.values()))


def _variant(app: Sphinx) -> str:
    """Tells apart the ways in which one folder is built, each of which may use other blocks."""
    overrides = sorted(item for item in app.config.overrides.items() if item[0] != "gradviz_execute")
    where = relative(app.confdir, Path(app.srcdir))
    return repr(["sphinx", app.builder.name, where, sorted(app.tags), overrides, app.config.exclude_patterns])


def _is_needed(block: Listed, app: Sphinx) -> bool:
    """A block that only:: leaves out does not run, unless the others of its context may need it."""
    with suppress(Exception):  # Sphinx warns of a bad condition, and keeps its content
        return block.snippet.options.context is not None or all(
            map(app.tags.eval_condition, block.conditions)
        )
    return True


def _warn(problem: Problem, subtype: str) -> None:
    location = f"{problem.place.path}:{problem.place.line or ''}"
    logger.warning("%s", problem.text, location=location, type="gradviz", subtype=subtype)


def _fingerprint(blocks: list[tuple[Snippet, Result]], app: Sphinx) -> str:
    """Of all that the HTML is made from, which is quicker than making it."""
    shown = [
        [hash_bytes(r.picture.pack().encode()), r.alt, r.source, repr(r.problem), repr(snippet.options)]
        for snippet, r in blocks
    ]
    return hash_data([_html_version(), str(app.srcdir), shown])


@cache
def _html_version() -> list[str]:
    return [hash_own_code(["markup.py", "*_html.py"]), *(asset.version for asset in ASSETS)]


def _fingerprints_file(builder: Builder) -> Path:
    """One for each output folder, since builders share the doctree folder."""
    return Path(builder.doctreedir) / f"gradviz-{hash_data([builder.name, str(builder.outdir)])}.json"


def _read_fingerprints(builder: Builder) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_fingerprints_file(builder).read_bytes()))
    return {}


def _write_fingerprints(builder: Builder, fingerprints: dict[str, str]) -> None:
    path = _fingerprints_file(builder)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(fingerprints))
