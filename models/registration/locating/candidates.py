"""A fit, with the verdict on whether it lies on a face."""

from dataclasses import dataclass, replace

import torch

from models.geometry.placement import Placement
from models.registration.fitting.fit import Anchors, Fit, Fitter, Stage
from models.registration.fitting.surface import Cloud, Surface
from models.registration.locating.likeness import FaceVerifier, Likeness
from models.registration.locating.scene import SAMPLE_MM

FACE_RADIUS_MM = 110.0
CLEARLY_BETTER = 0.12  # In merit. Sound fits of one severe face differ by less.


@dataclass(frozen=True)
class Candidate:
    fit: Fit
    likeness: Likeness
    cloud: Cloud  # What it was fitted to.

    def clearly_beats(self, other: "Candidate") -> bool:
        return self.likeness.is_face and self.likeness.merit > other.likeness.merit + CLEARLY_BETTER


def best_of(candidates: list[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.likeness.merit)


def cloud_round(surface: Surface, placement: Placement, radius_mm: float = FACE_RADIUS_MM) -> Cloud:
    mm = float(placement.scale)
    return surface.within(placement.translation, radius_mm * mm).sample(SAMPLE_MM * mm)


class CandidateFitter:
    def __init__(self, fitter: Fitter, verifier: FaceVerifier) -> None:
        self._fitter, self._verifier = fitter, verifier

    def run(
        self, cloud: Cloud, start: Fit, stages: tuple[Stage, ...], anchors: Anchors | None = None
    ) -> Candidate:
        fit = self._fitter.run(cloud, start, stages, torch.ones_like(start.relief_mm), anchors)
        # Whichever face found it, every scan is finished under the same prior.
        return Candidate(replace(fit, centre=None), self._verifier.likeness(cloud, fit), cloud)
