"""Where the template lies on a scan: rotation, translation and scale."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.geometry.pose import fit_rigid
from models.geometry.vectors import dot

PARAMETERS = 7  # Three of rotation, three of translation and the logarithm of scale.


@dataclass(frozen=True)
class Placement:
    """x -> s R x + t, from the template's frame to the surface's. A leading batch dimension is allowed."""

    rotation: Tensor  # (..., 3, 3)
    translation: Tensor  # (..., 3)
    scale: Tensor  # (...)

    @classmethod
    def matching(cls, source: Tensor, target: Tensor) -> "Placement":
        """Return the placement that takes (N, 3) `source` near to `target`, at the same spread."""
        scale = (target - target.mean(0)).norm() / (source - source.mean(0)).norm()
        pose = fit_rigid(source * scale, target)
        return cls(pose.rotation, pose.translation, scale)

    def __getitem__(self, chosen: Tensor | int | slice) -> "Placement":
        return Placement(self.rotation[chosen], self.translation[chosen], self.scale[chosen])

    def apply(self, points: Tensor) -> Tensor:
        return points @ self._linear + self.translation[..., None, :]

    @cached_property
    def _linear(self) -> Tensor:
        """Multiplying by a transposed matrix takes half as long again."""
        return (self.rotation * self.scale[..., None, None]).mT.contiguous()

    def undo(self, points: Tensor) -> Tensor:
        return self.undo_steps(points - self.translation[..., None, :])

    def undo_steps(self, steps: Tensor) -> Tensor:
        return steps @ (self.rotation / self.scale[..., None, None])

    def stepped(self, step: Tensor) -> "Placement":
        """Return the placement after a small (..., PARAMETERS) motion in the template's own frame."""
        half = step[..., :3] / 2
        identity = torch.eye(3, device=step.device)
        skew = torch.linalg.cross(identity.expand(*half.shape[:-1], 3, 3), half[..., None, :])
        turn = (
            identity + 2 * (skew + skew @ skew) / (1 + dot(half, half))[..., None, None]
        )  # Cayley's formula.
        translation = self.apply(step[..., None, 3:6])[..., 0, :]
        return Placement(self.rotation @ turn, translation, self.scale * step[..., 6].clamp(-0.3, 0.3).exp())


def motion_along(points: Tensor, directions: Tensor) -> Tensor:
    """Return how far each of (N, 3) points moves along its direction for each of the PARAMETERS."""
    return torch.cat(
        [torch.linalg.cross(points, directions), directions, dot(points, directions)[:, None]], 1
    )
