"""The append-only trail of who did what. It holds ids, and nothing about a patient or a result."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from app.core import logs
from app.core.access import Caller
from app.core.tables.access import AuditRow
from app.core.text import one_line
from models.result import Plain

Action = Literal[
    "submitted", "rescored", "read", "listed", "exported", "downloaded", "reviewed", "erased",
    "reference_corrected",
    "uploaded", "compared", "activated",
    "key_created", "key_revoked", "account_created", "account_disabled", "password_reset",
    "signed_in", "sign_in_failed", "webhook_created", "webhook_removed",
]  # fmt: skip


class AuditEvent(Plain):
    id: int
    at: datetime
    actor: str = Field(description="`key:ID`, `account:NAME`, `command-line` or `system`.")
    clinic: str | None = Field(description="The actor's clinic.")
    action: Action
    subject: str | None = Field(description="The id of the screening, model, key, account or webhook.")
    detail: str | None
    request_id: str | None


class AuditPage(Plain):
    items: list[AuditEvent]
    next_cursor: int | None


class Query(Plain):
    model_config = ConfigDict(extra="forbid")

    actor: str | None = None
    action: Action | None = None
    subject: str | None = None
    cursor: int | None = Field(default=None, ge=0, le=2**53)
    limit: int = Field(default=100, ge=1, le=1000)


def record(
    db: Session, caller: Caller, action: Action, subject: str | None, detail: str | None = None
) -> None:
    record_each(db, caller, action, [subject], detail)


def record_each(
    db: Session, caller: Caller, action: Action, subjects: Sequence[str | None], detail: str | None = None
) -> None:
    event = {
        "actor": caller.actor,
        "clinic": caller.clinic,
        "action": action,
        "detail": detail,
        "request_id": logs.request_id(),
    }
    if subjects:
        db.execute(insert(AuditRow), [event | {"subject": subject} for subject in subjects])


def page(db: Session, caller: Caller, query: Query) -> AuditPage:
    """Return events, newest first."""
    caller.require("admin")
    wanted = {name: one_line(name, getattr(query, name)) for name in ("actor", "action", "subject")}
    events = select(AuditRow).filter_by(**{name: value for name, value in wanted.items() if value})
    if query.cursor is not None:
        events = events.where(AuditRow.id < query.cursor)
    rows = db.scalars(events.order_by(AuditRow.id.desc()).limit(query.limit + 1)).all()
    return AuditPage(
        items=[AuditEvent.model_validate(row, from_attributes=True) for row in rows[: query.limit]],
        next_cursor=rows[query.limit - 1].id if len(rows) > query.limit else None,
    )
