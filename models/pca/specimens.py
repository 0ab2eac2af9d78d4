"""Labelled landmark sets, read from a long table, and put into groups."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from models.tables.reading import Table, column_key, folded, read_table
from models.tables.sheets import InvalidTable

# With fewer, a group's covariance is a single line or nothing.
MIN_GROUP_SIZE = 3
MIN_LANDMARKS = 3
SYNONYMS = {"landmark": ("landmark name", "point", "lm"), "x": (), "y": (), "z": ()}
MISSING = ("", "na", "n/a", "nan")

Points = list[list[float]]


@dataclass(frozen=True)
class Specimen:
    name: str
    labels: Mapping[str, str]  # By column key.
    points: Points  # (L, D)


@dataclass(frozen=True)
class Collection:
    landmarks: list[str]
    columns: dict[str, str]  # The labels' keys and headings.
    specimens: list[Specimen]
    left_out: list[tuple[str, str]] = field(default_factory=list)  # What, and why.
    note: str = ""


@dataclass(frozen=True)
class Grouped:
    landmarks: list[str]
    names: list[str]
    shapes: Tensor  # (N, L, D)
    groups: Tensor  # (N,), indices into `labels`
    labels: list[tuple[str, ...]]
    left_out: list[tuple[str, str]]

    @property
    def group_names(self) -> list[str]:
        return [" / ".join(label) for label in self.labels]


def read_long_table(data: bytes) -> Table:
    return read_table(data, SYNONYMS, [("landmark", "x", "y")])


def from_long_table(table: Table) -> Collection:
    """Each row is one landmark. The columns other than its name and coordinates identify the specimen."""
    if not table.rows:
        raise InvalidTable("The table has a header but no rows.")
    axes = "xyz" if any(row["z"] for row in table.rows) else "xy"
    columns = {key: heading for key, heading in table.columns.items() if key not in SYNONYMS}
    placed = [row for row in table.rows if all(row[axis].casefold() not in MISSING for axis in axes)]
    coordinates = dict(zip((row.number for row in placed), table.numbers(placed, axes), strict=True))
    points: dict[tuple[str, ...], dict[str, list[float]]] = {}
    spellings: dict[str, str] = {}
    for row in table.rows:
        identity = tuple(spellings.setdefault(f"{key}:{folded(row[key])}", row[key]) for key in columns)
        own, name = points.setdefault(identity, {}), row["landmark"]
        # In cephalometry `N` and `n`, or `Pg` and `pg`, are two landmarks.
        name = spellings.setdefault(folded(name), name) if len(name) > 2 else name
        if name in own:
            raise InvalidTable(
                f"Row {row.number} repeats the landmark {name!r} of one specimen. "
                "Add a column that tells the specimens, or the repeats, apart."
            )
        if row.number in coordinates:
            own[name] = coordinates[row.number]
    return _complete(points, columns)


def _complete(points: dict[tuple[str, ...], dict[str, list[float]]], columns: dict[str, str]) -> Collection:
    """Keep the landmarks that most specimens have, and the specimens that have all of those."""
    counts = Counter(name for own in points.values() for name in own)
    landmarks = [name for name, count in counts.items() if 2 * count > len(points)]
    if len(landmarks) < MIN_LANDMARKS:
        raise InvalidTable(
            f"Most specimens must share at least {MIN_LANDMARKS} landmarks. A specimen is told by "
            f"{', '.join(columns.values()) or 'the other columns'}: remove any column that varies within one."
        )
    left_out = [(f"landmark {name}", "most specimens lack it") for name in counts if name not in landmarks]
    specimens = []
    for identity, own in points.items():
        name = " ".join(filter(None, identity))
        if lacking := [landmark for landmark in landmarks if landmark not in own]:
            left_out.append((f"specimen {name}", f"it lacks {', '.join(lacking)}"))
        else:
            labels = dict(zip(columns, identity, strict=True))
            specimens.append(Specimen(name, labels, [own[landmark] for landmark in landmarks]))
    return Collection(landmarks, columns, specimens, left_out)


def label_keys(columns: Mapping[str, str], by: Sequence[str]) -> list[str]:
    """Return the keys of the columns that `by` names, or say which columns there are."""
    keys = {column_key(heading): key for key, heading in columns.items()} | {key: key for key in columns}
    for name in by:
        if column_key(name) not in keys:
            raise InvalidTable(
                f"There is no column {name!r} to group by. Choose from {', '.join(columns.values())}."
            )
    return [keys[column_key(name)] for name in by]


def into_groups(collection: Collection, by: Sequence[str]) -> Grouped:
    """Group by these columns, leaving out specimens with no label and groups that are too small."""
    keys, left_out = label_keys(collection.columns, by), list(collection.left_out)
    members: dict[tuple[str, ...], list[Specimen]] = {}
    spellings: dict[tuple[str, str], str] = {}
    for specimen in collection.specimens:
        values = {key: specimen.labels.get(key, "") for key in keys}
        if blank := [collection.columns[key] for key in keys if not values[key]]:
            left_out.append((f"specimen {specimen.name}", f"it has no {blank[0]}"))
        elif all(point == specimen.points[0] for point in specimen.points):
            left_out.append((f"specimen {specimen.name}", "all its landmarks are at one place"))
        else:
            label = tuple(spellings.setdefault((key, folded(values[key])), values[key]) for key in keys)
            members.setdefault(label, []).append(specimen)
    labels = sorted(label for label in members if len(members[label]) >= MIN_GROUP_SIZE)
    for label in sorted(members.keys() - set(labels)):
        names = ", ".join(specimen.name for specimen in members[label])
        left_out.append(
            (f"group {' / '.join(label)}", f"it has fewer than {MIN_GROUP_SIZE} specimens ({names})")
        )
    if len(labels) < 2:
        raise InvalidTable(
            f"Multilevel PCA needs two or more groups of at least {MIN_GROUP_SIZE} specimens, and grouping "
            f"{len(collection.specimens)} specimens by {', '.join(by)} gives {len(labels)}."
            + "".join(f" Left out {what}: {reason}." for what, reason in left_out[:3])
        )
    kept = [(index, specimen) for index, label in enumerate(labels) for specimen in members[label]]
    shapes = torch.tensor([specimen.points for _, specimen in kept], dtype=torch.float64)
    groups = torch.tensor([index for index, _ in kept])
    return Grouped(
        collection.landmarks, [specimen.name for _, specimen in kept], shapes, groups, labels, left_out
    )
