"""The meshes and pictures that are stored with a result."""

import numpy as np

from models.explanation.maps import Maps
from models.export import meshes, viewer
from models.export.pictures import heatmap_pictures
from models.export.render import Surface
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
    landmarks = registration.landmarks_mm(template).cpu().numpy()
    in_scan = registration.to_scan(registration.face_mm)
    to_scan = viewer.similarity(maps.face_mm, in_scan)
    centre = in_scan.mean(0)
    near = crop(
        scan.vertices, scan.triangles, centre, SURROUNDINGS * np.linalg.norm(in_scan - centre, axis=1).max()
    )
    vertices, triangles = thin(scan.vertices, near, VIEWER_VERTICES)
    return {
        "heatmap.ply": meshes.heatmap_ply(maps, in_scan, model),
        "heatmap.glb": meshes.heatmap_glb(maps, model),
        "explanation.glb": meshes.explanation_glb(maps, model),
        **heatmap_pictures(maps, model),
        viewer.FILE: viewer.result_view(
            Surface(viewer.undo(to_scan, vertices), triangles), to_scan, maps, landmarks, model
        ),
    }
