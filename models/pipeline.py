"""One screening, from a scan's bytes to its outcome. The worker and the command line both call `screen`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from models.anatomy import LANDMARKS
from models.bundle import Bundle
from models.explanation.explain import explain
from models.explanation.refusal import refusal_files
from models.registration.quality import quality_of
from models.registration.registrar import RefusedFit, Registrar
from models.result import DEFAULT_THRESHOLD, Outcome, Outlier, Refused, Result, Units
from models.scan import read_landmarks, read_scan
from models.starter.scans import sample_scans
from models.subject import Subject, check_age

_registrars: WeakKeyDictionary[object, Registrar] = WeakKeyDictionary()


def screen(
    data: bytes,
    subject: Subject,
    bundle: Bundle,
    *,
    name: str = "",
    units: Units | None = None,
    landmarks: bytes | None = None,
    threshold: float = DEFAULT_THRESHOLD,
) -> Outcome:
    """Score a scan or refuse it. `name` is the file's, and is only a hint at its format.

    Raises InvalidField for an age that the bundle does not cover.
    """
    check_age(subject.age_years, bundle.manifest)
    timings: dict[str, float] = {}
    try:
        with _timed(timings, "read"):
            scan = read_scan(data, name)
    except Refused as refused:
        return Outcome(refusal=refused.refusal)
    try:
        with _timed(timings, "register"):
            points = None if landmarks is None else read_landmarks(landmarks)
            registration = registrar_of(bundle).register(scan, units, points)
    except Refused as refused:
        fit = refused.fit if isinstance(refused, RefusedFit) else None
        files = refusal_files(scan, None if fit is None else (fit, bundle.template))
        return Outcome(refusal=refused.refusal, files=files)
    with _timed(timings, "score"):
        assessment = bundle.scorer.assess(registration.face_mm, registration.assessed, subject)
    with _timed(timings, "explain"):
        explanation = explain(bundle, scan, registration, assessment, subject)

    headline = assessment.headline
    placed = registration.to_scan(bundle.template.landmarks(registration.face_mm))
    result = Result(
        outlier=Outlier(
            **headline.model_dump(), threshold=threshold, flagged=headline.percentile >= threshold
        ),
        scorers=assessment.scorers,
        regions=explanation.regions,
        landmarks=dict(zip(LANDMARKS, placed.tolist(), strict=True)),
        measurements=explanation.measurements,
        findings=explanation.findings,
        quality=quality_of(bundle.template, registration, explanation.advice),
        model=bundle.manifest.ref,
        timings_ms=timings,
    )
    return Outcome(result=result, files=explanation.files)


def registrar_of(bundle: Bundle) -> Registrar:
    """Return the bundle's registrar, which is kept for as long as the bundle is."""
    if bundle.scorer not in _registrars:
        _registrars[bundle.scorer] = Registrar(bundle.template, bundle.prior)
    return _registrars[bundle.scorer]


def warm_up(bundle: Bundle) -> None:
    """Screen a simulated scan, so that the first real one pays for no start-up."""
    screen(sample_scans()[0].data, Subject(bundle.manifest.max_age, "unknown"), bundle)


@contextmanager
def _timed(timings_ms: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings_ms[stage] = round((time.perf_counter() - start) * 1000, 1)
