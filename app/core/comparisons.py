"""Trying a model on recent scans before activating it. Only counts are kept, as an admin sees no result."""

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session, aliased

from app.core import audit, database, jobs, releases
from app.core.access import Caller
from app.core.documents import Comparison
from app.core.tables.releases import ComparisonRow
from app.core.tables.screenings import ScreeningRow
from app.core.tables.work import JobRow
from models.subject import InvalidField

DEFAULT_COUNT = 100
MAX_COUNT = 1000

# By the flag before and after. None is a refusal.
CHANGES: dict[tuple[bool | None, bool | None], str] = {
    (True, True): "still_flagged",
    (False, True): "newly_flagged",
    (None, True): "newly_flagged",
    (True, False): "no_longer_flagged",
    (False, False): "still_unflagged",
    (None, False): "newly_scored",
    (True, None): "newly_refused",
    (False, None): "newly_refused",
    (None, None): "still_refused",
}


def start(
    db: Session, caller: Caller, model_id: str, count: int = DEFAULT_COUNT, threshold: float | None = None
) -> Comparison:
    """Queue the latest scans for this model. It replaces the model's earlier comparison."""
    caller.require("admin")
    manifest = releases.manifest(db, model_id)
    if not 1 <= count <= MAX_COUNT:
        raise InvalidField("count", f"Give a number of scans from 1 to {MAX_COUNT}.")
    threshold = releases.threshold_for(db, model_id, threshold)
    database.lock(db, "comparisons")
    earlier = select(ComparisonRow.id).filter_by(model_id=model_id)
    # Jobs first: a worker locks its job and then the comparison.
    db.execute(delete(JobRow).where(JobRow.comparison_id.in_(earlier)))
    db.execute(delete(ComparisonRow).filter_by(model_id=model_id))
    recent = _recent(db, count)
    row = ComparisonRow(model_id=model_id, threshold=threshold, total=len(recent))
    db.add(row)
    db.flush()
    in_range = [id for id, age in recent if manifest.min_age <= age <= manifest.max_age]
    jobs.add(db, "compare", jobs.ADMIN_LANE, model_id, in_range, row.id)
    audit.record(db, caller, "compared", model_id, f"{len(recent)} scans, threshold {threshold:g}")
    return _describe(db, row)


def latest(db: Session, model_id: str) -> Comparison | None:
    release = releases.read(db, model_id)
    row = db.scalar(select(ComparisonRow).filter_by(model_id=release.id))
    return None if row is None else _describe(db, row)


def count_change(db: Session, job: JobRow, flagged: bool | None) -> None:
    before = db.scalar(select(ScreeningRow.flagged).filter_by(id=job.screening_id))
    row = db.get_one(ComparisonRow, job.comparison_id, with_for_update=True)
    change = CHANGES[before, flagged]
    row.counts = row.counts | {change: row.counts.get(change, 0) + 1}


def _recent(db: Session, count: int) -> list[tuple[str, float]]:
    """Return the id and age of the latest screenings, counting a rescored scan once."""
    later = aliased(ScreeningRow)
    rescored = exists().where(
        later.scan_id == ScreeningRow.scan_id, later.created_at > ScreeningRow.created_at
    )
    rows = db.execute(
        select(ScreeningRow.id, ScreeningRow.age_years)
        .where(ScreeningRow.status.in_(("scored", "refused")), ~rescored)
        .order_by(ScreeningRow.created_at.desc())
        .limit(count)
    )
    return [(id, age) for id, age in rows]


def _describe(db: Session, row: ComparisonRow) -> Comparison:
    running = exists().where(JobRow.comparison_id == row.id)
    # One statement, so that "done" never comes with the counts of a moment before.
    stored, is_running = db.execute(select(ComparisonRow.counts, running).filter_by(id=row.id)).one()
    counts = {change: stored.get(change, 0) for change in CHANGES.values()}
    return Comparison(
        model_id=row.model_id,
        threshold=row.threshold,
        status="running" if is_running else "done",
        created_at=row.created_at,
        total=row.total,
        skipped=0 if is_running else row.total - sum(counts.values()),
        **counts,
    )
