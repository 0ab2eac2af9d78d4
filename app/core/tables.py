"""The database's tables. A change here needs a migration; a test fails until it has one."""

from datetime import UTC, date, datetime
from typing import Annotated, Any, ClassVar
from uuid import uuid4

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Double, ForeignKey, Index, Integer, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from sqlalchemy.sql import text
from sqlalchemy.types import TypeDecorator

from app.core.access import Role
from app.core.documents import Status
from models.result import Reference, Sex, Units


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return str(uuid4())


class Instant(TypeDecorator[datetime]):
    """A time in UTC, also on SQLite, which stores no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


Id = Annotated[str, mapped_column(primary_key=True, default=new_id)]
# SQLite counts up only a column declared INTEGER, which has 64 bits there.
Serial = Annotated[int, mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)]
Created = Annotated[datetime, mapped_column(default=now)]
Document = dict[str, Any]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        datetime: Instant,
        Document: JSON(none_as_null=True),
        list[str]: JSON,
    }


class KeyRow(Base):
    __tablename__ = "api_keys"
    id: Mapped[Id]
    digest: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role] = mapped_column(Text)
    clinic: Mapped[str | None]
    label: Mapped[str | None]
    created_at: Mapped[Created]
    revoked_at: Mapped[datetime | None]


class AccountRow(Base):
    __tablename__ = "accounts"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]
    role: Mapped[Role] = mapped_column(Text)
    clinic: Mapped[str | None]
    created_at: Mapped[Created]
    disabled_at: Mapped[datetime | None]


class SessionRow(Base):
    __tablename__ = "sessions"
    digest: Mapped[str] = mapped_column(primary_key=True)
    account_id: Mapped[str] = mapped_column(ForeignKey("accounts.id"))
    expires_at: Mapped[datetime]


class SignInRow(Base):
    """An attempt to sign in that has not succeeded. The name is hashed: people type passwords there."""

    __tablename__ = "sign_in_attempts"
    id: Mapped[Serial]
    name_digest: Mapped[str] = mapped_column(index=True)
    address: Mapped[str] = mapped_column(index=True)
    at: Mapped[Created]


class ReleaseRow(Base):
    __tablename__ = "releases"
    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[Created]
    reason: Mapped[str | None]
    manifest: Mapped[Document | None]
    bundle: Mapped[bytes | None] = mapped_column(deferred=True)


class ActivationRow(Base):
    """The latest row names the active model, so one insert switches model and threshold together."""

    __tablename__ = "activations"
    id: Mapped[Serial]
    model_id: Mapped[str] = mapped_column(ForeignKey("releases.id"))
    threshold: Mapped[float]
    at: Mapped[Created]


class ScanRow(Base):
    """A scan as it was sent, compressed. Deleting it deletes everything derived from it."""

    __tablename__ = "scans"
    id: Mapped[Id]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
    extension: Mapped[str]
    packed: Mapped[bytes] = mapped_column(deferred=True)


class ScreeningRow(Base):
    __tablename__ = "screenings"
    id: Mapped[Id]
    clinic: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
    status: Mapped[Status] = mapped_column(Text)
    urgency: Mapped[int]
    flagged: Mapped[bool | None]
    scan_id: Mapped[str] = mapped_column(ForeignKey("scans.id", ondelete="CASCADE"), index=True)
    rescored_from: Mapped[str | None]
    patient_ref: Mapped[str | None]
    # The reference in folded case: the two databases fold scripts other than Latin differently.
    patient_key: Mapped[str | None]
    age_years: Mapped[float]
    sex: Mapped[Sex] = mapped_column(Text)
    units: Mapped[Units | None] = mapped_column(Text)
    capture_date: Mapped[date | None]
    model_id: Mapped[str] = mapped_column(ForeignKey("releases.id"))
    reference: Mapped[Reference] = mapped_column(Text)
    threshold: Mapped[float]
    software_version: Mapped[str]
    idempotency_key: Mapped[str | None]
    fingerprint: Mapped[str | None]
    finished_at: Mapped[datetime | None]
    reviewed_at: Mapped[datetime | None]
    files: Mapped[list[str]] = mapped_column(default=list)
    refusal: Mapped[Document | None]
    failure: Mapped[Document | None]
    result: Mapped[Document | None]
    landmarks: Mapped[bytes | None] = mapped_column(deferred=True)

    __table_args__ = (
        Index(None, "clinic", "idempotency_key", unique=True),
        Index(None, "clinic", "created_at", "id"),
        Index(None, "clinic", "urgency", "created_at", "id"),
        Index(None, "clinic", "status", "created_at", "id"),
        Index(None, "clinic", "patient_key", "created_at", "id"),
        # One for each view of the worklist, whose few rows may lie anywhere among the rest.
        Index(None, "clinic", "status", "urgency", "created_at", "id"),
        Index(None, "clinic", "flagged", "urgency", "created_at", "id"),
        Index(
            "ix_screenings_unreviewed", "clinic", "urgency", "created_at", "id",
            postgresql_where=text("reviewed_at IS NULL"), sqlite_where=text("reviewed_at IS NULL"),
        ),
    )  # fmt: skip


class FileRow(Base):
    __tablename__ = "files"
    screening_id: Mapped[str] = mapped_column(
        ForeignKey("screenings.id", ondelete="CASCADE"), primary_key=True
    )
    name: Mapped[str] = mapped_column(primary_key=True)
    packed: Mapped[bytes]


class ReviewRow(Base):
    """A later review stands, and the earlier ones are kept."""

    __tablename__ = "reviews"
    id: Mapped[Serial]
    screening_id: Mapped[str] = mapped_column(ForeignKey("screenings.id", ondelete="CASCADE"), index=True)
    review: Mapped[Document]


class ComparisonRow(Base):
    __tablename__ = "comparisons"
    id: Mapped[Id]
    model_id: Mapped[str] = mapped_column(ForeignKey("releases.id"))
    threshold: Mapped[float]
    created_at: Mapped[Created]
    total: Mapped[int]
    counts: Mapped[Document] = mapped_column(default=dict)


class JobRow(Base):
    """Work that has not ended. A row goes when its work is stored, so the table stays small."""

    __tablename__ = "jobs"
    id: Mapped[Id]
    kind: Mapped[str]
    lane: Mapped[str] = mapped_column(index=True)
    turn: Mapped[int] = mapped_column(BigInteger, index=True)
    created_at: Mapped[Created]
    model_id: Mapped[str] = mapped_column(ForeignKey("releases.id"))
    screening_id: Mapped[str | None] = mapped_column(
        ForeignKey("screenings.id", ondelete="CASCADE"), index=True
    )
    comparison_id: Mapped[str | None] = mapped_column(ForeignKey("comparisons.id", ondelete="CASCADE"))
    request_id: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    token: Mapped[str | None]
    worker: Mapped[str | None]
    pid: Mapped[int | None]
    claimed_at: Mapped[datetime | None]
    lease_until: Mapped[datetime | None]


class WorkerRow(Base):
    """A worker process's latest sign of life."""

    __tablename__ = "workers"
    name: Mapped[str] = mapped_column(primary_key=True)
    pid: Mapped[int] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
    # The active model, if this process has failed to load it.
    unusable_model_id: Mapped[str | None]


class WebhookRow(Base):
    __tablename__ = "webhooks"
    id: Mapped[Id]
    clinic: Mapped[str]
    url: Mapped[str]
    secret: Mapped[str]
    created_at: Mapped[Created]


class DeliveryRow(Base):
    """A webhook message that has not been accepted yet."""

    __tablename__ = "deliveries"
    id: Mapped[Id]
    webhook_id: Mapped[str] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"), index=True)
    screening_id: Mapped[str] = mapped_column(ForeignKey("screenings.id", ondelete="CASCADE"), index=True)
    status: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime] = mapped_column(default=now, index=True)


class AuditRow(Base):
    """Has no foreign key, so that it outlives its subject. Triggers refuse updates and deletes."""

    __tablename__ = "audit_events"
    id: Mapped[Serial]
    at: Mapped[Created]
    actor: Mapped[str] = mapped_column(index=True)
    clinic: Mapped[str | None]
    action: Mapped[str]
    subject: Mapped[str | None] = mapped_column(index=True)
    detail: Mapped[str | None]
    request_id: Mapped[str | None]


class TallyRow(Base):
    """A running total for the metrics, so that no scrape counts the screenings."""

    __tablename__ = "tallies"
    name: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[float]
