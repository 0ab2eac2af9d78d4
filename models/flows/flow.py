"""The five models of Bannister et al. 2022, Table 1."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from models.flows.layers import Coupling, Layer, Rotation, Scaling, Translation

Kind = Literal["independent", "gaussian", "non_gaussian", "linear", "non_linear"]
DENSITIES: tuple[Kind, ...] = ("independent", "gaussian", "non_gaussian")
MANIFOLDS: tuple[Kind, ...] = ("linear", "non_linear")
KINDS = (*DENSITIES, *MANIFOLDS)


class Flow(Layer):
    """A bijection between data x and a latent z, given a context y.

    A density takes z to be standard normal, and `rank` is that of its rotation or of its couplings'
    linear part. A manifold is the image of the z that are zero past their first `rank` coordinates.
    """

    architecture: Tensor
    unit: Tensor

    def __init__(self, kind: Kind, features: int, conditions: int, rank: int) -> None:
        super().__init__()
        if not 1 <= rank <= features // 2:
            raise ValueError(f"With {features} features the rank must be 1 to {features // 2}, not {rank}.")
        self.kind, self.rank = kind, rank
        self.register_buffer("architecture", torch.tensor([KINDS.index(kind), features, conditions, rank]))
        self.register_buffer("unit", torch.ones(()))  # One for all features, so that distances stay true.
        self.layers: list[Layer] = [Translation(features, conditions)]
        if kind in ("gaussian", "linear"):
            self.layers.append(Rotation(features, conditions, rank))
        if kind in ("non_gaussian", "non_linear"):
            halves = (features // 2, features - features // 2, features // 2)
            self.layers += [Coupling(features, conditions, rank, changed) for changed in halves]
        if kind in DENSITIES:
            self.layers.append(Scaling(features, conditions))
        self.chain = nn.ModuleList(self.layers)

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "Flow":
        """Return the frozen flow whose `tensors()` these are. Raises RuntimeError if they do not fit."""
        kind, features, conditions, rank = tensors["architecture"].tolist()
        with torch.device("meta"):  # Allocates nothing, whatever sizes the file claims.
            flow = cls(KINDS[kind], features, conditions, rank)
        flow.load_state_dict(tensors, assign=True)
        return flow.requires_grad_(False)

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.state_dict())

    def forward(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        z, total = x / self.unit, -x.shape[-1] * self.unit.log()
        for layer in self.layers:
            z, log_det = layer(z, context)
            total = total + log_det
        return z, total

    def inverse(self, z: Tensor, context: Tensor) -> Tensor:
        for layer in reversed(self.layers):
            z = layer.inverse(z, context)
        return z * self.unit

    def log_density(self, x: Tensor, context: Tensor) -> Tensor:
        """Return log p(x | y), the paper's equation 1."""
        z, log_det = self.forward(x, context)
        return log_det - (z.square() + math.log(2 * math.pi)).sum(-1) / 2

    def project(self, x: Tensor, context: Tensor) -> Tensor:
        """Return the point of the manifold that has x's coordinates on it."""
        z, _ = self.forward(x, context)
        return self.inverse(nn.functional.pad(z[..., : self.rank], (0, z.shape[-1] - self.rank)), context)

    def outlier_score(self, x: Tensor, context: Tensor) -> Tensor:
        """Return the paper's score, whose mean is also its loss: −log p(x | y), or |x − projection|²."""
        if self.kind in DENSITIES:
            return -self.log_density(x, context)
        return (x - self.project(x, context)).square().sum(-1)

    def squared_distance(self, x: Tensor, context: Tensor) -> Tensor:
        """Return a positive score that, at any one context, orders data as `outlier_score` does.

        For a density it is |z|², because the log-determinant depends on the context alone.
        """
        if self.kind in DENSITIES:
            return self.forward(x, context)[0].square().sum(-1)
        return self.outlier_score(x, context)
