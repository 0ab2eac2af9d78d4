"""Reading, exporting and erasing screenings. Every query is confined to the caller's clinic."""

from collections.abc import Sequence
from datetime import timedelta
from enum import IntEnum
from typing import Literal

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from app.core import audit, database, releases
from app.core.access import SYSTEM, Caller
from app.core.errors import Conflict, NotFound
from app.core.tables.base import Document, now
from app.core.tables.screenings import FileRow, ReviewRow, ScanRow, ScreeningRow
from app.core.tables.work import JobRow
from app.records.record import Record
from facescreen.documents import UNFINISHED, Screening, Status

# Keeps each retention transaction, and so SQLite's write lock, short.
ERASURES_AT_ONCE = 50


class Urgency(IntEnum):
    """A screening's place in the worklist, highest first. The numbers are stored."""

    SETTLED = 0
    UNFLAGGED = 10
    UNFINISHED = 20
    UNSCORED = 30
    FLAG_REMOVED = 35
    FLAGGED = 40


def visible_to(caller: Caller) -> ColumnElement[bool]:
    caller.require("clinic", "clinician")
    return ScreeningRow.clinic == caller.clinic


def find(db: Session, caller: Caller, screening_id: str, *, for_update: bool = False) -> ScreeningRow:
    query = select(ScreeningRow).where(visible_to(caller), ScreeningRow.id == screening_id.lower())
    row = db.scalar(query.with_for_update() if for_update else query) if screening_id.isprintable() else None
    if row is None:
        raise NotFound("There is no screening with this id.")
    return row


def describe(db: Session, row: ScreeningRow) -> Screening:
    return describe_each(db, [row])[0]


def describe_each(db: Session, rows: Sequence[ScreeningRow]) -> list[Screening]:
    reviews = {}
    if reviewed := [row.id for row in rows if row.reviewed_at]:
        query = select(ReviewRow).where(ReviewRow.screening_id.in_(reviewed)).order_by(ReviewRow.id)
        reviews = {row.screening_id: row.review for row in db.scalars(query)}
    copied = Screening.model_fields.keys() - {"age", "model", "review", "geometry", "flag_removed"}
    return [
        Screening.model_validate(
            {name: getattr(row, name) for name in copied}
            | {"age": row.age_years, "model": {"id": row.model_id, "reference": row.reference}}
            | {"review": reviews.get(row.id), "geometry": row.geometry or _geometry_in(row.result)}
            | {"leave_out": row.leave_out or []}
            | {"flag_removed": row.replaces_flag and not row.flagged and row.status not in UNFINISHED}
        )
        for row in rows
    ]


def _geometry_in(result: Document | None) -> Document | None:
    """Return the geometry of a result that version 0.1.0 stored without one."""
    return result and {name: result[name] for name in ("landmarks", "measurements")}


def read(db: Session, caller: Caller, screening_id: str) -> Screening:
    """Return a screening. Polling one that has not ended leaves no trail: it has nothing to show yet."""
    screening = describe(db, find(db, caller, screening_id))
    if screening.finished:
        audit.record(db, caller, "read", screening.id)
    return screening


def statuses(db: Session, caller: Caller, ids: Sequence[str]) -> dict[str, Status]:
    wanted = ScreeningRow.id.in_([id for id in ids if id.isprintable()])
    rows = db.execute(select(ScreeningRow.id, ScreeningRow.status).where(visible_to(caller), wanted))
    return {row.id: row.status for row in rows}


def rescorings(db: Session, caller: Caller, screening: Screening) -> list[Screening]:
    scan_id = find(db, caller, screening.id).scan_id
    query = select(ScreeningRow).filter_by(scan_id=scan_id, rescored_from=screening.id)
    return describe_each(db, db.scalars(query.order_by(ScreeningRow.created_at)).all())


def file(
    db: Session,
    caller: Caller,
    screening_id: str,
    name: str,
    action: Literal["exported", "read"] = "exported",
) -> bytes:
    """Return a mesh or picture that the worker stored."""
    row = find(db, caller, screening_id)
    if row.status in UNFINISHED:
        raise Conflict(f"This screening is still {row.status}, so it has no files yet.")
    if name not in row.files:
        raise NotFound(f"This screening is {row.status}, and has {', '.join(row.files) or 'no files'}.")
    audit.record(db, caller, action, row.id, name)
    return _files(db, row, [name])[name]


def record(db: Session, screening: Screening) -> Record:
    return Record.of(screening, releases.manifest(db, screening.model.id))


def export(
    db: Session, caller: Caller, screening_id: str, name: str, files: Sequence[str] = ()
) -> tuple[Record, dict[str, bytes]]:
    """Return what the document `name` is made from: the record, and those of `files` that exist."""
    row = find(db, caller, screening_id)
    if row.status != "scored" and (row.status != "refused" or name == "phenopacket.json"):
        raise Conflict(f"This screening is {row.status}, so it has no {name}.")
    audit.record(db, caller, "exported", row.id, name)
    return record(db, describe(db, row)), _files(db, row, files)


def erase(db: Session, caller: Caller, screening_id: str) -> None:
    """Erase the scan and every screening of it, with their files and reviews."""
    caller.require("clinician")
    _erase_scans(db, caller, [find(db, caller, screening_id).scan_id], None)


def erase_expired(db: Session, retention_days: float) -> int:
    """Erase some of the scans that arrived before the retention period, and return how many."""
    expired = select(ScanRow.id).where(ScanRow.created_at < now() - timedelta(days=retention_days))
    oldest = expired.order_by(ScanRow.created_at).limit(ERASURES_AT_ONCE)
    scan_ids = db.scalars(oldest.with_for_update(skip_locked=True)).all()
    if scan_ids:
        _erase_scans(db, SYSTEM, scan_ids, f"retention period of {retention_days:g} days")
    return len(scan_ids)


def _erase_scans(db: Session, caller: Caller, scan_ids: Sequence[str], why: str | None) -> None:
    db.execute(select(ScanRow.id).where(ScanRow.id.in_(scan_ids)).with_for_update())
    erased = db.scalars(select(ScreeningRow.id).where(ScreeningRow.scan_id.in_(scan_ids))).all()
    # Jobs first: a worker locks its job and then the screening.
    db.execute(delete(JobRow).where(JobRow.screening_id.in_(erased)))
    db.execute(delete(ScanRow).where(ScanRow.id.in_(scan_ids)))
    audit.record_each(db, caller, "erased", erased, why)
    db.info["erased"] = True


def _files(db: Session, row: ScreeningRow, names: Sequence[str]) -> dict[str, bytes]:
    query = select(FileRow).where(FileRow.screening_id == row.id, FileRow.name.in_(names))
    return {stored.name: database.unpack(stored.packed) for stored in db.scalars(query)}
