"""Everything that goes with a score: regions, measurements, terms, advice, meshes and pictures."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from models.bundle import Bundle
from models.explanation import meshes, viewer
from models.explanation.maps import Maps, make_maps
from models.explanation.measurements import face_size
from models.explanation.norms import SIZE, Norms, compare
from models.explanation.pictures import heatmap_pictures
from models.explanation.regions import rank_regions
from models.explanation.render import Surface
from models.explanation.step import find_step
from models.explanation.terms import suggest
from models.explanation.thinning import crop, thin
from models.registration.registrar import Registration
from models.result import Advice, Finding, Measurement, Region
from models.scan import Scan
from models.scoring.scorer import Assessment
from models.subject import Subject

# Further out than this, a mistyped age or wrong units is likelier than the face.
SIZE_ADVICE_Z = 4.0
# The viewer shows the scan out to this many times the face's own reach, at about 2.5 mm between vertices.
SURROUNDINGS = 1.25
VIEWER_VERTICES = 9000


@dataclass(frozen=True)
class Explanation:
    regions: list[Region]
    measurements: list[Measurement]
    findings: list[Finding]
    advice: list[Advice]
    files: dict[str, bytes]


def explain(
    bundle: Bundle, scan: Scan, registration: Registration, assessment: Assessment, subject: Subject
) -> Explanation:
    template, norms, face, assessed = (
        bundle.template,
        bundle.norms,
        registration.face_mm,
        registration.assessed,
    )
    step = find_step(template, bundle.scorer, face, assessed, subject.age_years, assessment)
    maps = make_maps(template, face, assessed, assessment.expected_mm, step.step_mm, norms.surface_sd)
    measurements = compare(norms, template, face, assessed, subject)
    return Explanation(
        regions=rank_regions(maps, step.changes, template),
        measurements=measurements,
        findings=_lasting(suggest(measurements), bundle, registration, subject),
        advice=size_advice(norms, face, subject),
        files=_files(scan, registration, maps, bundle),
    )


def _lasting(
    findings: list[Finding], bundle: Bundle, registration: Registration, subject: Subject
) -> list[Finding]:
    """Keep the terms that still hold with the expression taken out: a smile widens the mouth."""
    if not findings:
        return []
    shapes = bundle.prior.expressions_mm
    relaxed = registration.face_mm - sum(
        weight * shapes[name] for name, weight in registration.expression.items()
    )
    at_rest = suggest(compare(bundle.norms, bundle.template, relaxed, registration.assessed, subject))
    return [finding for finding in findings if finding.id in {each.id for each in at_rest}]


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


def _files(scan: Scan, registration: Registration, maps: Maps, bundle: Bundle) -> dict[str, bytes]:
    model, landmarks = bundle.manifest.ref, bundle.template.landmarks(registration.face_mm).cpu().numpy()
    in_scan = registration.to_scan(registration.face_mm)
    to_scan = viewer.similarity(maps.face_mm, in_scan)
    centre = in_scan.mean(0)
    near = crop(
        scan.vertices, scan.triangles, centre, SURROUNDINGS * np.linalg.norm(in_scan - centre, axis=1).max()
    )
    vertices, triangles = thin(scan.vertices, near, VIEWER_VERTICES)
    return {
        "heatmap.ply": meshes.heatmap_ply(maps, in_scan, model),
        "heatmap.glb": meshes.heatmap_glb(maps, model),
        "explanation.glb": meshes.explanation_glb(maps, model),
        **heatmap_pictures(maps, model),
        viewer.FILE: viewer.result_view(
            Surface(viewer.undo(to_scan, vertices), triangles), to_scan, maps, landmarks, model
        ),
    }
