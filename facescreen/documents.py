"""The document of a screening: the same over HTTP, in the client and in `result.json`."""

import hashlib
import math
from datetime import date, datetime
from typing import Literal

from pydantic import Field

from facescreen.results import Geometry, ModelRef, Plain, Refusal, Result, Sex, Units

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
    rejected: list[str] = Field(description="Those that she rejected, which does not make them absent.")
    present: list[str] = Field(default=[], description="The ids of any terms that she recorded as present.")
    absent: list[str] = Field(default=[], description="Those that she looked for, and recorded as absent.")
    labels: dict[str, str] = Field(default={}, description="The label of each present or absent term.")
    reviewer: str
    reviewed_at: datetime


class PastReview(Review):
    screening_id: str = Field(description="The screening that it was made on.")


class Screening(Plain):
    id: str
    status: Status
    refusal: Refusal | None = None
    failure: Failure | None = None
    result: Result | None = None
    geometry: Geometry | None = Field(default=None, description="Whenever the face was registered.")
    patient_ref: str | None = None
    clinic: str | None = None
    age: float = Field(description="In decimal years, on the day of capture.")
    sex: Sex
    group: str | None = Field(default=None, description="As sent. `result.group` is the one that was used.")
    units: Units | None = Field(default=None, description="The units sent with the scan, if any.")
    mirrored: bool = Field(default=False, description="Whether the export was stated to be left-handed.")
    leave_out: list[str] = Field(default=[], description="The regions that were stated not to be skin.")
    landmarks_given: bool = Field(default=False, description="Whether landmarks were sent or placed.")
    painted: bool = Field(default=False, description="Whether an area was painted as real or as not skin.")
    capture_date: date | None = None
    model: ModelRef
    threshold: float
    software_version: str
    created_at: datetime
    received_at: datetime | None = Field(default=None, description="When the scan first reached the service.")
    finished_at: datetime | None = None
    rescored_from: str | None = Field(default=None, description="The screening that this one repeats.")
    superseded_by: str | None = Field(default=None, description="The screening that replaced this one.")
    flag_removed: bool = Field(default=False, description="It has ended with no flag, and replaced a flag.")
    review: Review | None = Field(default=None, description="The latest review.")
    amended_at: datetime | None = Field(default=None, description="When it last changed after being final.")
    files: list[str] = Field(default=[], description="The names of the stored meshes and pictures.")

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def registered(self) -> bool:
        return self.geometry is not None

    @property
    def clinical_date(self) -> date:
        """The day of capture or, where that is not known, the day on which the scan arrived."""
        return self.capture_date or (self.received_at or self.created_at).date()

    @property
    def etag(self) -> str:
        """The HTTP entity tag, which changes when the screening ends, is reviewed or is replaced."""
        reviewed_at = self.review and self.review.reviewed_at.timestamp()
        return _entity_tag(self.id, self.status, self.superseded_by, reviewed_at)

    def summary(self) -> str:
        """Return a few lines for a terminal."""
        lines = [f"Screening {self.id}: {self.status}"]
        if self.superseded_by:
            lines.append(f"Superseded by screening {self.superseded_by}. Do not act on this one.")
        if notice := self.refusal or self.failure:
            lines.append(f"{notice.code}: {notice.message}")
        if self.result:
            lines += _result_lines(self.result)
        caution = ", not for clinical decisions" if self.model.reference == "simulated" else ""
        return "\n".join([*lines, f"Model {self.model.id}: {self.model.reference} reference{caution}."])


class Erasure(Plain):
    """What goes with a scan. Its files, and any change between it and another visit, go too."""

    screenings: list[Screening] = Field(description="Oldest first. The last is the current one.")
    reviews: list[PastReview] = Field(description="Newest first.")

    @property
    def etag(self) -> str:
        """The HTTP entity tag, which changes when the scan gains a screening or a review."""
        return _entity_tag([each.id for each in self.screenings], len(self.reviews))


def _entity_tag(*state: object) -> str:
    return f'"{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}"'


def _result_lines(result: Result) -> list[str]:
    outlier = result.outlier
    # Rounded down, so that a face just under the threshold never reads as on it.
    percentile = min(math.floor(10 * outlier.percentile), 999) / 10
    figures = f"score {outlier.score:.1f}, percentile {percentile:.1f}, threshold {outlier.threshold:g}"
    if outlier.flagged:
        lines = [f"Flagged: {figures}. This is not a diagnosis."]
        lines += [f"{region.direction}." for region in result.regions[:2]]
    else:
        verdict = "Possible sign, though not flagged" if result.quality.possible_sign else "Not flagged"
        lines = [f"{verdict}: {figures}. A low score excludes nothing."]
    return lines + [advice.message for advice in result.quality.advice]
