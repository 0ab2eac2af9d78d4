"""A matched filter that says which tips are most like a nose, which way up, and of what size.

It compares the heights h round a tip with those, t, round a face's nose, by 2 h.t / (h.h + t.t). Both are
first freed of their best dome, which any bump has, so that the ridge, the alae and the lips decide.
"""

import math

import torch
from torch import Tensor

from models.geometry.placement import Placement
from models.geometry.vectors import rows
from models.registration.fitting import neighbours
from models.registration.locating.scene import Patches

ROLLS = 16
SCALES = (0.55, 0.72, 0.95, 1.25)  # Of the template. A fit makes up the difference between two.
PATCH_MM = 35.0
CELL_MM, HALF_CELLS = 2.0, 22  # The maps of heights reach a little beyond a patch.
SMOOTHING_VERTICES = 6


def about_z(angles: Tensor) -> Tensor:
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    return torch.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], -1).view(-1, 3, 3)


class NoseFilter:
    def __init__(self, face_mm: Tensor, tip_mm: Tensor) -> None:
        self._tip = tip_mm
        steps = torch.arange(ROLLS, device=tip_mm.device)
        rolls = about_z(steps * (2 * math.pi / ROLLS))
        apart = (steps[:, None] - steps).abs()
        self._is_across = (apart >= ROLLS // 4) & (apart <= ROLLS - ROLLS // 4)
        self._scales = tip_mm.new_tensor(SCALES)
        faces = [(face_mm - tip_mm) * scale for scale in SCALES]
        tilts = [_tilt(face) for face in faces]
        self._turns = torch.stack([rolls @ tilt for tilt in tilts])  # (scales, ROLLS, 3, 3)
        self._heights = torch.cat(
            [_heights(f @ tilt.T, rolls) for f, tilt in zip(faces, tilts, strict=True)], 1
        )

    def propose(self, patches: Patches, count: int) -> Placement:
        """Return the best `count` placements. Each tip offers its best, and its best at another roll."""
        scores, sizes = self._scores(patches.points_mm).view(-1, len(SCALES), ROLLS).max(1)
        first = scores.argmax(1)
        second = torch.where(self._is_across[first], scores, -1).argmax(1)
        rolls = torch.stack([first, second], 1)
        best = scores.gather(1, rolls).flatten().argsort(descending=True)[:count]
        tips, rolls = best // 2, rolls.flatten()[best]
        sizes = sizes[tips, rolls]
        rotations, scales = (
            patches.frames[tips] @ self._turns[sizes, rolls],
            self._scales[sizes] * patches.mm[tips],
        )
        return Placement(rotations, patches.tips[tips] - rotations @ self._tip * scales[:, None], scales)

    def _scores(self, points_mm: Tensor) -> Tensor:
        cells = (points_mm[..., :2] / CELL_MM).round().long().clamp(-HALF_CELLS, HALF_CELLS) + HALF_CELLS
        expected = rows(self._heights, cells[..., 0] * (2 * HALF_CELLS + 1) + cells[..., 1])
        x, y = (points_mm[..., :2] / PATCH_MM).unbind(-1)
        terms = torch.stack([torch.ones_like(x), x, y, x * x + y * y], -1)
        domes = torch.linalg.qr(terms).Q
        found = points_mm[..., 2:] - domes @ (domes.mT @ points_mm[..., 2:])
        power = expected.square().sum(1) - (domes.mT @ expected).square().sum(1) + found.square().sum(1)
        scores: Tensor = 2 * (found.mT @ expected)[:, 0] / (power + 1)
        return scores


def _tilt(face_mm: Tensor) -> Tensor:
    """Return the rotation about x that lays the patch round the origin flat, as a scan's patch is laid."""
    y, z = torch.linalg.eigh(face_mm[face_mm.norm(dim=1) < PATCH_MM, 1:].T.cov()).eigenvectors[:, 0].tolist()
    y, z = (y, z) if z > 0 else (-y, -z)
    return face_mm.new_tensor([[1, 0, 0], [0, z, -y], [0, y, z]])


def _heights(face_mm: Tensor, rolls: Tensor) -> Tensor:
    """Return the face's (cells, ROLLS) heights over a square grid."""
    steps = torch.arange(-HALF_CELLS, HALF_CELLS + 1, device=face_mm.device) * CELL_MM
    grid = torch.cartesian_prod(steps, steps)
    near = neighbours.index(face_mm[:, :2].contiguous()).nearest(grid, SMOOTHING_VERTICES)
    upright = rows(face_mm[:, 2], near).mean(1).view(1, 1, len(steps), len(steps))
    sources = (grid @ rolls[:, :2, :2]).flip(-1)[None] / steps[-1]
    return torch.nn.functional.grid_sample(upright, sources, padding_mode="border", align_corners=True)[
        0, 0
    ].T
