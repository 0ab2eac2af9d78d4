"""A manifest: the table that lists scans, with each person's age and sex where those are needed."""

import os.path
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from models.cohort.ages import unit_named, units_in, years_of
from models.cohort.dates import order_of, parse_date
from models.cohort.diagnoses import check_diagnoses, standings
from models.cohort.headings import SYNONYMS, Reading, check_headings, check_stated, keys_of
from models.hints import Hints
from models.result import Refusal
from models.subject import (
    InvalidField,
    Subject,
    age_between,
    parse_mirrored,
    parse_regions,
    parse_sex,
    parse_units,
)
from models.tables.reading import MissingColumns, Row, Table, find_table, folded, is_missing, table_bytes
from models.tables.sheets import InvalidTable

SCAN_COLUMNS = ("id", "person", "scan", "units", "landmarks", "mirrored", "leave_out")
SUBJECT_COLUMNS = ("age", "age_unit", "birth_date", "capture_date", "sex", "group")
LAYOUTS = (("scan", "age", "sex"), ("scan", "birth_date", "capture_date", "sex"))
# An age given beside the dates may be in completed years.
AGE_AGREEMENT_YEARS = 1.0
_HOW_TO_MAP = "To use a column under another name, give --column HEADING=NAME."


@dataclass(frozen=True)
class ListedScan:
    """A row that can be registered."""

    row: Row
    id: str
    scan: Path
    landmarks: Path | None
    hints: Hints  # All but the landmarks, which are read with the scan.


@dataclass(frozen=True)
class Entry(ListedScan):
    """A row that can be screened."""

    subject: Subject
    capture_date: date | None
    person: str  # Equal for all rows of one person.
    diagnosis: str  # Empty for an unaffected person.
    undecided: bool  # The diagnosis makes this person neither a control nor a case.


@dataclass(frozen=True)
class LeftOut:
    """A row that gave no face, and why."""

    row: Row
    id: str
    refusal: Refusal


Listed = TypeVar("Listed", bound=ListedScan)


def left_out(entry: ListedScan, code: str, message: str) -> LeftOut:
    return LeftOut(entry.row, entry.id, Refusal(code=code, message=message))


def read_manifest(path: Path, reading: Reading) -> "Manifest":
    """Raises InvalidTable for a table that cannot be read without guessing."""
    layouts = LAYOUTS if "age" in reading.uses else [("scan",)]
    try:
        table = find_table(table_bytes(path), partial(keys_of, reading=reading), layouts)
    except MissingColumns as error:
        columns = dict(zip(keys_of(error.headings, reading), error.headings, strict=True))
        if not columns.keys() & set(reading.uses):  # Nothing shows that the nearest row is a header.
            raise MissingColumns(f"{error} {_HOW_TO_MAP}" if columns else str(error)) from None
        check_stated(error.headings, reading)
        check_headings(columns, reading)
        raise MissingColumns(f"{error} {_HOW_TO_MAP}") from None
    if not table.rows:
        raise InvalidTable("The manifest has a header but no rows.")
    check_stated(list(table.columns.values()), reading)
    # Nothing is lost with a column that is empty.
    kept = [key for key in table.columns if key in SYNONYMS or any(row[key] for row in table.rows)]
    check_headings({key: table.columns[key] for key in kept}, reading)
    if reading.checks("diagnosis"):
        check_diagnoses(table, reading)
    return Manifest(table, path, reading)


def lists_scans(path: Path) -> bool:
    try:
        find_table(table_bytes(path), partial(keys_of, reading=Reading()), [("scan",)])
    except MissingColumns:
        return False
    return True


class Manifest:
    """A bad row does not stop the rest: it is given as LeftOut, in its place."""

    def __init__(self, table: Table, path: Path, reading: Reading) -> None:
        self.table, self.path, self.reading = table, path, reading
        first = table.rows[0]
        # A row of units names neither a file nor a sex.
        below = unit_named(first["age"]) if "." not in first["scan"] and _is_no_sex(first["sex"]) else None
        self._rows = table.rows[1:] if below else table.rows
        self._age_unit = self._unit_of_ages(below) if "age" in reading.uses else "years"
        self._order = order_of(row[key] for row in self._rows for key in ("birth_date", "capture_date"))
        self._spellings: dict[tuple[str, str], str] = {}
        self._rows_per_person = Counter(row["person"] for row in self._rows)
        self._standings = standings((row["diagnosis"] for row in self._rows), reading)

    def scans(self) -> list[ListedScan | LeftOut]:
        return self._each(self._scan)

    def entries(self) -> list[Entry | LeftOut]:
        return self._each(self._entry)

    def files(self) -> list[Path]:
        """Return the manifest, and all that it names."""
        named = (row[key] for row in self._rows for key in ("scan", "landmarks"))
        return [self.path, *(self._path(text) for text in named if text)]

    @cached_property
    def diagnoses(self) -> dict[str, str]:
        """Each person's, empty for a control. It is often noted on only one of their rows."""
        order = {"control": 0, "case": 2}
        rows = sorted(self._rows, key=lambda row: order.get(self._standings[folded(row["diagnosis"])], 1))
        return {self._person(row): self._diagnosis(row) for row in rows}

    @property
    def cases(self) -> dict[str, str]:
        """The diagnosis of each person who certainly has one."""
        return {person: name for person, name in self.diagnoses.items() if name and self._is_case(name)}

    def labels(self, row: Row) -> dict[str, str]:
        """Return a row's cells as groups are formed from them, where a blank would be no group."""
        return row.cells | {"diagnosis": self.diagnoses[self._person(row)] or "unaffected"}

    def _is_case(self, diagnosis: str) -> bool:
        return self._standings[folded(diagnosis)] == "case"

    def _diagnosis(self, row: Row) -> str:
        is_control = self._standings[folded(row["diagnosis"])] == "control"
        return "" if is_control else self._label(row, "diagnosis")

    def _each(self, read: Callable[[Row], Listed]) -> list[Listed | LeftOut]:
        rows: list[Listed | LeftOut] = []
        first_rows: dict[str, int] = {}
        for row in self._rows:
            id = self._id(row)
            if (first := first_rows.setdefault(id, row.number)) != row.number:
                advice = "Give each scan its own id, and join repeats with `person`."
                refusal = Refusal(code="duplicate_id", message=f"Row {first} has the same id. {advice}")
                rows.append(LeftOut(row, id, refusal))
                continue
            try:
                rows.append(read(row))
            except InvalidField as error:
                rows.append(LeftOut(row, id, Refusal(code=f"invalid_{error.field}", message=error.message)))
        return rows

    def _scan(self, row: Row) -> ListedScan:
        if row.overflows:
            raise InvalidField("row", row.overflow_message)
        if not row["scan"]:
            raise InvalidField("row", "No scan was given. Give its path, relative to the manifest.")
        hints = Hints(
            units=parse_units(row["units"]) if _given(row, "units") else None,
            mirrored=parse_mirrored(row["mirrored"]) if _given(row, "mirrored") else False,
            leave_out=parse_regions(_given(row, "leave_out")),
        )
        landmarks = self._path(row["landmarks"]) if _given(row, "landmarks") else None
        return ListedScan(row, self._id(row), self._path(row["scan"]), landmarks, hints)

    def _entry(self, row: Row) -> Entry:
        listed, person = self._scan(row), self._person(row)
        has_group = _given(row, "group") and folded(row["group"]) != "unknown"
        diagnosis, captured = self.diagnoses[person], None
        with suppress(InvalidField):  # If the age rests on it, that says what is wrong.
            captured = parse_date(row["capture_date"], self._order, date.today())
        return Entry(
            **vars(listed),
            subject=Subject(
                self._age(row), parse_sex(row["sex"]), self._label(row, "group") if has_group else None
            ),
            capture_date=captured if captured and captured <= date.today() else None,
            person=person,
            diagnosis=diagnosis,
            undecided=bool(diagnosis) and not self._is_case(diagnosis),
        )

    def _id(self, row: Row) -> str:
        """With no id, a row goes by its person if no other row does, and otherwise by its scan."""
        person = _given(row, "person") if self._rows_per_person[row["person"]] == 1 else ""
        return row["id"] or person or row["scan"] or f"row-{row.number}"

    def _person(self, row: Row) -> str:
        return folded(_given(row, "person") or self._id(row))

    def _label(self, row: Row, column: str) -> str:
        """Return the table's first spelling of this value."""
        return self._spellings.setdefault((column, folded(row[column])), " ".join(row[column].split()))

    def _path(self, text: str) -> Path:
        """A manifest may have been written on Windows, and its files named on macOS."""
        portable = text.strip('"').replace("\\", "/")
        paths = [self.path.parent / each for each in (portable, text, unicodedata.normalize("NFD", portable))]
        # Unlike Path.exists, this does not raise for a name that is too long.
        return next((path for path in paths if os.path.exists(path)), paths[0])  # noqa: PTH110

    def _age(self, row: Row) -> float:
        if not (_given(row, "birth_date") and _given(row, "capture_date")):
            return self._stated_age(row)
        try:
            capture = parse_date(row["capture_date"], self._order, date.today())
            age_years = age_between(parse_date(row["birth_date"], self._order, capture), capture)
        except InvalidField as error:
            if _given(row, "age"):
                return self._stated_age(row)
            raise InvalidField("age", error.message) from None
        if _given(row, "age") and abs(self._stated_age(row) - age_years) >= AGE_AGREEMENT_YEARS:
            raise InvalidField("age", f"The age is {row['age']}, but the dates give {age_years:.1f} years.")
        return round(age_years, 3)

    def _stated_age(self, row: Row) -> float:
        unit = unit_named(row["age_unit"]) if "age_unit" in self.table.columns else self._age_unit
        if unit is None:
            raise InvalidField("age", "Give the age's unit as years, months, weeks or days.")
        return years_of(row["age"], unit)

    def _unit_of_ages(self, below: str | None) -> str:
        heading = self.table.columns.get("age", "")
        units = units_in(self.reading.stated(heading) or "") or units_in(heading) | {*filter(None, [below])}
        if len(units) > 1:
            raise InvalidTable(
                f"The column {heading!r} is said to be in {' and in '.join(sorted(units))}. Map it with "
                "--column to one of age_years, age_months, age_weeks and age_days."
            )
        return next(iter(units), "years")

    def columns_used(self) -> list[str]:
        """Return the heading of each column that is used, with what it is used as."""
        used = []
        for key, heading in self.table.columns.items():
            if key in self.reading.uses:
                unit = (
                    [f"in {self._age_unit}"] if key == "age" and "age_unit" not in self.table.columns else []
                )
                remark = " ".join([*([] if folded(heading) == key else [f"as {key}"]), *unit])
                used.append(f"{heading} ({remark})" if remark else heading)
        return used

    def columns_ignored(self) -> list[str]:
        unused = (each for each in self.table.columns.items() if each[0] not in self.reading.uses)
        return [heading or key for key, heading in unused if heading or any(row[key] for row in self._rows)]


def _given(row: Row, column: str) -> str:
    return "" if is_missing(row[column]) else row[column]


def _is_no_sex(text: str) -> bool:
    try:
        parse_sex(text)
    except InvalidField:
        return True
    return False
