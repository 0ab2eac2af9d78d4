"""Rohlf's TPS landmark files, with a separate table of labels."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from models.pca.labels import file_stem, labelled
from models.pca.specimens import Collection, Point, Specimen, without_codes
from models.tables.reading import Table
from models.tables.sheets import InvalidTable, decode

_RECORD_START = re.compile(r"^[ \t]*LM(3?)[ \t]*=[ \t]*(\d{1,6})[ \t]*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class _Record:
    id: str
    image: str
    size: tuple[int, int]  # Its landmarks and dimensions.
    points: dict[str, Point]
    scale: str | None  # As written.

    @property
    def name(self) -> str:
        return self.image or self.id


def is_tps(data: bytes) -> bool:
    return bool(re.match(r"\W*LM3?\s*=", decode(data[:256]), re.IGNORECASE))


def from_tps(data: bytes, labels: Table) -> Collection:
    records = _records(data)
    usual = Counter(record.size for record in records if record.size[0]).most_common(1)
    if not usual:
        raise InvalidTable("No specimen of the TPS file has any landmarks.")
    size, is_scaled = usual[0][0], _is_scaled([record for record in records if record.size[0]])
    faults = [_fault(record, size, is_scaled) for record in records]
    specimens = [
        Specimen(record.name, {}, _scaled(own, _scale(record) or 1.0) if not fault else {})
        for record, own, fault in zip(
            records, without_codes([each.points for each in records]), faults, strict=True
        )
    ]
    is_empty = not is_scaled and any(record.scale is not None for record in records)
    notes = ["SCALE= is empty for every specimen, so coordinates are taken as they are."] * is_empty
    # tpsDig numbers its specimens itself, so beside an image's name a numeric ID means nothing.
    ids = [record.id for record in records]
    others = [] if all(id.removeprefix("#").isdecimal() for id in ids) else [ids]
    # Those with a fault are matched too, as they keep their place in any pairing by order.
    matched = labelled(Collection({}, specimens, notes=notes), labels, *others)
    faulty = {f"specimen {each.name}": fault for each, fault in zip(records, faults, strict=True) if fault}
    return replace(
        matched,
        specimens=[
            each for each in matched.specimens if each.points or f"specimen {each.name}" not in faulty
        ],
        left_out=list((dict(matched.left_out) | faulty).items()),
    )


def _is_scaled(records: Sequence[_Record]) -> bool:
    scaled = sum(_scale(record) is not None for record in records)
    if 0 < 2 * scaled <= len(records):
        raise InvalidTable(
            f"Only {scaled} of the {len(records)} specimens have a SCALE. Give all a scale, or none."
        )
    return scaled > 0


def _fault(record: _Record, size: tuple[int, int], is_scaled: bool) -> str | None:
    if not record.size[0]:
        return "it has not been digitised, and has no landmarks"
    if record.size != size:
        return "it has {} landmarks in {}D, and most have {} in {}D".format(*record.size, *size)
    if _scale(record) is None and (is_scaled or record.scale):
        return "its SCALE= is absent, empty or not a positive number"
    return None


def _scale(record: _Record) -> float | None:
    try:
        scale = float((record.scale or "").replace(",", "."))
    except ValueError:
        return None
    return scale if 0 < scale < math.inf else None


def _scaled(points: dict[str, Point], scale: float) -> dict[str, Point]:
    scaled = {name: [value * scale for value in point] for name, point in points.items()}
    return {name: point for name, point in scaled.items() if math.isfinite(sum(point))}


def _records(data: bytes) -> list[_Record]:
    parts = _RECORD_START.split("\n".join(decode(data).splitlines()))[1:]
    records = []
    for number, (is_3d, count, body) in enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=True), 1):
        try:
            records.append(_record(number, (int(count), 3 if is_3d else 2), body))
        except ValueError:
            raise InvalidTable(
                f"Specimen {number} of the TPS file does not hold the {count} points that it declares."
            ) from None
    return records


def _record(number: int, size: tuple[int, int], body: str) -> _Record:
    # The landmarks run up to the first keyword. Points after that belong to curves.
    lines = (
        re.split(r"(?m)^.*=", body, maxsplit=1)[0].replace(",", ".").upper().replace("NAN", "NA").splitlines()
    )
    points = [
        [math.nan if word == "NA" else float(word) for word in line.split()] for line in lines if line.strip()
    ]
    if len(points) != size[0] or any(len(point) != size[1] for point in points):
        raise ValueError("wrong number of coordinates")
    keywords = {key.upper(): value.strip() for key, value in re.findall(r"(?m)^\s*(\w+)[ \t]*=(.*)", body)}
    named = {str(index): point for index, point in enumerate(points, 1)}
    image = file_stem(keywords.get("IMAGE", ""))
    return _Record(keywords.get("ID") or f"#{number}", image, size, named, keywords.get("SCALE"))
