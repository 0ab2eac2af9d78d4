"""Looks for the face with more and more effort, and stops as soon as it is sure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from models.registration import units as unit_rules
from models.registration.fit import COARSE, Anchors, Fit, Fitter
from models.registration.likeness import Judge, Likeness
from models.registration.placement import Placement
from models.registration.prior import Prior
from models.registration.search import SAMPLE_MM, Finder, Scene
from models.registration.surface import Cloud, Surface
from models.result import Units


@dataclass(frozen=True)
class Effort:
    tips: int
    fits: int


QUICK, THOROUGH, UNSCALED = Effort(12, 1), Effort(96, 5), Effort(32, 1)


@dataclass(frozen=True)
class Candidate:
    fit: Fit
    likeness: Likeness


def best_of(candidates: list[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.likeness.merit)


class Locator:
    def __init__(self, prior: Prior, fitter: Fitter, judge: Judge) -> None:
        self._finder, self._fitter, self._judge = Finder(prior, fitter), fitter, judge
        self._everywhere = torch.ones_like(prior.mean_mm[:, 0])

    def search(self, surface: Surface, units: Units | None) -> Candidate:
        """Return the most face-like fit that can be found, which may be no face at all."""
        area = float(surface.areas.sum()) * surface.length**2
        scene = cache(lambda mm_per_unit: Scene(surface, 1 / (mm_per_unit * surface.length)))
        likely = unit_rules.likely_scales(area, units)
        plan = [(scale, effort) for effort in (QUICK, THOROUGH) for scale in likely]
        plan += [(scale, UNSCALED) for scale in unit_rules.other_scales(area, likely)]
        found: list[Candidate] = []
        for scale, effort in plan:
            for candidate in self._candidates(scene(scale), effort):
                if candidate.likeness.is_sure:
                    return candidate
                found.append(candidate)
            if effort is THOROUGH and best_of(found).likeness.is_face:
                break
        return best_of(found)

    def from_landmarks(self, surface: Surface, anchors: Anchors) -> Candidate:
        nothing: Tensor = self._everywhere[:0]
        placement = Placement.matching(anchors.blend @ self._fitter.shape(nothing), anchors.targets)
        cloud = surface.sample(SAMPLE_MM * float(placement.scale))
        return self._fitted(cloud, self._fitter.start(placement, nothing), anchors)

    def _candidates(self, scene: Scene, effort: Effort) -> Iterator[Candidate]:
        guesses = self._finder.find(scene, scene.tips[: effort.tips])[: effort.fits]
        for turn, shape in enumerate(guesses.shape):
            yield self._fitted(scene.cloud, self._fitter.start(guesses.placement[turn], shape))

    def _fitted(self, cloud: Cloud, start: Fit, anchors: Anchors | None = None) -> Candidate:
        fit = self._fitter.run(cloud, start, COARSE, self._everywhere, anchors)
        return Candidate(fit, self._judge.likeness(cloud, fit))
