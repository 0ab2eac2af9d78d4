"""One screening, as every format in this package needs it."""

from typing import Literal

from facescreen.documents import Screening
from models.result import Finding, ModelManifest

Verdict = Literal["suggested", "accepted", "rejected"]


class Record(Screening):
    """A screening with the model that made it."""

    manifest: ModelManifest

    @classmethod
    def of(cls, screening: Screening, manifest: ModelManifest) -> "Record":
        return cls(**dict(screening), manifest=manifest)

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
