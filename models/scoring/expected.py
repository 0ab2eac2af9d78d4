"""The expected face at each age and sex, and in each group."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from models.geometry.pose import fit_rigid
from models.geometry.template import Template
from models.splines import smoother

FACES_AT_ONCE = 200


@dataclass(frozen=True)
class GroupMean:
    """How a group's mean face differs from that of all: the between-group level of Farnell et al. 2017."""

    change_mm: Tensor  # (V, 3), in float16
    # A small group's mean is less sure, which would raise its people's scores. This shrinks their offsets.
    gain: Tensor  # ()


@dataclass(frozen=True)
class ExpectedFaces:
    """A symmetric regression of the controls' faces on their context."""

    template: Template
    changes_mm: Tensor  # (C, V, 3) from the template, in float16
    groups: dict[str, GroupMean] = field(default_factory=dict)

    def __call__(self, context: Tensor, group: str | None = None) -> Tensor:
        """Return the (V, 3) face of one (C,) context. A group that has no mean gets that of all."""
        face: Tensor = self.template.vertices_mm + torch.tensordot(context, self._changes_mm, 1)
        return face + self.groups[group].change_mm if group in self.groups else face

    def gain(self, group: str | None) -> Tensor | float:
        return self.groups[group].gain if group in self.groups else 1.0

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
