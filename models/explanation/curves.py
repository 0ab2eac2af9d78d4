"""Smooth curves of a quantity's mean and SD by age and sex, by penalised regression."""

import math

import torch
from torch import Tensor

# Growth is nearly straight in log(1 + age); bumps this far apart on that axis add puberty and its end.
BUMP_SPACING = 0.25
PENALTIES = (0.1, 1.0, 10.0, 100.0, 1e3, 1e5)
# Keeps the equations solvable when a cohort has one sex or one age.
LEAST_PENALTY = 1e-3


def fit_curves(values: Tensor, ages: Tensor, male: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (2, A, M) mean and SD of (N, M) values at the (A,) ages of `grid`, females first."""
    known = design(ages, male, grid)
    wanted = torch.stack([design(grid, torch.full_like(grid, sex), grid) for sex in (0, 1)])
    weights, residuals = _smooth(known, values.double())
    spread = residuals.abs() / residuals.abs().mean(0).clamp_min(1e-9)
    spread_weights, _ = _smooth(known, spread)
    # Never under half the overall spread, so that a thinly covered age cannot get huge z-scores.
    at_known, at_wanted = ((rows @ spread_weights).clamp_min(0.5) for rows in (known, wanted))
    overall = (residuals / at_known).square().mean(0).sqrt().clamp_min(1e-6)
    return (wanted @ weights).float(), (at_wanted * overall).float()


def design(ages: Tensor, male: Tensor, grid: Tensor) -> Tensor:
    """Return (N, K) regressors: 1, sex, t and sex × t, then bumps in t, shared and by sex."""
    t, sex = ages.double().log1p()[:, None], male.double()[:, None] - 0.5
    first, last = math.log1p(grid[0]), math.log1p(grid[-1])
    centres = first + BUMP_SPACING * torch.arange(math.ceil((last - first) / BUMP_SPACING) + 1)
    bumps = torch.exp(-0.5 * ((t - centres) / BUMP_SPACING) ** 2)
    t = t - (first + last) / 2
    return torch.cat([torch.ones_like(t), sex, t, sex * t, bumps, sex * bumps], 1)


def ridge(rows: Tensor, penalty: float) -> Tensor:
    """Return the (K, N) matrix that takes values to the weights of `design`'s regressors."""
    penalties = torch.full_like(rows[0], penalty)
    penalties[0], penalties[1:4] = 0, LEAST_PENALTY
    solver: Tensor = torch.linalg.solve(rows.T @ rows + penalties.diag(), rows.T)
    return solver


def _smooth(rows: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return weights and leave-one-out residuals, each column under the penalty that predicts it best."""
    weights, residuals = [], []
    for penalty in PENALTIES:
        solver = ridge(rows, penalty)
        leverage = (rows * solver.T).sum(1, keepdim=True)
        weights.append(solver @ values)
        residuals.append((values - rows @ weights[-1]) / (1 - leverage))
    best = torch.stack(residuals).square().sum(1).argmin(0)
    columns = torch.arange(values.shape[1])
    return torch.stack(weights)[best, :, columns].T, torch.stack(residuals)[best, :, columns].T
