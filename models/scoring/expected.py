"""The expected face at each age and sex."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.geometry.pose import fit_rigid
from models.geometry.template import Template
from models.splines import smoother

FACES_AT_ONCE = 200


@dataclass(frozen=True)
class ExpectedFaces:
    """A symmetric regression of the controls' faces on their context."""

    template: Template
    changes_mm: Tensor  # (C, V, 3) from the template, in float16

    def __call__(self, context: Tensor) -> Tensor:
        """Return the (V, 3) face of one (C,) context."""
        face: Tensor = self.template.vertices_mm + torch.tensordot(context, self._changes_mm, 1)
        return face

    @cached_property
    def _changes_mm(self) -> Tensor:
        return self.changes_mm.float()


def fit_expected(template: Template, faces_mm: Tensor, context: Tensor) -> ExpectedFaces:
    def changes(faces: Tensor) -> Tensor:
        return fit_rigid(faces, template.vertices_mm).apply(faces) - template.vertices_mm

    batches = faces_mm.split(FACES_AT_ONCE)
    landmarks = torch.cat([template.landmarks(changes(faces)).flatten(1) for faces in batches])
    solver = smoother(context, landmarks, order=2)
    total = faces_mm.new_zeros(context.shape[1], *faces_mm.shape[1:])
    for columns, faces in zip(solver.split(FACES_AT_ONCE, 1), batches, strict=True):
        total += torch.tensordot(columns, changes(faces), 1)
    return ExpectedFaces(template, ((total + template.mirrored(total)) / 2).half())
