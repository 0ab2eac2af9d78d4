"""What a bundle's own population measures, and how much its surface varies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from models.anthropometry.measurements import measurable, measure
from models.geometry.pose import face_size, fit_rigid
from models.geometry.template import Template
from models.result import Advice, GrowthCurve, Measurement, Sex
from models.splines import AgeBasis, penalised, smoother
from models.subject import Subject

SIZE = "size"
SEXES: tuple[Literal["female", "male"], ...] = ("female", "male")
GRID_AGES = 40
# Further out than this, a mistyped age or wrong units is likelier than the face.
SIZE_ADVICE_Z = 4.0
# This many faces fix a vertex's SD to about 2%; more would only cost memory.
SURFACE_FACES = 1000
SURFACE_PENALTY = 10.0
# Of the overall spread, so that a thinly covered age cannot get huge z-scores.
LEAST_RELATIVE_SPREAD = 0.5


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


def fit_norms(template: Template, faces_mm: Tensor, subjects: Sequence[Subject]) -> Norms:
    """Fit norms to (N, V, 3) unaffected faces. Those of unknown sex count half towards each sex."""
    ages = torch.tensor([each.age_years for each in subjects], device="cpu").float()
    grid = torch.linspace(ages.min().log1p(), ages.max().log1p(), GRID_AGES, device="cpu").expm1()
    values = {**measure(template, faces_mm), SIZE: torch.cat([face_size(f) for f in faces_mm.split(100)])}
    curves = torch.stack(fit_curves(torch.stack(list(values.values()), 1).cpu(), subjects, grid))
    some = torch.linspace(0, len(ages) - 1, min(len(ages), SURFACE_FACES), device="cpu").long()
    surface_sd = _surface_sd(
        template, faces_mm[some], AgeBasis.covering(subjects, grid.device)(subjects)[some]
    )
    return Norms(grid, dict(zip(values, curves.unbind(-1), strict=True)), surface_sd.cpu())


def fit_curves(values: Tensor, subjects: Sequence[Subject], grid: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (2, A, M) mean and SD of (N, M) values at the (A,) ages of `grid`, for each of SEXES."""
    basis = AgeBasis.covering(subjects, grid.device)
    known, wanted = (
        basis(subjects),
        torch.stack([basis([Subject(age, sex) for age in grid.tolist()]) for sex in SEXES]),
    )
    means, sds = zip(*(_fit_curve(column[:, None], known, wanted) for column in values.T), strict=True)
    return torch.cat(means, -1), torch.cat(sds, -1)


def _fit_curve(values: Tensor, known: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    centred = values - values.mean()
    solver = smoother(known, centred, order=2)
    left_out = (centred - known @ (solver @ centred)) / (1 - (known * solver.T).sum(1, keepdim=True))
    excess = left_out.abs() / left_out.abs().mean().clamp_min(1e-9) - 1
    spread = smoother(known, excess, order=1) @ excess
    at_known, at_wanted = ((1 + rows @ spread).clamp_min(LEAST_RELATIVE_SPREAD) for rows in (known, wanted))
    overall = (left_out / at_known).square().mean().sqrt().clamp_min(1e-6)
    return values.mean() + wanted @ (solver @ centred), at_wanted * overall


def _surface_sd(template: Template, faces_mm: Tensor, rows: Tensor) -> Tensor:
    weights = penalised(rows.double(), SURFACE_PENALTY, order=2).to(faces_mm) @ faces_mm.flatten(1)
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


def size_advice(norms: Norms, face_mm: Tensor, subject: Subject) -> list[Advice]:
    expected, sd = norms.expect(SIZE, subject.age_years, subject.sex)
    excess = float(face_size(face_mm)) - expected
    if abs(excess) <= SIZE_ADVICE_Z * sd:
        return []
    message = (
        f"The face is {abs(excess) / expected:.0%} {'larger' if excess > 0 else 'smaller'} than expected at "
        f"{subject.age_years:.3g} years ({abs(excess) / sd:.1f} SD). Check the age and the scan's units. "
        "If both are right, the size is itself a sign."
    )
    return [Advice(code="unexpected_size", message=message)]
