"""The maps and morphs that show where a face is unusual."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.explanation.step import Step
from models.geometry.mesh import Array
from models.geometry.pose import face_size, fit_rigid
from models.geometry.template import Template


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
    of_size_mm: Array  # (V, 3), the part of the step that only changes the face's size
    gradient_mm: Array  # positive where the surface stands further out than a more typical face's would
    z: Array
    asymmetry_mm: Array  # positive where this side stands further out than the other


def make_maps(
    template: Template,
    face_mm: Tensor,
    assessed: Tensor,
    expected_mm: Tensor,
    step: Step,
    surface_sd: Tensor,
) -> Maps:
    """`expected_mm` is aligned to the face, and `surface_sd` is that of Norms."""
    tensors = (face_mm, expected_mm, step.step_mm, template.normals(face_mm), template.triangles, assessed)
    face, expected, step_mm, normals, triangles, seen = (each.detach().cpu().numpy() for each in tensors)
    asymmetry_mm, paired = asymmetry(template, face_mm, assessed, normals)
    sd_mm = surface_sd.numpy() * float(face_size(torch.from_numpy(expected)))
    return Maps(
        triangles=triangles,
        face_mm=face,
        normals=normals,
        expected_mm=expected,
        assessed=seen,
        paired=paired,
        step_mm=step_mm,
        of_size_mm=step.of_size_mm.cpu().numpy(),
        gradient_mm=dot(step_mm, normals) * seen,
        z=dot(face - expected, normals) / sd_mm * seen,
        asymmetry_mm=asymmetry_mm,
    )


def asymmetry(template: Template, face_mm: Tensor, assessed: Tensor, normals: Array) -> tuple[Array, Array]:
    """Return how far the face stands out from its mirror image, and where both sides were assessed."""
    paired, mirrored = assessed & assessed[template.mirror], template.mirrored(face_mm)
    offsets = face_mm - fit_rigid(mirrored, face_mm, paired + 1e-6).apply(mirrored)
    both = paired.cpu().numpy()
    return dot(offsets.cpu().numpy(), normals) * both, both


def dot(a: Array, b: Array) -> Array:
    products: Array = np.einsum("vi,vi->v", a, b)
    return products
