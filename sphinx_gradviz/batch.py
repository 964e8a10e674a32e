"""Handing the whole site to the core once all pages are read, and saying which must be written again."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.display import status_iterator

from gradviz_core.blocks.examples import unmatched_globs
from gradviz_core.errors import Place, Problem
from gradviz_core.hashing import relative
from gradviz_core.output.examples import example_report, is_sites_fault, untaken_arguments
from gradviz_core.pipeline.batch import build, summary

from . import fingerprints
from .config import settings_of
from .domain import GradvizDomain, ListedBlock
from .placement import image_folder, medium_of

logger = logging.getLogger(__name__)


def preload_early(app: Sphinx) -> None:
    if medium_of(app.builder) != "text":
        GradvizDomain.of(app.env).workers.preload_early(settings_of(app))


def run(app: Sphinx, env: BuildEnvironment) -> list[str]:
    domain = GradvizDomain.of(env)
    domain.results = {}
    domain.fingerprints = {}
    domain.medium = medium_of(app.builder)
    domain.gather_links()
    domain.builder = app.builder.name
    if domain.medium != "text":
        _build_blocks(app, domain)
    blocks = {key: item.block for page in domain.pages.values() for key, item in page.items()}
    for problem in domain.links.problems(blocks, domain.results):
        _warn(problem, "link")
    domain.fingerprints = fingerprints.take(app)
    written = fingerprints.read(app.builder)
    domain.stale = {page for page, mark in domain.fingerprints.items() if mark != written.get(page)}
    if domain.stale:  # if this build is killed, nobody knows what these pages hold
        fingerprints.write(app.builder, written, domain.stale)
    return sorted(domain.stale)


def _build_blocks(app: Sphinx, domain: GradvizDomain) -> None:
    listed = (item for page in sorted(domain.pages) for item in domain.pages[page].items())
    blocks = {key: domain.links.linked(key, item.block) for key, item in listed if _is_needed(item, app)}

    def progress(labels: Iterator[str], title: str, count: int) -> Iterator[str]:
        return status_iterator(labels, f"{title} autograd graphs... ", "purple", count, app.verbosity)

    pdfs = image_folder(app.doctreedir) if domain.medium == "pdf" else None
    settings = settings_of(app, app.builder.name)
    batch = list(blocks.values())
    with closing(domain.workers):
        report = build(batch, settings, progress, pdfs=pdfs, workers=domain.workers, part=_variant(app))
    domain.results = dict(zip(blocks, report.results, strict=True))
    for block, result in zip(batch, report.results, strict=True):
        if result.ran_because:
            logger.verbose("%s: ran because %s", block.example_of or block.place, result.ran_because)
        # On every build, or -W would pass the second time.
        if result.problem and (not block.example_of or is_sites_fault(result)):
            _warn(result.problem, "block")
    for remark in report.remarks:
        logger.info("%s: %s", remark.place, remark.message)
    for problem in report.warnings:
        _warn(problem, "build")
    unmatched = unmatched_globs(settings, chain(*domain.documented.values()))
    for message in (*unmatched, *untaken_arguments(settings, list(zip(batch, report.results, strict=True)))):
        _warn(Problem(Place(str(Path(app.confdir, "conf.py"))), message), "config")


def note_written(app: Sphinx, tree: nodes.document, page: str) -> None:
    domain = GradvizDomain.of(app.env)
    if app.builder.name == "singlehtml" or domain.medium == "pdf":  # one document, made anew by each build
        domain.stale.clear()
    domain.stale.discard(page)


def finish(app: Sphinx, error: Exception | None) -> None:
    domain = GradvizDomain.of(app.env)
    domain.workers.close()
    if domain.fingerprints and not error:
        fingerprints.write(app.builder, domain.fingerprints, domain.stale)
    if domain.results and not error:
        logger.info("autograd graphs: %s", summary(domain.results.values()))
    listed = ((key, item.block) for page in domain.pages.values() for key, item in page.items())
    examples = [
        (block, domain.results.get(key))
        for key, block in listed
        if block.example_of and (key in domain.results or not block.example)
    ]
    if examples and domain.medium != "text" and not error:
        counts, reasons = example_report(examples)
        for reason in reasons:
            logger.verbose("%s", reason)
        logger.info("%s%s", counts, " (-v says why)" if reasons and not app.verbosity else "")


def _variant(app: Sphinx) -> str:
    """Give a text that tells apart the ways in which one folder is built. Each may use other blocks."""
    overrides = sorted(item for item in app.config.overrides.items() if item[0] != "gradviz_execute")
    where = relative(app.confdir, Path(app.srcdir))
    return repr(["sphinx", app.builder.name, where, sorted(app.tags), overrides, app.config.exclude_patterns])


def _is_needed(listed_block: ListedBlock, app: Sphinx) -> bool:
    """Say whether the block runs. One that only:: leaves out does, if its context may need it."""
    block = listed_block.block
    if not all(_holds(condition, app) for condition in listed_block.config_conditions):
        return False
    if block.graph == "" and not block.problem:  # its gallery script did not run
        return False
    if block.example_of and not block.example:
        return False
    with suppress(Exception):  # Sphinx warns of a bad condition, and keeps its content
        return block.options.context is not None or all(map(app.tags.eval_condition, listed_block.conditions))
    return True


def _holds(condition: str, app: Sphinx) -> bool:
    """Evaluate the condition of an ifconfig::, as that extension will."""
    names = {option.name: option.value for option in app.config} | vars(app.config)
    try:
        return bool(eval(condition, names | {"builder": app.builder.name}))
    except Exception:  # the extension reports it, and leaves its content out
        return False


def _warn(problem: Problem, subtype: str) -> None:
    location = f"{problem.place.path}:{problem.place.line or ''}"
    logger.warning("%s", problem.text, location=location, type="gradviz", subtype=subtype)
