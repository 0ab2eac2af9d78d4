"""A scan as the search sees it: even samples, and the tips that stand out from their surroundings."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.geometry.vectors import dot, rows, unit
from models.registration.fitting import neighbours
from models.registration.fitting.surface import Cloud

SAMPLE_MM = 3.0
VOXEL_MM = 7.0
COARSER = 1.6  # A second look at this many times the size finds large faces.
RIVAL_VOXELS = 9  # A tip stands out more than this many voxels round it.
SURROUNDING_PASSES = 3  # Averaging so often over those takes in about 17 mm of surface.
PATCH_VOXELS = 100  # About 35 mm, over which the nose and cheeks together face forward.
# A summit is the mean of so many voxels round a tip. One that is this much lower counts 1/e as much.
SUMMIT_VOXELS, SUMMIT_MM = 20, 1.5
HEAD_MM2, MOST_HEADS = 1.5e5, 12  # The effort of a search grows with the surface, up to a limit.


@dataclass(frozen=True)
class Patches:
    """The surface round some tips, each in a frame whose z axis points out of it."""

    tips: Tensor  # (T, 3)
    frames: Tensor  # (T, 3, 3), with the axes as columns
    points_mm: Tensor  # (T, PATCH_VOXELS, 3)
    mm: Tensor  # (T,), the surface's length to one of those millimetres

    @classmethod
    def joined(cls, first: "Patches", second: "Patches") -> "Patches":
        return cls(
            *(torch.cat(pair) for pair in zip(vars(first).values(), vars(second).values(), strict=True))
        )


class Voxels:
    """The mean point and normal of each occupied cube, and the tips among them, boldest first."""

    def __init__(self, points: Tensor, normals: Tensor, mm: float) -> None:
        self.mm = mm
        self.points, self.normals = _voxelise(points, normals, VOXEL_MM * mm)
        self._index = neighbours.index(self.points)
        near, surroundings = self._nearest(self.points, RIVAL_VOXELS), self.points
        for _ in range(SURROUNDING_PASSES):
            surroundings = embedding_bag(near, surroundings, mode="mean")
        offsets = self.points - surroundings
        along = dot(offsets, self.normals).abs()
        # At the edge of a surface the offset is large too, but it lies along the surface.
        protrusion = along - 0.5 * (dot(offsets, offsets) - along**2).clamp(min=0).sqrt()
        peaks = (protrusion >= rows(protrusion, near).amax(1)).nonzero()[:, 0]
        self.tips = self.points[peaks[protrusion[peaks].argsort(descending=True)]]

    def patches(self, tips: Tensor) -> Patches:
        """The voxel that stands out most may lie a centimetre from the summit, so each tip climbs first."""
        rough = self._patches(tips)
        near_mm = rough.points_mm[:, :SUMMIT_VOXELS]
        summits_mm = (near_mm[..., 2] / SUMMIT_MM).softmax(1)[:, None] @ near_mm
        return self._patches(tips + (summits_mm @ rough.frames.mT)[:, 0] * self.mm)

    def _patches(self, tips: Tensor) -> Patches:
        offsets = rows(self.points, self._nearest(tips, PATCH_VOXELS)) - tips[:, None]
        centres = offsets.mean(1, keepdim=True)
        axes = torch.linalg.eigh((offsets - centres).mT @ (offsets - centres)).eigenvectors
        forward = axes[..., 0] * torch.where(dot(axes[..., 0], centres[:, 0]) > 0, -1, 1)[:, None]
        frames = torch.stack([torch.linalg.cross(axes[..., 2], forward), axes[..., 2], forward], -1)
        return Patches(tips, frames, offsets @ frames / self.mm, torch.full_like(tips[:, 0], self.mm))

    def _nearest(self, points: Tensor, count: int) -> Tensor:
        """A surface with too few voxels gives its own several times."""
        found = self._index.nearest(points, min(count, len(self.points)))
        return found if count <= len(self.points) else found.repeat(1, count)[:, :count]


class Scene:
    """Samples SAMPLE_MM apart on a surface, taken to have `mm` of its own length to the millimetre."""

    def __init__(self, cloud: Cloud, mm: float) -> None:
        self.cloud, self.mm = cloud, mm
        self.fine = Voxels(cloud.points, cloud.normals, mm)
        self.area_mm2 = len(cloud.points) * SAMPLE_MM**2
        self.heads = min(max(1, self.area_mm2 / HEAD_MM2), MOST_HEADS)

    @cached_property
    def coarse(self) -> Voxels:
        return Voxels(self.fine.points, self.fine.normals, COARSER * self.mm)


def cube_keys(points: Tensor, size: float) -> Tensor:
    """Return a number for the cube of a grid that holds each point."""
    cells = (points / size).floor().long()
    return cells[:, 0] + (cells[:, 1] << 20) + (cells[:, 2] << 40)


def _voxelise(points: Tensor, normals: Tensor, size: float) -> tuple[Tensor, Tensor]:
    keys, voxel = cube_keys(points, size).unique(return_inverse=True)
    members = torch.arange(len(voxel), device=voxel.device)
    leaders = rows(normals, torch.zeros_like(keys).scatter_reduce(0, voxel, members, "amax"))
    normals = normals * dot(normals, rows(leaders, voxel)).sign()[:, None]
    columns = torch.cat([points, normals, torch.ones_like(normals[:, :1])], 1).T.contiguous()
    sums = columns.new_zeros(7, len(keys)).index_add_(1, voxel, columns).T
    return (sums[:, :3] / sums[:, 6:]).contiguous(), unit(sums[:, 3:6])
