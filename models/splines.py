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
# Far less than one person's weight. It leaves what all groups share to the curve.
FREE_PENALTY = 0.01
GRID_AGES = 200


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

    def carrying(self, other: "AgeBasis", growing: bool = False) -> Tensor:
        """Return the matrix that takes a curve's weights in `other` to those of the nearest in this basis.

        A `growing` curve goes on in a straight line below the youngest age of `other`.
        """
        t = torch.linspace(float(self.knots[1]), float(self.knots[-2]), GRID_AGES, device=self.knots.device)
        grid = [Subject(age, sex) for sex in SEX_CODES for age in t.expm1().tolist()]
        theirs = other(grid)
        if growing:
            first, second = other.knots[1:3]
            onward = other([Subject(float(second.expm1()), each.sex) for each in grid])
            theirs += ((first - t).relu() / (second - first)).repeat(len(SEX_CODES))[:, None] * (
                theirs - onward
            )
        nearest: Tensor = torch.linalg.pinv(self(grid).double()) @ theirs.double()
        return nearest.float()


def penalised(rows: Tensor, penalty: float, order: int, free: int = 0) -> Tensor:
    """Return the (C, N) matrix that takes values to the weights of a P-spline (Eilers and Marx 1996).

    As the penalty grows it tends to a constant (`order` 1), or to a line in log age for each sex (`order` 2).
    `rows` are contexts, followed by `free` more regressors that are barely penalised.
    """
    identity = torch.eye((rows.shape[1] - free) // 2, dtype=rows.dtype, device=rows.device)
    differences = torch.block_diag(identity.diff(order, 0), identity.diff(2, 0) if order == 2 else identity)
    ridge = FREE_PENALTY * torch.eye(free, dtype=rows.dtype, device=rows.device)
    roughness = torch.block_diag(penalty * differences.T @ differences, ridge)
    solver: Tensor = torch.linalg.pinv(rows.T @ rows + roughness, hermitian=True) @ rows.T
    return solver


def best_penalty(rows: Tensor, values: Tensor, order: int, free: int = 0) -> float:
    """Return the penalty that best predicts each of the (N, M) `values` from the others."""
    rows, values = rows.double(), values.double()

    def error(penalty: float) -> float:
        solver = penalised(rows, penalty, order, free)
        leverage = (rows * solver.T).sum(1, keepdim=True)
        left_out = (values - rows @ (solver @ values)) / (1 - leverage)
        return float(left_out.square().mean()) if leverage.max() <= MAX_LEVERAGE else float("inf")

    return min(reversed(PENALTIES), key=error)


def smoother(context: Tensor, values: Tensor, order: int) -> Tensor:
    """Return the (C, N) matrix of the P-spline that suits these (N, M) values."""
    return penalised(context.double(), best_penalty(context, values, order), order).to(context.dtype)
