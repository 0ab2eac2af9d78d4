"""API keys. Only a hash is stored, so a key is shown once."""

import secrets
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core import audit
from app.core.access import Caller, Role, clinic_for, digest
from app.core.errors import NotFound
from app.core.tables.access import KeyRow
from app.core.tables.base import now
from app.core.text import one_line
from models.result import Plain

# A fixed prefix lets secret scanners recognise a leaked key.
PREFIX = "fsk_"


class Key(Plain):
    id: str
    role: Role
    clinic: str | None
    label: str | None
    created_at: datetime
    revoked_at: datetime | None


def create(
    db: Session, caller: Caller, role: Role, clinic: str | None = None, label: str | None = None
) -> tuple[Key, str]:
    """Return the new key's description and the key itself."""
    caller.require("admin")
    secret = PREFIX + secrets.token_urlsafe(32)
    row = KeyRow(
        digest=digest(secret), role=role, clinic=clinic_for(role, clinic), label=one_line("label", label)
    )
    db.add(row)
    db.flush()
    audit.record(db, caller, "key_created", row.id, f"{role} {row.clinic or ''}".strip())
    return _describe(row), secret


def listing(db: Session) -> list[Key]:
    return [_describe(row) for row in db.scalars(select(KeyRow).order_by(KeyRow.created_at))]


def revoke(db: Session, caller: Caller, key_id: str) -> None:
    caller.require("admin")
    row = db.get(KeyRow, key_id) if key_id.isprintable() else None
    if row is None:
        raise NotFound("There is no key with this id.")
    if row.revoked_at is None:
        row.revoked_at = now()
        audit.record(db, caller, "key_revoked", row.id)


def id_of(db: Session, secret: str) -> str | None:
    return db.scalar(select(KeyRow.id).filter_by(digest=digest(secret)))


def caller_for(db: Session, secret: str) -> Caller | None:
    row = db.scalar(select(KeyRow).filter_by(digest=digest(secret), revoked_at=None))
    if row is None:
        return None
    return Caller(row.label or f"key {row.id[:8]}", row.role, row.clinic, f"key:{row.id}", key_id=row.id)


def _describe(row: KeyRow) -> Key:
    return Key.model_validate(row, from_attributes=True)
