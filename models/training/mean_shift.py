"""A site's expected faces: the parent model's, moved by what the site's controls show."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from models.cohort.controls import Controls
from models.geometry.pose import face_size, fit_rigid
from models.scoring.expected import FACES_AT_ONCE, ExpectedFaces, GroupMean
from models.scoring.reading import template_reading
from models.scoring.scorer import Scorer
from models.splines import AgeBasis, best_penalty, penalised


@dataclass(frozen=True)
class MeanShift:
    """A P-spline in age and sex that tends to a constant, plus a constant for each group."""

    expected: ExpectedFaces
    rows: Tensor  # (N, C + G): each control's context and group
    penalty: float
    departures: Tensor  # (N, D): the evidence of each control's symmetric offset from the parent's face
    scales: Tensor  # (N,), by which each control's offsets are multiplied when read

    def left_out(self, kept: Sequence[int]) -> Tensor:
        """Return the (N, D) evidence that each control would gain, had only `kept` been fitted to."""
        free, some = len(self.expected.groups), list(kept)
        everyone = penalised(self.rows.double(), self.penalty, 1, free).float() @ self.departures
        others = penalised(self.rows[some].double(), self.penalty, 1, free).float() @ self.departures[some]
        return self.rows @ (everyone - others) * self.scales[:, None]


def fit_mean_shift(parent: Scorer, basis: AgeBasis, controls: Controls) -> MeanShift:
    template, probes = parent.expected.template, parent.panel.probes
    start = torch.tensordot(basis.carrying(parent.basis, growing=True), parent.expected.changes_mm.float(), 1)
    context, sizes = basis(controls.subjects), controls.groups()
    members = context.new_tensor([[each.group == group for group in sizes] for each in controls.subjects])
    rows, normals = torch.cat([context, members], 1), template.normals(template.vertices_mm)

    offsets = torch.cat([_offsets(parent, start, *batch) for batch in _batches(controls, context)])
    discount = parent.variation.discount(template_reading(template, probes))
    departures = discount(torch.cat([probes.read(batch, normals) for batch in offsets.split(FACES_AT_ONCE)]))
    penalty = best_penalty(rows, departures, 1, len(sizes))
    weights = torch.tensordot(penalised(rows.double(), penalty, 1, len(sizes)).float(), offsets, 1)
    shift, by_group = weights.split([len(start), len(sizes)])

    groups = {
        name: GroupMean(change.half(), change.new_tensor(size / (size + 1)).sqrt())
        for (name, size), change in zip(sizes.items(), by_group, strict=True)
    }
    expected = ExpectedFaces(template, (start + shift).half(), groups)
    scales = [
        expected.gain(each.group) / face_size(expected(row, each.group))
        for row, each in zip(context, controls.subjects, strict=True)
    ]
    return MeanShift(
        expected, rows, penalty, departures, torch.stack(scales) * face_size(template.vertices_mm)
    )


def _batches(controls: Controls, context: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
    faces, assessed = controls.faces_mm.split(FACES_AT_ONCE), controls.assessed.split(FACES_AT_ONCE)
    return list(zip(faces, assessed, context.split(FACES_AT_ONCE), strict=True))


def _offsets(parent: Scorer, start_mm: Tensor, faces_mm: Tensor, assessed: Tensor, context: Tensor) -> Tensor:
    """Return the symmetric part of each face's offset from the parent's expected face."""
    template = parent.expected.template
    means = template.vertices_mm + torch.tensordot(context, start_mm, 1)
    offsets: Tensor = fit_rigid(faces_mm, means, assessed).apply(faces_mm) - means
    return (offsets + template.mirrored(offsets)) / 2
