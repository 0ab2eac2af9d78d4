"""The accounts that people sign in to the site with."""

import secrets
from datetime import datetime

from argon2 import PasswordHasher
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.core import audit, database
from app.core.access import Caller, Role, clinic_for, digest
from app.core.errors import Conflict, NotFound
from app.core.tables.access import AccountRow, SessionRow, SignInRow
from app.core.tables.base import now
from app.core.text import one_line
from models.result import Plain
from models.subject import InvalidField

MIN_PASSWORD_CHARACTERS = 12
MAX_PASSWORD_CHARACTERS = 200

hasher = PasswordHasher()


class Account(Plain):
    id: str
    name: str
    role: Role
    clinic: str | None
    created_at: datetime
    disabled_at: datetime | None


def create(
    db: Session, caller: Caller, name: str, role: Role, clinic: str | None = None, password: str | None = None
) -> tuple[Account, str]:
    """Return the new account and its password, which is generated unless one is given."""
    caller.require("admin")
    if role == "clinic":
        raise InvalidField("role", "An account's role is clinician or admin. Clinic systems use keys.")
    name = folded(name)
    if not name:
        raise InvalidField("name", "No name was given. Give the name to sign in with.")
    database.lock(db, "accounts")
    if db.scalar(select(AccountRow.id).filter_by(name=name)):
        raise Conflict(f"There is already an account named {name}.")
    row = AccountRow(name=name, role=role, clinic=clinic_for(role, clinic))
    password = _set_password(row, password)
    db.add(row)
    db.flush()
    audit.record(db, caller, "account_created", row.id, f"{name}: {role} {row.clinic or ''}".strip())
    return _describe(row), password


def listing(db: Session) -> list[Account]:
    return [_describe(row) for row in db.scalars(select(AccountRow).order_by(AccountRow.name))]


def reset_password(
    db: Session, caller: Caller, account: str, password: str | None = None
) -> tuple[Account, str]:
    """Give an account a new password and end its sessions. A disabled or throttled one works again."""
    caller.require("admin")
    row = _find(db, account)
    password = _set_password(row, password)
    row.disabled_at = None
    db.execute(delete(SessionRow).filter_by(account_id=row.id))
    db.execute(delete(SignInRow).filter_by(name_digest=digest(row.name)))
    audit.record(db, caller, "password_reset", row.id)
    return _describe(row), password


def disable(db: Session, caller: Caller, account: str) -> None:
    caller.require("admin")
    row = _find(db, account)
    row.disabled_at = row.disabled_at or now()
    db.execute(delete(SessionRow).filter_by(account_id=row.id))
    audit.record(db, caller, "account_disabled", row.id)


def folded(name: str) -> str:
    """Return a name as it is stored. A tablet capitalises the first letter, so case cannot matter."""
    return (one_line("name", name) or "").casefold()


def _find(db: Session, account: str) -> AccountRow:
    """Find an account by its id or its name."""
    name = folded(account)
    row = db.get(AccountRow, name) or db.scalar(select(AccountRow).filter_by(name=name))
    if row is None:
        raise NotFound("There is no account with this id or name.")
    return row


def _set_password(row: AccountRow, password: str | None) -> str:
    if password is None:
        password = "-".join(secrets.token_hex(3) for _ in range(4))
    if not (MIN_PASSWORD_CHARACTERS <= len(password) <= MAX_PASSWORD_CHARACTERS and password.isprintable()):
        limits = f"{MIN_PASSWORD_CHARACTERS} to {MAX_PASSWORD_CHARACTERS}"
        raise InvalidField("password", f"Give a password of {limits} printable characters.")
    row.password_hash = hasher.hash(password)
    return password


def _describe(row: AccountRow) -> Account:
    return Account.model_validate(row, from_attributes=True)
