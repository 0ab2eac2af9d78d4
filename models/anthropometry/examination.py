"""What is measured on one registered face, and how that compares with the norms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.anthropometry.measurements import DEFINITIONS, Definition, measurable, measure_points
from models.anthropometry.norms import RELATIVE, SIZE, Norms, size_advice
from models.anthropometry.sites import locate
from models.anthropometry.terms import suggest
from models.geometry.pose import face_size
from models.geometry.template import Template
from models.registration.fitting.prior import Prior
from models.registration.registration import Registration
from models.result import Advice, Finding, Geometry, Measured, Measurement, Quantity, Size
from models.subject import Subject


@dataclass(frozen=True)
class Examination:
    geometry: Geometry
    size: Size
    measurements: list[Measurement]
    findings: list[Finding]
    advice: list[Advice]


def geometry_of(template: Template, registration: Registration) -> Geometry:
    """Return all that can be said of a face without an age or a reference population."""
    (values,) = _values(_points(template, registration)[None])
    return _geometry(template, registration, values)


def examine(
    template: Template, prior: Prior, norms: Norms, registration: Registration, subject: Subject
) -> Examination:
    face, points = registration.face_mm, _points(template, registration)
    # A negative strength is no expression: the fit has used it for the face's own shape.
    expression = sum(
        (max(weight, 0) * prior.expressions_mm[name] for name, weight in registration.expression.items()),
        torch.zeros_like(face),
    )
    as_scanned, at_rest = _values(torch.stack([points, points - locate(template, expression).cpu()]))
    geometry = _geometry(template, registration, as_scanned)
    expected, size_mm = norms.expect_all(subject), float(face_size(face))
    normed = [each for each in geometry.measurements if each.id in expected]
    measurements = _compare(normed, as_scanned, size_mm, expected)
    size = Size(z=round((size_mm - expected[SIZE][0]) / expected[SIZE][1], 2))
    findings = suggest(measurements, size, expected, registration.clefts)
    if findings:  # Keep those that still hold with the expression taken out: a smile widens the mouth.
        relaxed = suggest(_compare(normed, at_rest, size_mm, expected), size, expected, registration.clefts)
        findings = [finding for finding in findings if finding.id in {each.id for each in relaxed}]
    return Examination(geometry, size, measurements, findings, size_advice(norms, face, subject))


def _points(template: Template, registration: Registration) -> Tensor:
    """Return the (P, 3) points on the CPU, where so many small sums are quickest."""
    sites = locate(template, registration.face_mm)[len(LANDMARKS) :]
    return torch.cat([registration.landmarks_mm(template), sites]).cpu()


def _values(points_mm: Tensor) -> list[dict[str, float]]:
    values = measure_points(points_mm)
    return [dict(zip(values, row, strict=True)) for row in torch.stack([*values.values()], 1).tolist()]


def _geometry(template: Template, registration: Registration, values: Mapping[str, float]) -> Geometry:
    placed, in_scan = registration.placed_mm.keys(), registration.to_scan(registration.landmarks_mm(template))
    taken = {each.id for each in measurable(template, registration.assessed, placed)}

    def measured(each: Definition) -> Measured:
        value, by_hand = round(values[each.id], 2), not placed.isdisjoint(each.points)
        return Measured(id=each.id, name=each.name, unit=each.unit, value=value, placed=by_hand)

    return Geometry(
        landmarks=dict(zip(LANDMARKS, in_scan.tolist(), strict=True)),
        measurements=[measured(each) for each in DEFINITIONS if each.id in taken],
        placed=[name for name in LANDMARKS if name in placed],
        not_measured=[
            Quantity(id=each.id, name=each.name, unit=each.unit)
            for each in DEFINITIONS
            if each.id not in taken
        ],
    )


def _compare(
    measured: Sequence[Measured],
    values: Mapping[str, float],
    size_mm: float,
    expected: Mapping[str, tuple[float, float]],
) -> list[Measurement]:
    compared = []
    for each in measured:
        value, (mean, sd) = values[each.id], expected[each.id]
        figures = {"value": value, "expected": mean, "sd": sd, "z": (value - mean) / sd}
        if each.unit == "mm" and each.id != "overall_size":
            # Format 1 has no relative curves. The length's own is a little wider, so errs toward 0.
            part, part_sd = expected.get(
                RELATIVE + each.id, (mean / expected[SIZE][0], sd / expected[SIZE][0])
            )
            figures["relative_z"] = (value / size_mm - part) / part_sd
        rounded = {key: round(figure, 2) for key, figure in figures.items()}
        compared.append(
            Measurement(id=each.id, name=each.name, unit=each.unit, placed=each.placed, **rounded)
        )
    return compared
