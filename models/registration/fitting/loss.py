"""The terms of the fit's loss, each as the quadratic that stands in for it near the present shape.

With h_i the scan's height above lattice vertex i, a the shape's coefficients and m_k an anchor's miss:

    sum_i rho(h_i / sigma) + sum_ij rho((h_i - h_j) / tau) + |a - centre|^2 + sum_k |m_k / tolerance|^2.

The second sum, over edges, matches slopes. It makes a smooth difference from the prior cheap and a
misplaced eyelid or lip costly, so vertices stay on their features and do not slide to explain a bulge.

The unknowns are a Placement's PARAMETERS and then the coefficients. A term's `descent` is half its
gradient, negated, and its `hessian` is half its Gauss-Newton Hessian.
"""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.placement import PARAMETERS, motion_along
from models.geometry.vectors import rows
from models.registration.fitting.gaps import Gaps

POSE_RIDGE = 1e-3  # Tiny, but it keeps the system solvable where no surface is seen.


class Term(Protocol):
    def descent(self) -> Tensor: ...

    def hessian(self) -> Tensor: ...


@dataclass(frozen=True)
class Cauchy:
    """rho: a square in units of `sd_mm`, which flattens beyond `outlier_mm`."""

    sd_mm: float
    outlier_mm: float

    def weight(self, residuals_mm: Tensor) -> Tensor:
        return (1 + (residuals_mm / self.outlier_mm).square()).reciprocal()


@dataclass(frozen=True)
class Modes:
    """K displacements of the lattice, stored in the two layouts that make its products quickest."""

    flat: Tensor  # (K, 3 N)
    by_axis: Tensor  # (3, N, K)

    @classmethod
    def of(cls, basis: Tensor) -> "Modes":
        return cls(basis.flatten(1), basis.permute(2, 1, 0).contiguous())

    def first(self, count: int) -> "Modes":
        return Modes(self.flat[:count], self.by_axis[..., :count])

    def displacement(self, coefficients: Tensor) -> Tensor:
        return (coefficients @ self.flat[: len(coefficients)]).view(-1, 3)


@dataclass(frozen=True)
class Weights:
    """How much each height and each slope counts, by iteratively reweighted least squares."""

    seen: Tensor  # (N,), from 0 to 1
    edges: Tensor  # (E,)
    diagonal: Tensor  # (N,), a vertex's own weight and those of its edges

    @classmethod
    def of(cls, graph: Graph, found: Gaps, trust: Tensor, heights: Cauchy, slopes: Cauchy) -> "Weights":
        seen = trust * found.agreement.square() / (1 + found.miss.square().square())
        seen = seen * heights.weight(found.height_mm)
        rises = rows(found.height_mm, graph.ends) - rows(found.height_mm, graph.starts)
        edges = rows(seen / slopes.sd_mm**2, graph.starts) * rows(seen, graph.ends) * slopes.weight(rises)
        return cls(seen, edges, seen / heights.sd_mm**2 + graph.total(torch.ones_like(seen), edges))


@dataclass(frozen=True)
class SurfaceTerm:
    graph: Graph
    modes: Modes
    normals: Tensor  # (N, 3)
    motion: Tensor  # (N, PARAMETERS), along the normals
    heights_mm: Tensor
    weights: Weights

    def descent(self) -> Tensor:
        force = self._weighted(self.heights_mm[:, None])
        return torch.cat([force[:, 0] @ self.motion, self.modes.flat @ (force * self.normals).flatten()])

    def hessian(self) -> Tensor:
        (x, y, z), normals = self.modes.by_axis, self.normals
        along = (x * normals[:, :1]).addcmul_(y, normals[:, 1:2]).addcmul_(z, normals[:, 2:])
        jacobian = torch.cat([self.motion, along], 1)
        # The product is symmetric, so one of its four blocks need not be computed.
        weighted, half = self._weighted(jacobian), jacobian.shape[1] // 2
        corner, lower = jacobian[:, :half].T @ weighted[:, :half], jacobian[:, half:].T @ weighted
        return torch.cat([torch.cat([corner, lower[:, :half].T], 1), lower])

    def _weighted(self, columns: Tensor) -> Tensor:
        return self.graph.total(columns, -self.weights.edges).addcmul_(
            self.weights.diagonal[:, None], columns
        )


@dataclass(frozen=True)
class PriorTerm:
    offsets: Tensor  # The coefficients, less those that the prior pulls toward.

    def descent(self) -> Tensor:
        return torch.nn.functional.pad(-self.offsets, (PARAMETERS, 0))

    def hessian(self) -> Tensor:
        return torch.nn.functional.pad(
            torch.ones_like(self.offsets), (PARAMETERS, 0), value=POSE_RIDGE
        ).diag()


@dataclass(frozen=True)
class AnchorTerm:
    jacobian: Tensor  # (3 A, unknowns), in tolerances
    misses: Tensor  # (3 A,), likewise

    @classmethod
    def of(cls, modes: Modes, spots_mm: Tensor, targets_mm: Tensor, tolerance_mm: float) -> "AnchorTerm":
        """`modes` are those of the (A, 3) spots alone."""
        axes = torch.eye(3, device=spots_mm.device).repeat(len(spots_mm), 1)
        jacobian = torch.cat([motion_along(spots_mm.repeat_interleave(3, 0), axes), modes.flat.T], 1)
        return cls(jacobian / tolerance_mm, (targets_mm - spots_mm).flatten() / tolerance_mm)

    def descent(self) -> Tensor:
        return self.misses @ self.jacobian

    def hessian(self) -> Tensor:
        return self.jacobian.T @ self.jacobian
