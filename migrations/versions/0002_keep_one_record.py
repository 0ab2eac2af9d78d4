"""Give each scan one current screening, and keep registrations and the changes between visits."""

from datetime import datetime
from itertools import groupby, pairwise
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.types import TypeEngine

revision = "0002"
down_revision = "0001"

TEXT = sa.Text()
TIME = sa.DateTime(timezone=True)
SUPERSEDED, FLAG_REMOVED = -10, 35

SCREENINGS = sa.table(
    "screenings",
    *(sa.column(name) for name in ("id", "scan_id", "rescored_from", "superseded_by", "urgency")),
    *(sa.column(name, sa.Boolean()) for name in ("flagged", "replaces_flag")),
    *(sa.column(name, TIME) for name in ("created_at", "reviewed_at", "amended_at")),
)
REVIEWS = sa.table("reviews", sa.column("id"), sa.column("screening_id"), sa.column("review", sa.JSON()))


def upgrade() -> None:
    _widen_screenings()
    _create_tables()
    _retire_rescored()
    _date_amendments()


def _widen_screenings() -> None:
    optional: dict[str, TypeEngine[Any]] = {
        "superseded_by": TEXT, "group": TEXT, "amended_at": TIME,
        "geometry": sa.JSON(), "leave_out": sa.JSON(), "points": sa.JSON(), "strokes": sa.LargeBinary(),
    }  # fmt: skip
    for name, kind in optional.items():
        op.add_column("screenings", sa.Column(name, kind))
    for name in ("replaces_flag", "age_from_dates", "mirrored"):
        op.add_column("screenings", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))


def _create_tables() -> None:
    op.create_table(
        "scan_parts",
        _link("scan_id", "scans"),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("scan_id", "number"),
    )
    op.create_table(
        "registrations",
        _link("screening_id", "screenings"),
        *(sa.Column(name, TEXT, nullable=False) for name in ("model_id", "hints_digest")),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("screening_id", "model_id"),
    )
    op.create_table(
        "changes",
        sa.Column("id", TEXT, primary_key=True),
        *(_link(name, "screenings") for name in ("before_id", "after_id")),
        *(sa.Column(name, TEXT, nullable=False) for name in ("model_id", "status")),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("finished_at", TIME),
        sa.Column("change", sa.JSON()),
        sa.Column("message", TEXT),
        sa.Column("files", sa.JSON(), nullable=False),
    )
    op.create_index(None, "changes", ["before_id"])
    op.create_index(None, "changes", ["after_id", "before_id", "model_id"], unique=True)
    op.create_table(
        "change_files",
        _link("change_id", "changes"),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("change_id", "name"),
    )
    # SQLite copies the table to do this, which is safe because nothing refers to a job.
    with op.batch_alter_table("jobs") as jobs:
        jobs.add_column(sa.Column("change_id", TEXT))
        jobs.create_foreign_key("fk_jobs_change_id", "changes", ["change_id"], ["id"], ondelete="CASCADE")
    if op.get_bind().dialect.name == "postgresql":
        # These are compressed already, so Postgres need not try.
        for table in ("scan_parts", "registrations", "change_files"):
            op.execute(f"ALTER TABLE {table} ALTER COLUMN packed SET STORAGE EXTERNAL")


def _retire_rescored() -> None:
    """Put each scan's screenings in one line, by time: one result could be rescored twice."""
    column = SCREENINGS.c
    rescored = sa.select(column.scan_id).where(column.rescored_from.is_not(None))
    rows = op.get_bind().execute(
        sa.select(SCREENINGS)
        .where(column.scan_id.in_(rescored))
        .order_by(column.scan_id, column.rescored_from.is_not(None), column.created_at, column.id)
    )
    for _, chain in groupby(rows.all(), lambda row: row.scan_id):
        replaces_flag = False
        for old, new in pairwise(chain):
            replaces_flag = bool(old.flagged) or (replaces_flag and old.reviewed_at is None)
            _update(old.id, superseded_by=new.id, urgency=SUPERSEDED)
            _update(new.id, replaces_flag=replaces_flag)
        if new.reviewed_at is None and replaces_flag:
            _update(new.id, urgency=max(new.urgency, FLAG_REMOVED))


def _date_amendments() -> None:
    column = REVIEWS.c
    repeated = sa.select(column.screening_id).group_by(column.screening_id).having(sa.func.count() > 1)
    query = sa.select(REVIEWS).where(column.screening_id.in_(repeated))
    rows = op.get_bind().execute(query.order_by(column.screening_id, column.id))
    for screening_id, group in groupby(rows.all(), lambda row: row.screening_id):
        *earlier, latest = (row.review for row in group)
        if any(review["decision"] != "rescan" for review in earlier):
            _update(screening_id, amended_at=datetime.fromisoformat(latest["reviewed_at"]))


def _update(screening_id: str, **values: Any) -> None:
    op.execute(sa.update(SCREENINGS).where(SCREENINGS.c.id == screening_id).values(values))


def _link(name: str, table: str) -> sa.Column[str]:
    return sa.Column(name, TEXT, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)
