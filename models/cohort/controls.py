"""The controls that models are fitted to: whether there are enough, the ages they cover, and their split."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from torch import Tensor

from models.result import ModelManifest
from models.subject import Subject

# With fewer, the 95th percentile would rest on the one most extreme face.
MIN_PEOPLE = 40
MIN_PEOPLE_OF_EACH_SEX = 10
# The mean of a smaller group is mostly chance, and too near to one person's face.
MIN_PEOPLE_IN_A_GROUP = 10
# In log(1 + age): from birth to 6 months, 2 to 3.5 years, or 40 to 60. No curve can be trusted across more.
WIDEST_AGE_GAP = 0.4


class CohortTooSmall(ValueError):
    """Says how many people are needed."""


@dataclass(frozen=True)
class Controls:
    """Registered faces of unaffected people. A person may have several."""

    faces_mm: Tensor  # (N, V, 3)
    assessed: Tensor  # (N, V)
    subjects: Sequence[Subject]
    people: Sequence[str]

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def ages(self) -> list[float]:
        return [each.age_years for each in self.subjects]

    def face(self, row: int) -> tuple[Tensor, Tensor, Subject]:
        return self.faces_mm[row], self.assessed[row], self.subjects[row]

    def groups(self) -> dict[str, int]:
        """Return the groups that can have a mean face of their own, and how many people each has."""
        members = {(each.group, person) for each, person in zip(self.subjects, self.people, strict=True)}
        sizes = Counter(group for group, _ in members if group)
        large = {group: size for group, size in sorted(sizes.items()) if size >= MIN_PEOPLE_IN_A_GROUP}
        return large if len(large) > 1 else {}

    def take(self, indices: Sequence[int]) -> "Controls":
        rows = list(indices)
        return Controls(
            self.faces_mm[rows],
            self.assessed[rows],
            [self.subjects[row] for row in rows],
            [self.people[row] for row in rows],
        )


def check_cohort(subjects: Sequence[Subject], people: Sequence[str], parent: ModelManifest) -> None:
    """Raise CohortTooSmall unless a bundle can be calibrated on these rows."""
    usable = unbroken_rows([each.age_years for each in subjects], parent)
    count = len({people[row] for row in usable})
    if count < MIN_PEOPLE:
        apart = " with no wide gap between their ages" if len(usable) < len(subjects) else ""
        raise CohortTooSmall(
            f"Calibration needs at least {MIN_PEOPLE} unaffected people{apart}, and this cohort has {count}. "
            f"Add {MIN_PEOPLE - count} more."
        )
    for sex in ("female", "male"):
        count = len({people[row] for row in usable if subjects[row].sex == sex})
        if count < MIN_PEOPLE_OF_EACH_SEX:
            raise CohortTooSmall(
                f"Calibration needs at least {MIN_PEOPLE_OF_EACH_SEX} unaffected people of each sex, and "
                f"this cohort has {count} {sex}. Add {MIN_PEOPLE_OF_EACH_SEX - count} more."
            )


def unbroken_rows(ages: Sequence[float], parent: ModelManifest) -> list[int]:
    """Return the rows of the largest run of ages that has no gap wider than WIDEST_AGE_GAP.

    Ages that the `parent` model covers are no gap: it knows how faces grow there.
    """

    def place(row: int) -> float:
        return math.log1p(ages[row]) - math.log1p(min(max(ages[row], parent.min_age), parent.max_age))

    runs: list[list[int]] = []
    for row in sorted(range(len(ages)), key=place):
        if not runs or place(row) - place(runs[-1][-1]) > WIDEST_AGE_GAP:
            runs.append([])
        runs[-1].append(row)
    longest: list[int] = max(runs, key=len, default=[])
    return sorted(longest)


def age_range(ages: Sequence[float]) -> tuple[float, float]:
    """Return the ages that a bundle may score, rounded outward to a tenth of a year."""
    return math.floor(round(10 * min(ages), 6)) / 10, math.ceil(round(10 * max(ages), 6)) / 10


def split_by_person(controls: Controls, shares: Sequence[float], seed: int) -> list[list[list[int]]]:
    """Return, for each share, its people, each as the rows of their faces."""
    rows: dict[str, list[int]] = {}
    for row, person in enumerate(controls.people):
        rows.setdefault(person, []).append(row)
    generator, people = random.Random(seed), list(rows.values())
    generator.shuffle(people)
    for faces in rows.values():
        generator.shuffle(faces)
    ends = [round(total * len(people)) for total in accumulate(shares, initial=0.0)]
    return [people[start:end] for start, end in pairwise(ends)]
