"""The template: the mesh that every face is brought into correspondence with."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.anatomy import REGIONS
from models.geometry.normals import Fans


@dataclass(frozen=True)
class Template:
    """A symmetric face mask. x points to the subject's left, y up and z forward.

    A *face* is a (V, 3) tensor of these vertices in millimetres, in this frame.
    """

    vertices_mm: Tensor  # (V, 3)
    triangles: Tensor  # (F, 3), anticlockwise from outside
    mirror: Tensor  # (V,), each vertex's partner across the midline
    regions: Tensor  # (V,), indices into REGIONS
    landmark_vertices: Tensor  # (L, 3), the triangle that holds each of LANDMARKS
    landmark_weights: Tensor  # (L, 3), barycentric

    def landmarks(self, faces: Tensor) -> Tensor:
        """Return the (..., L, 3) LANDMARKS of (..., V, 3) faces."""
        return (faces[..., self.landmark_vertices, :] * self.landmark_weights[..., None]).sum(-2)

    def mirrored(self, faces: Tensor) -> Tensor:
        """Return (..., V, 3) faces with left and right exchanged."""
        return faces[..., self.mirror, :] * faces.new_tensor([-1.0, 1.0, 1.0])

    def normals(self, faces: Tensor) -> Tensor:
        """Return the outward unit normals of (..., V, 3) faces, weighted by triangle area."""
        return self._fans.normals(faces)

    def region(self, *names: str) -> Tensor:
        """Return the (V,) mask of one or more of REGIONS."""
        return torch.stack([self.regions == REGIONS.index(name) for name in names]).any(0)

    @cached_property
    def _fans(self) -> Fans:
        # Made for keeps, so not under a caller's inference mode.
        with torch.inference_mode(False):
            return Fans.of(self.triangles, len(self.vertices_mm))
