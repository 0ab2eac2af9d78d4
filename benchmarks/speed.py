"""The processor time of a screening on one thread: warm within one process, and through the commands."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.peer import peer_on_real
from benchmarks.tables import print_table
from harness.faces.real import SUBJECTS, path_of, real_scan
from models import pipeline
from models.bundle.contents import Bundle

REPEATS = 9
ROUNDS, BATCH_ROWS = 7, 80


def median_seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    """Return the processor time of a call, as for MeshMonk. A first call, to warm up, is not counted."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return median(seconds[1:])


def registration_seconds(bundle: Bundle, name: str) -> float:
    scan, registrar = real_scan(name), bundle.registrar
    return median_seconds(lambda: registrar.register(scan))


def screening_seconds(bundle: Bundle, data: bytes) -> tuple[float, dict[str, float]]:
    """Return the time from the bytes of a copy of 3dmd.obj to its result and files, and each stage's."""
    stages_ms = []

    def screen() -> None:
        stages_ms.append(pipeline.screen(data, SUBJECTS["3dmd"], bundle).result.timings_ms)

    seconds = median_seconds(screen)
    return seconds, {stage: median(each[stage] for each in stages_ms) / 1000 for stage in stages_ms[0]}


def command_seconds(*arguments: object) -> float:
    """Return the processor time of a `facescreen` command in a new process, with a new output folder."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "facescreen", *map(str, arguments), "--out", out]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cold_seconds() -> float:
    """Return the time of `facescreen screen` on 3dmd.obj, with its start-up and its PDF."""
    arguments = (
        "screen",
        path_of("3dmd"),
        "--age",
        SUBJECTS["3dmd"].age_years,
        "--sex",
        SUBJECTS["3dmd"].sex,
    )
    return command_seconds(*arguments)


def batch_seconds() -> float:
    """Return the time that each copy of 3dmd.obj adds to `facescreen batch`, from reading to writing."""
    subject = SUBJECTS["3dmd"]
    with tempfile.TemporaryDirectory() as folder:
        manifest, seconds = Path(folder, "manifest.csv"), []
        for count in (1, 1 + BATCH_ROWS):
            rows = (f"{id},{path_of('3dmd')},{subject.age_years},{subject.sex}\n" for id in range(count))
            manifest.write_text("id,scan,age,sex\n" + "".join(rows))
            seconds.append(command_seconds("batch", manifest, "--jobs", 1))
    return (seconds[1] - seconds[0]) / BATCH_ROWS


def print_commands() -> None:
    """Time the two programs in turns, as a shared machine's speed changes from minute to minute."""
    rounds = [(peer_on_real("3dmd")[1], batch_seconds()) for _ in range(ROUNDS)]
    figures = {
        "MeshMonk's registration (s)": [theirs for theirs, _ in rounds],
        "`batch`, for each scan (s)": [ours for _, ours in rounds],
        "Times faster": [theirs / ours for theirs, ours in rounds],
        "`screen`, from cold (s)": [cold_seconds() for _ in range(ROUNDS)],
    }
    rows = [(label, median(each), min(each), max(each)) for label, each in figures.items()]
    print_table(["3dmd.obj, timed from outside", "Median", "Least", "Most"], rows, digits=3)


if __name__ == "__main__":
    print_commands()
