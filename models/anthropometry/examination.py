"""What is measured on one registered face, and how that compares with the norms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.anthropometry.doubts import Doubts, rules_despite
from models.anthropometry.measurements import DEFINITIONS, OVERALL_SIZE, Definition, landmark_spread, measure
from models.anthropometry.norms import LENGTHS, RELATIVE, SIZE, Norms, size_advice
from models.anthropometry.published import published_norm
from models.anthropometry.sites import locate
from models.anthropometry.terms import suggest
from models.geometry.pose import face_size
from models.geometry.template import Template
from models.registration.fitting.prior import Prior
from models.registration.registration import Registration
from models.result import Advice, Finding, Geometry, Measured, Measurement, Quantity, Size
from models.subject import Subject

Expected = Mapping[str, tuple[float, float]]  # The mean and SD, by the name of the curve.


@dataclass(frozen=True)
class Examination:
    geometry: Geometry
    size: Size
    measurements: list[Measurement]
    findings: list[Finding]
    advice: list[Advice]


def geometry_of(template: Template, registration: Registration, subject: Subject | None = None) -> Geometry:
    """Return all that can be said of a face without a model. Given a subject, it has the published norms."""
    (values,) = _values(template, registration.face_mm, _points(template, registration))
    return _geometry(template, registration, values, Doubts.of(template, registration), subject)


@torch.inference_mode()
def examine(
    template: Template,
    prior: Prior,
    norms: Norms,
    registration: Registration,
    subject: Subject,
    expression: str | None = None,
) -> Examination:
    """Measure a face and suggest its terms, except any that a strong `expression` could explain."""
    face, points, doubts = (
        registration.face_mm,
        _points(template, registration),
        Doubts.of(template, registration),
    )
    at_rest_points = points - locate(template, _expression_mm(prior, registration)).cpu()
    (values, at_rest), size_mm = _values(template, face, points, at_rest_points), float(face_size(face))
    geometry = _geometry(template, registration, values, doubts, subject)
    expected = norms.expect_all(subject)
    mean, sd = expected[SIZE]
    size = Size(z=round((size_mm - mean) / sd, 2))
    # Older bundles took the overall size from the landmarks alone, so their own curve for it is not used.
    expected[OVERALL_SIZE.id] = (landmark_spread(template) * mean, landmark_spread(template) * sd)
    normed = [each for each in geometry.measurements if each.id in expected]
    sound = {each.id for each in DEFINITIONS if doubts.can_judge(each)}

    def terms(measurements: Sequence[Measurement]) -> list[Finding]:
        judged = [each for each in measurements if each.id in sound]
        return suggest(judged, size, expected, registration.clefts, rules_despite(expression))

    measurements = _compare(normed, values, size_mm, expected)
    if findings := terms(measurements):
        # A mild expression gets no advice, so a term must also hold with the fitted expression taken out.
        kept = {each.id for each in terms(_compare(normed, at_rest, size_mm, expected))}
        findings = [each for each in findings if each.id in kept]
    advice = [*size_advice(norms, face, subject), *doubts.advice()]
    return Examination(geometry, size, measurements, findings, advice)


def _expression_mm(prior: Prior, registration: Registration) -> Tensor:
    # A negative strength is no expression: the fit has used it for the face's own shape.
    return sum(
        (max(weight, 0) * prior.expressions_mm[name] for name, weight in registration.expression.items()),
        torch.zeros_like(registration.face_mm),
    )


def _points(template: Template, registration: Registration) -> Tensor:
    """Return the (P, 3) points on the CPU, where so many small sums are quickest."""
    sites = locate(template, registration.face_mm)[len(LANDMARKS) :]
    return torch.cat([registration.landmarks_mm(template), sites]).cpu()


def _values(template: Template, face_mm: Tensor, *points_mm: Tensor) -> list[dict[str, float]]:
    """Return the measurements for each set of points. Two sets take hardly longer than one."""
    measured = measure(template, face_mm.expand(len(points_mm), -1, -1), torch.stack(points_mm))
    return [dict(zip(measured, each, strict=True)) for each in torch.stack([*measured.values()], 1).tolist()]


def _geometry(
    template: Template,
    registration: Registration,
    values: Mapping[str, float],
    doubts: Doubts,
    subject: Subject | None,
) -> Geometry:
    placed, in_scan = registration.placed_mm.keys(), registration.to_scan(registration.landmarks_mm(template))

    def measured(each: Definition) -> Measured:
        return Measured(
            id=each.id,
            name=each.name,
            unit=each.unit,
            value=round(values[each.id], 2),
            placed=not placed.isdisjoint(each.points),
            estimated=doubts.is_estimated(each),
            published=published_norm(each.id, values[each.id], subject) if subject else None,
        )

    taken = {each.id: measured(each) for each in DEFINITIONS if doubts.can_measure(each)}
    return Geometry(
        landmarks=dict(zip(LANDMARKS, in_scan.tolist(), strict=True)),
        measurements=list(taken.values()),
        placed=[name for name in LANDMARKS if name in placed],
        not_measured=[Quantity(id=e.id, name=e.name, unit=e.unit) for e in DEFINITIONS if e.id not in taken],
        estimated=list(doubts.estimated),
        far_from_definition=list(doubts.far_mm),
    )


def _compare(
    measured: Sequence[Measured], values: Mapping[str, float], size_mm: float, expected: Expected
) -> list[Measurement]:
    compared = []
    for each in measured:
        value, (mean, sd) = values[each.id], expected[each.id]
        figures = {"value": value, "expected": mean, "sd": sd, "z": (value - mean) / sd}
        if each.id in LENGTHS:
            # Format 1 has no relative curves. The length's own is a little wider, so errs toward 0.
            fraction, fraction_sd = expected.get(
                RELATIVE + each.id, (mean / expected[SIZE][0], sd / expected[SIZE][0])
            )
            figures["relative_z"] = (value / size_mm - fraction) / fraction_sd
        compared.append(
            Measurement(**vars(each) | {key: round(figure, 2) for key, figure in figures.items()})
        )
    return compared
