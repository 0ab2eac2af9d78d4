"""One screening in four stages, which a caller can run apart: register, score, describe and render."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from models.anthropometry.examination import examine, geometry_of
from models.anthropometry.vermilion import proposed_border
from models.bundle.contents import Bundle
from models.bundle.lineage import OUTDATED_MODEL
from models.explanation.explain import explain
from models.explanation.maps import Maps
from models.explanation.resemblance import signature_maps
from models.export.files import geometry_files, resemblance_files, result_files
from models.export.names import MATCHES
from models.export.refusal import refusal_files
from models.hints import NO_HINTS, Hints
from models.registration.quality import quality_of, strong_expression
from models.registration.registrar import RefusedFit
from models.registration.registration import Registration, load_registration, save_registration
from models.result import DEFAULT_THRESHOLD, Advice, Geometry, Outcome, Outlier, Refused, Result
from models.scan import Scan, read_scan
from models.scoring.scorer import Assessment
from models.subject import InvalidField, Subject, check_age, known_group

_GROUP_IGNORED = Advice(
    code="group_ignored", message="This model has one reference for everyone, so the group was ignored."
)


@dataclass(frozen=True)
class Description:
    result: Result
    geometry: Geometry
    maps: Maps


def register(data: bytes, bundle: Bundle, hints: Hints = NO_HINTS, name: str = "") -> Registration:
    """Find the face in a scan file, or raise Refused. `name` is the file's, and only hints at its format."""
    return bundle.registrar.register(read_scan(data, name), hints)


def remember(registration: Registration, hints: Hints, bundle: Bundle) -> bytes:
    """Return a registration in the form in which it is stored beside its scan."""
    return _stamp(hints, bundle) + save_registration(registration)


def recall(stored: bytes, hints: Hints, bundle: Bundle) -> Registration | None:
    """Return the stored registration, unless it was made with other hints or in another way."""
    stamp = _stamp(hints, bundle)
    return load_registration(stored[len(stamp) :], bundle.device) if stored.startswith(stamp) else None


def score(registration: Registration, subject: Subject, bundle: Bundle) -> Assessment:
    """Raises Refused for an age that the bundle does not cover, or a group that it does not have."""
    try:
        check_age(subject.age_years, bundle.manifest)
    except InvalidField:
        ages = f"from {bundle.manifest.min_age:g} to {bundle.manifest.max_age:g} years"
        message = f"This model has a reference only for ages {ages}, so the face was measured but not scored."
        raise Refused("age_not_covered", message) from None
    try:
        group = known_group(subject.group, bundle.manifest)
    except InvalidField as error:
        raise Refused("unknown_group", error.message) from None
    return bundle.scorer.assess(registration.face_mm, registration.assessed, replace(subject, group=group))


def describe(
    registration: Registration,
    assessment: Assessment,
    subject: Subject,
    bundle: Bundle,
    threshold: float = DEFAULT_THRESHOLD,
) -> Description:
    template, headline, group = bundle.template, assessment.headline, assessment.reference.group
    expression = assessment.expression or strong_expression(registration.expression)
    referred = replace(subject, group=group)
    examination = examine(template, bundle.prior, bundle.norms, registration, referred, expression)
    advice = [
        *([OUTDATED_MODEL] if bundle.manifest.flags_too_many else []),
        *examination.advice,
        *([_GROUP_IGNORED] if subject.group and not group else []),
    ]
    explanation = explain(bundle.scorer, bundle.norms, registration, assessment)
    result = Result(
        outlier=Outlier(**dict(headline), threshold=threshold, flagged=headline.percentile >= threshold),
        size=examination.size,
        shape=assessment.shape,
        group=assessment.reference.group,
        scorers=assessment.scorers,
        regions=explanation.regions,
        landmarks=examination.geometry.landmarks,
        measurements=examination.measurements,
        findings=examination.findings,
        resembles=bundle.diagnoses.resembled_by(assessment.signature) if bundle.diagnoses else [],
        known_diagnoses=[each.name for each in bundle.manifest.diagnoses],
        quality=quality_of(template, registration, advice, expression, age_years=subject.age_years),
        model=bundle.manifest.ref,
        timings_ms={},
    )
    return Description(result, examination.geometry, explanation.maps)


def render(
    scan: Scan, registration: Registration, maps: Maps, bundle: Bundle, for_viewer: bool = True
) -> dict[str, bytes]:
    """Return the meshes and pictures, by file name."""
    return result_files(scan, registration, maps, bundle.template, bundle.manifest.ref, for_viewer)


def screen(
    data: bytes,
    subject: Subject,
    bundle: Bundle,
    hints: Hints = NO_HINTS,
    *,
    name: str = "",
    threshold: float = DEFAULT_THRESHOLD,
    registration: Registration | None = None,
    for_viewer: bool = True,
) -> Outcome:
    """Score a scan or refuse it. Given its `registration`, the scan is read only to be shown.

    Without `for_viewer`, the files that only the site's 3D view reads are not made.
    """
    timings: dict[str, float] = {}
    try:
        with _timed(timings, "read"):
            scan = read_scan(data, name)
    except Refused as refused:
        return Outcome(refusal=refused.refusal)
    try:
        with _timed(timings, "register"):
            registration = registration or bundle.registrar.register(scan, hints)
    except Refused as refused:
        fit = refused.fit if isinstance(refused, RefusedFit) else None
        files = refusal_files(scan, None if fit is None else (fit, bundle.template), for_viewer)
        return Outcome(refusal=refused.refusal, files=files)
    stored = remember(registration, hints, bundle)
    proposal = {"proposed": proposed_border(scan, bundle.template, registration)}
    try:
        with _timed(timings, "score"):
            assessment = score(registration, subject, bundle)
    except Refused as refused:
        files = geometry_files(scan, registration, bundle.template, bundle.manifest.ref, for_viewer)
        geometry = geometry_of(bundle.template, registration, subject).model_copy(update=proposal)
        # Without a result, only the message can say why the face is grey.
        message = " ".join(each.message for each in (refused.refusal, scan.colour_advice) if each)
        refusal = refused.refusal.model_copy(update={"message": message})
        return Outcome(refusal=refusal, files=files, geometry=geometry, registration=stored)
    with _timed(timings, "explain"):
        description = describe(registration, assessment, subject, bundle, threshold)
        files = render(scan, registration, description.maps, bundle, for_viewer)
        if bundle.diagnoses and (resembled := description.result.resembles):
            theirs = bundle.diagnoses.of(resembled[: len(MATCHES)])
            drawn = signature_maps(bundle.scorer, registration.face_mm, assessment.signature, theirs)
            files |= resemblance_files(registration, drawn, bundle.template, bundle.manifest.ref)
    quality = description.result.quality
    if scan.colour_advice:
        quality = quality.model_copy(update={"advice": [*quality.advice, scan.colour_advice]})
    result = description.result.model_copy(update={"timings_ms": timings, "quality": quality})
    geometry, signature = description.geometry.model_copy(update=proposal), assessment.signature.tolist()
    return Outcome(result=result, files=files, geometry=geometry, signature=signature, registration=stored)


def warm_up(bundle: Bundle) -> None:
    """Screen a simulated scan, so that the first real one pays for no start-up."""
    from models.simulation.scans import sample_scans  # It is slow to import, and only a worker needs it.

    screen(sample_scans()[0].data, Subject(bundle.manifest.max_age, "unknown"), bundle)


def _stamp(hints: Hints, bundle: Bundle) -> bytes:
    return hashlib.sha256(f"{bundle.way_of_registering} {hints.digest()}".encode()).digest()


@contextmanager
def _timed(timings_ms: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings_ms[stage] = round((time.perf_counter() - start) * 1000, 1)
