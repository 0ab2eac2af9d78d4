"""What would enter an analysis as shape, and is not: codes for missing points, and mirror images."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

_CODE = re.compile(r"-?0|-[19]|-?9{2,}(?:\.9+)?")
# Each landmark is placed by its distances to at most this many others.
ANCHORS = 24
# A stray is out by the typical distance between two landmarks, and by many times what the others are.
STRAY_DISTANCES, STRAY_RATIO = 1.0, 10.0
# A mirror image fits worse unreflected, by this many times the squared error of a typical specimen.
MIRROR_RATIO = 4.0
# The mean of shapes as alike as faces settles in two rounds.
ROUNDS = 3


def is_missing_code(point: Sequence[float]) -> bool:
    """Whether every coordinate is the same code: 0, −1 as in tpsDig, or a run of nines as in MorphoJ."""
    return len(set(point)) == 1 and bool(_CODE.fullmatch(f"{point[0]:.12g}"))


def stray_landmarks(shapes: Tensor) -> Tensor:
    """Return which (N, L) landmarks of (N, L, D) shapes lie where no variation could put them.

    Distances need no alignment, which one stray would itself spoil.
    """
    count = shapes.shape[1]
    anchors = shapes[:, torch.linspace(0, count - 1, min(count, ANCHORS)).long()]
    distances = torch.cdist(shapes, anchors)
    apart = distances.masked_fill(distances == 0, torch.nan).flatten(1)
    distances = distances / apart.nanmedian(1).values[:, None, None]
    errors = (distances - distances.median(0).values).abs().median(2).values
    return errors > max(STRAY_DISTANCES, STRAY_RATIO * float(errors.median()))


def mirror_images(shapes: Tensor) -> Tensor:
    """Return which of (N, L, D) shapes have the other handedness than most. A flat shape in 3D has none."""
    centred = shapes - shapes.mean(1, keepdim=True)
    unit = centred / torch.linalg.matrix_norm(centred, keepdim=True)
    mean = unit[0]
    for _ in range(ROUNDS):  # Procrustes, with reflection allowed.
        u, singular, vt = torch.linalg.svd(unit.mT @ mean)
        mean = (unit @ u @ vt).mean(0)
        mean = mean / mean.norm()
    reflected = torch.linalg.det(u @ vt) < 0
    minority = reflected if 2 * reflected.sum() <= len(shapes) else ~reflected
    # Forbidding the reflection turns the least singular value negative.
    error, penalty = 2 - 2 * singular.sum(1), 4 * singular[:, -1]
    typical = max(float(error.median()), 1e-9)
    return torch.logical_and(minority, penalty > MIRROR_RATIO * error.clamp(min=typical))
