"""The service's replies, as the client types them. Fields that a newer service adds are kept."""

import math
from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["queued", "running", "scored", "refused", "failed"]
Decision = Literal["refer", "no_referral", "rescan"]


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class Notice(Document):
    """A refusal, a failure or a piece of advice: a stable code, and what to do."""

    code: str
    message: str


class Score(Document):
    score: float
    percentile: float


class Outlier(Score):
    threshold: float
    flagged: bool


class Region(Document):
    name: str
    share: float
    offset_mm: float
    direction: str


class Measurement(Document):
    id: str
    name: str
    unit: str
    value: float
    expected: float
    sd: float
    z: float


class Finding(Document):
    id: str
    label: str
    evidence: str
    measurements: list[str]


class Quality(Document):
    coverage: float
    residual_mm: float
    units: str
    not_assessed: list[str]
    expression: str | None
    advice: list[Notice]


class ModelRef(Document):
    id: str
    reference: Literal["simulated", "cohort"]


class Result(Document):
    outlier: Outlier
    scorers: dict[str, Score]
    regions: list[Region]
    landmarks: dict[str, tuple[float, float, float]]
    measurements: list[Measurement]
    findings: list[Finding]
    quality: Quality
    model: ModelRef
    timings_ms: dict[str, float]


class Review(Document):
    decision: Decision
    note: str
    accepted: list[str]
    rejected: list[str]
    reviewer: str
    reviewed_at: datetime


class Screening(Document):
    id: str
    status: Status
    refusal: Notice | None
    failure: Notice | None
    result: Result | None
    patient_ref: str | None
    clinic: str | None
    age: float
    sex: str
    units: str | None
    capture_date: date | None
    model: ModelRef
    threshold: float
    software_version: str
    created_at: datetime
    finished_at: datetime | None
    rescored_from: str | None
    review: Review | None
    files: list[str]

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")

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
