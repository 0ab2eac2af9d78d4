"""Age and sex as smooth regressors: the context that every model is conditioned on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from models.result import Sex
from models.subject import Subject

SEX_CODES: dict[Sex, float] = {"female": -0.5, "male": 0.5, "unknown": 0.0}
# In log(1 + age), in which growth is nearly straight. It leaves a knot within puberty.
KNOT_SPACING = 0.33
PEOPLE_PER_KNOT = 25
PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e6)
# No one person may make up more of a fitted curve than this, or the curve would hold their face.
MAX_LEVERAGE = 1 / 3


@dataclass(frozen=True)
class AgeBasis:
    """Cubic B-splines in log(1 + age), and the same times a code for sex."""

    knots: Tensor  # (K,), evenly spaced, with one more past each end of the ages

    @classmethod
    def covering(
        cls, subjects: Sequence[Subject], device: torch.device, per_knot: int = PEOPLE_PER_KNOT
    ) -> "AgeBasis":
        ages = [each.age_years for each in subjects]
        first, last = math.log1p(min(ages)), math.log1p(max(ages))
        span = max(last - first, KNOT_SPACING)
        intervals = max(1, min(round(span / KNOT_SPACING), len(ages) // per_knot))
        return cls(first + span / intervals * torch.arange(-1, intervals + 2, device=device))

    def __call__(self, subjects: Sequence[Subject]) -> Tensor:
        """Return the (N, 2 K) contexts. Curves stay level beyond the ages they were fitted on."""
        t = (
            self.knots.new_tensor([each.age_years for each in subjects])
            .log1p()
            .clamp(self.knots[1], self.knots[-2])
        )
        gaps = (t[:, None] - self.knots).abs() / (self.knots[1] - self.knots[0])
        splines = ((2 - gaps).relu() ** 3 - 4 * (1 - gaps).relu() ** 3) / 6
        codes = self.knots.new_tensor([SEX_CODES[each.sex] for each in subjects])
        return torch.cat([splines, splines * codes[:, None]], 1)


def penalised(context: Tensor, penalty: float, order: int) -> Tensor:
    """Return the (C, N) matrix that takes values to the weights of a P-spline (Eilers and Marx 1996).

    As the penalty grows it tends to a constant (`order` 1), or to a line in log age for each sex (`order` 2).
    """
    identity = torch.eye(context.shape[1] // 2, dtype=context.dtype, device=context.device)
    differences = torch.block_diag(identity.diff(order, 0), identity.diff(2, 0) if order == 2 else identity)
    solver: Tensor = (
        torch.linalg.pinv(context.T @ context + penalty * differences.T @ differences) @ context.T
    )
    return solver


def smoother(context: Tensor, values: Tensor, order: int) -> Tensor:
    """Return the P-spline whose penalty best predicts each of the (N, M) `values` from the others."""
    rows, values = context.double(), values.double()
    solvers = [penalised(rows, penalty, order) for penalty in PENALTIES]

    def error(solver: Tensor) -> float:
        leverage = (rows * solver.T).sum(1, keepdim=True)
        left_out = (values - rows @ (solver @ values)) / (1 - leverage)
        return float(left_out.square().mean()) if leverage.max() <= MAX_LEVERAGE else float("inf")

    best: Tensor = min(reversed(solvers), key=error)
    return best.to(context.dtype)
