"""From raw scores to standard deviations and percentiles among controls."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from models.splines import penalised, smoother

# A thinly covered age must not get a tiny spread, and with it huge scores.
LEAST_RELATIVE_SPREAD = 0.6
# With fewer, a curve's bends are mostly chance, and make its own people look more alike than others will.
# They get this penalty, which leaves only a slight trend with age.
PEOPLE_FOR_A_CURVE, STIFF_PENALTY = 100, 1000.0
# Past this many SDs a score grows as a logarithm: still in order, but not swung by a scan's small flaws.
KNEE_SD = 3.0
# Past the most extreme control, the tail shrinks e-fold every this many SDs, as a normal's does near 3 SD.
TAIL_SD = 0.3
# No cohort of controls supports a more extreme claim.
PERCENTILE_LIMITS = (0.01, 99.99)


@dataclass(frozen=True)
class Standardiser:
    """The location and spread of M scores, as curves in age and sex."""

    location: Tensor  # (C, M)
    log_spread: Tensor  # (C, M)

    def __call__(self, raw: Tensor, context: Tensor) -> Tensor:
        return (raw - context @ self.location) * torch.exp(-context @ self.log_spread)


@dataclass(frozen=True)
class Combination:
    """A soft maximum, log Σ_k w_k exp(β z_k) / β: the mean where scorers agree, the most if one is sure."""

    weights: Tensor  # (M,)
    sharpness: Tensor  # (), β

    def __call__(self, scores: Tensor) -> Tensor:
        return (self.sharpness * scores + self.weights.log()).logsumexp(-1, keepdim=True) / self.sharpness


@dataclass(frozen=True)
class Calibration:
    """Takes M raw scores to the headline and M scores in SDs, and holds what those are ranked against."""

    scorers: Standardiser
    combination: Combination
    headline: Standardiser
    held_out: Tensor  # (1 + M, n), ascending: the scores of people under models that had not seen them

    def __call__(self, raw: Tensor, context: Tensor) -> Tensor:
        """Return the (N, 1 + M) scores of (N, M) raw ones."""
        scores = self.scorers(raw, context)
        return compress_tail(torch.cat([self.headline(self.combination(scores), context), scores], 1))

    def ranking_against(self, raw: Tensor, context: Tensor) -> "Calibration":
        return replace(self, held_out=self(raw, context).T.sort().values.contiguous())

    @property
    def max_threshold(self) -> float:
        """The percentile of the most extreme of them, rounded down. Past it nothing is known."""
        count = self.held_out.shape[1]
        return 1000 * count // (count + 1) / 10


def fit_standardiser(raw: Tensor, context: Tensor, start: Standardiser | None = None) -> Standardiser:
    """Fit to the (N, M) scores of people whom the scorers were not trained on.

    The curves follow those of `start`, but for what these people show.
    """
    zeros = raw.new_zeros(context.shape[1], raw.shape[1])
    start = start or Standardiser(zeros, zeros)
    departures, spreads = raw - context @ start.location, torch.exp(context @ start.log_spread)
    columns = [
        _fit_column(*pair, context) for pair in zip(departures.split(1, 1), spreads.split(1, 1), strict=True)
    ]
    location, log_spread = (torch.cat(parts, 1) for parts in zip(*columns, strict=True))
    return Standardiser(start.location + location, start.log_spread + log_spread)


def _fit_column(raw: Tensor, spreads: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
    location = _curve(context, raw)
    residuals = (raw - context @ location) / spreads
    excess = residuals.abs() / residuals.abs().mean() - 1  # To first order, the log of the relative spread.
    log_spread = _curve(context, excess).clamp(min=LEAST_RELATIVE_SPREAD - 1)
    # The splines of age add up to 1, so adding to each of their weights adds to the curve.
    log_spread[: len(log_spread) // 2] += (residuals * torch.exp(-context @ log_spread)).std().log()
    return location, log_spread


def _curve(context: Tensor, values: Tensor) -> Tensor:
    if len(values) < PEOPLE_FOR_A_CURVE:
        return penalised(context.double(), STIFF_PENALTY, order=1).float() @ values
    return smoother(context, values, order=1) @ values


def compress_tail(scores: Tensor) -> Tensor:
    return scores.clamp(max=KNEE_SD) + (scores - KNEE_SD).relu().log1p()


def percentiles(scores: Tensor, held_out: Tensor) -> Tensor:
    """Return the split conformal rank of (N,) scores among n ascending scores of held-out people.

    The k-th of them stands at 100 k / (n + 1), so a new control passes p with probability 1 − p / 100.
    """
    count = len(held_out)
    inside = scores.clamp(held_out[0], held_out[-1])
    above = torch.searchsorted(held_out, inside).clamp(1, count - 1)
    low, high = held_out[above - 1], held_out[above]
    rank = above + (inside - low) / (high - low).clamp(min=1e-9)
    beyond = (scores - inside) / TAIL_SD
    rank = rank - beyond.sign() * torch.expm1(-beyond.abs())
    return (100 * rank / (count + 1)).clamp(*PERCENTILE_LIMITS)
