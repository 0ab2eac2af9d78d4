"""How a claimed job ends. Each function does nothing if the claim no longer holds."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from app.core import comparisons, database, jobs, releases, tallies, webhooks
from app.core.intake import SOFTWARE_VERSION, details_of
from app.core.jobs import Claim
from app.core.screenings import Urgency
from app.core.submission import Details
from app.core.tables.base import now
from app.core.tables.releases import ComparisonRow
from app.core.tables.screenings import FileRow, ScanRow, ScreeningRow
from app.core.tables.work import JobRow
from facescreen.documents import Failure, Status
from models.result import ModelManifest, Outcome

Fault = Literal["crashed", "timed_out", "out_of_memory", "internal_error"]

# One try, and two more in case the fault was the machine's and not the scan's.
MAX_ATTEMPTS = 3

FAULTS: dict[Fault, str] = {
    "crashed": "The worker stopped while it was working on this file",
    "timed_out": "This file took longer than the time limit",
    "out_of_memory": "This file needed more memory than the worker may use",
    "internal_error": "The software met an error on this file",
}


@dataclass(frozen=True)
class Work:
    scan: bytes
    extension: str
    details: Details
    threshold: float


def work_for(db: Session, claim: Claim) -> Work | None:
    """Return what a claim to screen or compare needs, or None if the scan has been erased."""
    found = db.execute(
        select(ScreeningRow, ScanRow.extension, ScanRow.packed)
        .join(ScanRow)
        .where(ScreeningRow.id == claim.screening_id)
        .options(undefer(ScreeningRow.landmarks))
    ).first()
    if found is None:
        return None
    row, extension, packed = found
    comparison = db.get(ComparisonRow, claim.comparison_id) if claim.comparison_id else None
    threshold = comparison.threshold if comparison else row.threshold
    return Work(database.unpack(packed), extension, details_of(row), threshold)


def finish(db: Session, claim: Claim, outcome: Outcome) -> bool:
    """Store a screening's outcome, or count it for a comparison. Return whether the claim held."""
    if (job := _take(db, claim)) is None:
        return False
    flagged = outcome.result.outlier.flagged if outcome.result else None
    if job.kind == "compare":
        comparisons.count_change(db, job, flagged)
        return True
    row = db.get_one(ScreeningRow, job.screening_id)
    row.flagged, row.files = flagged, sorted(outcome.files)
    row.result = outcome.result.model_dump(mode="json") if outcome.result else None
    row.refusal = outcome.refusal.model_dump(mode="json") if outcome.refusal else None
    db.add_all(
        FileRow(screening_id=row.id, name=name, packed=database.pack(content))
        for name, content in outcome.files.items()
    )
    _end(db, row, "scored" if outcome.result else "refused")
    return True


def finish_check(db: Session, claim: Claim, verdict: ModelManifest | str) -> None:
    """Store a bundle's manifest, or the reason to reject it."""
    if _take(db, claim) is None:
        return
    if isinstance(verdict, str):
        releases.reject(db, claim.model_id, verdict)
    else:
        releases.accept(db, claim.model_id, verdict)


def fail(db: Session, claim: Claim, fault: Fault) -> None:
    """Queue the job again or, after its last attempt, give up on it."""
    if (job := jobs.held(db, claim)) is None:
        return
    if job.attempts < MAX_ATTEMPTS:
        if fault == "timed_out":
            # Those behind it have waited out one time limit already.
            job.turn = jobs.next_turn(db, job.lane)
        jobs.put_back(db, job)
        return
    db.delete(job)
    cause = f"{FAULTS[fault]}, in the last of {MAX_ATTEMPTS} attempts."
    if job.kind == "check":
        releases.reject(db, job.model_id, cause)
    elif job.kind == "screen":
        row = db.get_one(ScreeningRow, job.screening_id)
        advice = (
            "The face was not assessed. Rescore it or export it again; if it fails again, tell your admin."
        )
        row.failure = Failure(code=fault, message=f"{cause} {advice}").model_dump()
        _end(db, row, "failed")


def hand_back(db: Session, claim: Claim) -> None:
    """Queue the job again without counting the attempt: the worker was stopped, or lost the database."""
    if job := jobs.held(db, claim):
        job.attempts -= 1
        jobs.put_back(db, job)


def _take(db: Session, claim: Claim) -> JobRow | None:
    if job := jobs.held(db, claim):
        db.delete(job)
    return job


def _end(db: Session, row: ScreeningRow, status: Status) -> None:
    row.status, row.finished_at, row.software_version = status, now(), SOFTWARE_VERSION
    row.urgency = {True: Urgency.FLAGGED, False: Urgency.UNFLAGGED, None: Urgency.UNSCORED}[row.flagged]
    webhooks.announce(db, row)
    tallies.count_screening(db, row)
