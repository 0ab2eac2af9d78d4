"""The unit of a manifest's ages. A heading or a cell states it in so many words, or it is years."""

import re
import unicodedata

from models.subject import DAYS_PER_YEAR, MAX_AGE_YEARS, MONTHS_PER_YEAR, InvalidField, parse_age

PER_YEAR = {"years": 1.0, "months": MONTHS_PER_YEAR, "weeks": DAYS_PER_YEAR / 7, "days": DAYS_PER_YEAR}
_SPELLINGS = {
    "years": "y|yrs?|years?",
    "months": "mos?|mths?|mnths?|months?",
    "weeks": "wks?|weeks?",
    "days": "d|days?",
}
_UNIT = "|".join(_SPELLINGS.values())
_EVENT = "(?:scan|capture|visit|imaging|photo|exam)"
# When the age was reached. The `day` of `on scan day` is no unit.
_WHEN = re.compile(rf"(?:at|on)(?:the)?(?:(?:day|date|time)of(?:the)?)?{_EVENT}(?:day(?!s)|date|time)?")
_HEADING = re.compile(rf"(?:patients?|subject|scan)?age(?:(?:in)?(?:decimal|completed)?(?:{_UNIT})|decimal)?")
_WITH_UNIT = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-z]*)\.?")


def is_age_heading(heading: str) -> bool:
    return bool(_HEADING.fullmatch(_without_when(heading)))


def is_age_part(heading: str) -> bool:
    """Whether it is a bare unit, as the second of the columns `Age` and `Months` is."""
    return unit_named(re.sub(r"(?i)^(?:and|plus)\b", "", heading)) is not None


def unit_named(text: str) -> str | None:
    """Return the unit, if the text is one and nothing else."""
    word = " ".join(_words(text)).removeprefix("in ")
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, word)), None)


def units_in(heading: str) -> set[str]:
    """Return each unit that a heading mentions."""
    if is_age_heading(heading):
        words = [re.sub(r".*age(?:in)?(?:decimal|completed)?", "", _without_when(heading))]
    else:
        words = _words(re.sub(rf"(?i){_EVENT}\W*day|day\W*of", "", heading))
    return {unit for word in words if (unit := unit_named(word))}


def years_of(text: str, unit: str) -> float:
    """Return decimal years from a number in this unit, or from one with its own, such as `18 months`."""
    match = _WITH_UNIT.fullmatch(unicodedata.normalize("NFKC", text).casefold())
    own = (unit_named(match[2]) if match[2] else unit) if match else None
    if own == "years" or (own is None and unit == "years"):
        return parse_age(text)
    # In days, the mark in 1,234 may part the thousands.
    if match and own and not (own == "days" and re.fullmatch(r"\d{1,3}[.,]\d{3}", match[1])):
        years = round(float(match[1].replace(",", ".")) / PER_YEAR[own], 3)
        if years <= MAX_AGE_YEARS:
            return years
    raise InvalidField("age", f"Cannot read {text[:40]!r} as an age in {unit}. Give a plain number.")


def _without_when(heading: str) -> str:
    """Return a heading's letters. A bracket ends the phrase, so `at scan (day)` keeps its unit."""
    return "".join(_WHEN.sub("", "".join(_words(part))) for part in re.split(r"[(\[]", heading))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
