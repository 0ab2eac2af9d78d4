"""The meshes and pictures of a result, of a face that was only measured, and of a change."""

import numpy as np
from torch import Tensor

from models.explanation.maps import Maps, asymmetry
from models.export import meshes, viewer
from models.export.map_pictures import map_pictures, telling_side
from models.export.pictures import landmark_picture
from models.export.render import Surface
from models.export.scales import ASYMMETRY, CHANGE, GRADIENT, Z_SCORE, Layer
from models.export.shown import Shown
from models.export.thinning import crop, thin
from models.geometry.template import Template
from models.registration.registration import Registration
from models.result import ModelRef
from models.scan import Scan

# The viewer shows the scan out to this many times the face's own reach, at about 2.5 mm between vertices.
SURROUNDINGS = 1.25
VIEWER_VERTICES = 9000


def result_files(
    scan: Scan, registration: Registration, maps: Maps, template: Template, model: ModelRef
) -> dict[str, bytes]:
    face = Shown.of(registration, template)
    near = _near(scan, face)
    gradient, z = Layer(GRADIENT, maps.gradient_mm, maps.assessed), Layer(Z_SCORE, maps.z, maps.assessed)
    uneven = Layer(ASYMMETRY, maps.asymmetry_mm, maps.paired)
    morphs = {
        "normalised": maps.face_mm - maps.step_mm,
        "caricature": maps.face_mm + maps.step_mm,
        "expected": maps.expected_mm,
    }
    layers = {"gradient": gradient, "z": z, "asymmetry": uneven}
    files = {
        "heatmap.ply": meshes.map_ply(face, {"gradient": gradient, "z_score": z, "asymmetry": uneven}, model),
        "heatmap.glb": meshes.heatmap_glb(maps, model),
        "explanation.glb": meshes.explanation_glb(maps, model),
        **map_pictures(face, {"front.png": gradient, "z_score.png": z, "asymmetry.png": uneven}, 0, model),
        **map_pictures(face, {"side.png": gradient}, telling_side(face, gradient), model),
        viewer.FILE: viewer.face_view(face, near, layers, morphs, model),
    }
    # The report asks for the landmarks to be checked when the fit is unsure, and marks those placed by hand.
    if not registration.sure or registration.placed_mm:
        files["landmarks.png"] = landmark_picture(near, face, registration.placed_mm)
    return files


def geometry_files(
    scan: Scan, registration: Registration, template: Template, model: ModelRef
) -> dict[str, bytes]:
    """Return what can be shown of a face without a reference population."""
    face = Shown.of(registration, template)
    near = _near(scan, face)
    uneven = Layer(ASYMMETRY, *asymmetry(template, registration.face_mm, registration.assessed, face.normals))
    return {
        **map_pictures(face, {"asymmetry.png": uneven}, 0, None),
        "landmarks.png": landmark_picture(near, face, registration.placed_mm),
        viewer.FILE: viewer.face_view(face, near, {"asymmetry": uneven}, {}, model),
    }


def change_files(
    after: Registration, change_mm: Tensor, compared: Tensor, template: Template, model: ModelRef
) -> dict[str, bytes]:
    """Return the (V,) map of a change, on the face of the later visit."""
    face, layer = Shown.of(after, template), Layer(CHANGE, change_mm.cpu().numpy(), compared.cpu().numpy())
    return {
        **map_pictures(face, {"change-front.png": layer}, 0, model),
        **map_pictures(face, {"change-side.png": layer}, telling_side(face, layer), model),
        "change.ply": meshes.map_ply(face, {"change": layer}, model),
        "change.safetensors": viewer.face_view(face, None, {"change": layer}, {}, model),
    }


def _near(scan: Scan, face: Shown) -> Surface:
    """Return a light, upright copy of the scan round the face."""
    centre = face.in_scan.mean(0)
    reach = SURROUNDINGS * np.linalg.norm(face.in_scan - centre, axis=1).max()
    vertices, triangles = thin(
        scan.vertices, crop(scan.vertices, scan.triangles, centre, reach), VIEWER_VERTICES
    )
    return Surface(viewer.undo(face.to_scan, vertices), triangles)
