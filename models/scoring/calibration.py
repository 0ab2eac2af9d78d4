"""From raw scores to standard deviations and percentiles among controls."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.splines import smoother

# A thinly covered age must not get a tiny spread, and with it huge scores.
LEAST_RELATIVE_SPREAD = 0.6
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


def fit_standardiser(raw: Tensor, context: Tensor) -> Standardiser:
    """Fit to the (N, M) scores of people whom the scorers were not trained on."""
    columns = [_fit_column(column[:, None], context) for column in raw.T]
    return Standardiser(*(torch.cat(parts, 1) for parts in zip(*columns, strict=True)))


def _fit_column(raw: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
    location = smoother(context, raw, order=1) @ raw
    residuals = raw - context @ location
    excess = residuals.abs() / residuals.abs().mean() - 1  # To first order, the log of the relative spread.
    log_spread = (smoother(context, excess, order=1) @ excess).clamp(min=LEAST_RELATIVE_SPREAD - 1)
    # The splines of age add up to 1, so adding to each of their weights adds to the curve.
    log_spread[: len(log_spread) // 2] += (residuals * torch.exp(-context @ log_spread)).std().log()
    return location, log_spread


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
