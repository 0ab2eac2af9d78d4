"""The plain types that a screening produces. Free of numerics, so that the API can use them."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Sex = Literal["female", "male", "unknown"]
Units = Literal["mm", "cm", "m", "in"]
Reference = Literal["simulated", "cohort"]

MM_PER_UNIT: dict[Units, float] = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
DEFAULT_THRESHOLD = 95.0
MAX_SCAN_BYTES = 256 * 2**20


class Plain(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Refusal(Plain):
    """Why a scan has no score: a stable code, and advice that a clinic can act on."""

    code: str
    message: str


class Refused(Exception):
    """Raised anywhere in the pipeline to end a screening with a refusal."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.refusal = Refusal(code=code, message=message)

    def __str__(self) -> str:
        return self.refusal.message


class Score(Plain):
    score: float = Field(description="In standard deviations of controls of this age and sex.")
    percentile: float = Field(description="The rank among held-out controls, from 0 to 100.")


class Outlier(Score):
    threshold: float = Field(description="The percentile from which a face is flagged.")
    flagged: bool


class Region(Plain):
    name: str
    share: float = Field(description="This region's part of the score, from 0 to 1.")
    offset_mm: float = Field(description="Positive where it stands further out than in the expected face.")
    direction: str = Field(description="The difference in plain words.")


class Measurement(Plain):
    id: str = Field(description="Farkas landmarks joined by hyphens, such as `en_r-en_l`.")
    name: str
    unit: Literal["mm", "deg"]
    value: float
    expected: float
    sd: float
    z: float


class Finding(Plain):
    """A suggested Human Phenotype Ontology term."""

    id: str
    label: str
    evidence: str
    measurements: list[str] = Field(description="The ids of the measurements behind it.")


class Advice(Plain):
    code: str
    message: str


class Quality(Plain):
    coverage: float = Field(description="The part of the template that was assessed, from 0 to 1.")
    residual_mm: float = Field(description="Root mean square distance from the fit to the scan.")
    units: Units
    not_assessed: list[str] = Field(default=[], description="Regions that were partly or wholly left out.")
    expression: str | None = Field(default=None, description="A strong expression, if one was seen.")
    advice: list[Advice] = []


class ModelRef(Plain):
    id: str
    reference: Reference


class Result(Plain):
    outlier: Outlier
    scorers: dict[str, Score]
    regions: list[Region] = Field(description="Most unusual first.")
    landmarks: dict[str, tuple[float, float, float]] = Field(description="In the scan's own frame and units.")
    measurements: list[Measurement]
    findings: list[Finding]
    quality: Quality
    model: ModelRef
    timings_ms: dict[str, float]


class GrowthCurve(Plain):
    """One measurement's mean and SD in the reference population, for one sex."""

    measurement: str
    sex: Literal["female", "male"]
    ages: list[float]
    mean: list[float]
    sd: list[float]


class ModelCard(Plain):
    name: str
    population: str = Field(description="Who the reference population is and how it was made.")
    ancestry: str
    people: int
    tuned_on: str = Field(description="What was chosen by looking at faces outside the training data.")
    limits: list[str]
    figures: dict[str, str] = Field(default={}, description="Checks made in training, by name.")


class ModelManifest(Plain):
    """What a bundle says of itself. The service keeps it as JSON, so the API never opens a bundle."""

    id: str
    reference: Reference
    min_age: float
    max_age: float
    software_version: str
    card: ModelCard
    growth: list[GrowthCurve]

    @property
    def ref(self) -> ModelRef:
        return ModelRef(id=self.id, reference=self.reference)


@dataclass(frozen=True)
class Outcome:
    """A result or a refusal, never both, with the meshes and pictures that go with it, by file name."""

    result: Result | None = None
    refusal: Refusal | None = None
    files: dict[str, bytes] = field(default_factory=dict)


def model_id(bundle: bytes) -> str:
    """Return the id of the model in a bundle file: the start of its SHA-256, so no two files share one."""
    return hashlib.sha256(bundle).hexdigest()[:16]
