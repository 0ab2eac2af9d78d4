"""What is measured on a registered face: Farkas's distances and angles, and the relief of the surface.

The glossary defines each in words. An id keeps its meaning, since bundles store norms under it.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from models.anatomy import FARNELL_LANDMARKS
from models.anthropometry import formulas
from models.anthropometry.sites import LIP_STRIPS, POINTS, locate, seen_points
from models.geometry.template import Template


@dataclass(frozen=True)
class Definition:
    id: str
    name: str
    unit: Literal["mm", "deg"]
    points: tuple[str, ...]  # of POINTS
    formula: Callable[..., Tensor]  # of each point's (..., 3) position, in order
    least_sd: float = 0.0  # No norm is narrower than this.


def _distance(id: str, name: str) -> Definition:
    return Definition(id, name, "mm", tuple(id.split("-")), formulas.length)


def _angle(id: str, name: str, formula: Callable[..., Tensor]) -> Definition:
    return Definition(id, name, "deg", tuple(id.split("-")), formula)


def _relief(id: str, name: str, points: str, formula: Callable[..., Tensor] = formulas.ahead) -> Definition:
    return Definition(id, name, "mm", tuple(points.split()), formula, SURFACE_ERROR_MM)


def _width(id: str, name: str, site: str) -> Definition:
    return _relief(id, name, _each_side(site), formulas.length)


def _each_side(sites: str, midline: str = "") -> str:
    """Return the right side's sites and then the left's, each followed by those of the midline."""
    return " ".join(
        each for side in "rl" for each in (*(f"{name}_{side}" for name in sites.split()), midline)
    )


# Scanners are true to 0.2 to 0.5 mm, and a simulated population has none of that error.
SURFACE_ERROR_MM = 0.5
ASYMMETRY_ERROR_MM = 0.3  # Less, as a mean over many patches.
LID_ERROR_MM = 0.7  # More, as the difference of two heights.
MIRRORED = _each_side("brow globe malar paranasal cheek commissure jowl", "root dorsum premaxilla chin")

OF_LANDMARKS = (
    Definition("overall_size", "Overall size", "mm", FARNELL_LANDMARKS, formulas.spread),
    _distance("n-gn", "Face height"),
    _distance("n-sto", "Upper face height"),
    _distance("sn-gn", "Lower face height"),
    _angle("g-sn-pg", "Facial convexity angle", formulas.open_behind),
    _distance("en_r-en_l", "Inner canthal width"),
    _distance("ex_r-ex_l", "Outer canthal width"),
    Definition(
        "p_r-p_l",
        "Distance between eye centres",
        "mm",
        ("en_r", "ex_r", "en_l", "ex_l"),
        formulas.eye_centres_apart,
    ),
    _distance("en_r-ex_r", "Palpebral fissure length, right"),
    _distance("en_l-ex_l", "Palpebral fissure length, left"),
    _distance("ps_r-pi_r", "Palpebral fissure height, right"),
    _distance("ps_l-pi_l", "Palpebral fissure height, left"),
    _angle("en_r-ex_r-en_l", "Palpebral fissure slant, right", formulas.slant),
    _angle("en_l-ex_l-en_r", "Palpebral fissure slant, left", formulas.slant),
    _distance("ex_r-ch_r", "Eye to mouth corner, right"),
    _distance("ex_l-ch_l", "Eye to mouth corner, left"),
    Definition("n-en_r-en_l", "Nasal root projection", "mm", ("n", "en_r", "en_l"), formulas.ridge),
    _distance("n-sn", "Nose height"),
    _distance("n-prn", "Nasal bridge length"),
    _distance("sn-prn", "Nasal tip protrusion"),
    _distance("al_r-al_l", "Nose width"),
    _distance("ac_r-ac_l", "Nasal base width"),
    _distance("ac_r-prn", "Ala length, right"),
    _distance("ac_l-prn", "Ala length, left"),
    _angle("g-n-prn", "Nasofrontal angle", formulas.open_in_front),
    _angle("c-sn-ls", "Nasolabial angle", formulas.open_in_front),
    _distance("ch_r-ch_l", "Mouth width"),
    _distance("sn-ls", "Philtrum length"),
    _distance("cph_r-cph_l", "Philtrum width"),
    _distance("ls-sto", "Upper vermilion height"),
    _distance("sto-li", "Lower vermilion height"),
    _distance("li-gn", "Chin height"),
    _angle("li-sl-pg", "Labiomental angle", formulas.open_in_front),
)
# Each part is measured against a frame that its own sign leaves in place, and that its look-alike does too:
# the chin against the upper face and not the upper jaw, and the nasal root against the orbits' rims.
OF_SURFACE = (
    _width("face_width", "Face width", "zygomatic"),
    Definition(
        "asymmetry", "Facial asymmetry", "mm", tuple(MIRRORED.split()), formulas.asymmetry, ASYMMETRY_ERROR_MM
    ),
    _width("forehead_width", "Forehead width", "temple"),
    _relief("forehead_projection", "Forehead projection", "upper_forehead glabella cheek"),
    _relief("frontal_eminences", "Frontal eminence projection", "eminence temple inner_brow cheek"),
    Definition(
        "forehead_angle", "Forehead angle", "deg", ("frontal_r", "metopic", "frontal_l"), formulas.wedge
    ),
    _relief("metopic_ridge", "Metopic ridge height", "metopic parametopic_r parametopic_l", formulas.ridge),
    _relief("glabella_projection", "Glabella projection", "glabella upper_forehead root"),
    _relief("brow_projection", "Brow ridge projection", "brow eminence orbital_rim malar"),
    _relief("globe_r", "Eye projection, right", "globe_r outer_brow_r infraorbital_r"),
    _relief("globe_l", "Eye projection, left", "globe_l outer_brow_l infraorbital_l"),
    _relief("inner_eye_projection", "Inner eye projection", "inner_eye outer_brow infraorbital"),
    Definition(
        "lid_difference",
        "Upper eyelid height, left less right",
        "mm",
        ("ps_r", "ex_r", "en_r", "ps_l", "en_l", "ex_l"),
        formulas.lid_difference,
        LID_ERROR_MM,
    ),
    _relief("root_projection", "Nasal root projection from the orbits", "root brow orbital_rim infraorbital"),
    _width("bridge_width", "Nasal bridge width", "bridge"),
    _relief("ridge_convexity", "Nasal ridge convexity", "dorsum n prn"),
    _width("tip_width", "Nasal tip width", "tip"),
    Definition(
        "nostril_tilt", "Nostril tilt", "deg", ("ac_r", "ac_l", "prn", "brow", "cheek"), formulas.tilt
    ),
    _relief("midface_projection", "Midface projection", "paranasal brow malar jaw chin"),
    _relief("paranasal_projection", "Paranasal projection", "paranasal bridge cheek"),
    _relief("premaxilla_projection", "Upper jaw projection", "premaxilla root cheek"),
    _relief(
        "malar_fullness",
        "Malar prominence",
        _each_side("malar orbital_rim paranasal outer_cheek"),
        formulas.fullness,
    ),
    _relief("cheek_fullness", "Cheek fullness", _each_side("cheek malar commissure jaw"), formulas.fullness),
    _relief("lip_groove", "Upper lip groove depth", " ".join(LIP_STRIPS), formulas.groove),
    _relief("mouth_droop", "Mouth corner droop", "sto ch_r ch_l", formulas.droop),
    _width("jaw_width", "Jaw width", "jaw"),
    _relief("jaw_depth", "Lower jaw depth", "symphysis commissure jaw_border"),
    _relief("chin_projection", "Chin projection", "chin glabella paranasal cheek"),
)
DEFINITIONS = (*OF_LANDMARKS, *OF_SURFACE)


def measure(template: Template, faces_mm: Tensor) -> dict[str, Tensor]:
    """Return each measurement of (..., V, 3) faces in the template's frame, by id."""
    return measure_points(locate(template, faces_mm))


def measure_points(points_mm: Tensor) -> dict[str, Tensor]:
    """Return each measurement of the (..., P, 3) POINTS, by id."""
    points = dict(zip(POINTS, points_mm.unbind(-2), strict=True))
    return {each.id: each.formula(*(points[name] for name in each.points)) for each in DEFINITIONS}


def measurable(template: Template, assessed: Tensor, placed: Collection[str] = ()) -> list[Definition]:
    """Return the measurements whose points all rest on assessed surface, or were placed by a person."""
    seen = seen_points(template, assessed).union(placed)
    return [each for each in DEFINITIONS if seen.issuperset(each.points)]
