"""Single-level PCA: equations 1 to 3 of Farnell et al."""

from dataclasses import dataclass

import torch
from torch import Tensor

# Centring and alignment leave singular values of a few rounding errors, relative to the data's size.
ROUNDING_ERRORS = 16


@dataclass(frozen=True)
class Modes:
    """The eigenvectors of a covariance matrix whose eigenvalues are not zero, largest first."""

    vectors: Tensor  # (M, D), orthonormal rows
    variances: Tensor  # (M,)

    def __len__(self) -> int:
        return len(self.variances)

    def first(self, count: int) -> "Modes":
        return Modes(self.vectors[:count], self.variances[:count])


def modes_of(deviations: Tensor, data: Tensor) -> Modes:
    """Return the modes of the covariance `deviations.T @ deviations`, without forming it.

    `data` is what the deviations were taken from. It sets the level of rounding error.
    """
    _, spreads, vectors = torch.linalg.svd(deviations, full_matrices=False)
    keep = spreads > ROUNDING_ERRORS * torch.finfo(data.dtype).eps * data.norm(dim=1).max()
    # An eigenvector's sign is arbitrary. Fixing it makes results repeat across machines.
    signs = vectors.gather(1, vectors.abs().argmax(1, keepdim=True)).sign()
    return Modes((vectors * signs)[keep], spreads[keep] ** 2)


@dataclass(frozen=True)
class PCA:
    """z = mean + sum_l a_l u_l."""

    mean: Tensor  # (D,)
    modes: Modes

    def first(self, count: int) -> "PCA":
        return PCA(self.mean, self.modes.first(count))

    def fit(self, data: Tensor, bound_sd: float | None = None) -> Tensor:
        """Return the (..., M) coefficients of (..., D) data, each within `bound_sd` SDs if that is given."""
        coefficients = (data - self.mean) @ self.modes.vectors.T
        if bound_sd is None:
            return coefficients
        limits = bound_sd * self.modes.variances.sqrt()
        return coefficients.clamp(-limits, limits)

    def reconstruct(self, coefficients: Tensor) -> Tensor:
        return self.mean + coefficients @ self.modes.vectors


def fit_pca(data: Tensor) -> PCA:
    """Return the PCA of (N, D) data."""
    if len(data) < 2:
        raise ValueError("PCA needs at least two rows.")
    mean = data.mean(0)
    return PCA(mean, modes_of((data - mean) / (len(data) - 1) ** 0.5, data))
