"""Finds where a face may lie in a scan, with no landmarks or texture.

Every tip that stands out from its surroundings is tried as a nose, at twelve rolls. The guesses are
fitted together, and the worse ones dropped, in rounds that use more and more of the face.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from models.geometry.placement import PARAMETERS, Placement, motion_along
from models.geometry.vectors import dot, rows, unit
from models.registration.fitting import neighbours
from models.registration.fitting.fit import FIRST_MODE, Fitter
from models.registration.fitting.prior import Prior
from models.registration.fitting.surface import Cloud, Surface

SAMPLE_MM = 3.0
VOXEL_MM = 7.0
SURROUNDING_VOXELS = 24  # About 17 mm of surface round a point.
RIVAL_VOXELS = 9  # A tip stands out more than this many voxels round it.
AXIS_VOXELS = 100  # About 35 mm, over which the nose and cheeks together face forward.
ROLLS = 12
START_SCALE = 0.88  # Between a toddler's face and a man's, as a part of the template's size.
SHAPES = FIRST_MODE + 8  # The expressions and the largest modes.
# What one step may change, as precisions: rotation, translation and scale.
DAMPING = (12.0, 12.0, 12.0, 0.005, 0.005, 0.005, 30.0)
SCALE_PRECISION = 30.0  # Of the logarithm of scale about START_SCALE: 18% either way.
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


@dataclass(frozen=True)
class Guesses:
    placement: Placement
    shape: Tensor  # (G, SHAPES)
    misfit: Tensor  # (G,), lower for better

    def __getitem__(self, chosen: Tensor | int | slice) -> "Guesses":
        return Guesses(self.placement[chosen], self.shape[chosen], self.misfit[chosen])


class Scene:
    """A surface, taken to have `mm` of its own length to the millimetre, and its tips, boldest first."""

    def __init__(self, surface: Surface, mm: float) -> None:
        self.mm = mm
        self.cloud = surface.sample(SAMPLE_MM * mm)
        self._voxels, normals = _voxelise(self.cloud, VOXEL_MM * mm)
        self._index = neighbours.index(self._voxels)
        near = self._index.nearest(self._voxels, min(SURROUNDING_VOXELS, len(self._voxels)))
        offsets = self._voxels - rows(self._voxels, near).mean(1)
        along = dot(offsets, normals).abs()
        # At the edge of a surface the offset is large too, but it lies along the surface.
        protrusion = along - 0.5 * (dot(offsets, offsets) - along**2).clamp(min=0).sqrt()
        peaks = (protrusion >= rows(protrusion, near[:, :RIVAL_VOXELS]).amax(1)).nonzero()[:, 0]
        self.tips = self._voxels[peaks[protrusion[peaks].argsort(descending=True)]]

    def frames(self, tips: Tensor) -> Tensor:
        """Return (T, ROLLS, 3, 3) rotations whose z axis points out of the surface at each tip."""
        patches = rows(self._voxels, self._index.nearest(tips, min(AXIS_VOXELS, len(self._voxels))))
        centres = patches.mean(1, keepdim=True)
        axes = torch.linalg.eigh((patches - centres).mT @ (patches - centres)).eigenvectors
        forward = (axes[..., 0] * torch.where(dot(axes[..., 0], tips - centres[:, 0]) < 0, -1, 1)[:, None])[
            :, None
        ]
        angles = torch.arange(ROLLS, device=tips.device)[:, None] * (2 * math.pi / ROLLS)
        up = angles.cos() * axes[:, None, :, 2] + angles.sin() * axes[:, None, :, 1]
        forward = forward.expand_as(up)
        return torch.stack([torch.linalg.cross(up, forward), up, forward], -1)


def _voxelise(cloud: Cloud, size: float) -> tuple[Tensor, Tensor]:
    """Return the mean point and normal of each occupied cube."""
    cells = (cloud.points / size).floor().long()
    keys, voxel = (cells[:, 0] + (cells[:, 1] << 20) + (cells[:, 2] << 40)).unique(return_inverse=True)
    members = torch.arange(len(voxel), device=voxel.device)
    leaders = rows(cloud.normals, torch.zeros_like(keys).scatter_reduce(0, voxel, members, "amax"))
    normals = cloud.normals * dot(cloud.normals, rows(leaders, voxel)).sign()[:, None]
    columns = torch.cat([cloud.points, normals, torch.ones_like(normals[:, :1])], 1).T.contiguous()
    sums = columns.new_zeros(7, len(keys)).index_add_(1, voxel, columns).T
    return (sums[:, :3] / sums[:, 6:]).contiguous(), unit(sums[:, 3:6])


class Finder:
    """Searches with the mean face, or that of the coefficients `centre`. A guess's shape is added to it."""

    def __init__(self, prior: Prior, fitter: Fitter, centre: Tensor | None = None) -> None:
        self.centre = centre
        graph, face = fitter.graph, prior.mean_mm if centre is None else fitter.shape(centre)
        normals = unit(graph.blur(graph.normals(face)))
        self._points, self._normals = face[prior.probes], normals[prior.probes]
        self._modes = fitter.basis[:SHAPES, prior.probes]
        self._bland = graph.normals(graph.blur(face, BLAND_PASSES))[prior.probes]
        # Taking this face's normals for every guess gives them all one Jacobian.
        self._jacobian = torch.cat(
            [motion_along(self._points, self._normals), dot(self._modes, self._normals).T], 1
        )
        self._products = (self._jacobian[:, :, None] * self._jacobian[:, None]).flatten(1)
        self._damping = normals.new_tensor([*DAMPING, *[1.0] * SHAPES]).diag()
        self._damping[6, 6] += SCALE_PRECISION

    def find(self, scene: Scene, tips: Tensor) -> Guesses:
        """Return the guesses that survive every round, best first."""
        rotations = scene.frames(tips).flatten(0, 1)
        scale = torch.full_like(rotations[:, 0, 0], START_SCALE * scene.mm)
        translations = tips.repeat_interleave(ROLLS, 0) - rotations @ self._points[0] * scale[:, None]
        shape = scale.new_zeros(len(scale), SHAPES)
        guesses = Guesses(Placement(rotations, translations, scale), shape, torch.zeros_like(scale))
        for stage in ROUNDS:
            guesses = guesses[: max(3, round(stage.keep * len(scale)))]
            for tolerance in stage.tolerances_mm:
                guesses = self._step(scene, guesses, stage.probes, tolerance)
            guesses = self._distinct(guesses[guesses.misfit.argsort()[: len(scale) // 2]], scene.mm)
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
        pull[:, 6] -= SCALE_PRECISION * (placement.scale / (START_SCALE * scene.mm)).log()
        pull[:, PARAMETERS:] -= guesses.shape
        step = torch.linalg.solve_ex(system, pull).result
        left = (gaps - step @ jacobian.T) ** 2 + aside
        theirs, ours = (found - self._bland[:count]).flatten(1), (normals - self._bland[:count]).flatten()
        pattern = theirs @ ours / (theirs.norm(dim=1) * ours.norm() + 1e-9)
        misfit = (left / (left + tolerance**2) + 1 - cosines**2).mean(1) - PATTERN_WEIGHT * pattern
        return Guesses(placement.stepped(step[:, :PARAMETERS]), guesses.shape + step[:, PARAMETERS:], misfit)
