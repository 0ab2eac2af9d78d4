"""The data behind the site's 3D view: one safetensors file of small integers.

Positions are int16, in units of `step_mm`, in an upright frame with x to the subject's left, y up and z
forward. Maps are int16 hundredths. The metadata's `viewer` entry is JSON; its `to_scan` is the 4×4 matrix
from that frame, in millimetres, to the scan's own frame and units.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save

from models.anatomy import LANDMARKS
from models.explanation.maps import Maps
from models.export.render import Surface
from models.export.scales import ASYMMETRY, COLOURS, GRADIENT, NOT_ASSESSED_COLOUR, Z_SCORE
from models.geometry.mesh import Array
from models.geometry.placement import Placement
from models.result import ModelRef

FILE = "viewer.safetensors"
VERSION = 1
FINEST_STEP_MM = 0.02
LARGEST = np.iinfo(np.int16).max


def similarity(shown_mm: Array, in_scan: Array) -> Array:
    """Return the 4×4 rotation, scaling and shift that takes (N, 3) points nearest to their partners."""
    placement = Placement.matching(*(torch.tensor(each, dtype=torch.float64) for each in (shown_mm, in_scan)))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = placement.rotation * placement.scale, placement.translation
    return matrix


def undo(to_scan: Array, in_scan: Array) -> Array:
    shown_mm: Array = (in_scan - to_scan[:3, 3]) @ np.linalg.inv(to_scan[:3, :3]).T
    return shown_mm


def scan_view(scan: Surface, to_scan: Array) -> bytes:
    """Return the scan alone, for placing landmarks."""
    return _save({"scan": scan.vertices}, {"scan_triangles": scan.triangles.astype(np.uint16)}, to_scan, {})


def result_view(scan: Surface, to_scan: Array, maps: Maps, landmarks_mm: Array, model: ModelRef) -> bytes:
    positions = {
        "scan": scan.vertices,
        "face": maps.face_mm,
        "normalised": maps.face_mm - maps.step_mm,
        "caricature": maps.face_mm + maps.step_mm,
        "expected": maps.expected_mm,
    }
    shown = {
        "gradient": (GRADIENT, maps.gradient_mm),
        "z": (Z_SCORE, maps.z),
        "asymmetry": (ASYMMETRY, maps.asymmetry_mm),
    }
    arrays: dict[str, Array] = {
        "scan_triangles": scan.triangles.astype(np.uint16),
        "triangles": maps.triangles.astype(np.uint16),
        "assessed": maps.assessed.astype(np.uint8),
        "asymmetry_assessed": maps.paired.astype(np.uint8),
        **{name: _int16(values * 100) for name, (_, values) in shown.items()},
    }
    scales = {
        name: {"min": -s.limit, "max": s.limit, "unit": s.unit, "colours": COLOURS}
        | {"title": s.title, "low": s.low, "high": s.high}
        for name, (s, _) in shown.items()
    }
    about = {"model": model.model_dump(), "scales": scales, "not_assessed_colour": NOT_ASSESSED_COLOUR}
    landmarks = dict(zip(LANDMARKS, landmarks_mm.astype(float).round(2).tolist(), strict=True))
    return _save(positions, arrays, to_scan, {**about, "landmarks": landmarks})


def _save(
    positions: Mapping[str, Array], arrays: Mapping[str, Array], to_scan: Array, about: Mapping[str, Any]
) -> bytes:
    reach = max(float(np.abs(points).max(initial=0)) for points in positions.values())
    step_mm = max(FINEST_STEP_MM, reach / LARGEST)
    tensors = {**{name: _int16(points / step_mm) for name, points in positions.items()}, **arrays}
    metadata = {"version": VERSION, "step_mm": step_mm, "to_scan": to_scan.tolist(), **about}
    # safetensors writes an array's memory as it lies, whatever its strides.
    return save(
        {name: np.ascontiguousarray(a) for name, a in tensors.items()}, {"viewer": json.dumps(metadata)}
    )


def _int16(values: Array) -> Array:
    small: Array = np.rint(values).clip(-LARGEST, LARGEST).astype(np.int16)
    return small
