"""One face against one reference: its evidence, with size and without."""

from dataclasses import dataclass

from torch import Tensor

from models.scoring.expected import ExpectedFaces
from models.scoring.probes import Probes
from models.scoring.reading import Comparison, compare
from models.scoring.variation import NuisanceProjection, Variation
from models.splines import AgeBasis
from models.subject import Subject


@dataclass(frozen=True)
class Evidence:
    completions: Tensor  # (R, D), guesses at the whole face's own evidence
    growth: Tensor  # (D,), the evidence of the expected face at twice its size
    noise_mm: Tensor  # (D,)

    def without_size(self) -> Tensor:
        """Return the completions of the same face, scaled to fit the expected one best."""
        weighted = self.growth * self.noise_mm**2
        excess = (self.completions @ weighted / (self.growth @ weighted))[:, None]
        return (self.completions - excess * self.growth) / (1 + excess)


@dataclass(frozen=True)
class Case:
    reference: Subject
    comparison: Comparison
    discount: NuisanceProjection
    evidence: Evidence


def read_case(
    basis: AgeBasis,
    expected: ExpectedFaces,
    probes: Probes,
    variation: Variation,
    face_mm: Tensor,
    assessed: Tensor,
    reference: Subject,
) -> Case:
    mean, gain = expected(basis([reference])[0], reference.group), expected.gain(reference.group)
    comparison = compare(expected.template, probes, mean, face_mm.detach(), assessed, gain)
    discount = variation.discount(comparison.read(face_mm))
    growth = discount(comparison.evidence(comparison.expected_mm - comparison.expected_mm.mean(0)))
    return Case(
        reference, comparison, discount, Evidence(variation.completions(discount), growth, probes.noise_mm)
    )
