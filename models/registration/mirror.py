"""A left-handed export is registered as its mirror image, and the result is put back in its own frame."""

from dataclasses import replace

import numpy as np

from models.geometry.pose import Pose
from models.hints import Hints
from models.registration.registration import Registration

# Any one reflection serves, as the pose is found afterwards.
MIRROR = np.array([-1.0, 1.0, 1.0])


def reflected_hints(hints: Hints) -> Hints:
    strokes = (
        stroke.model_copy(update={"centre": tuple((MIRROR * stroke.centre).tolist())})
        for stroke in hints.strokes
    )
    return replace(hints, strokes=tuple(strokes))


def reflected_back(registration: Registration) -> Registration:
    """The face keeps its true left and right, and the pose's rotation takes up the reflection."""
    pose, signs = registration.pose, registration.face_mm.new_tensor(MIRROR.tolist())
    return replace(
        registration,
        pose=Pose(signs[:, None] * pose.rotation, signs * pose.translation),
        origin=registration.origin * MIRROR,
    )
