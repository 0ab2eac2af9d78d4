"""Dates as a manifest's authors spell them. Day and month are never guessed."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Literal

from dateutil import parser

from models.subject import InvalidField

Order = Literal["day first", "month first"]

# Spreadsheets count days from here, and show the count when a cell loses its format.
SERIAL_EPOCH = date(1899, 12, 30)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?|(\d\d)(\d\d))(?:[T ].*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?(?: .*)?")
_SERIAL = re.compile(r"(\d{5})(?:[.,]\d+)?")


def order_of(texts: Iterable[str]) -> Order | None:
    """Return the order that dates like 31/01/2020 prove, if some do and all agree."""
    matches = [match for text in texts if (match := _YEAR_LAST.fullmatch(_tidy(text)))]
    day_first, month_first = (any(int(match[part]) > 12 for match in matches) for part in (1, 3))
    if day_first == month_first:
        return None
    return "day first" if day_first else "month first"


def parse_date(text: str, order: Order | None, latest: date) -> date:
    """Return the date. A two-digit year is taken as the last such year up to `latest`."""
    try:
        return _parse(_tidy(text), order, latest)
    except InvalidField:
        raise
    except (ValueError, OverflowError):
        raise InvalidField("age", f"Cannot read {text[:40]!r} as a date. Write it as YYYY-MM-DD.") from None


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def _parse(text: str, order: Order | None, latest: date) -> date:
    if match := _YEAR_FIRST.fullmatch(text):
        return date(*(int(part) for part in match.groups() if part))
    if match := _SERIAL.fullmatch(text):
        return SERIAL_EPOCH + timedelta(days=int(match[1]))
    if match := _YEAR_LAST.fullmatch(text):
        day, is_short = _year_last(match, order), len(match[4]) == 2
    else:
        day, is_short = _with_month_name(text), not re.search(r"\d{4}", text)
    if not is_short:
        return day
    day = day.replace(year=latest.year - (latest.year - day.year) % 100)
    return day if day <= latest else day.replace(year=day.year - 100)


def _year_last(match: re.Match[str], order: Order | None) -> date:
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    if len(match[4]) == 2:
        if match[2] == "-":
            raise ValueError("the year may come first or last")
        year += 2000
    # Nobody writes the month first with dots.
    if first > 12 or first == second or (second <= 12 and (order == "day first" or match[2] == ".")):
        return date(year, second, first)
    if second > 12 or order == "month first":
        return date(year, first, second)
    raise InvalidField(
        "age", f"The date {match[0][:40]} may have its day or its month first. Write it as YYYY-MM-DD."
    )


def _with_month_name(text: str) -> date:
    # dateutil fills in whatever is missing, so two different fillings must agree.
    fillings = datetime(2000, 1, 1), datetime(2004, 3, 2)
    one, other = (parser.parse(text, default=filling, ignoretz=True) for filling in fillings)
    if one != other or not re.search(r"[A-Za-z]{3}", text):
        raise ValueError("not a whole date")
    return date(one.year, one.month, one.day)
