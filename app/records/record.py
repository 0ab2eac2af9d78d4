"""One screening, as every format in this package needs it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from models.result import Finding, ModelManifest, Refusal, Result, Sex

Decision = Literal["refer", "no_referral", "rescan"]
Verdict = Literal["suggested", "accepted", "rejected"]


@dataclass(frozen=True)
class Review:
    """A clinician's decision. `accepted` and `rejected` hold the ids of suggested terms."""

    decision: Decision
    reviewer: str
    reviewed_at: datetime
    note: str = ""
    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    """A screening with the model that made it. Times carry their zone."""

    id: str
    created_at: datetime
    status: str
    age_years: float
    sex: Sex
    manifest: ModelManifest
    software_version: str
    result: Result | None = None
    refusal: Refusal | None = None
    patient_ref: str | None = None
    clinic: str | None = None
    review: Review | None = None

    @property
    def simulated(self) -> bool:
        return self.manifest.reference == "simulated"

    def verdict(self, finding: Finding) -> Verdict:
        """Return what the clinician made of a suggested term."""
        if self.review and finding.id in self.review.accepted:
            return "accepted"
        if self.review and finding.id in self.review.rejected:
            return "rejected"
        return "suggested"

    def findings(self, *verdicts: Verdict) -> list[Finding]:
        """Return the suggested terms that have one of these verdicts."""
        suggested = self.result.findings if self.result else []
        return [finding for finding in suggested if self.verdict(finding) in verdicts]
