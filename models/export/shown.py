"""A registered face as the arrays that pictures and meshes are made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.geometry.mesh import Array
from models.geometry.template import Template
from models.registration.registration import Registration
from models.result import MM_PER_UNIT


@dataclass(frozen=True)
class Shown:
    """Upright, in the template's frame. A face from a left-handed export is the right way round."""

    vertices_mm: Array
    triangles: Array
    normals: Array
    assessed: Array
    landmarks_mm: Array
    to_scan: Array  # 4×4, to the scan's own frame and units

    @classmethod
    def of(cls, registration: Registration, template: Template) -> "Shown":
        face, pose, mm = registration.face_mm, registration.pose, MM_PER_UNIT[registration.units]
        to_scan = np.eye(4)
        to_scan[:3, :3] = pose.rotation.cpu().double().numpy() / mm
        to_scan[:3, 3] = registration.to_scan(face.new_zeros(1, 3))[0]
        landmarks = registration.landmarks_mm(template)
        tensors = (face, template.triangles, template.normals(face), registration.assessed, landmarks)
        vertices, triangles, normals, assessed, points = (each.cpu().numpy() for each in tensors)
        return cls(vertices, triangles, normals, assessed, points, to_scan)

    @cached_property
    def in_scan(self) -> Array:
        placed: Array = self.vertices_mm @ self.to_scan[:3, :3].T + self.to_scan[:3, 3]
        return placed

    @cached_property
    def extremes_mm(self) -> Array:
        """The outermost vertices along each axis, which give every view one scale."""
        extremes: Array = self.vertices_mm[np.r_[self.vertices_mm.argmin(0), self.vertices_mm.argmax(0)]]
        return extremes
