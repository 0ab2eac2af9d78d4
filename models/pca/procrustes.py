"""Generalised Procrustes analysis (Gower 1975), in any dimension."""

import torch
from torch import Tensor

from models.geometry.pose import fit_rigid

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
    aligned = fit_rigid(centred, centred[0]).apply(centred)
    for _ in range(ROUNDS):
        aligned = fit_rigid(centred, aligned.mean(0)).apply(centred)
    return aligned
