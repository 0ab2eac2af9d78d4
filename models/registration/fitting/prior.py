"""What registration knows of faces before it sees a scan."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

EXPRESSIONS = ("smile", "jaw_open", "pucker", "frown", "brows_up", "eyes_shut")


@dataclass(frozen=True)
class Prior:
    """A Gaussian over face shapes, on a lattice: some of the template's vertices, densest on the features.

    A shape is `mean_mm + sum_k a_k modes_mm[k]` with a_k ~ N(0, 1), at the template's size.
    """

    lattice: Tensor  # (N,), vertices of the template
    triangles: Tensor  # (F, 3), of the lattice
    cell_corners: Tensor  # (V, 3), the lattice triangle that holds each vertex of the template
    cell_weights: Tensor  # (V, 3), barycentric
    mean_mm: Tensor  # (N, 3)
    modes_mm: Tensor  # (K, N, 3), largest first
    expressions: Tensor  # (len(EXPRESSIONS), V, 3), in millimetres at full strength
    probes: Tensor  # Vertices of the lattice for the search. Every leading part covers the face evenly.

    @property
    def expressions_mm(self) -> dict[str, Tensor]:
        return dict(zip(EXPRESSIONS, self.expressions, strict=True))

    def tensors(self) -> dict[str, Tensor]:
        """Return the fields as they are stored: the modes, which are most of the size, in half precision."""
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        return stored | {"modes_mm": self.modes_mm.half()}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "Prior":
        return cls(**tensors | {"modes_mm": tensors["modes_mm"].to(torch.float32)})
