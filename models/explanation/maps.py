"""The maps and morphs that show where a face is unusual."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import splu
from torch import Tensor

from models.explanation.measurements import face_size
from models.explanation.render import Array, vertex_normals
from models.pose import fit_rigid
from models.scoring.scorer import Assessment
from models.template import Template

# The score's gradient is sampled, and rings round each change. Spreading it this far calms both, and
# still tells a lip from a chin.
SMOOTHING_MM = 15.0
# A face at or below the controls' median needs no step. It gets this faint one, to show the direction.
LEAST_STEP_MM = 0.3


@dataclass(frozen=True)
class Maps:
    """Arrays over the template's V vertices, in its frame. A map is zero where it was not assessed."""

    triangles: Array
    face_mm: Array
    normals: Array
    expected_mm: Array
    assessed: Array
    paired: Array  # assessed, and so is its mirror partner
    step_mm: Array  # (V, 3): the face minus this is the normalised morph; plus this, the caricature
    evidence: Array  # each vertex's part in the score
    gradient_mm: Array  # positive where the surface stands further out than a more typical face's would
    z: Array
    asymmetry_mm: Array  # positive where this side stands further out than the other


class Smoother:
    """Diffuses a field over the template's surface: two solves of (I + t L) u = f, for graph Laplacian L."""

    def __init__(self, template: Template) -> None:
        vertices, triangles = template.vertices_mm.cpu().numpy(), template.triangles.cpu().numpy()
        starts, ends = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
        edges = scipy.sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(vertices),) * 2)
        laplacian = scipy.sparse.csgraph.laplacian((edges + edges.T) / 2)
        edge_mm = np.linalg.norm(vertices[starts] - vertices[ends], axis=1).mean()
        # With six neighbours, each solve adds a variance of 3 t edge² along each axis.
        time = (SMOOTHING_MM / edge_mm) ** 2 / 6
        system = (scipy.sparse.eye_array(len(vertices)) + time * laplacian).tocsc()
        self._factors = splu(system, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True})

    def __call__(self, field: Array) -> Array:
        smooth: Array = self._factors.solve(self._factors.solve(field))
        return smooth


_smoother = lru_cache(maxsize=4)(Smoother)


def make_maps(
    template: Template, face_mm: Tensor, assessed: Tensor, assessment: Assessment, surface_sd: Tensor
) -> Maps:
    """Carry the headline score's gradient to the whole template, and scale it to a step in millimetres."""
    expected_mm, gradient = assessment.expected_mm, assessment.gradient
    paired = assessed & assessed[template.mirror]
    mirrored = template.mirrored(face_mm)
    mirrored = fit_rigid(mirrored, face_mm, paired + 1e-6).apply(mirrored)
    face, expected, mirror, slope = (
        each.detach().cpu().double().numpy() for each in (face_mm, expected_mm, mirrored, gradient)
    )
    triangles, seen, both = (each.cpu().numpy() for each in (template.triangles, assessed, paired))
    normals, slope = vertex_normals(face, triangles), slope * seen[:, None]

    smooth = _smoother(template)(slope)
    step = _step(smooth, assessment)
    sd_mm = surface_sd.numpy() * float(face_size(torch.from_numpy(expected)))
    return Maps(
        triangles=triangles,
        face_mm=face,
        normals=normals,
        expected_mm=expected,
        assessed=seen,
        paired=both,
        step_mm=step,
        evidence=dot(smooth, face - expected).clip(min=0) * seen,
        gradient_mm=dot(step, normals) * seen,
        z=dot(face - expected, normals) / sd_mm * seen,
        asymmetry_mm=dot(face - mirror, normals) * both,
    )


def _step(direction: Array, assessment: Assessment) -> Array:
    """Return the move along `direction` that, reversed, brings the score to the controls' median."""
    longest = float(np.sqrt(dot(direction, direction).max()))
    if longest == 0:
        return direction
    unit = direction / longest
    return unit * max(
        assessment.step_to_median(torch.from_numpy(unit).to(assessment.gradient)), LEAST_STEP_MM
    )


def dot(a: Array, b: Array) -> Array:
    products: Array = np.einsum("vi,vi->v", a, b)
    return products
