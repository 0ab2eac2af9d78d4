"""Labelled landmark sets, and the groups that they form."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from models.pca.blunders import is_missing_code, mirror_images, stray_landmarks
from models.tables.reading import column_key, folded, is_missing
from models.tables.sheets import InvalidTable

# With fewer, a group's covariance is a single line or nothing.
MIN_GROUP_SIZE = 3
MIN_LANDMARKS = 3
# More mirror images than this part are a convention, as of one site's scanner, and no slip.
MOST_MIRRORED = 0.2
NAMES_IN_A_MESSAGE = 5

Point = list[float]


@dataclass(frozen=True)
class Specimen:
    name: str
    labels: Mapping[str, str]  # By column key.
    points: Mapping[str, Point]  # By landmark. One that is missing is absent.


@dataclass(frozen=True)
class Collection:
    columns: dict[str, str]  # The labels' keys and headings.
    specimens: list[Specimen]
    left_out: list[tuple[str, str]] = field(default_factory=list)  # What, and why.
    notes: list[str] = field(default_factory=list)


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


def has_columns(columns: Mapping[str, str], by: Sequence[str]) -> bool:
    return all(column_key(name) in _by_name(columns) for name in by)


def label_keys(columns: Mapping[str, str], by: Sequence[str]) -> list[str]:
    """Return the keys of the columns that `by` names, or say which columns there are."""
    for name in by:
        if not has_columns(columns, [name]):
            choice = (
                f"Choose from {', '.join(filter(None, columns.values()))}, or give" if columns else "Give"
            )
            raise InvalidTable(
                f"There is no column {name!r} to group by. {choice} it in a table of --labels."
            )
    keys = [_by_name(columns)[column_key(name)] for name in by]
    for name, key in zip(by, keys, strict=True):
        if [folded(heading) for heading in columns.values()].count(folded(columns[key])) > 1:
            raise InvalidTable(f"The header has two columns for {name}. Keep only one.")
    return keys


def _by_name(columns: Mapping[str, str]) -> dict[str, str]:
    keys = {column_key(heading): key for key, heading in columns.items()}
    return keys | {column_key(key): key for key in columns}


def without_codes(points: Sequence[Mapping[str, Point]]) -> list[dict[str, Point]]:
    """Drop the points that are codes for missing. An origin at one landmark of every specimen is none."""
    at_origin = Counter(name for own in points for name, point in own.items() if not any(point))
    placed = Counter(name for own in points for name in own)
    return [
        {
            name: point
            for name, point in own.items()
            if not is_missing_code(point) or at_origin[name] == placed[name]
        }
        for own in points
    ]


def into_groups(collection: Collection, by: Sequence[str]) -> Grouped:
    """Group by these columns, leaving out each specimen that is unusable and each group that is too small."""
    keys, left_out = label_keys(collection.columns, by), list(collection.left_out)
    landmarks, specimens = _complete(collection.specimens, left_out)
    members: dict[tuple[str, ...], list[Specimen]] = {}
    spellings: dict[tuple[str, str], str] = {}
    for specimen in _unmirrored(_without_strays(specimens, landmarks, left_out), landmarks, left_out):
        values = {key: specimen.labels.get(key, "") for key in keys}
        if blank := [collection.columns[key] for key in keys if is_missing(values[key])]:
            left_out.append((f"specimen {specimen.name}", f"it has no {blank[0]}"))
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
            f"{len(collection.specimens)} specimens by {', '.join(by)} gives {len(labels)}.{_some(left_out)}"
        )
    kept = [specimen for label in labels for specimen in members[label]]
    groups = torch.tensor([index for index, label in enumerate(labels) for _ in members[label]])
    return Grouped(
        landmarks, [each.name for each in kept], _shapes(kept, landmarks), groups, labels, left_out
    )


def _complete(
    specimens: Sequence[Specimen], left_out: list[tuple[str, str]]
) -> tuple[list[str], list[Specimen]]:
    """Return the landmarks that most specimens have, and the specimens that have all of those."""
    fullest_first = sorted(specimens, key=lambda each: -len(each.points))  # It sets the landmarks' order.
    counts = Counter(name for each in fullest_first for name in each.points)
    landmarks = [name for name, count in counts.items() if 2 * count > len(specimens)]
    if len(landmarks) < MIN_LANDMARKS:
        raise InvalidTable(
            f"Most specimens must share at least {MIN_LANDMARKS} landmarks. In a table with a row for each "
            f"point, remove any column that varies within one specimen.{_some(left_out)}"
        )
    left_out += [(f"landmark {name}", "most specimens lack it") for name in counts if name not in landmarks]
    whole = []
    for each in specimens:
        if lacking := [name for name in landmarks if name not in each.points]:
            left_out.append((f"specimen {each.name}", f"it lacks {_listed(lacking)}"))
        elif all(each.points[name] == each.points[landmarks[0]] for name in landmarks):
            left_out.append((f"specimen {each.name}", "all its landmarks are at one place"))
        else:
            whole.append(each)
    return landmarks, whole


def _without_strays(
    specimens: list[Specimen], landmarks: list[str], left_out: list[tuple[str, str]]
) -> list[Specimen]:
    kept = []
    strays = stray_landmarks(_shapes(specimens, landmarks)).tolist() if specimens else []
    for each, flags in zip(specimens, strays, strict=True):
        if names := [name for name, is_stray in zip(landmarks, flags, strict=True) if is_stray]:
            reason = (
                f"its landmark {_listed(names)} lies far from the rest, as a code for a missing point does"
            )
            left_out.append((f"specimen {each.name}", reason))
        else:
            kept.append(each)
    return kept


def _unmirrored(
    specimens: list[Specimen], landmarks: list[str], left_out: list[tuple[str, str]]
) -> list[Specimen]:
    flags = mirror_images(_shapes(specimens, landmarks)).tolist() if specimens else []
    names = [each.name for each, is_mirrored in zip(specimens, flags, strict=True) if is_mirrored]
    if len(names) > MOST_MIRRORED * len(specimens):
        raise InvalidTable(
            f"{len(names)} of {len(specimens)} specimens are mirror images of the others: {_listed(names)}. "
            "Change the sign of one axis in those, or check that their left and right are not swapped."
        )
    reason = "it is a mirror image of the others, or has its left and right landmarks swapped"
    left_out += [(f"specimen {name}", reason) for name in names]
    return [each for each, is_mirrored in zip(specimens, flags, strict=True) if not is_mirrored]


def _shapes(specimens: Sequence[Specimen], landmarks: Sequence[str]) -> Tensor:
    return torch.tensor(
        [[each.points[name] for name in landmarks] for each in specimens], dtype=torch.float64
    )


def _listed(names: Sequence[str]) -> str:
    more = len(names) - NAMES_IN_A_MESSAGE
    return ", ".join(names[:NAMES_IN_A_MESSAGE]) + (f" and {more} more" if more > 0 else "")


def _some(left_out: Sequence[tuple[str, str]]) -> str:
    return "".join(f" Left out {what}: {reason}." for what, reason in left_out[:3])
