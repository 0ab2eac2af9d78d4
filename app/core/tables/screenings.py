"""Scans, and everything derived from them."""

from datetime import date, datetime

from sqlalchemy import ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column
from sqlalchemy.sql import text

from app.core.tables.base import Base, Document, Id, Serial, now
from facescreen.documents import Status
from models.result import Reference, Sex, Units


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
