"""Fits the prior's shapes to a scan, by robust Gauss-Newton.

With h_i the scan's height above lattice vertex i and a the shape's coefficients, it minimises

    sum_i rho(h_i / sigma) + sum_ij rho((h_i - h_j) / tau) + |a|^2.

The second sum, over edges, matches slopes. It makes a smooth difference from the prior cheap and a
misplaced eyelid or lip dear, so vertices stay on their features and do not slide to explain a bulge.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from models.geometry.graph import Graph
from models.geometry.placement import PARAMETERS, Placement, motion_along
from models.geometry.vectors import dot, rows
from models.registration.fitting import gaps
from models.registration.fitting.prior import EXPRESSIONS, Prior
from models.registration.fitting.surface import Cloud

# How much of each of EXPRESSIONS a face at rest may show, as a standard deviation.
EXPRESSION_SDS = (0.15, 0.12, 0.08, 0.08, 0.08, 0.15)
FIRST_MODE = len(EXPRESSIONS)
MOMENTUM = 0.4  # Steps fall short where the scan's features are less crisp than the template's.


@dataclass(frozen=True)
class Stage:
    modes: int
    height_mm: float  # sigma
    slope_mm: float  # tau
    height_outlier_mm: float
    slope_outlier_mm: float
    steps: int  # They share one factorisation.


# Each stage trusts the scan more and frees more modes. The brisk ones suffice for an ordinary face.
BRISK = (Stage(30, 10.0, 2.2, 8.0, 3.0, 2), Stage(80, 4.5, 1.1, 5.0, 1.4, 3))
CAREFUL = (
    Stage(30, 14.0, 3.0, 10.0, 4.0, 2),
    Stage(60, 6.0, 1.5, 6.0, 2.0, 3),
    Stage(120, 4.0, 1.0, 4.0, 1.2, 4),
)
FINE = (Stage(240, 3.5, 0.9, 4.0, 0.7, 6),)


@dataclass(frozen=True)
class Fit:
    placement: Placement
    coefficients: Tensor  # Those of the expressions, then those of the modes.
    relief_mm: Tensor  # (N,), the smoothed height of the scan above the shape
    centre: Tensor | None = None  # The coefficients that the prior pulls toward, if not the mean face's.


@dataclass(frozen=True)
class Anchors:
    """Points of the template whose place on the scan is known."""

    names: tuple[str, ...]
    blend: Tensor  # (A, N), each as a blend of lattice vertices
    targets: Tensor  # (A, 3), on the surface
    tolerance_mm: float


def _padded(coefficients: Tensor, count: int) -> Tensor:
    return torch.nn.functional.pad(coefficients, (0, count - len(coefficients)))


class Fitter:
    def __init__(self, prior: Prior) -> None:
        self.graph = Graph.of(prior.triangles)
        self._mean = prior.mean_mm
        self._expression_sds = prior.mean_mm.new_tensor(EXPRESSION_SDS)
        expressions = prior.expressions[:, prior.lattice] * self._expression_sds[:, None, None]
        self.basis = torch.cat([expressions, prior.modes_mm])
        self._flat = self.basis.flatten(1)
        self._by_axis = self.basis.permute(2, 1, 0).contiguous()

    def start(self, placement: Placement, coefficients: Tensor, centre: Tensor | None = None) -> Fit:
        if centre is not None:
            coefficients = centre + _padded(coefficients, len(centre))
        return Fit(placement, coefficients, torch.zeros_like(self._mean[:, 0]), centre)

    def shape(self, coefficients: Tensor) -> Tensor:
        return self._mean + (coefficients @ self._flat[: len(coefficients)]).view(-1, 3)

    def expression(self, fit: Fit) -> Tensor:
        return fit.coefficients[:FIRST_MODE] * self._expression_sds

    def run(
        self, cloud: Cloud, fit: Fit, stages: tuple[Stage, ...], trust: Tensor, anchors: Anchors | None = None
    ) -> Fit:
        """Improve the fit. `trust` is 0 at the (N,) lattice vertices that must not count, and otherwise 1."""
        for stage in stages:
            fit = replace(fit, coefficients=_padded(fit.coefficients, FIRST_MODE + stage.modes))
            factor, step = None, torch.zeros_like(fit.relief_mm[: PARAMETERS + len(fit.coefficients)])
            for _ in range(stage.steps):
                fit, factor, step = self._step(cloud, fit, stage, trust, anchors, factor, step)
        return fit

    def _step(
        self,
        cloud: Cloud,
        fit: Fit,
        stage: Stage,
        trust: Tensor,
        anchors: Anchors | None,
        factor: Tensor | None,
        last_step: Tensor,
    ) -> tuple[Fit, Tensor, Tensor]:
        graph, count = self.graph, len(fit.coefficients)
        points = self.shape(fit.coefficients)
        # The shape's normals, not the scan's: noise in the scan then makes no local minima.
        normals = graph.normals(points)
        found = gaps.measure(cloud, fit.placement, points, normals, fit.relief_mm)
        heights = found.height_mm
        seen = trust * found.agreement.square() / (1 + found.miss.square().square())
        seen = seen / (1 + (heights / stage.height_outlier_mm).square())
        rises = rows(heights, graph.ends) - rows(heights, graph.starts)
        edge_weights = rows(seen, graph.starts) * rows(seen, graph.ends) / stage.slope_mm**2
        edge_weights = edge_weights / (1 + (rises / stage.slope_outlier_mm).square())
        diagonal = seen / stage.height_mm**2 + graph.total(torch.ones_like(seen), edge_weights)

        motion = motion_along(points, normals)
        force = diagonal * heights - graph.total(heights, edge_weights)
        stretch = fit.coefficients - (0 if fit.centre is None else _padded(fit.centre, count))
        pull = torch.cat(
            [force @ motion, self._flat[:count] @ (force[:, None] * normals).flatten() - stretch]
        )
        stiffness = torch.cat([pull.new_full((PARAMETERS,), 1e-3), pull.new_ones(count)]).diag()
        if anchors is not None:
            anchor_jacobian, misses = self._anchor_terms(anchors, fit, points)
            pull, stiffness = pull + misses @ anchor_jacobian, stiffness + anchor_jacobian.T @ anchor_jacobian
        if factor is None:
            x, y, z = self._by_axis[..., :count]
            along = (x * normals[:, :1]).addcmul_(y, normals[:, 1:2]).addcmul_(z, normals[:, 2:])
            jacobian = torch.cat([motion, along], 1)
            weighted = graph.total(jacobian, -edge_weights).addcmul_(diagonal[:, None], jacobian)
            factor = torch.linalg.cholesky_ex(torch.addmm(stiffness, jacobian.T, weighted).double()).L
        step = torch.cholesky_solve(pull.double()[:, None], factor)[:, 0].float().nan_to_num(0, 0, 0)
        step += MOMENTUM * last_step

        moved = motion @ step[:PARAMETERS] + dot(
            (step[PARAMETERS:] @ self._flat[:count]).view(-1, 3), normals
        )
        relief, support = graph.blur(torch.stack([seen * (heights - moved), seen], 1)).unbind(1)
        placement = fit.placement.stepped(step[:PARAMETERS])
        coefficients = fit.coefficients + step[PARAMETERS:]
        return Fit(placement, coefficients, relief / (support + 0.02), fit.centre), factor, step

    def _anchor_terms(self, anchors: Anchors, fit: Fit, points: Tensor) -> tuple[Tensor, Tensor]:
        spots = anchors.blend @ points
        axes = torch.eye(3, device=points.device).repeat(len(spots), 1)
        modes = (anchors.blend @ self._by_axis[..., : len(fit.coefficients)]).transpose(0, 1).flatten(0, 1)
        jacobian = torch.cat([motion_along(spots.repeat_interleave(3, 0), axes), modes], 1)
        return jacobian / anchors.tolerance_mm, (
            fit.placement.undo(anchors.targets) - spots
        ).flatten() / anchors.tolerance_mm
