"""How many cores this process can keep busy."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path


def usable_cores(system: Path = Path("/")) -> int:
    """Give the cores that it may run on, or fewer under a container's CPU quota."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *_quotas(system)])


def _quotas(system: Path) -> list[int]:
    """Give the quota of each control group that holds this process, in whole cores."""
    quotas = []
    with suppress(OSError):
        for line in (system / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            # Version 2 names no controllers, and has both numbers in one file.
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            if controllers and "cpu" not in controllers.split(","):
                continue
            # In a container, the top of the mount may be the group itself.
            mount = system / "sys/fs/cgroup" / controllers
            innermost = Path(group.lstrip("/"))
            for folder in (innermost, *innermost.parents):
                with suppress(OSError, ValueError):  # "max" stands for no quota, and so does -1
                    texts = [(mount / folder / name).read_text() for name in names]
                    quota, period = map(int, " ".join(texts).split())
                    if quota > 0:
                        quotas.append(math.ceil(quota / period))
    return quotas
