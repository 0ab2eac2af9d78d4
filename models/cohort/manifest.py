"""A manifest: the table that lists scans with each person's age and sex."""

import os.path
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from models.cohort.dates import order_of, parse_date
from models.result import Refusal, Units
from models.subject import (
    DAYS_PER_YEAR,
    InvalidField,
    Subject,
    age_between,
    parse_age,
    parse_sex,
    parse_units,
)
from models.tables.reading import Row, Table, folded, read_table, table_bytes
from models.tables.sheets import InvalidTable

SYNONYMS = {
    "id": ("scan id", "image id", "sample id"),
    "scan": ("scan path", "scan file", "file", "file name", "file path", "path", "mesh"),
    "age": ("age years", "age in years", "age at scan", "age at capture", "age months", "age in months"),
    "sex": ("gender",),
    "birth": ("birth date", "date of birth", "dob", "born", "birthday"),
    "capture": (
        "capture date", "date of capture", "captured", "scan date", "date of scan", "scanned",
        "visit date", "date",
    ),
    "person": (
        "person id", "patient id", "patient ref", "patient", "subject id", "subject", "participant id",
    ),
    "group": (),
    "diagnosis": ("syndrome", "condition", "dx"),
    "units": (),
    "landmarks": ("landmark file",),
}  # fmt: skip
LAYOUTS = (("scan", "age", "sex"), ("scan", "birth", "capture", "sex"))
UNAFFECTED = (
    "", "-", "0", "na", "n/a", "no", "none", "false", "unaffected", "control", "controls", "healthy",
    "normal", "typical", "healthy control", "no diagnosis",
)  # fmt: skip
UNDECIDED = ("?", "unknown", "pending", "tbd")
# An age given beside the dates may be in completed years.
AGE_AGREEMENT_YEARS = 1.0
_PER_YEAR = {"month": 12.0, "week": DAYS_PER_YEAR / 7, "day": DAYS_PER_YEAR}


@dataclass(frozen=True)
class Entry:
    """A row that can be screened."""

    row: Row
    id: str
    scan: Path
    subject: Subject
    person: str  # Equal for all rows of one person.
    diagnosis: str  # Empty for an unaffected person.
    units: Units | None
    landmarks: Path | None


@dataclass(frozen=True)
class LeftOut:
    """A row that gave no face, and why."""

    row: Row
    id: str
    refusal: Refusal


def left_out(entry: Entry, code: str, message: str) -> LeftOut:
    return LeftOut(entry.row, entry.id, Refusal(code=code, message=message))


def read_manifest(path: Path) -> list[Entry | LeftOut]:
    """Return every row, in order. A bad row does not stop the rest; a bad table raises InvalidTable."""
    return rows_of(manifest_table(path), path.parent)


def manifest_table(path: Path) -> Table:
    table = read_table(table_bytes(path), SYNONYMS, LAYOUTS)
    if not table.rows:
        raise InvalidTable("The manifest has a header but no rows.")
    return table


def rows_of(table: Table, folder: Path) -> list[Entry | LeftOut]:
    reader = _RowReader(table, folder)
    return [reader.read(row) for row in table.rows]


class _RowReader:
    """Keeps what a row's reading depends on: the table's conventions, and the rows before it."""

    def __init__(self, table: Table, folder: Path) -> None:
        self._folder = folder
        self._order = order_of(row[column] for row in table.rows for column in ("birth", "capture"))
        self._ages_per_year = _ages_per_year(table)
        self._spellings: dict[tuple[str, str], str] = {}
        self._rows_by_id: dict[str, int] = {}
        self._rows_per_person = Counter(row["person"] for row in table.rows)
        # A diagnosis is often noted on only one of a person's rows.
        self._diagnoses = {
            self._person(row): self._label(row, "diagnosis")
            for row in table.rows
            if folded(row["diagnosis"]) not in UNAFFECTED
        }

    def read(self, row: Row) -> Entry | LeftOut:
        id = self._id(row)
        first = self._rows_by_id.setdefault(id, row.number)
        if first != row.number:
            message = (
                f"Row {first} has the same id. Give each scan its own id, and join repeats with `person`."
            )
            return LeftOut(row, id, Refusal(code="duplicate_id", message=message))
        try:
            return self._entry(row)
        except InvalidField as error:
            return LeftOut(row, id, Refusal(code=f"invalid_{error.field}", message=error.message))

    def _entry(self, row: Row) -> Entry:
        if row.overflows:
            raise InvalidField("row", row.overflow_message)
        if not row["scan"]:
            raise InvalidField("row", "No scan was given. Give its path, relative to the manifest.")
        return Entry(
            row=row,
            id=self._id(row),
            scan=self._path(row["scan"]),
            subject=Subject(self._age(row), parse_sex(row["sex"]), self._label(row, "group") or None),
            person=self._person(row),
            diagnosis=self._diagnoses.get(self._person(row), ""),
            units=parse_units(row["units"]) if row["units"] else None,
            landmarks=self._path(row["landmarks"]) if row["landmarks"] else None,
        )

    def _id(self, row: Row) -> str:
        """With no id, a row goes by its person if no other row does, and otherwise by its scan."""
        person = row["person"] if self._rows_per_person[row["person"]] == 1 else ""
        return row["id"] or person or row["scan"] or f"row-{row.number}"

    def _person(self, row: Row) -> str:
        return folded(row["person"] or self._id(row))

    def _label(self, row: Row, column: str) -> str:
        """Return the table's first spelling of this value."""
        return self._spellings.setdefault((column, folded(row[column])), " ".join(row[column].split()))

    def _path(self, text: str) -> Path:
        """A manifest may have been written on Windows, and its files named on macOS."""
        portable = text.strip('"').replace("\\", "/")
        paths = [self._folder / each for each in (portable, text, unicodedata.normalize("NFD", portable))]
        # Unlike Path.exists, this does not raise for a name that is too long.
        return next((path for path in paths if os.path.exists(path)), paths[0])  # noqa: PTH110

    def _age(self, row: Row) -> float:
        if not (row["birth"] and row["capture"]):
            return self._stated_age(row)
        try:
            capture = parse_date(row["capture"], self._order, date.today())
            age_years = age_between(parse_date(row["birth"], self._order, capture), capture)
        except InvalidField:
            if row["age"]:
                return self._stated_age(row)
            raise
        if row["age"] and abs(self._stated_age(row) - age_years) >= AGE_AGREEMENT_YEARS:
            raise InvalidField("age", f"The age is {row['age']}, but the dates give {age_years:.1f} years.")
        return parse_age(f"{age_years:.3f}")

    def _stated_age(self, row: Row) -> float:
        if self._ages_per_year != 1 and re.fullmatch(r"[0-9]+([.,][0-9]+)?", row["age"]):
            return parse_age(f"{float(row['age'].replace(',', '.')) / self._ages_per_year:.3f}")
        return parse_age(row["age"])


def _ages_per_year(table: Table) -> float:
    """The age's heading, or a row of units under it, may say that it is not in years."""
    below = table.rows[0]["age"]
    stated = f"{table.columns.get('age', '')} {'' if re.search('[0-9]', below) else below}".casefold()
    stated = re.sub(r"\b(mo|mos|mths?)\b", "month", stated)
    return next((count for unit, count in _PER_YEAR.items() if unit in stated), 1.0)
