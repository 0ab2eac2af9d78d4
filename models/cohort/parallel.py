"""Runs one function over many scans in several processes, and outlives a scan that kills its process."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

import torch

Item = TypeVar("Item")
Value = TypeVar("Value")

# A process takes as long to start as about this many scans take to screen.
ITEMS_PER_PROCESS = 12
# Each process holds about half a gigabyte, and on a GPU its own context.
MAX_DEFAULT_JOBS = 8


def default_jobs(items: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, MAX_DEFAULT_JOBS, items // ITEMS_PER_PROCESS))


def each(
    function: Callable[[Item], Value], items: Sequence[Item], jobs: int | None
) -> Iterator[tuple[int, Value | None]]:
    """Yield each item's index and value as they finish. The value is None if the item ended its process."""
    jobs = min(jobs or default_jobs(len(items)), len(items))
    if jobs <= 1:
        yield from enumerate(map(function, items))
        return
    waiting = deque(enumerate(items))
    while waiting:
        suspects: list[tuple[int, Item]] = []
        yield from _until_broken(function, waiting, jobs, suspects)
        # A dead process takes the whole pool down. Alone, only the item to blame fails again.
        for suspect in suspects:
            guilty: list[tuple[int, Item]] = []
            yield from _until_broken(function, deque([suspect]), 1, guilty)
            yield from ((index, None) for index, _ in guilty)


def _until_broken(
    function: Callable[[Item], Value],
    waiting: deque[tuple[int, Item]],
    jobs: int,
    lost: list[tuple[int, Item]],
) -> Iterator[tuple[int, Value]]:
    running: dict[Future[Value], tuple[int, Item]] = {}
    # torch's thread pool and CUDA do not survive a fork.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _prepare) as pool:
        try:
            while waiting or running:
                while waiting and len(running) < jobs:
                    future = pool.submit(function, waiting[0][1])
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    value = future.result()
                    yield running.pop(future)[0], value
        except BrokenProcessPool:
            lost.extend(running.values())


def _prepare() -> None:
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """A pool's processes would otherwise wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
