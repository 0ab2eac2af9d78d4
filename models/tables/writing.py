"""Writes CSV in which no text can be taken for a formula. Free of numerics, so that the API can use it."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# A spreadsheet runs a cell that starts with = + - or @, or their full-width forms (OWASP, "CSV Injection").
# Where the locale's separator is not a comma, a cell also starts after a semicolon, a tab or a line end.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@－＝＋＠])""")


def inert(cell: object) -> object:
    """Put an apostrophe wherever a spreadsheet could take the text that follows for a formula."""
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([inert(cell) for cell in row] for row in (header, *rows))
