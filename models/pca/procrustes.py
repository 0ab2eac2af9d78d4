"""Generalised Procrustes analysis (Gower 1975), in any dimension."""

import torch
from torch import Tensor

# Shapes as alike as faces settle to rounding error in four or five rounds.
ROUNDS = 10


def generalised_procrustes(shapes: Tensor, *, scale: bool = True) -> Tensor:
    """Return (N, L, D) shapes centred and turned to minimise sum_i |shape_i - mean|^2, never mirrored.

    With `scale`, each is brought to the sample's mean centroid size, so distances keep their units.
    The result is oriented like the first shape.
    """
    centred = shapes - shapes.mean(1, keepdim=True)
    if scale:
        sizes = torch.linalg.matrix_norm(centred, keepdim=True)
        centred = centred * (sizes.mean() / sizes)
    aligned = _turned_to(centred, centred[0])
    for _ in range(ROUNDS):
        aligned = _turned_to(centred, aligned.mean(0))
    return aligned


def _turned_to(shapes: Tensor, target: Tensor) -> Tensor:
    u, _, vt = torch.linalg.svd(shapes.mT @ target)
    handedness = torch.linalg.det(u @ vt).sign()[:, None, None]
    rotations: Tensor = torch.cat([u[..., :-1], u[..., -1:] * handedness], -1) @ vt
    return shapes @ rotations
