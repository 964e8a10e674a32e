"""Builds with us, with each peer and with no graphs, as docs/speed.rst describes. Linux only."""

import argparse
import compileall
import os
import platform
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from blocks import LARGE_MODEL, training_block, transformers_block, tutorial_block
from generated_site import PER_PAGE, Cost, Site
from live_server import LiveServer

GRAPHS = 60
HOSTS = ["sphinx", "mkdocs"]
CASES = ["empty", "full", "transformers", "training", "spawn", "tenfold", "large", "serve"]
PEERS = {"directive": "sphinx", "myst-nb": "sphinx", "markdown-exec": "mkdocs"}


def report(title: str, figures: Iterable[float], unit: str, limit: float | None = None) -> None:
    ordered = sorted(figures)
    median, digits = statistics.median(ordered), 0 if unit == " MB" else 2
    spread = f"({ordered[0]:.{digits}f} to {ordered[-1]:.{digits}f})"
    verdict = "" if limit is None else f"{'within' if median <= limit else 'OVER'} {limit:g}{unit}"
    print(f"  {title:54}{median:7.{digits}f}{unit:4}{spread:18}{verdict}".rstrip(), flush=True)


def report_time(title: str, costs: Sequence[Cost]) -> None:
    cpu = statistics.median(cost.cpu_seconds for cost in costs)
    report(f"{title} ({cpu:.2f} s of CPU)", (cost.seconds for cost in costs), " s")


def ratios(costs: Sequence[Cost], others: Sequence[Cost]) -> list[float]:
    return [cost.seconds / other.seconds for cost, other in zip(costs, others, strict=True)]


def added_memory(costs: Sequence[Cost], others: Sequence[Cost]) -> list[float]:
    return [cost.megabytes - other.megabytes for cost, other in zip(costs, others, strict=True)]


def alternate(builds: Sequence[tuple[Site, bool]], rounds: int) -> list[list[Cost]]:
    """Each build's costs. Every other round runs backwards, so that no build always follows the same one."""
    costs: list[list[Cost]] = [[] for _ in builds]
    for number in range(rounds):
        for index, (site, cache) in list(enumerate(builds))[:: -1 if number % 2 else 1]:
            costs[index].append(site.build(cache=cache))
    return costs


class Comparison:
    """One host's sites. Each case is a method."""

    def __init__(self, folder: Path, host: str, peers: Sequence[str], rounds: int) -> None:
        self._folder, self._host, self._rounds = folder, host, rounds
        self._plain, self._ours = self._site("none"), self._site("ours")
        self._peers = {name: self._site(name) for name in peers if PEERS[name] == host}
        self._notebooks = self._peers.pop("myst-nb", None)
        # The first build reads torch from the disk, and fills our cache.
        for site in (self._plain, self._ours, *self._peers.values()):
            site.build(cache=False)

    def _site(self, tool: str, graphs: int = GRAPHS) -> Site:
        return Site(self._folder, self._host, tool, [tutorial_block(n) for n in range(graphs)])

    def empty(self) -> None:
        sites = [self._plain, self._ours, *self._peers.values()]
        plain, ours, *others = alternate([(site, False) for site in sites], self._rounds)
        peers = dict(zip(self._peers, others, strict=True))
        if self._notebooks:  # once, since it starts a kernel for each page
            peers["myst-nb"] = [self._notebooks.build(cache=False)] * self._rounds
        for name, costs in {"ours": ours, **peers}.items():
            report_time(f"empty cache, {name}", costs)
        if peers:
            fastest = min(peers, key=lambda name: statistics.median(cost.seconds for cost in peers[name]))
            report(f"empty cache, against {fastest}", ratios(ours, peers[fastest]), "x", 0.9)
        report("empty cache, memory above no graphs", added_memory(ours, plain), " MB", 50)
        report("empty cache, memory of all processes", [peak_megabytes(self._site("ours"))], " MB", 2000)

    def full(self) -> None:
        # These builds are short, so they need more rounds to be as sure.
        plain, ours = alternate([(self._plain, True), (self._ours, True)], 6 * self._rounds)
        report_time("no graphs", plain)
        report_time("full cache, ours", ours)
        if self._notebooks:
            self._notebooks.build(cache=True)
            report_time("full cache, myst-nb", *alternate([(self._notebooks, True)], self._rounds))
        report("full cache, against no graphs", ratios(ours, plain), "x", 1.3)
        report("full cache, memory above no graphs", added_memory(ours, plain), " MB", 50)

    def transformers(self) -> None:
        self._against_the_peer("12 transformers models", [transformers_block(n) for n in range(12)], 1.0)

    def training(self) -> None:
        self._against_the_peer("6 trainings of 960 steps", [training_block(n) for n in range(6)], 1.0)

    def spawn(self) -> None:
        self._against_the_peer("without fork", [tutorial_block(n) for n in range(GRAPHS)], 1.5, fork=False)

    def _against_the_peer(
        self, title: str, blocks: Sequence[str], limit: float, *, fork: bool = True
    ) -> None:
        """With an empty cache, against the peer that runs the code in the docs process."""
        ours = Site(self._folder, self._host, "ours", blocks, fork=fork)
        peak = peak_megabytes(ours)  # this build also reads the libraries from the disk
        for name in self._peers:
            peer = Site(self._folder, self._host, name, blocks)
            costs = alternate([(ours, False), (peer, False)], self._rounds)
            report_time(f"{title}, ours", costs[0])
            report_time(f"{title}, {name}", costs[1])
            report(f"{title}, against {name}", ratios(*costs), "x", limit)
        report(f"{title}, memory of all processes", [peak], " MB", 2000)

    def tenfold(self) -> None:
        large = self._site("ours", 10 * GRAPHS)
        builds = [(site, cache) for cache in (False, True) for site in (self._ours, large)]
        builds.append((self._site("none", 10 * GRAPHS), True))
        *costs, plain = alternate(builds, max(self._rounds // 2, 1))
        report_time(f"{10 * GRAPHS // PER_PAGE} pages, no graphs", plain)
        for state, (few, many) in {"empty": costs[:2], "full": costs[2:]}.items():
            title = f"{10 * GRAPHS} graphs, {state} cache"
            report_time(title, many)
            report(f"{title}, each against {GRAPHS}", (ratio / 10 for ratio in ratios(many, few)), "x", 1.1)
            report(f"{title}, memory above no graphs", added_memory(many, plain), " MB")

    def large(self) -> None:
        site = Site(self._folder, self._host, "ours", [LARGE_MODEL])
        peak = peak_megabytes(site)
        report_time("7 B parameters, empty cache", [site.build(cache=False)])
        report("7 B parameters, memory of all processes", [peak], " MB", 1000)

    def serve(self) -> None:
        if self._host != "mkdocs":
            return
        page = [tutorial_block(n) for n in range(PER_PAGE)]
        plain, prose, block = [], [], []
        for number in range(0, 2 * self._rounds, 2):  # a server each, so that many edits are the first
            with closing(LiveServer(self._ours)) as ours, closing(LiveServer(self._plain)) as theirs:
                time.sleep(3)  # an author takes longer than this to make the first edit
                for edit in (number, number + 1):
                    page[0] = tutorial_block(100 * GRAPHS + edit)
                    block.append(ours.rebuild_seconds(page, "", runs=1))
                    prose.append(ours.rebuild_seconds(page, "More.", runs=0))
                    plain.append(theirs.rebuild_seconds(page, f"Edit {edit}.", runs=0))
        report("serve, rebuild with no graphs", plain, " s")
        added = [one - other for one, other in zip(block, plain, strict=True)]
        report("serve, block edited, above no graphs", added, " s", 0.3)
        report("serve, a server's first edit alone", added[::2], " s", 0.3)
        added = [one - other for one, other in zip(block, prose, strict=True)]
        report("serve, block edited, above prose edited", added, " s")


def peak_megabytes(site: Site) -> float:
    """Of all the processes of a site's first build. Sampling slows it, so it is not timed."""
    build = subprocess.Popen(
        site.command, cwd=site.root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0.0
    while build.poll() is None:
        peak = max(peak, megabytes_under(build.pid))
        time.sleep(0.02)
    return peak


def megabytes_under(pid: int) -> float:
    """Of a process and its descendants. A shared page is split between the processes that use it."""
    total = 0.0
    with suppress(OSError, IndexError):  # it has just ended
        total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(megabytes_under(int(child)) for child in listing.read_text().split())
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--hosts", nargs="+", choices=HOSTS, default=HOSTS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    # As pip has done for the hosts and the peers.
    for package in ("gradviz_core", "mkdocs_gradviz", "sphinx_gradviz"):
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", *arguments.hosts))
    print(f"{len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}, {versions}")
    print(f"{GRAPHS} graphs on {GRAPHS // PER_PAGE} pages: medians, with the least and the most")
    for host in arguments.hosts:
        print(host)
        with tempfile.TemporaryDirectory() as folder:
            comparison = Comparison(Path(folder), host, arguments.peers, arguments.rounds)
            for case in arguments.cases:
                getattr(comparison, case)()


if __name__ == "__main__":
    main()
