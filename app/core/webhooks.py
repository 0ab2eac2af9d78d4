"""The addresses that an admin has registered for a clinic, and the messages owed to them."""

import base64
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import Field, HttpUrl
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.core import audit
from app.core.access import Caller, clinic_for
from app.core.errors import NotFound
from app.core.tables.base import now
from app.core.tables.screenings import ScreeningRow
from app.core.tables.work import DeliveryRow, WebhookRow
from models.result import Plain

# The wait after each failed attempt: quick at first, and about three days in all, to span a weekend.
RETRY_DELAYS_S = (5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
# How long a message is left to the worker that took it. Longer than any attempt lasts.
SENDING_S = 30


class Webhook(Plain):
    id: str
    clinic: str
    url: str
    created_at: datetime
    pending: int = Field(description="How many messages the address has not accepted yet.")


@dataclass(frozen=True)
class Delivery:
    id: str
    webhook_id: str
    url: str
    secret: str
    screening_id: str
    status: str


def register(db: Session, caller: Caller, clinic: str | None, url: HttpUrl) -> tuple[Webhook, str]:
    """Return the new webhook and the secret that signs its messages."""
    caller.require("admin")
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    row = WebhookRow(clinic=clinic_for("clinic", clinic), url=str(url), secret=secret)
    db.add(row)
    db.flush()
    audit.record(db, caller, "webhook_created", row.id, f"{row.clinic}: {url.host}")
    return _describe(db, row), secret


def listing(db: Session) -> list[Webhook]:
    return [_describe(db, row) for row in db.scalars(select(WebhookRow).order_by(WebhookRow.created_at))]


def remove(db: Session, caller: Caller, webhook_id: str) -> None:
    caller.require("admin")
    row = db.get(WebhookRow, webhook_id) if webhook_id.isprintable() else None
    if row is None:
        raise NotFound("There is no webhook with this id.")
    db.delete(row)
    audit.record(db, caller, "webhook_removed", row.id)


def announce(db: Session, screening: ScreeningRow) -> None:
    """Owe a message to each of the clinic's addresses, in the transaction that ends the screening."""
    addresses = select(WebhookRow.id).filter_by(clinic=screening.clinic).with_for_update(read=True)
    for webhook_id in db.scalars(addresses).all():
        db.add(DeliveryRow(webhook_id=webhook_id, screening_id=screening.id, status=screening.status))


def due_webhooks(db: Session) -> list[str]:
    return list(db.scalars(select(DeliveryRow.webhook_id).where(DeliveryRow.due_at <= now()).distinct()))


def take_due(db: Session, webhook_id: str) -> Delivery | None:
    due = select(DeliveryRow).where(DeliveryRow.webhook_id == webhook_id, DeliveryRow.due_at <= now())
    row = db.scalar(due.order_by(DeliveryRow.due_at).limit(1).with_for_update(skip_locked=True))
    if row is None:
        return None
    row.due_at = now() + timedelta(seconds=SENDING_S)
    webhook = db.get_one(WebhookRow, webhook_id)
    return Delivery(row.id, webhook_id, webhook.url, webhook.secret, row.screening_id, row.status)


def delivered(db: Session, delivery: Delivery) -> None:
    db.execute(delete(DeliveryRow).filter_by(id=delivery.id))


def postpone(db: Session, delivery: Delivery) -> bool:
    """Count a failed attempt, and return whether there will be another."""
    row = db.get(DeliveryRow, delivery.id, with_for_update=True)
    if row is None or row.attempts >= len(RETRY_DELAYS_S):
        delivered(db, delivery)
        return False
    row.due_at = now() + timedelta(seconds=RETRY_DELAYS_S[row.attempts])
    row.attempts += 1
    return True


def count_pending(db: Session, **where: str) -> int:
    return db.execute(select(func.count()).select_from(DeliveryRow).filter_by(**where)).scalar_one()


def _describe(db: Session, row: WebhookRow) -> Webhook:
    pending = count_pending(db, webhook_id=row.id)
    return Webhook(id=row.id, clinic=row.clinic, url=row.url, created_at=row.created_at, pending=pending)
