"""The parts of the template that the detectors treat apart, and the words for them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.graph import Graph
from models.geometry.template import Template
from models.geometry.vectors import dot

# Half the width and height of an opening's middle, and how much further an ordinary hole there may reach.
EYE_MM, EYE_SLACK_MM = (15.0, 5.5), 5.0
MOUTH_MM, MOUTH_SLACK_MM = (27.0, 3.5), 4.5
NOSTRIL_MM, NOSTRIL_SLACK_MM = 6.5, 3.0
MUZZLE_MM = (38.0, 25.0)  # What a pacifier's shield hides, and pulls the fit away from.
SIDEBURN_MM = 30.0  # How far a beard's edge may climb, from beside the nose to the rim.
DOWNWARD = 0.3  # The sine of a normal's dip, on the underside of a feature.
RIM_RINGS = 2
PLACES = (
    "upper lip", "lower lip", "nose", "right eyelid", "left eyelid",
    "forehead", "right cheek", "left cheek", "chin",
)  # fmt: skip
SIGN_PLACES = PLACES[:5]  # Where a cleft or a coloboma lies.


@dataclass(frozen=True)
class Zones:
    """Each is a (V,) mask, unless it says otherwise."""

    places: Tensor  # (V,), indices into PLACES
    openings: Tensor  # The middles of the eyes, nostrils and mouth, where scanners often see nothing.
    near_openings: Tensor
    shaded: Tensor  # Under the brow's inner end, the nose and the lower lip, where a camera may not see.
    lips: Tensor
    between_lips: Tensor  # The middle of the mouth's opening.
    muzzle: Tensor
    scalp: Tensor  # Where the head's hair may fall.
    jaw: Tensor  # Where a beard may grow.
    core: Tensor  # The middle of the face.
    solid: Tensor  # Where a ray that goes inward cannot come out at the far side.
    rim: Tensor
    plain: Tensor  # Skin below the eyes with no creases, which shows how noisy a scan is.
    crease_mm: Tensor  # (V,), the local RMS of the template's own finest relief

    def place(self, *names: str) -> Tensor:
        return torch.stack([self.places == PLACES.index(name) for name in names]).any(0)


def zones_of(template: Template, graph: Graph) -> Zones:
    at = dict(zip(LANDMARKS, template.landmarks(template.vertices_mm), strict=True))
    # The template is symmetric, so the left's landmarks serve both sides.
    folded = torch.cat([template.vertices_mm[:, :1].abs(), template.vertices_mm[:, 1:]], 1)
    x, y, _ = folded.T
    lip_line = at["sto"][1] + (at["ch_l"][1] - at["sto"][1]) * (x / at["ch_l"][0]).clamp(max=1).square()
    eye, nostril = (at["ps_l"] + at["pi_l"]) / 2, (at["sbal_l"] + at["c"] + at["al_l"]) / 3
    downward = template.normals(template.vertices_mm)[:, 1] < -DOWNWARD

    def openings(eye_slack: float, mouth_slack: float, nostril_slack: float) -> Tensor:
        eyes = _oval(x - eye[0], y - eye[1], EYE_MM, eye_slack)
        mouth = (x < MOUTH_MM[0] + mouth_slack) & ((y - lip_line).abs() < MOUTH_MM[1] + mouth_slack)
        beneath = downward & template.region("nose")
        nostrils = beneath & ((folded - nostril).norm(dim=1) < NOSTRIL_MM + nostril_slack)
        return torch.stack([eyes, mouth, nostrils]).any(0)

    eyes_and_nose, rim = template.region("eye_r", "eye_l", "nose"), graph.grow(graph.rim(), RIM_RINGS)
    lips = template.region("mouth") | (template.region("midface") & (x < at["ac_l"][0]) & (y < at["sn"][1]))
    beard_line = at["sn"][1] + SIDEBURN_MM * ((x - at["ch_l"][0]) / (x.max() - at["ch_l"][0])).clamp(min=0)
    points = template.vertices_mm
    crease_mm = graph.blur(dot(points - graph.blur(points), graph.normals(points)).square(), 6).sqrt()
    scalp = (y > at["ex_l"][1]) & ~eyes_and_nose
    return Zones(
        places=_places(template, lips, y > lip_line),
        openings=openings(0, 0, 0),
        near_openings=openings(EYE_SLACK_MM, MOUTH_SLACK_MM, NOSTRIL_SLACK_MM),
        shaded=downward & ~(lips & (y > lip_line)) & (x < (eye[0] + at["en_l"][0]) / 2),
        lips=lips,
        between_lips=lips & openings(0, 0, 0) & (x < at["ac_l"][0]),
        muzzle=_oval(x, y - at["sto"][1], MUZZLE_MM) & ~eyes_and_nose,
        scalp=scalp,
        jaw=(y < beard_line) & ~eyes_and_nose,
        core=template.region("nose", "midface", "mouth"),
        solid=~(eyes_and_nose | template.region("chin") | rim),
        rim=rim,
        plain=(crease_mm < crease_mm.median()) & ~scalp,
        crease_mm=crease_mm,
    )


def _oval(x: Tensor, y: Tensor, radii_mm: tuple[float, float], slack_mm: float = 0) -> Tensor:
    return torch.hypot(x / (radii_mm[0] + slack_mm), y / (radii_mm[1] + slack_mm)) < 1


def _places(template: Template, lips: Tensor, upper: Tensor) -> Tensor:
    left = template.vertices_mm[:, 0] > 0
    regions = (template.region(name) for name in ("nose", "eye_r", "eye_l", "forehead"))
    cheeks = template.region("cheek_r", "cheek_l", "midface")
    masks = [lips & upper, lips, *regions, cheeks & ~left, cheeks, template.region("chin")]
    return torch.stack(masks).float().argmax(0)  # The first that holds.
