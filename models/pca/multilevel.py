"""Two-level PCA: equation 4 of Farnell et al."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.pca.single import Modes, modes_of

# Enough accelerated steps for the bounded fit's error to match an exact solver's.
BOUNDED_STEPS = 1000


@dataclass(frozen=True)
class MultilevelPCA:
    """z = mean + sum_l a^b_l u^b_l + sum_l a^w_l u^w_l, where the two sets of modes are not orthogonal."""

    mean: Tensor  # (D,), the average of the group centroids
    between: Modes
    within: Modes

    def first(self, between: int, within: int) -> "MultilevelPCA":
        return MultilevelPCA(self.mean, self.between.first(between), self.within.first(within))

    def fit(self, data: Tensor, bound_sd: float | None = None) -> tuple[Tensor, Tensor]:
        """Return the between- and within-group coefficients that together fit (..., D) data best.

        The paper descends the squared error's gradient; this solves for its minimum. Where the levels
        share a direction and the minimum is not unique, the between-group level takes it.
        With `bound_sd`, the error is minimised over coefficients within that many SDs.
        """
        deviations = data - self.mean
        within = deviations @ self._within_solver
        between = (deviations - within @ self.within.vectors) @ self.between.vectors.T
        if bound_sd is None:
            return between, within
        both = self._bounded(deviations, torch.cat([between, within], -1), bound_sd)
        return both[..., : len(self.between)], both[..., len(self.between) :]

    def reconstruct(self, between: Tensor, within: Tensor) -> Tensor:
        return self.mean + between @ self.between.vectors + within @ self.within.vectors

    @cached_property
    def _within_solver(self) -> Tensor:
        """Eliminating a^b leaves least squares on the part of the u^w that the u^b do not span."""
        between, within = self.between.vectors, self.within.vectors
        remainder = within - within @ between.T @ between
        solver: Tensor = torch.linalg.pinv(remainder, atol=torch.finfo(within.dtype).eps ** 0.5)
        return solver

    def _bounded(self, deviations: Tensor, start: Tensor, bound_sd: float) -> Tensor:
        """Projected gradient descent with Nesterov's momentum. Clipping alone would not be the best fit."""
        vectors = torch.cat([self.between.vectors, self.within.vectors])
        limits = bound_sd * torch.cat([self.between.variances, self.within.variances]).sqrt()
        gram, projections = vectors @ vectors.T, deviations @ vectors.T
        current = ahead = start.clamp(-limits, limits)
        for step in range(BOUNDED_STEPS):
            # Two orthonormal sets have a Gram matrix of norm 2 at most, so a step of 1/2 is safe.
            following = (ahead - (ahead @ gram - projections) / 2).clamp(-limits, limits)
            ahead = following + step / (step + 3) * (following - current)
            current = following
        return current


def fit_multilevel(data: Tensor, groups: Tensor) -> MultilevelPCA:
    """Return the mPCA of (N, D) data in (N,) integer groups. Every group counts alike, whatever its size.

    The within-group covariance is the average of the groups' covariances about their own centroids.
    The between-group covariance is that of the centroids, so G groups give G - 1 modes at most.
    """
    _, members, sizes = groups.unique(return_inverse=True, return_counts=True)
    if len(sizes) == 0 or sizes.min() < 2:
        raise ValueError("Every group needs at least two rows to have a covariance.")
    shares = torch.nn.functional.one_hot(members).T.to(data.dtype) / sizes[:, None]
    centroids = shares @ data
    mean = centroids.mean(0)
    between = (centroids - mean) / max(len(sizes) - 1, 1) ** 0.5
    within = (data - centroids[members]) / (len(sizes) * (sizes[members, None] - 1)).to(data.dtype).sqrt()
    return MultilevelPCA(mean, modes_of(between, data).first(len(sizes) - 1), modes_of(within, data))
