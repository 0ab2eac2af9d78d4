"""Finds where a face may lie in a scan, with no landmarks or texture.

Tips that stand out from their surroundings are tried as a nose. The guesses are fitted together, and the
worse ones dropped, in rounds that use more and more of the face.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.placement import PARAMETERS, Placement, motion_along
from models.geometry.vectors import dot, unit
from models.registration.fitting.fit import FIRST_MODE, Fit, Fitter
from models.registration.fitting.prior import Prior
from models.registration.locating.noses import NoseFilter, about_z
from models.registration.locating.scene import SAMPLE_MM, Patches, Scene

ROLLS = 12
START_SCALE = 0.88  # Between a toddler's face and a man's, as a part of the template's size.
SHAPES = FIRST_MODE + 8  # The expressions and the largest modes.
# What one step may change, as precisions: rotation, translation and scale.
DAMPING = (12.0, 12.0, 12.0, 0.005, 0.005, 0.005, 30.0)
SCALE_PRECISION = 30.0  # Of the logarithm of scale about a guess's first: 18% either way.
# Distance alone favours smooth surfaces over unusual faces. So a guess also earns this much for tilting
# as a face does, against a face smoothed by this many passes.
PATTERN_WEIGHT, BLAND_PASSES = 0.8, 60
SAME_PLACE_MM = 4.0


@dataclass(frozen=True)
class Round:
    keep: float  # The part of the first round's guesses that take part.
    probes: int
    tolerances_mm: tuple[float, ...]  # One for each step.


ROUNDS = (Round(1.0, 32, (8.0, 6.0)), Round(0.2, 80, (5.0, 4.0, 3.0)), Round(0.03, 240, (3.0, 2.5, 2.0, 2.0)))
# A guess that the nose filter proposed starts nearer its place.
SHORT_ROUNDS = (Round(1.0, 48, (7.0, 4.0)), Round(0.15, 160, (3.5, 2.5, 2.0)))


@dataclass(frozen=True)
class Guesses:
    placement: Placement
    shape: Tensor  # (G, SHAPES)
    misfit: Tensor  # (G,), lower for better
    first_scale: Tensor  # (G,)

    def __getitem__(self, chosen: Tensor | int | slice) -> "Guesses":
        return Guesses(
            self.placement[chosen], self.shape[chosen], self.misfit[chosen], self.first_scale[chosen]
        )


class Finder:
    """Searches with the mean face, or that of the coefficients `centre`. A guess's shape is added to it."""

    def __init__(self, prior: Prior, fitter: Fitter, centre: Tensor | None = None) -> None:
        self.centre, self._fitter = centre, fitter
        graph, face = fitter.graph, prior.mean_mm if centre is None else fitter.shape(centre)
        normals = unit(graph.blur(graph.normals(face)))
        self._points, self._normals = face[prior.probes], normals[prior.probes]
        self._noses = NoseFilter(face, self._points[0])
        self._modes = fitter.basis[:SHAPES, prior.probes]
        self._bland = graph.normals(graph.blur(face, BLAND_PASSES))[prior.probes]
        # Taking this face's normals for every guess gives them all one Jacobian.
        self._jacobian = torch.cat(
            [motion_along(self._points, self._normals), dot(self._modes, self._normals).T], 1
        )
        self._products = (self._jacobian[:, :, None] * self._jacobian[:, None]).flatten(1)
        self._damping = normals.new_tensor([*DAMPING, *[1.0] * SHAPES]).diag()
        self._damping[6, 6] += SCALE_PRECISION

    def likeliest(self, scene: Scene, patches: Patches, count: int, give_up: float = math.inf) -> Guesses:
        """Fit the `count` placements that look most like a nose, and return the survivors, best first.

        It stops after any round that leaves no misfit under `give_up`.
        """
        return self._compete(scene, self._noses.propose(patches, count), SHORT_ROUNDS, give_up)

    def at_every_roll(self, scene: Scene, patches: Patches) -> Guesses:
        """Fit every tip, however unlike a nose, and return the survivors, best first."""
        rolls = about_z(torch.arange(ROLLS, device=patches.tips.device) * (2 * math.pi / ROLLS))
        rotations = (patches.frames[:, None] @ rolls).flatten(0, 1)
        scale = START_SCALE * patches.mm.repeat_interleave(ROLLS)
        translations = patches.tips.repeat_interleave(ROLLS, 0) - rotations @ self._points[0] * scale[:, None]
        return self._compete(scene, Placement(rotations, translations, scale), ROUNDS)

    def start(self, guess: Guesses) -> Fit:
        return self._fitter.start(guess.placement, guess.shape, self.centre)

    def _compete(
        self, scene: Scene, starts: Placement, rounds: tuple[Round, ...], give_up: float = math.inf
    ) -> Guesses:
        scale = starts.scale
        guesses = Guesses(starts, scale.new_zeros(len(scale), SHAPES), torch.zeros_like(scale), scale)
        for stage in rounds:
            guesses = guesses[: max(3, round(stage.keep * len(scale)))]
            for tolerance in stage.tolerances_mm:
                guesses = self._step(scene, guesses, stage.probes, tolerance)
            guesses = self._distinct(guesses[guesses.misfit.argsort()[: len(scale) // 2 + 1]], scene.mm)
            if guesses.misfit[0] > give_up:
                break
        return guesses

    def _distinct(self, guesses: Guesses, mm: float) -> Guesses:
        """Drop each guess that has come to the same place as a better one."""
        spots = guesses.placement.apply(self._points[:4]).flatten(1)
        same = torch.cdist(spots, spots) < 2 * SAME_PLACE_MM * mm  # Twice, for the root of four points.
        return guesses[~same.tril(-1).any(1)]

    def _step(self, scene: Scene, guesses: Guesses, count: int, tolerance: float) -> Guesses:
        """Take one robust point-to-plane step."""
        placement, normals, jacobian = guesses.placement, self._normals[:count], self._jacobian[:count]
        points = self._points[:count] + (guesses.shape @ self._modes[:, :count].flatten(1)).view(-1, count, 3)
        steps, found = scene.cloud.nearest(placement.apply(points))
        steps, found = placement.undo_steps(steps), found @ placement.rotation
        cosines = dot(found, normals)
        found = found * cosines.sign()[..., None]
        between = unit(normals + found)
        gaps = dot(steps, between)
        aside = (dot(steps, steps) - gaps**2 - SAMPLE_MM**2).clamp(min=0)
        weights = (1 + (gaps**2 + aside) / (2 * tolerance) ** 2) ** -2 / tolerance**2

        system = (weights @ self._products[:count]).view(-1, *self._damping.shape) + self._damping
        pull = (weights * gaps) @ jacobian
        pull[:, 6] -= SCALE_PRECISION * (placement.scale / guesses.first_scale).log()
        pull[:, PARAMETERS:] -= guesses.shape
        step = torch.linalg.solve_ex(system, pull).result
        left = (gaps - step @ jacobian.T) ** 2 + aside
        theirs, ours = (found - self._bland[:count]).flatten(1), (normals - self._bland[:count]).flatten()
        pattern = theirs @ ours / (theirs.norm(dim=1) * ours.norm() + 1e-9)
        misfit = (left / (left + tolerance**2) + 1 - cosines**2).mean(1) - PATTERN_WEIGHT * pattern
        shape = guesses.shape + step[:, PARAMETERS:]
        return Guesses(placement.stepped(step[:, :PARAMETERS]), shape, misfit, guesses.first_scale)
