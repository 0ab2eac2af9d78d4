"""Rigid motion, and size."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Pose:
    """x -> R x + t. Leading batch dimensions are allowed."""

    rotation: Tensor  # (..., 3, 3)
    translation: Tensor  # (..., 3)

    def apply(self, points: Tensor) -> Tensor:
        return points @ self.rotation.mT + self.translation[..., None, :]

    def undo(self, points: Tensor) -> Tensor:
        return (points - self.translation[..., None, :]) @ self.rotation


def fit_rigid(source: Tensor, target: Tensor, weights: Tensor | None = None) -> Pose:
    """Return the pose minimising sum_i w_i |R source_i + t - target_i|^2 (Kabsch 1976).

    Points are (..., N, D), in corresponding order, and weights (..., N).
    """
    weights = torch.ones_like(source[..., 0]) if weights is None else weights.to(source.dtype)
    share = (weights / weights.sum(-1, keepdim=True))[..., None]
    source_centre, target_centre = (share * source).sum(-2), (share * target).sum(-2)
    covariance = (share * (target - target_centre[..., None, :])).mT @ (source - source_centre[..., None, :])
    u, _, vt = torch.linalg.svd(covariance)
    # A mirror image may fit better, but it would swap the patient's left and right.
    handedness = torch.linalg.det(u @ vt).sign()
    rotation = torch.cat([u[..., :-1], u[..., -1:] * handedness[..., None, None]], -1) @ vt
    return Pose(rotation, target_centre - (rotation @ source_centre[..., None])[..., 0])


def face_size(faces_mm: Tensor) -> Tensor:
    """Return the root mean square distance of (..., V, 3) faces' vertices from their centre."""
    return ((faces_mm - faces_mm.mean(-2, keepdim=True)).square().sum((-2, -1)) / faces_mm.shape[-2]).sqrt()
