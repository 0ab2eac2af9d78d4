"""Writes CSV in which no text can be taken for a formula. Free of numerics, so that the API can use it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# A spreadsheet runs a cell that starts with = + - or @, or their full-width forms (OWASP, "CSV Injection").
# Where the locale's separator is not a comma, a cell also starts after a semicolon, a tab or a line end.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@－＝＋＠])""")


def inert(cell: object) -> object:
    """Put an apostrophe wherever a spreadsheet could take the text that follows for a formula."""
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    file = io.StringIO(newline="")
    csv.writer(file).writerows([inert(cell) for cell in row] for row in (header, *rows))
    return file.getvalue().encode()
