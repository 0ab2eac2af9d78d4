"""Farkas distances and angles, taken from the template's landmarks on a registered face."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from models.anatomy import FARNELL_LANDMARKS, LANDMARKS
from models.geometry.pose import face_size
from models.geometry.template import Template


@dataclass(frozen=True)
class Definition:
    id: str
    name: str
    unit: Literal["mm", "deg"]
    landmarks: tuple[str, ...]
    formula: Callable[..., Tensor]  # of each landmark's (..., 3) position, in order


def _length(a: Tensor, b: Tensor) -> Tensor:
    length: Tensor = (a - b).norm(dim=-1)
    return length


def _spread(*points: Tensor) -> Tensor:
    return face_size(torch.stack(points, -2))


def _eye_centres_apart(en_r: Tensor, ex_r: Tensor, en_l: Tensor, ex_l: Tensor) -> Tensor:
    """A surface scan shows no pupils, so each is taken midway between the eye's corners."""
    return _length(en_r + ex_r, en_l + ex_l) / 2


def _bridge_height(n: Tensor, en_r: Tensor, en_l: Tensor) -> Tensor:
    return (n - (en_r + en_l) / 2)[..., 2]


def _slant(en: Tensor, ex: Tensor, other_en: Tensor) -> Tensor:
    """Return the eye's angle, from the front, to the line through both inner canthi.

    Positive when the outer corner is the higher, on either side.
    """
    outward, fissure = en - other_en, ex - en
    anticlockwise = torch.atan2(
        outward[..., 0] * fissure[..., 1] - outward[..., 1] * fissure[..., 0],
        outward[..., 0] * fissure[..., 0] + outward[..., 1] * fissure[..., 1],
    )
    return anticlockwise.rad2deg() * outward[..., 0].sign()


def _open_in_front(above: Tensor, apex: Tensor, below: Tensor) -> Tensor:
    """Return the profile's angle at `apex`, measured through the air in front of the face.

    It runs past 180 degrees where an unsigned angle would fold a concave profile onto a convex one.
    """
    up, down = above - apex, below - apex
    turn = torch.atan2(up[..., 1], up[..., 2]) - torch.atan2(down[..., 1], down[..., 2])
    return turn.rad2deg() % 360


def _open_behind(above: Tensor, apex: Tensor, below: Tensor) -> Tensor:
    return 360 - _open_in_front(above, apex, below)


def _distance(id: str, name: str) -> Definition:
    return Definition(id, name, "mm", tuple(id.split("-")), _length)


def _angle(id: str, name: str, formula: Callable[..., Tensor]) -> Definition:
    return Definition(id, name, "deg", tuple(id.split("-")), formula)


DEFINITIONS = (
    Definition("overall_size", "Overall size", "mm", FARNELL_LANDMARKS, _spread),
    _distance("n-gn", "Face height"),
    _distance("n-sto", "Upper face height"),
    _distance("sn-gn", "Lower face height"),
    _angle("g-sn-pg", "Facial convexity angle", _open_behind),
    _distance("en_r-en_l", "Inner canthal width"),
    _distance("ex_r-ex_l", "Outer canthal width"),
    Definition(
        "p_r-p_l", "Distance between eye centres", "mm", ("en_r", "ex_r", "en_l", "ex_l"), _eye_centres_apart
    ),
    _distance("en_r-ex_r", "Palpebral fissure length, right"),
    _distance("en_l-ex_l", "Palpebral fissure length, left"),
    _distance("ps_r-pi_r", "Palpebral fissure height, right"),
    _distance("ps_l-pi_l", "Palpebral fissure height, left"),
    _angle("en_r-ex_r-en_l", "Palpebral fissure slant, right", _slant),
    _angle("en_l-ex_l-en_r", "Palpebral fissure slant, left", _slant),
    _distance("ex_r-ch_r", "Eye to mouth corner, right"),
    _distance("ex_l-ch_l", "Eye to mouth corner, left"),
    Definition("n-en_r-en_l", "Nasal root projection", "mm", ("n", "en_r", "en_l"), _bridge_height),
    _distance("n-sn", "Nose height"),
    _distance("n-prn", "Nasal bridge length"),
    _distance("sn-prn", "Nasal tip protrusion"),
    _distance("al_r-al_l", "Nose width"),
    _distance("ac_r-ac_l", "Nasal base width"),
    _distance("ac_r-prn", "Ala length, right"),
    _distance("ac_l-prn", "Ala length, left"),
    _angle("g-n-prn", "Nasofrontal angle", _open_in_front),
    _angle("c-sn-ls", "Nasolabial angle", _open_in_front),
    _distance("ch_r-ch_l", "Mouth width"),
    _distance("sn-ls", "Philtrum length"),
    _distance("cph_r-cph_l", "Philtrum width"),
    _distance("ls-sto", "Upper vermilion height"),
    _distance("sto-li", "Lower vermilion height"),
    _distance("li-gn", "Chin height"),
    _angle("li-sl-pg", "Labiomental angle", _open_in_front),
)


def measure(template: Template, faces_mm: Tensor) -> dict[str, Tensor]:
    """Return each measurement of (..., V, 3) faces in the template's frame, by id."""
    points = dict(zip(LANDMARKS, template.landmarks(faces_mm).unbind(-2), strict=True))
    return {each.id: each.formula(*(points[name] for name in each.landmarks)) for each in DEFINITIONS}


def measurable(template: Template, assessed: Tensor) -> list[Definition]:
    """Return the measurements whose landmarks all rest on assessed vertices."""
    seen = dict(zip(LANDMARKS, assessed[template.landmark_vertices].all(1).tolist(), strict=True))
    return [each for each in DEFINITIONS if all(seen[name] for name in each.landmarks)]
