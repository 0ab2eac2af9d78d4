"""Reading what a clinic sends with a scan. Nothing here touches the database."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from app.core import database
from app.core.errors import TooLarge
from app.core.tables.base import now
from app.core.text import one_line
from models.result import MAX_SCAN_BYTES, Units
from models.subject import InvalidField, Subject, age_between, parse_age, parse_sex, parse_units

Fields = Mapping[str, str | None]

# Thousands of points fit in far less. A larger file is a scan in the wrong field.
MAX_LANDMARK_BYTES = 2**20
# An age given beside the dates may be in completed years.
AGE_AGREEMENT_YEARS = 1.0

_EXTENSION = re.compile(r"(\.[a-z0-9]{2,5})?(\.gz)?$")


@dataclass(frozen=True)
class Details:
    subject: Subject
    units: Units | None
    patient_ref: str | None
    capture_date: date | None
    landmarks: bytes | None


@dataclass(frozen=True)
class Submission:
    details: Details
    packed_scan: bytes
    extension: str
    """All that is kept of the file's name, which often holds the patient's."""
    fingerprint: str
    """Equal for two requests with the same content."""


def read_submission(scan: bytes, file_name: str, fields: Fields, landmarks: bytes | None) -> Submission:
    """Check the fields and compress the scan. Call it outside a transaction, as that takes a while."""
    if len(scan) > MAX_SCAN_BYTES:
        raise TooLarge(f"The scan is over {MAX_SCAN_BYTES // 2**20} MiB. Export it with fewer triangles.")
    capture_date = _date("capture_date", fields)
    details = Details(
        subject=Subject(_age(fields, capture_date), parse_sex(fields.get("sex"))),
        units=parse_units(fields.get("units")) if _given(fields, "units") else None,
        patient_ref=one_line("patient_ref", fields.get("patient_ref")),
        capture_date=capture_date,
        landmarks=_checked_landmarks(landmarks),
    )
    extension = _EXTENSION.search(file_name.lower())
    digest = fingerprint(hashlib.sha256(scan).hexdigest(), details)
    return Submission(details, database.pack(scan), extension[0] if extension else "", digest)


def corrected(details: Details, fields: Fields, landmarks: bytes | None) -> Details:
    """Return the details of a rescoring: whatever is not given stays as it was."""
    age, sex, units = details.subject.age_years, details.subject.sex, details.units
    return Details(
        subject=Subject(
            parse_age(fields.get("age")) if _given(fields, "age") else age,
            parse_sex(fields.get("sex")) if _given(fields, "sex") else sex,
        ),
        units=parse_units(fields.get("units")) if _given(fields, "units") else units,
        patient_ref=details.patient_ref,
        capture_date=details.capture_date,
        landmarks=_checked_landmarks(landmarks) or details.landmarks,
    )


def fingerprint(source: str, details: Details) -> str:
    """Return a digest of a request. It is stored, so the same request must give it in every version."""
    subject, landmarks = details.subject, (details.landmarks or b"").hex()
    parts = (
        subject.age_years,
        subject.sex,
        details.units,
        details.patient_ref,
        details.capture_date,
        landmarks,
    )
    return hashlib.sha256(json.dumps([source, *parts], default=str).encode()).hexdigest()


def _given(fields: Fields, name: str) -> bool:
    return bool((fields.get(name) or "").strip())


def _age(fields: Fields, capture_date: date | None) -> float:
    birth_date = _date("birth_date", fields)
    if birth_date is None:
        return parse_age(fields.get("age"))
    if capture_date is None:
        raise InvalidField(
            "capture_date", "With a date of birth, give the date of capture too, as YYYY-MM-DD."
        )
    age = age_between(birth_date, capture_date)
    if _given(fields, "age") and abs(parse_age(fields.get("age")) - age) >= AGE_AGREEMENT_YEARS:
        raise InvalidField("age", f"The dates give an age of {age:.1f}. Give the age or the dates, not both.")
    return round(age, 3)


def _date(name: str, fields: Fields) -> date | None:
    if not _given(fields, name):
        return None
    try:
        day = datetime.fromisoformat(
            re.sub(r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-", (fields[name] or "").strip())
        )
    except ValueError:
        raise InvalidField(name, f"Give the {name} year first, as YYYY-MM-DD.") from None
    # The clinic's today may be our tomorrow.
    if day.date() > now().date() + timedelta(days=1):
        raise InvalidField(name, f"The {name} is in the future. Give it as YYYY-MM-DD.")
    return day.date()


def _checked_landmarks(landmarks: bytes | None) -> bytes | None:
    if landmarks and len(landmarks) > MAX_LANDMARK_BYTES:
        raise InvalidField(
            "landmarks", "The landmark file is over 1 MiB. Give a CSV, .pp, .mrk.json or .fcsv."
        )
    return landmarks or None
