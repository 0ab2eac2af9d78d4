"""Whether a caller who was let in is still welcome. An upload or a wait may outlast a revocation."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.access import Caller, Revoked
from app.core.tables.access import KeyRow, SessionRow


def confirm(db: Session, caller: Caller) -> None:
    """Raise if the caller's key or session has been ended. A later revocation waits for this transaction."""
    if caller.key_id:
        key = select(KeyRow.id).filter_by(id=caller.key_id, revoked_at=None)
        if db.scalar(key.with_for_update(read=True)) is None:
            raise Revoked("This key has been revoked.")
    if caller.session_digest:
        session = select(SessionRow.digest).filter_by(digest=caller.session_digest)
        if db.scalar(session.with_for_update(read=True)) is None:
            raise Revoked("Your sign-in has ended. Sign in again.")
