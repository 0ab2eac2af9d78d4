"""Five 80/20 splits by person. Their test parts do not overlap, so each person is tested exactly once."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from models.cohort.controls import CohortTooSmall
from models.cohort.manifest import Entry

SPLITS = 5
# Each split then calibrates on 24 people, and a rank among fewer than 19 cannot reach the 95th percentile.
MIN_CONTROLS = 100


@dataclass(frozen=True)
class Split:
    controls: list[int]  # Rows to train on.
    cases: list[int]  # Rows that only the supervised baselines train on.
    test: list[int]  # One row for each person, so that those with many scans count no more than others.


def first_scans(entries: Sequence[Entry]) -> list[int]:
    """Return the row of each person's first scan."""
    return sorted({entry.person: row for row, entry in reversed(list(enumerate(entries)))}.values())


def check_splittable(entries: Sequence[Entry]) -> None:
    count = len({entry.person for entry in entries if not entry.diagnosis})
    if count < MIN_CONTROLS:
        raise CohortTooSmall(
            f"Fitting over {SPLITS} splits needs at least {MIN_CONTROLS} unaffected people, and this "
            f"cohort has {count}. Add {MIN_CONTROLS - count} more, or evaluate a bundle with --model."
        )


def make_splits(entries: Sequence[Entry], seed: int) -> list[Split]:
    """Deal the people out in turn, so that each diagnosis and sex is spread evenly over the splits."""
    firsts = first_scans(entries)
    random.Random(seed).shuffle(firsts)
    firsts.sort(key=lambda row: (entries[row].diagnosis, entries[row].subject.sex))
    splits = []
    for number in range(SPLITS):
        test = sorted(firsts[number::SPLITS])
        tested = {entries[row].person for row in test}
        rest = [row for row, entry in enumerate(entries) if entry.person not in tested]
        controls = [row for row in rest if not entries[row].diagnosis]
        splits.append(Split(controls, [row for row in rest if entries[row].diagnosis], test))
    return splits
