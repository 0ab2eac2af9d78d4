"""Changes of known size and place, planted in a face. They test the method; none is a real syndrome."""

from collections.abc import Callable

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.pose import face_size
from models.geometry.template import Template

SIDEWAYS, UP, FORWARD = (torch.eye(3)[axis] for axis in range(3))


def _bump(
    template: Template,
    landmark: str,
    offset_mm: tuple[float, float],
    widths_mm: tuple[float, float],
    flatness: float = 1.0,
) -> Tensor:
    """Return a (V, 1) bump of height 1, placed and sized as seen from the front."""
    vertices = template.vertices_mm.cpu()
    centre = template.landmarks(template.vertices_mm)[LANDMARKS.index(landmark), :2].cpu()
    reach = (vertices[:, :2] - centre - torch.tensor(offset_mm)) / torch.tensor(widths_mm)
    return torch.exp(-0.5 * reach.square().sum(1, keepdim=True) ** flatness)


def _mirror(template: Template, field: Tensor) -> Tensor:
    return template.mirrored(field.to(template.vertices_mm)).cpu()


def _normals(template: Template) -> Tensor:
    return template.normals(template.vertices_mm).cpu()


def _midface(template: Template) -> Tensor:
    left = _bump(template, "ac_l", (10, 3), (12, 14)) * FORWARD
    return left + _mirror(template, left)


def _left_cheek(template: Template) -> Tensor:
    return _bump(template, "ch_l", (26, 16), (10, 17)) * _normals(template)


def _eye_spacing(template: Template) -> Tensor:
    """Each eye moves whole, by half of the change; the bridge of the nose stretches between them."""
    eye = _bump(template, "ps_l", (0, -4), (22, 17), flatness=3)
    left = eye * (template.vertices_mm[:, :1].cpu() / 14).clamp(0, 1) * SIDEWAYS / 2
    return left + _mirror(template, left)


# Each gives the (V, 3) field of a 1 mm change: outward, or for the eyes, apart.
CHANGES: dict[str, Callable[[Template], Tensor]] = {
    "chin": lambda template: _bump(template, "pg", (0, -3), (20, 13)) * FORWARD,
    "nose": lambda template: _bump(template, "prn", (0, 4), (10, 13)) * FORWARD,
    "forehead": lambda template: _bump(template, "g", (0, 15), (30, 15)) * _normals(template),
    "midface": _midface,
    "cheek_l": _left_cheek,
    "cheek_r": lambda template: _mirror(template, _left_cheek(template)),
    "eye_spacing": _eye_spacing,
}


def plant(template: Template, faces_mm: Tensor, change: str, size_mm: float) -> Tensor:
    """Return (..., V, 3) faces in the template's frame with one of CHANGES, `size_mm` at its peak."""
    return faces_mm + size_mm * CHANGES[change](template).to(faces_mm)


def _small_jaw(template: Template) -> Tensor:
    """The chin falls back and rises, and the jaw narrows."""
    jaw = _bump(template, "gn", (0, 5), (42, 22))
    return jaw * (-FORWARD + 0.4 * UP - template.vertices_mm[:, :1].cpu() / 100 * SIDEWAYS)


def _flat_midface(template: Template) -> Tensor:
    """The upper jaw and the nose on it fall back."""
    return -_bump(template, "prn", (0, 0), (32, 21)) * FORWARD


def _wide_set_eyes(template: Template) -> Tensor:
    """The orbits part, and take the brows and temples some of the way with them."""
    orbits = _bump(template, "n", (0, -10), (62, 24), flatness=1.5)
    return orbits * torch.tanh(template.vertices_mm[:, :1].cpu() / 10) * SIDEWAYS / 2


def _asymmetry(template: Template) -> Tensor:
    """The left of the lower face is small, and the chin swings towards it."""
    cheek = _bump(template, "ch_l", (24, -2), (18, 28)) * (0.3 * UP - _normals(template))
    return cheek + 0.5 * _bump(template, "gn", (0, 0), (30, 24)) * SIDEWAYS


def _small_face(template: Template) -> Tensor:
    return -template.vertices_mm.cpu() / 100


# Each gives the field of one unit: 1 mm on a face of the template's size, or for `small_face`, 1%.
FEATURES: dict[str, Callable[[Template], Tensor]] = {
    "small_jaw": _small_jaw,
    "flat_midface": _flat_midface,
    "wide_set_eyes": _wide_set_eyes,
    "asymmetry": _asymmetry,
    "small_face": _small_face,
}
# The units of each feature. They are fixed, so that no tuning of a scorer can change its own test.
CONDITIONS: dict[str, dict[str, float]] = {
    "small_jaw": {"small_jaw": 15.3},
    "flat_midface": {"flat_midface": 11.4},
    "wide_set_eyes": {"wide_set_eyes": 11.0},
    "asymmetry": {"asymmetry": 8.6},
    "small_face": {"small_face": 8.8},
    "small_jaw_wide_eyes": {"small_jaw": 7.8, "wide_set_eyes": 9.2},
    "small_flat_face": {"flat_midface": 7.4, "small_face": 6.1},
    "asymmetric_small_jaw": {"asymmetry": 6.8, "small_jaw": 9.2},
}


def plant_condition(template: Template, faces_mm: Tensor, condition: str, severity: float = 1.0) -> Tensor:
    """Return (..., V, 3) faces in the template's frame with one of CONDITIONS, scaled to their size."""
    field = torch.stack([units * FEATURES[name](template) for name, units in CONDITIONS[condition].items()])
    scale = face_size(faces_mm) / face_size(template.vertices_mm)
    return faces_mm + severity * scale[..., None, None] * field.sum(0).to(faces_mm)
