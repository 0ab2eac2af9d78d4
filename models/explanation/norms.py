"""What a bundle's own population measures, and how much its surface varies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from models.explanation.curves import design, fit_curves, ridge
from models.explanation.measurements import face_size, measurable, measure
from models.pose import fit_rigid
from models.result import GrowthCurve, Measurement, Sex
from models.subject import Subject
from models.template import Template

SIZE = "size"
SEXES: tuple[Literal["female", "male"], ...] = ("female", "male")
GRID_AGES = 40
# This many faces fix a vertex's SD to about 2%; more would only cost memory.
SURFACE_FACES = 1000
SURFACE_PENALTY = 10.0


@dataclass(frozen=True)
class Norms:
    """Held on the CPU, whatever the bundle's device."""

    ages: Tensor  # (A,), ascending
    curves: dict[str, Tensor]  # by measurement id, and SIZE: (2, 2, A), mean and SD for each of SEXES
    surface_sd: Tensor  # (V,), along the normal, as a part of the expected face's size

    def tensors(self) -> dict[str, Tensor]:
        curves = {f"curve.{name}": curve.contiguous() for name, curve in self.curves.items()}
        return {"ages": self.ages, "surface_sd": self.surface_sd, **curves}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Norms":
        """Raises KeyError for a missing tensor, and ValueError for one that cannot be right."""
        ages, surface_sd = tensors["ages"].cpu(), tensors["surface_sd"].cpu()
        names = {SIZE, *(key.removeprefix("curve.") for key in tensors if key.startswith("curve."))}
        curves = {name: tensors[f"curve.{name}"].cpu() for name in sorted(names)}
        if (
            ages.ndim != 1
            or surface_sd.ndim != 1
            or any(c.shape != (2, 2, len(ages)) for c in curves.values())
        ):
            raise ValueError("the measurement norms have the wrong shapes")
        if (surface_sd <= 0).any() or any((curve[1] <= 0).any() for curve in curves.values()):
            raise ValueError("the measurement norms hold an SD that is not positive")
        return cls(ages, curves, surface_sd)

    def expect(self, name: str, age_years: float, sex: Sex) -> tuple[float, float]:
        """Return the mean and SD. With unknown sex they are those of both sexes together."""
        ages, curve = self.ages.numpy(), self.curves[name].numpy()
        columns = (0, 1) if sex == "unknown" else (SEXES.index(sex),)
        means, sds = ([float(np.interp(age_years, ages, row[each])) for each in columns] for row in curve)
        variance = (sds[0] ** 2 + sds[-1] ** 2) / 2 + (means[0] - means[-1]) ** 2 / 4
        return (means[0] + means[-1]) / 2, variance**0.5


def fit_norms(
    template: Template, faces_mm: Tensor, ages: Sequence[float] | Tensor, sexes: Sequence[str]
) -> Norms:
    """Fit norms to (N, V, 3) unaffected faces. Those of unknown sex count half towards each sex."""
    ages = torch.as_tensor(ages).cpu().float()
    male = torch.tensor([{"female": 0.0, "male": 1.0}.get(sex, 0.5) for sex in sexes])
    grid = torch.linspace(ages.min().log1p(), ages.max().log1p(), GRID_AGES).expm1()
    values = {**measure(template, faces_mm), SIZE: torch.cat([face_size(f) for f in faces_mm.split(100)])}
    curves = torch.stack(fit_curves(torch.stack(list(values.values()), 1).cpu(), ages, male, grid))
    some = torch.linspace(0, len(ages) - 1, min(len(ages), SURFACE_FACES)).long()
    surface_sd = _surface_sd(template, faces_mm[some], design(ages[some], male[some], grid))
    return Norms(grid, dict(zip(values, curves.unbind(-1), strict=True)), surface_sd.cpu())


def _surface_sd(template: Template, faces_mm: Tensor, rows: Tensor) -> Tensor:
    weights = ridge(rows, SURFACE_PENALTY).to(faces_mm) @ faces_mm.flatten(1)
    normals = template.normals(faces_mm.mean(0))
    offsets = []
    for faces, their_rows in zip(faces_mm.split(100), rows.to(faces_mm).split(100), strict=True):
        expected = (their_rows @ weights).view_as(faces)
        offset = ((fit_rigid(faces, expected).apply(faces) - expected) * normals).sum(-1)
        offsets.append(offset / face_size(expected)[:, None])
    return torch.cat(offsets).square().mean(0).sqrt().clamp_min(1e-4)


def compare(
    norms: Norms, template: Template, face_mm: Tensor, assessed: Tensor, subject: Subject
) -> list[Measurement]:
    """Return the face's measurements against the norms, without those on unassessed vertices."""
    values = measure(template, face_mm)
    compared = []
    for each in measurable(template, assessed):
        if each.id in norms.curves:
            value, (mean, sd) = float(values[each.id]), norms.expect(each.id, subject.age_years, subject.sex)
            figures = {"value": value, "expected": mean, "sd": sd, "z": (value - mean) / sd}
            rounded = {key: round(figure, 2) for key, figure in figures.items()}
            compared.append(Measurement(id=each.id, name=each.name, unit=each.unit, **rounded))
    return compared


def growth_curves(norms: Norms) -> list[GrowthCurve]:
    """Return the norms as plain numbers, for the bundle's manifest."""

    def plain(values: Tensor) -> list[float]:
        return [round(value, 2) for value in values.tolist()]

    return [
        GrowthCurve(measurement=name, sex=sex, ages=plain(norms.ages), mean=plain(mean), sd=plain(sd))
        for name, curve in sorted(norms.curves.items())
        if name != SIZE
        for sex, mean, sd in zip(SEXES, *curve, strict=True)
    ]
