"""What the service says of screenings and models, over HTTP and in `result.json` alike."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from app.records import record
from models.result import ModelManifest, ModelRef, Plain, Refusal, Result, Sex, Units

Status = Literal["queued", "running", "scored", "refused", "failed"]
Decision = Literal["refer", "no_referral", "rescan"]

UNFINISHED: tuple[Status, ...] = ("queued", "running")


class Failure(Plain):
    """Why the service gave up on a scan. It says nothing about the face."""

    code: str
    message: str


class Review(Plain):
    decision: Decision
    note: str
    accepted: list[str] = Field(description="The ids of the suggested terms that the clinician accepted.")
    rejected: list[str]
    reviewer: str
    reviewed_at: datetime


class Screening(Plain):
    id: str
    status: Status
    refusal: Refusal | None = None
    failure: Failure | None = None
    result: Result | None = None
    patient_ref: str | None = None
    clinic: str | None = None
    age: float = Field(description="In decimal years, on the day of capture.")
    sex: Sex
    units: Units | None = Field(default=None, description="The units sent with the scan, if any.")
    capture_date: date | None = None
    model: ModelRef
    threshold: float
    software_version: str
    created_at: datetime
    finished_at: datetime | None = None
    rescored_from: str | None = Field(default=None, description="The screening that this one repeats.")
    review: Review | None = Field(default=None, description="The latest review.")
    files: list[str] = Field(default=[], description="The names of the stored meshes and pictures.")

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    def record(self, manifest: ModelManifest) -> record.Record:
        """Return what the PDF, FHIR, Phenopacket and CSV are made from."""
        review = self.review
        return record.Record(
            id=self.id,
            created_at=self.created_at,
            status=self.status,
            age_years=self.age,
            sex=self.sex,
            manifest=manifest,
            software_version=self.software_version,
            result=self.result,
            refusal=self.refusal,
            patient_ref=self.patient_ref,
            clinic=self.clinic,
            review=None if review is None else _recorded(review),
        )


def _recorded(review: Review) -> record.Review:
    return record.Review(
        decision=review.decision,
        reviewer=review.reviewer,
        reviewed_at=review.reviewed_at,
        note=review.note,
        accepted=tuple(review.accepted),
        rejected=tuple(review.rejected),
    )


class Page(Plain):
    items: list[Screening]
    next_cursor: str | None = Field(description="Send it as `cursor` for the next page. Null on the last.")


class Release(Plain):
    """A model that the service holds."""

    id: str
    status: Literal["checking", "ready", "rejected", "active"]
    reason: str | None = Field(description="Why it was rejected.")
    manifest: ModelManifest | None = Field(description="Present once the bundle has passed its checks.")
    threshold: float | None = Field(description="The threshold of its latest activation.")
    created_at: datetime
    activated_at: datetime | None


class Comparison(Plain):
    """How recent screenings would change under another model or threshold, as counts."""

    model_id: str
    threshold: float
    status: Literal["running", "done"]
    created_at: datetime
    total: int
    still_flagged: int
    newly_flagged: int
    no_longer_flagged: int
    still_unflagged: int
    newly_refused: int
    newly_scored: int = Field(description="Refused before; scored now, and not flagged.")
    still_refused: int
    skipped: int = Field(description="Outside the model's ages, erased meanwhile, or failed.")
