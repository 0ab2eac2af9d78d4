"""Five 80/20 splits by person. Their test parts do not overlap, so each person is tested exactly once."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from models.cohort.controls import MIN_PEOPLE, MIN_PEOPLE_OF_EACH_SEX, CohortTooSmall
from models.cohort.manifest import Entry

SPLITS = 5
# Each split is fitted to four people in five, and needs as many as `train` does.
MIN_CONTROLS = math.ceil(MIN_PEOPLE * SPLITS / (SPLITS - 1))
MIN_CONTROLS_OF_EACH_SEX = math.ceil(MIN_PEOPLE_OF_EACH_SEX * SPLITS / (SPLITS - 1))


@dataclass(frozen=True)
class Split:
    controls: list[int]  # Rows to train on.
    cases: list[int]  # Rows that only the supervised baselines train on.
    test: list[int]  # One row for each person, so that those with many scans count no more than others.


def first_scans(entries: Sequence[Entry]) -> list[int]:
    """Return the row of each person's first scan."""
    return sorted({entry.person: row for row, entry in reversed(list(enumerate(entries)))}.values())


def check_splittable(entries: Sequence[Entry]) -> None:
    sexes = list(_controls(entries).values())
    needs = {
        "people": (MIN_CONTROLS, len(sexes)),
        **{f"{sex}s": (MIN_CONTROLS_OF_EACH_SEX, sexes.count(sex)) for sex in ("female", "male")},
    }
    for who, (least, count) in needs.items():
        if count < least:
            raise CohortTooSmall(
                f"Fitting over {SPLITS} splits needs at least {least} unaffected {who}, and this "
                f"cohort has {count}. Add {least - count} more, or evaluate a bundle with --model."
            )


def highest_threshold(entries: Sequence[Entry]) -> float:
    """Return the highest percentile that the controls of every split can set."""
    count = len(_controls(entries)) * (SPLITS - 1) // SPLITS
    return 1000 * count // (count + 1) / 10


def _controls(entries: Sequence[Entry]) -> dict[str, str]:
    return {entry.person: entry.subject.sex for entry in entries if not entry.diagnosis}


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
