"""Screens one fixed scan from end to end, and compares what it gets with what the bundle recorded.

The scan is of a simulated face, and must never change. Its file also holds that face as release 0.1.0
registered it, since a bundle of format 1 recorded nothing.
"""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.torch import load_file
from torch import Tensor

from models.anatomy import LANDMARKS
from models.bundle.contents import Bundle, FixedScanRecord
from models.geometry.pose import face_size
from models.registration.registration import METHOD
from models.result import Refused
from models.scan import Scan
from models.subject import Subject

FILE = Path(__file__).with_name("fixed_scan.safetensors")
# Machines round differently, and so sample the surface a little differently. Both limits are well above that.
SAME_LANDMARKS_MM, SAME_SCORE_SD = 0.3, 0.25
# Under another way of registering, the landmarks still lie within about what two raters differ by.
SIMILAR_LANDMARKS_MM = 1.5


def screen_fixed_scan(bundle: Bundle) -> FixedScanRecord:
    """Raises ValueError if it is refused."""
    stored = _stored()
    try:
        found = bundle.registrar.register(
            Scan(stored["vertices"].double().numpy(), stored["triangles"].long().numpy())
        )
    except Refused as refused:
        raise ValueError(f"a sound scan is refused as {refused.refusal.code}") from None
    landmarks = found.to_scan(found.landmarks_mm(bundle.template)).round(2).tolist()
    score = _score(bundle, found.face_mm, found.assessed)
    return FixedScanRecord(method=METHOD, landmarks=dict(zip(LANDMARKS, landmarks, strict=True)), score=score)


def drift_sd(bundle: Bundle) -> float:
    """Return how far another way of registering moves the score. Raises ValueError for any other mismatch."""
    then, now = bundle.fixed_scan or _as_first_released(bundle), screen_fixed_scan(bundle)
    shared = then.landmarks.keys() & now.landmarks.keys()
    error_mm = np.linalg.norm(
        [np.subtract(then.landmarks[n], now.landmarks[n]) for n in shared], axis=1
    ).mean()
    same_method, drift = then.method == now.method, now.score - then.score
    if not error_mm <= (SAME_LANDMARKS_MM if same_method else SIMILAR_LANDMARKS_MM):
        raise ValueError(f"its landmarks are off by {error_mm:.1f} mm")
    if same_method and not abs(drift) <= SAME_SCORE_SD:
        raise ValueError(f"its score is off by {drift:.2f} SD")
    return 0.0 if same_method else round(drift, 2)


def _as_first_released(bundle: Bundle) -> FixedScanRecord:
    stored, device = _stored(), bundle.device
    landmarks = {name.partition(".")[2]: each.tolist() for name, each in stored.items() if "." in name}
    score = _score(bundle, stored["face_mm"].float().to(device), stored["assessed"].to(device))
    return FixedScanRecord(method=1, landmarks=landmarks, score=score)


def _score(bundle: Bundle, face_mm: Tensor, assessed: Tensor) -> float:
    """Score the face's own features on the bundle's expected face, so that it suits a bundle of any ages."""
    subject, template = Subject(bundle.manifest.max_age, "female"), bundle.template.vertices_mm
    expected = bundle.scorer.expected_face(subject)
    face = expected + (face_mm - template) * face_size(expected) / face_size(template)
    return round(float(bundle.scorer.score_many(face[None], assessed[None], [subject])["headline"].score), 3)


@cache
def _stored() -> dict[str, Tensor]:
    return load_file(FILE)
