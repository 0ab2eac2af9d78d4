"""Looks for the face with more and more effort, and stops as soon as it is sure."""

from dataclasses import dataclass, replace
from functools import cache

import torch

from models.geometry.placement import Placement
from models.geometry.template import Template
from models.registration.fitting.fit import BRISK, CAREFUL, Anchors, Fit, Fitter, Stage
from models.registration.fitting.prior import Prior
from models.registration.fitting.retruded import retruded_face
from models.registration.fitting.surface import Cloud, Surface
from models.registration.locating.likeness import FaceVerifier, Likeness
from models.registration.locating.search import SAMPLE_MM, Finder, Guesses, Scene
from models.registration.locating.units import likely_scales, other_scales
from models.result import Refused, Units


@dataclass(frozen=True)
class Effort:
    tips: int  # For a scan of one head. A larger scan gets more.
    fits: int
    stages: tuple[Stage, ...]


QUICK, THOROUGH, UNSCALED = Effort(12, 1, BRISK), Effort(80, 6, CAREFUL), Effort(24, 1, CAREFUL)
SECOND = Effort(40, 3, CAREFUL)  # With the retruded face, when THOROUGH leaves doubt.
TIPS_ON_A_HEAD, MOST_HEADS = 250, 3
FACE_RADIUS_MM = 110.0
LOOSE_RADIUS = 1.4  # Of that, where three rough landmarks are all that place the face.
CLEARLY_BETTER = 0.12  # In merit. Sound fits of one severe face differ by less.
APART_MM = 100.0  # Two faces' middles are at least this far apart.
PROMISING_MISFIT = 0.25  # A guess on a face scores below this, and one on an ear or a collar above it.


@dataclass(frozen=True)
class Candidate:
    fit: Fit
    likeness: Likeness


def best_of(candidates: list[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.likeness.merit)


def _around(surface: Surface, rough: Placement) -> Surface:
    return surface.within(rough.translation, LOOSE_RADIUS * FACE_RADIUS_MM * float(rough.scale))


class Locator:
    def __init__(self, template: Template, prior: Prior, fitter: Fitter, verifier: FaceVerifier) -> None:
        self._fitter, self._verifier = fitter, verifier
        self._everywhere = torch.ones_like(prior.mean_mm[:, 0])
        self._typical = Finder(prior, fitter)
        self._retruded = Finder(prior, fitter, retruded_face(template, prior, fitter))

    def search(self, surface: Surface, units: Units | None) -> Candidate:
        """Return the most face-like fit that can be found, which may be no face at all."""
        area = float(surface.areas.sum()) * surface.length**2
        scene = cache(lambda mm_per_unit: Scene(surface, 1 / (mm_per_unit * surface.length)))
        likely = likely_scales(area, units)
        plan = [(scale, effort) for effort in (QUICK, THOROUGH) for scale in likely]
        plan += [(scale, UNSCALED) for scale in other_scales(area, likely)]
        found: list[Candidate] = []
        for scale, effort in plan:
            best, guesses = self._attempt(scene(scale), effort)
            if best.likeness.is_face:
                self._require_alone(scene(scale), best.fit.placement, guesses)
            found.append(best)
            likeness = best_of(found).likeness
            if likeness.is_sure or (effort is THOROUGH and likeness.is_face):
                break
        return best_of(found)

    def led_by(self, surface: Surface, anchors: Anchors) -> Candidate:
        """Return the fit that the landmarks lead to."""
        no_modes = self._everywhere[:0]
        placement = Placement.matching(anchors.blend @ self._fitter.shape(no_modes), anchors.targets)
        cloud = _around(surface, placement).sample(SAMPLE_MM * float(placement.scale))
        led = self._fitted(cloud, self._fitter.start(placement, no_modes), CAREFUL, anchors)
        # A clear face holds the fit by itself. Letting go shows up a landmark that has dragged it aside.
        released = self._fitted(cloud, led.fit, CAREFUL[-1:] * 2)
        return (
            released if released.likeness.is_sure else Candidate(led.fit, replace(led.likeness, vouched=True))
        )

    def from_landmarks(self, surface: Surface, anchors: Anchors) -> Candidate:
        """Return the fit that the landmarks lead to, or a better one of the same face."""
        led = self.led_by(surface, anchors)
        if not led.likeness.vouched:
            return led
        placement = Placement.matching(
            anchors.blend @ self._fitter.shape(self._everywhere[:0]), anchors.targets
        )
        # Misnamed landmarks would force a bad fit, so see whether the surface alone gives a better one.
        unaided, _ = self._attempt(Scene(_around(surface, placement), float(placement.scale)), THOROUGH)
        is_better = unaided.likeness.is_face and unaided.likeness.merit > led.likeness.merit + CLEARLY_BETTER
        return unaided if is_better else led

    def guided(self, surface: Surface, found: Candidate, anchors: Anchors) -> Candidate:
        """Return a doubtful fit, drawn toward landmarks that are too few to have led to it."""
        placement, mm = found.fit.placement, float(found.fit.placement.scale)
        cloud = surface.within(placement.translation, FACE_RADIUS_MM * mm).sample(SAMPLE_MM * mm)
        led = self._fitted(cloud, found.fit, CAREFUL[-1:] * 2, anchors)
        is_sound = led.likeness.is_face and led.likeness.merit > found.likeness.merit - CLEARLY_BETTER
        return led if is_sound else found

    def _attempt(self, scene: Scene, effort: Effort) -> tuple[Candidate, Guesses]:
        best, guesses = self._attempt_with(self._typical, scene, effort)
        if effort is THOROUGH and not best.likeness.is_sure:
            best = best_of([best, self._attempt_with(self._retruded, scene, SECOND)[0]])
        return best, guesses

    def _attempt_with(self, finder: Finder, scene: Scene, effort: Effort) -> tuple[Candidate, Guesses]:
        heads = min(max(1, len(scene.tips) / TIPS_ON_A_HEAD), MOST_HEADS)
        guesses = finder.find(scene, scene.tips[: round(effort.tips * heads)])
        found: list[Candidate] = []
        for turn in range(min(effort.fits, len(guesses.shape))):
            found.append(self._from_guess(finder, scene, guesses[turn], effort))
            if found[-1].likeness.is_sure:
                break
        return best_of(found), guesses

    def _require_alone(self, scene: Scene, face: Placement, guesses: Guesses) -> None:
        """A child is often scanned on a parent's lap, and the parent's face must not be scored instead."""
        apart = face.undo(guesses.placement.translation).norm(dim=1) > APART_MM
        for turn in (apart & (guesses.misfit < PROMISING_MISFIT)).nonzero()[:2, 0].tolist():
            if self._from_guess(self._typical, scene, guesses[turn], THOROUGH).likeness.is_face:
                raise Refused(
                    "several_faces",
                    "This scan shows more than one face. Crop it to the patient, or send it again with "
                    "three or more landmarks on the patient's face.",
                )

    def _from_guess(self, finder: Finder, scene: Scene, guess: Guesses, effort: Effort) -> Candidate:
        start = self._fitter.start(guess.placement, guess.shape, finder.centre)
        return self._fitted(scene.cloud, start, effort.stages)

    def _fitted(
        self, cloud: Cloud, start: Fit, stages: tuple[Stage, ...], anchors: Anchors | None = None
    ) -> Candidate:
        fit = self._fitter.run(cloud, start, stages, self._everywhere, anchors)
        # Whichever face found it, every scan is finished under the same prior.
        return Candidate(replace(fit, centre=None), self._verifier.likeness(cloud, fit))
