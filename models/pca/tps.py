"""Rohlf's TPS landmark files, with a separate table of labels."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PureWindowsPath

from models.pca.specimens import MIN_LANDMARKS, Collection, Points, Specimen
from models.tables.reading import Row, Table
from models.tables.sheets import InvalidTable, decode

# How tpsDig marks a landmark that could not be placed.
MISSING_COORDINATE = -1.0
_RECORD_START = re.compile(r"^[ \t]*LM(3?)[ \t]*=[ \t]*(\d{1,6})[ \t]*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class _Record:
    name: str
    points: Points | None  # None if some are missing.
    scale: float | None


def is_tps(data: bytes) -> bool:
    return bool(re.match(rb"\W*LM3?\s*=", data[:64].replace(b"\0", b""), re.IGNORECASE))


def from_tps(data: bytes, labels: Table) -> Collection:
    records = _records(data)
    sizes = {(len(record.points), len(record.points[0])) for record in records if record.points}
    if len(sizes) != 1:
        raise InvalidTable("The TPS file's specimens must all have the same number of landmarks.")
    if len({record.scale is None for record in records}) > 1:
        raise InvalidTable("Only some of the TPS file's specimens have a SCALE. Give all a scale, or none.")
    rows, note = _matched(records, labels)
    specimens, left_out = [], []
    for record, row in zip(records, rows, strict=True):
        if record.points is None or row is None:
            reason = "it lacks some landmarks" if row else "the labels have no row for it"
            left_out.append((f"specimen {record.name}", reason))
        elif row.overflows:
            raise InvalidTable(row.overflow_message)
        else:
            points = [[value * (record.scale or 1) for value in point] for point in record.points]
            specimens.append(Specimen(record.name, row.cells, points))
    landmarks = [str(number + 1) for number in range(sizes.pop()[0])]
    return Collection(landmarks, labels.columns, specimens, left_out, note)


def _records(data: bytes) -> list[_Record]:
    parts = _RECORD_START.split("\n".join(decode(data).splitlines()))[1:]
    records = []
    for number, (is_3d, count, body) in enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=True), 1):
        try:
            records.append(_record(number, int(count), 3 if is_3d else 2, body))
        except ValueError:
            raise InvalidTable(
                f"Specimen {number} of the TPS file does not hold the {count} points that it declares."
            ) from None
    return records


def _record(number: int, count: int, dimensions: int, body: str) -> _Record:
    # The landmarks run up to the first keyword. Points after that belong to curves.
    lines = (
        re.split(r"(?m)^.*=", body, maxsplit=1)[0].replace(",", ".").upper().replace("NAN", "NA").splitlines()
    )
    points = [
        [math.nan if word == "NA" else float(word) for word in line.split()] for line in lines if line.strip()
    ]
    if len(points) != count or count < MIN_LANDMARKS or any(len(point) != dimensions for point in points):
        raise ValueError("wrong number of coordinates")
    keywords = {key.upper(): value.strip() for key, value in re.findall(r"(?m)^\s*(\w+)[ \t]*=(.*)", body)}
    scale = float(keywords["SCALE"].replace(",", ".")) if "SCALE" in keywords else None
    is_whole = all(
        set(point) != {MISSING_COORDINATE} and math.isfinite(sum(point) * (scale or 1)) for point in points
    )
    name = keywords.get("ID") or PureWindowsPath(keywords.get("IMAGE", "")).stem or f"#{number}"
    return _Record(name, points if is_whole else None, scale)


def _matched(records: list[_Record], labels: Table) -> tuple[list[Row | None], str]:
    """Find the column that holds the ids. Only if none does, pair the rows off in order."""
    ids = [_bare(record.name) for record in records]
    for key, heading in sorted(labels.columns.items(), key=lambda column: "id" not in column[0]):
        counts = Counter(_bare(row[key]) for row in labels.rows)
        if 2 * len(counts.keys() & set(ids)) > len(ids):
            if twice := next((id for id in ids if counts[id] > 1), None):
                raise InvalidTable(f"The labels have two rows whose {heading} is {twice}.")
            rows = {_bare(row[key]): row for row in labels.rows}
            return [rows.get(id) for id in ids], f"Labels were matched to specimens by {heading}."
    if len(labels.rows) != len(records):
        raise InvalidTable(
            f"No column of the labels holds the TPS file's ids, and their {len(labels.rows)} rows "
            f"cannot be paired in order with its {len(records)} specimens."
        )
    return list(
        labels.rows
    ), "No column of the labels holds the TPS file's ids, so they were paired in order."


def _bare(id: str) -> str:
    """R puts an X before an id that starts with a digit, and spreadsheets drop leading zeros."""
    return re.sub(r"^x?0*(?=\d)", "", id.casefold())
