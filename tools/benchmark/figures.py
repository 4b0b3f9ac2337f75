"""Measuring and printing."""

import resource
import time
from collections import Counter
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

import psutil

from tests.daemons import Daemon


def show(what: str, value: float, unit: str, limit: float | None = None) -> None:
    verdict = "" if limit is None else f"{'met' if value <= limit else 'MISSED'} (at most {limit:.3g})"
    print(f"  {what:<58}{value:>10.{2 if value % 1 and value < 100 else 0}f} {unit:<8}{verdict}", flush=True)


def cpu_ms(work: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    """The median over the inputs."""
    times = []
    for each in inputs:
        start = time.process_time()
        work(each)
        times.append(time.process_time() - start)
    return 1000 * median(times)


def children_seconds() -> float:
    """CPU time of the commands that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def processes(daemon: Daemon) -> list[psutil.Process]:
    return [psutil.Process(daemon.process.pid), *daemon.workers().values()]


def megabytes(daemon: Daemon) -> float:
    return sum(process.memory_full_info().pss for process in processes(daemon)) / 1e6


def own_megabytes(daemon: Daemon) -> float:
    """Without the libraries' files, whose share changes as other programs come and go."""
    return sum(each.anonymous for process in processes(daemon) for each in process.memory_maps()) / 1e6


def show_memory(daemon: Daemon, limit: float) -> None:
    """PSS gives the door only its share of the libraries that this process, or any other, has loaded too."""
    own, libraries = own_megabytes(daemon), Counter[str]()
    for process in processes(daemon):
        libraries |= Counter({each.path: each.rss - each.anonymous for each in process.memory_maps()})
    show("memory of all processes (PSS)", megabytes(daemon), "MB", limit)
    show("  their own, which the system cannot take back", own, "MB")
    show("  with the libraries' files counted whole", own + libraries.total() / 1e6, "MB")


def cpu_seconds(daemon: Daemon) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes(daemon))
