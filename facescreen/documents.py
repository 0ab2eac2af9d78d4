"""The document of a screening: the same over HTTP, in the client and in `result.json`."""

import math
from datetime import date, datetime
from typing import Literal

from pydantic import Field

from facescreen.results import ModelRef, Plain, Refusal, Result, Sex, Units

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

    def summary(self) -> str:
        """Return a few lines for a terminal."""
        lines = [f"Screening {self.id}: {self.status}"]
        if notice := self.refusal or self.failure:
            lines.append(f"{notice.code}: {notice.message}")
        if self.result:
            lines += _result_lines(self.result)
        caution = ", not for clinical decisions" if self.model.reference == "simulated" else ""
        return "\n".join([*lines, f"Model {self.model.id}: {self.model.reference} reference{caution}."])


def _result_lines(result: Result) -> list[str]:
    outlier = result.outlier
    # Rounded down, so that a face just under the threshold never reads as on it.
    percentile = min(math.floor(10 * outlier.percentile), 999) / 10
    figures = f"score {outlier.score:.1f}, percentile {percentile:.1f}, threshold {outlier.threshold:g}"
    if outlier.flagged:
        lines = [f"Flagged: {figures}. This is not a diagnosis."]
        lines += [f"{region.direction}." for region in result.regions[:2]]
    else:
        lines = [f"Not flagged: {figures}. A low score excludes nothing."]
    return lines + [advice.message for advice in result.quality.advice]
