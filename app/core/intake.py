"""Accepting a screening. The scan, the screening and its job are stored in one transaction."""

from importlib.metadata import version

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core import audit, database, jobs, releases, screenings
from app.core.access import Caller
from app.core.backend import settings_of
from app.core.errors import Conflict, TooManyWaiting
from app.core.screenings import Urgency
from app.core.submission import Details, Fields, Submission, corrected, fingerprint
from app.core.tables.screenings import ScanRow, ScreeningRow
from app.core.text import one_line
from facescreen.documents import UNFINISHED, Screening
from models.subject import InvalidField, Subject, check_age

SOFTWARE_VERSION = version("facescreen")
RETRY_AFTER_S = 10


def submit(
    db: Session, caller: Caller, submission: Submission, idempotency_key: str | None = None
) -> Screening:
    """Queue a scan for the model that is active now. A retry with the same key gets the same screening."""
    key = one_line("Idempotency-Key", idempotency_key)
    if earlier := _replay(db, caller, key, submission.fingerprint):
        return earlier
    row = _admit(db, caller, submission.details, key, submission.fingerprint)
    scan = ScanRow(extension=submission.extension, packed=submission.packed_scan)
    db.add(scan)
    db.flush()
    row.scan_id = scan.id
    _queue(db, row)
    audit.record(db, caller, "submitted", row.id)
    return screenings.describe(db, row)


def rescore(
    db: Session,
    caller: Caller,
    screening_id: str,
    fields: Fields,
    landmarks: bytes | None,
    idempotency_key: str | None = None,
) -> Screening:
    """Screen a stored scan again, with the active model and any corrections. The old result stays."""
    old = screenings.find(db, caller, screening_id)
    details = corrected(details_of(old), fields, landmarks)
    key, digest = one_line("Idempotency-Key", idempotency_key), fingerprint(old.id, details)
    if earlier := _replay(db, caller, key, digest):
        return earlier
    # Holds off an erasure of the scan, or waits for one and then finds nothing.
    db.execute(select(ScanRow.id).filter_by(id=old.scan_id).with_for_update(read=True))
    old = screenings.find(db, caller, screening_id)
    if old.status in UNFINISHED:
        raise Conflict(f"This screening is still {old.status}. Rescore it when it has ended.")
    row = _admit(db, caller, details, key, digest)
    row.scan_id, row.rescored_from = old.scan_id, old.id
    _queue(db, row)
    # The new screening takes an unscored one's place in the worklist. A flag stays until it is reviewed.
    if old.urgency == Urgency.UNSCORED:
        old.urgency = Urgency.SETTLED
    audit.record(db, caller, "rescored", row.id, f"from {old.id}")
    return screenings.describe(db, row)


def details_of(row: ScreeningRow) -> Details:
    return Details(
        Subject(row.age_years, row.sex), row.units, row.patient_ref, row.capture_date, row.landmarks
    )


def _replay(db: Session, caller: Caller, key: str | None, digest: str) -> Screening | None:
    """Return the screening that this key already made.

    A clinic's requests pass here one at a time, which also keeps the count of those waiting exact.
    """
    visible = screenings.visible_to(caller)
    database.lock(db, f"clinic {caller.clinic}")
    row = db.scalar(select(ScreeningRow).where(visible).filter_by(idempotency_key=key)) if key else None
    if row is None:
        return None
    if row.fingerprint != digest:
        message = "This Idempotency-Key was used with other content. Give each screening its own."
        raise InvalidField("Idempotency-Key", message)
    return screenings.read(db, caller, row.id)


def _admit(db: Session, caller: Caller, details: Details, key: str | None, digest: str) -> ScreeningRow:
    active = releases.require_active(db)
    check_age(details.subject.age_years, active.manifest)
    limit = settings_of(db).max_waiting
    if jobs.count_in_lane(db, caller.clinic or "") >= limit:
        raise TooManyWaiting(f"Your clinic has {limit} screenings waiting. Try again shortly.", RETRY_AFTER_S)
    return ScreeningRow(
        clinic=caller.clinic,
        status="queued",
        urgency=Urgency.UNFINISHED,
        patient_ref=details.patient_ref,
        patient_key=details.patient_ref and details.patient_ref.casefold(),
        age_years=details.subject.age_years,
        sex=details.subject.sex,
        units=details.units,
        capture_date=details.capture_date,
        landmarks=details.landmarks,
        model_id=active.manifest.id,
        reference=active.manifest.reference,
        threshold=active.threshold,
        software_version=SOFTWARE_VERSION,
        idempotency_key=key,
        fingerprint=digest if key else None,
    )


def _queue(db: Session, row: ScreeningRow) -> None:
    db.add(row)
    db.flush()
    jobs.add(db, "screen", row.clinic, row.model_id, [row.id])
