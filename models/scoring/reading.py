"""One face's evidence, before anything is discounted."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.geometry.pose import face_size, fit_rigid
from models.geometry.template import Template
from models.scoring.probes import Probes


@dataclass(frozen=True)
class Reading:
    evidence: Tensor  # (D,)
    trust: Tensor  # (D,), from 0 to 1
    pose_axes: Tensor  # (6, D), orthonormal: the evidence that a small rigid motion would leave

    def without_pose(self, evidence: Tensor) -> Tensor:
        return evidence - evidence @ self.pose_axes.T @ self.pose_axes


@dataclass(frozen=True)
class Comparison:
    """The expected face, laid on a face. Evidence is linear in the offsets between the two."""

    probes: Probes
    expected_mm: Tensor  # (V, 3)
    normals: Tensor  # (V, 3), of the expected face in its own frame
    assessed: Tensor  # (V,)
    to_template: Tensor  # (3, 3): undoes the rotation, and brings a child's offsets to the template's size
    motions: Tensor  # (6, V, 3)

    def evidence(self, offsets_mm: Tensor) -> Tensor:
        return self._within_assessed.read((offsets_mm @ self.to_template)[None], self.normals)[0]

    def read(self, face_mm: Tensor) -> Reading:
        pose_axes = torch.linalg.qr(self.probes.read(self.motions, self.normals).T).Q.T
        return Reading(self.evidence(face_mm - self.expected_mm), self.probes.trust(self.assessed), pose_axes)

    @cached_property
    def _within_assessed(self) -> Probes:
        return self.probes.within(self.assessed)


def compare(
    template: Template,
    probes: Probes,
    expected_mm: Tensor,
    face_mm: Tensor,
    assessed: Tensor,
    gain: Tensor | float = 1.0,
) -> Comparison:
    pose = fit_rigid(expected_mm, face_mm, assessed)
    to_template = pose.rotation * gain * face_size(template.vertices_mm) / face_size(expected_mm)
    normals, motions = template.normals(expected_mm), rigid_motions(expected_mm)
    return Comparison(probes, pose.apply(expected_mm), normals, assessed, to_template, motions)


def template_reading(template: Template, probes: Probes) -> Reading:
    """Return the reading of the whole template against itself, for filters that serve every face."""
    points, whole = template.vertices_mm, torch.ones_like(template.mirror, dtype=torch.bool)
    return compare(template, probes, points, points, whole).read(points)


def rigid_motions(face_mm: Tensor) -> Tensor:
    """Return the (6, V, 3) velocities of three translations and three rotations."""
    axes = torch.eye(3, device=face_mm.device)
    turns = torch.linalg.cross(axes[:, None], axes[None])
    return torch.stack([*axes[:, None].expand(3, *face_mm.shape), *(face_mm @ turn for turn in turns)])
