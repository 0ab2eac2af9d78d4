"""A Gaussian model of the evidence, which discounts pose and expression and fills in what was not seen."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.scoring.reading import Reading

# A half-trusted patch is taken to be off by this many times its usual noise.
DOUBT = 3.0
# A face may be this much smoother or rougher than controls, in variance, where it was not seen.
ROUGHNESS_LIMITS = (0.25, 2.25)
# Of the variance of the errors. More than this arises only by rounding, when next to nothing is missing.
LARGEST_GAIN = 3.0
# The scorers weigh broad shapes most, so distances are matched along this many of the largest axes.
BROAD_AXES = 128
# The guesses differ only over what was not seen, so a small gap needs few.
FEWEST_PAIRS, LOST_PER_PAIR = 2, 0.008


@dataclass(frozen=True)
class NuisanceProjection:
    """The linear map that takes the best estimate of each nuisance out of (..., D) evidence."""

    reading: Reading
    nuisances: Tensor  # (M, D)
    weighted: Tensor  # (M, D), the nuisances times the precision
    covariance: Tensor  # (M, M), of the estimate

    def __call__(self, evidence: Tensor) -> Tensor:
        amounts = evidence @ self.weighted.T @ self.covariance.T
        return self.reading.without_pose(evidence - amounts @ self.nuisances)


@dataclass(frozen=True)
class Variation:
    """Evidence = x + Bᵀ θ. The face's own x has covariance I + A diag(variances) Aᵀ.

    The rows of B are nuisances: rigid motions, expressions, and an error for each feature not fully trusted.
    """

    axes: Tensor  # (D, K), orthonormal
    variances: Tensor  # (K,), ascending
    expressions: Tensor  # (E, D), each one SD of what is tolerated. Shut eyes are the last.
    stand_ins: Tensor  # (R, D), random mixtures of controls, each followed by its mirror image

    @property
    def shut_eyes(self) -> Tensor:
        return self.expressions[-1:]

    def precision(self, evidence: Tensor) -> Tensor:
        """Return (..., D) evidence times the inverse covariance."""
        return self.power(evidence, -1)

    def power(self, evidence: Tensor, exponent: float) -> Tensor:
        """Return (..., D) evidence times a power of the covariance: −½ whitens it."""
        return evidence + (evidence @ self.axes * ((1 + self.variances) ** exponent - 1)) @ self.axes.T

    def variance_along(self, filters: Tensor) -> Tensor:
        """Return the variance of the response to each of (..., D) filters."""
        return filters.square().sum(-1) + (filters @ self.axes).square() @ self.variances

    def discount(
        self, reading: Reading, trust: Tensor | None = None, smooth: Tensor | None = None
    ) -> NuisanceProjection:
        """Solve θ = (B Λ Bᵀ + P)⁻¹ B Λ evidence, where Λ and P are the precisions of x and θ.

        `trust` replaces the reading's own, and the (E, D) rows of `smooth` replace the expressions.
        """
        trust = reading.trust if trust is None else trust
        tolerated = self.expressions if smooth is None else smooth
        doubted = (trust < 1).nonzero()[:, 0]
        smooth = torch.cat([reading.pose_axes, tolerated])
        errors = (doubted[:, None] == torch.arange(len(trust), device=trust.device)).float()
        weighted = torch.cat([self.precision(smooth), self._precision[doubted]])
        priors = [trust.new_zeros(len(reading.pose_axes)), trust.new_ones(len(tolerated))]
        priors.append((trust[doubted] / (1 - trust[doubted]) / DOUBT) ** 2)
        system = torch.cat([weighted @ smooth.T, weighted[:, doubted]], 1) + torch.cat(priors).diag()
        inverse = torch.linalg.inv(system.double()).float()
        return NuisanceProjection(reading, torch.cat([smooth, errors]), weighted, inverse)

    def completions(self, discount: NuisanceProjection) -> Tensor:
        """Return (R, D) guesses at the whole face's own evidence, or just one if all of it was seen.

        The best estimate is too typical, and would lower the score of a face with parts missing. So each
        guess adds an error that it makes on a stand-in (Matheron's rule), at this face's own roughness.
        """
        reading = discount.reading
        best = discount(reading.evidence[None])
        if (reading.trust == 1).all():
            return best
        lost = float(1 - reading.trust.mean())
        stand_ins = self.stand_ins[: 2 * max(FEWEST_PAIRS, math.ceil(lost / LOST_PER_PAIR))]
        whole = self.discount(reading, torch.ones_like(reading.trust))(stand_ins)
        estimates = discount(stand_ins)
        errors = whole - estimates
        own, full, estimated, erred = map(self._distance, (best, whole, estimates, errors))
        # The estimate allows for more noise than controls have, so its errors fall short of what it loses.
        gain = ((full - estimated) / erred.clamp(min=1e-6)).clamp(1, LARGEST_GAIN)
        errors = errors * (gain * (own / estimated).clamp(*ROUGHNESS_LIMITS)).sqrt()
        return best + torch.cat([errors, -errors])

    def _distance(self, evidence: Tensor) -> Tensor:
        """Return the mean squared Mahalanobis distance of (N, D) evidence along the BROAD_AXES."""
        coefficients = evidence @ self.axes[:, -BROAD_AXES:]
        return (coefficients.square() / (1 + self.variances[-BROAD_AXES:])).sum(1).mean()

    @cached_property
    def _precision(self) -> Tensor:
        identity = torch.eye(len(self.axes), device=self.axes.device)
        return identity - (self.axes * (self.variances / (1 + self.variances))) @ self.axes.T
