"""Reads tables as people save them, CSV or Excel, and writes CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

# A million rows of landmarks take less, packed or unpacked.
MAX_TABLE_BYTES = 2**27
# Titles and notes above a header take a few rows.
MAX_ROWS_ABOVE_HEADER = 50
SEPARATORS = (",", ";", "\t", "|")

_NUMBER = (
    r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
)
_NUMBERS = {mark: re.compile(_NUMBER.format(mark=mark, group=group)) for mark, group in (".,", ",.")}
_UNITS_CELL = re.compile(r"[(\[]?(?:-*|mm|cm|px|years?|yrs?|%)[)\]]?", re.IGNORECASE)


class InvalidTable(ValueError):
    """A table that cannot be read without guessing. The message names the cause."""


class MissingColumns(InvalidTable):
    """No row has the headings that were asked for."""


@dataclass(frozen=True)
class Row:
    number: int  # As a spreadsheet shows it.
    cells: dict[str, str]
    overflows: bool  # It has more cells than the header, so some may stand under the wrong name.

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def overflow_message(self) -> str:
        return f"Row {self.number} has more cells than the header. Put quotes around any value with a comma."


@dataclass(frozen=True)
class Table:
    columns: dict[str, str]  # Each column's key, and its heading as typed.
    rows: list[Row]
    separator: str  # Empty for a workbook.

    def numbers(self, rows: Sequence[Row], columns: Sequence[str]) -> list[list[float]]:
        """Return these cells as finite numbers, all read with one decimal mark."""
        for row in rows:
            if row.overflows:
                raise InvalidTable(row.overflow_message)
        mark = self._decimal_mark([_plain_number(row[column]) for row in rows for column in columns])
        return [[_number(row, column, mark) for column in columns] for row in rows]

    def _decimal_mark(self, texts: list[str]) -> str:
        points, commas = (sum(bool(_NUMBERS[mark].fullmatch(text)) for text in texts) for mark in ".,")
        if points != commas:
            return "." if points > commas else ","
        doubtful = next((text for text in texts if "," in text and _NUMBERS["."].fullmatch(text)), None)
        if doubtful and self.separator != ";":
            raise InvalidTable(
                f"The comma in {doubtful} may mark decimals or thousands. Use a decimal point."
            )
        return "," if doubtful else "."


def column_key(heading: str) -> str:
    """Return a heading without its case, spaces, punctuation or bracketed unit."""
    text = unicodedata.normalize("NFKC", heading).casefold()
    return re.sub(r"[\W_]", "", re.sub(r"(?<=.)[(\[].*", "", text))


def read_table(
    data: bytes,
    synonyms: Mapping[str, Sequence[str]],
    layouts: Sequence[Sequence[str]],
    headless: Sequence[str] = (),
) -> Table:
    """Return the table whose header has all the columns of one of `layouts`.

    `synonyms` gives other headings for a column, the likeliest first. `headless` names the columns of
    a file that has exactly that many and no header.
    """
    sheets = list(_sheets(data))
    tables = [table for sheet in sheets if (table := _find_table(*sheet, synonyms, layouts))]
    if len(tables) > 1 and not tables[0].separator:
        raise InvalidTable(f"The workbook has {len(tables)} sheets with such a table. Keep only one.")
    if tables:
        return tables[0]
    for separator, grid in sheets:
        if headless and {len(cells) for cells in grid if any(cells)} == {len(headless)}:
            return _table(separator, grid, -1, headless, headless)
    raise MissingColumns(_missing_columns(sheets, synonyms, layouts))


def table_bytes(path: Path) -> bytes:
    """Return a table file's content, or as much as shows that it is past the limit."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InvalidTable(f"Cannot open {path}: {error.strerror}.") from None


def decode(data: bytes) -> str:
    """Return text saved as Unicode, or as Excel saves CSV on Western Windows."""
    from bs4 import UnicodeDammit  # Slow to import, and a screening seldom needs it.

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 CSV in which no text can be taken for a formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_inert(cell) for cell in row] for row in (header, *rows))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r\n]|\s*[-=+@＝＋－＠]", cell) else cell


Grid = list[list[str]]


def _sheets(data: bytes) -> Iterator[tuple[str, Grid]]:
    """Yield each worksheet, or the text as each separator would split it."""
    if len(data) > MAX_TABLE_BYTES:
        raise InvalidTable(f"The table is larger than {MAX_TABLE_BYTES >> 20} MiB.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidTable("The workbook is an old .xls, or has a password. Save it as plain .xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        yield from (("", grid) for grid in _worksheets(data))
        return
    text = decode(data)
    for separator in [s for s in SEPARATORS if s in text] or SEPARATORS[:1]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            yield separator, [[_cell_text(cell) for cell in cells] for cells in reader]
        except csv.Error:
            raise InvalidTable(f"A quote opened before line {reader.line_num} is never closed.") from None


def _worksheets(data: bytes) -> list[Grid]:
    import openpyxl  # Slow to import, and most tables are CSV.

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_TABLE_BYTES:
            with warnings.catch_warnings(action="ignore"):  # About styles and other parts that we do not use.
                book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
                sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                for sheet in sheets:
                    sheet.reset_dimensions()  # Some programs state a sheet's size wrongly.
                return [[[_cell_text(cell) for cell in cells] for cells in sheet.values] for sheet in sheets]
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise InvalidTable("The file is not a readable .xlsx workbook. Save it as .xlsx or CSV.") from error
    raise InvalidTable(f"The workbook unpacks to more than {MAX_TABLE_BYTES >> 20} MiB.")


def _cell_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unicodedata.normalize("NFC", str(value)).replace("\0", "").strip()


def _keys(headings: Sequence[str], synonyms: Mapping[str, Sequence[str]]) -> list[str]:
    keys = [column_key(heading) for heading in headings]
    for column, others in synonyms.items():
        found = next((key for key in map(column_key, (column, *others)) if key in keys), None)
        keys = [column if key == found else key for key in keys]
    return keys


def _find_table(
    separator: str, grid: Grid, synonyms: Mapping[str, Sequence[str]], layouts: Sequence[Sequence[str]]
) -> Table | None:
    for index, headings in enumerate(grid[:MAX_ROWS_ABOVE_HEADER]):
        keys = _keys(headings, synonyms)
        if any(set(layout) <= set(keys) for layout in layouts):
            if twice := next((key for key in synonyms if keys.count(key) > 1), None):
                raise InvalidTable(f"The header has two columns for {twice}. Keep only one.")
            return _table(separator, grid, index, keys, headings)
    return None


def _table(
    separator: str, grid: Grid, header_index: int, keys: Sequence[str], headings: Sequence[str]
) -> Table:
    rows = [
        Row(number, dict(zip(keys, cells, strict=False)), bool(separator) and any(cells[len(keys) :]))
        for number, cells in islice(enumerate(grid, 1), header_index + 1, None)
        if _is_data(cells) and cells != headings
    ]
    return Table({key: heading for key, heading in zip(keys, headings, strict=True) if key}, rows, separator)


def _is_data(cells: list[str]) -> bool:
    """Leave out empty rows, comments, a row of units and a row of totals."""
    filled = [cell for cell in cells if cell]
    if all(_UNITS_CELL.fullmatch(cell) for cell in filled):
        return False
    if len(filled) == 1 and filled[0].startswith(("#", "```")):
        return False
    return not (filled[0].casefold() == "total" and all(_NUMBERS["."].fullmatch(cell) for cell in filled[1:]))


def _missing_columns(
    sheets: list[tuple[str, Grid]], synonyms: Mapping[str, Sequence[str]], layouts: Sequence[Sequence[str]]
) -> str:
    rows = [cells for _, grid in sheets for cells in grid[:MAX_ROWS_ABOVE_HEADER] if any(cells)]
    if not rows:
        return "The table is empty."
    missing, header = min(
        (
            ([key for key in layout if key not in _keys(cells, synonyms)], cells)
            for layout in layouts
            for cells in rows
        ),
        key=lambda attempt: (len(attempt[0]), -len(attempt[1])),
    )
    found = ", ".join(filter(None, header))[:200]
    has = f" Its columns are {found}." if found.isprintable() else " It may not be CSV or .xlsx."
    return (
        f"The table needs a column for each of {', '.join(layouts[0])}, and lacks {', '.join(missing)}.{has}"
    )


def _plain_number(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def _number(row: Row, column: str, mark: str) -> float:
    text = _plain_number(row[column])
    if _NUMBERS[mark].fullmatch(text):
        value = float(re.sub(r"[, ']" if mark == "." else r"[. ']", "", text).replace(",", "."))
        if math.isfinite(value):
            return value
    raise InvalidTable(f"Row {row.number} has {row[column][:40]!r} for {column}, where a number is needed.")
