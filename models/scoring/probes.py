"""The evidence that scorers see: a face's offsets from the expected face, where a scan can tell them.

Registered vertices slide along the skin by about a millimetre, and only landmarks pin them. So the evidence
is the offset along the normal at SITES patches, which sliding does not change, and the whole offset at each
landmark. Each is divided by the noise to be expected in it.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry import mesh
from models.geometry.bumps import spread_over_left
from models.geometry.template import Template
from models.geometry.vectors import dot, rows

SITES = 1000
PATCH_VERTICES = 24
PATCH_SD_MM = 3.0
# A cleft is narrower than those patches, so the upper lip gets finer ones too, which average out less noise.
# Their rows lie these parts of the way from the nose to the vermilion.
LIP_ROWS, LIP_COLUMNS_MM = (0.3, 0.6, 0.9), (1.5, 4.0, 6.5, 9.0, 11.5, 14.0)
LIP_PATCH_SD_MM, LIP_NOISE_MM = 1.0, 0.1
SKIN_NOISE_MM = 0.45
# Where the surface folds, scanners differ. This is added in proportion to the spread of a patch's normals.
FOLD_NOISE_MM = 0.8
# Scanners see the wet eye and its lashes badly.
EYE_NOISE_MM, EYE_REACH_MM = 0.7, 9.0
# Eyebrows are hair, and move with the mood. They lie this far above the upper lid.
BROW_NOISE_MM, BROW_REACH_MM, BROW_HEIGHT_MM = 0.6, 12.0, 14.0
# The rim meets hair and neck, and is held by neighbours on one side only.
RIM_NOISE_MM, RIM_REACH_MM = 0.7, 8.0
# About the difference between two human raters.
LANDMARK_NOISE_MM = 1.5
# A patch counts for nothing when less than this part of it was assessed.
LEAST_COVER = 0.6


@dataclass(frozen=True, eq=False)
class Probes:
    """Patches of the template: S sites, then L landmarks. Evidence is (..., D), with D = S + 3 L."""

    vertices: Tensor  # (S + L, K)
    weights: Tensor  # (S + L, K), each row adding up to 1
    noise_mm: Tensor  # (D,)
    mirror: Tensor  # (D,), each feature's partner across the midline
    mirror_sign: Tensor  # (D,)

    @property
    def sites(self) -> int:
        return (3 * len(self.vertices) - len(self.noise_mm)) // 2

    def within(self, assessed: Tensor) -> "Probes":
        """Return probes that read only these vertices. A patch with none is read whole, but not trusted."""
        weights = self.weights * (rows(assessed, self.vertices) + 1e-8)
        return replace(self, weights=weights / weights.sum(1, keepdim=True))

    def read(self, offsets_mm: Tensor, normals: Tensor) -> Tensor:
        """Return the (F, D) evidence of (F, V, 3) displacements of a face with these (V, 3) normals."""
        sites, weights = self.sites, self.weights
        heights = dot(offsets_mm, normals).index_select(1, self.vertices[:sites].flatten())
        surface = (heights.unflatten(1, (sites, -1)) * weights[:sites]).sum(2)
        near = offsets_mm.index_select(1, self.vertices[sites:].flatten())
        landmarks = (near.unflatten(1, weights[sites:].shape) * weights[sites:, :, None]).sum(2)
        return torch.cat([surface, landmarks.flatten(1)], 1) / self.noise_mm

    def heights_mm(self, evidence: Tensor, vertex_count: int) -> Tensor:
        """Return the (F, V) heights that (F, D) evidence stands for: a mean over each vertex's patches."""
        vertices, weights = self.vertices[: self.sites].flatten(), self.weights[: self.sites]
        parts = ((evidence * self.noise_mm)[:, : self.sites, None] * weights).flatten(1)
        sums = parts.new_zeros(len(parts), vertex_count).index_add_(1, vertices, parts)
        totals = parts.new_zeros(vertex_count).index_add_(0, vertices, weights.flatten())
        return sums / totals.clamp(min=1e-12)

    def trust(self, assessed: Tensor) -> Tensor:
        """Return (D,): 1 for a wholly assessed patch, falling smoothly to 0."""
        lost = (self.weights * ~rows(assessed, self.vertices)).sum(1)
        return self.by_feature((1 - lost / (1 - LEAST_COVER)).relu())

    def by_feature(self, by_patch: Tensor) -> Tensor:
        return torch.cat([by_patch[: self.sites], by_patch[self.sites :].repeat_interleave(3, 0)])

    def mirrored(self, evidence: Tensor) -> Tensor:
        return evidence.index_select(-1, self.mirror) * self.mirror_sign

    def symmetric(self, evidence: Tensor) -> Tensor:
        """Return the part of the evidence that a face shares with its mirror image."""
        return (evidence + self.mirrored(evidence)) / 2

    def centres(self, face_mm: Tensor) -> Tensor:
        """Return the (D, 3) place of each feature on a face."""
        return self.by_feature((face_mm[self.vertices] * self.weights[..., None]).sum(1))


def build_probes(template: Template) -> Probes:
    points, lip = template.vertices_mm, over_the_upper_lip(template)
    left = torch.cat([spread_over_left(template, SITES // 2, margin_mm=PATCH_SD_MM / 2), lip])
    half, sites = len(left), 2 * len(left)
    centres = torch.cat([points[left], points[template.mirror[left]], template.landmarks(points)])
    widths = points.new_full([len(centres), 1], PATCH_SD_MM)
    widths[half - len(lip) : half] = widths[sites - len(lip) : sites] = LIP_PATCH_SD_MM
    distances, vertices = _distances(centres, points).topk(PATCH_VERTICES, largest=False)
    weights = torch.softmax(-((distances / widths) ** 2) / 2, 1)
    surface_noise = _surface_noise_mm(template, centres[:sites], vertices[:sites], weights[:sites])
    surface_noise += LIP_NOISE_MM * (widths[:sites, 0] < PATCH_SD_MM)
    noise = torch.cat([surface_noise, points.new_full([3 * len(LANDMARKS)], LANDMARK_NOISE_MM)])
    mirror = [(site + half) % sites for site in range(sites)]
    mirror += [
        sites + 3 * LANDMARKS.index(_other_side(name)) + axis for name in LANDMARKS for axis in range(3)
    ]
    sign = [1.0] * sites + [-1.0, 1.0, 1.0] * len(LANDMARKS)
    return Probes(vertices.int(), weights, noise, vertices.new_tensor(mirror), points.new_tensor(sign))


def over_the_upper_lip(template: Template) -> Tensor:
    """Return vertices on a grid over the left half of the upper lip, row by row."""
    points = template.vertices_mm
    top, bottom = (template.landmarks(points)[LANDMARKS.index(name)] for name in ("sn", "ls"))
    grid = [(x, float(torch.lerp(top[1], bottom[1], down))) for down in LIP_ROWS for x in LIP_COLUMNS_MM]
    behind_the_nose = (points[:, 2] < bottom[2] + 2).nonzero()[:, 0]
    return behind_the_nose[_distances(points.new_tensor(grid), points[behind_the_nose, :2]).argmin(1)]


def _other_side(landmark: str) -> str:
    name, _, side = landmark.partition("_")
    return name + {"": "", "l": "_r", "r": "_l"}[side]


def _distances(first: Tensor, second: Tensor) -> Tensor:
    return torch.cdist(first, second, compute_mode="donot_use_mm_for_euclid_dist")


def _surface_noise_mm(template: Template, centres: Tensor, vertices: Tensor, weights: Tensor) -> Tensor:
    points = template.vertices_mm

    def near(places: Tensor, reach_mm: float) -> Tensor:
        return torch.exp(-((_distances(centres, places).amin(1) / reach_mm) ** 2) / 2)

    mean_normals = (template.normals(points)[vertices] * weights[..., None]).sum(1)
    folds = (1 - mean_normals.square().sum(1)).relu().sqrt()
    landmarks = dict(zip(LANDMARKS, template.landmarks(points), strict=True))
    lids = torch.stack([landmarks[name] for name in ("ps_l", "ps_r", "pi_l", "pi_r")])
    brows = lids[:2] + points.new_tensor([0, BROW_HEIGHT_MM, 0])
    rim = points[torch.from_numpy(mesh.rim(template.triangles.cpu().numpy())).to(points.device)]
    return (
        SKIN_NOISE_MM
        + FOLD_NOISE_MM * folds
        + EYE_NOISE_MM * near(lids, EYE_REACH_MM)
        + BROW_NOISE_MM * near(brows, BROW_REACH_MM)
        + RIM_NOISE_MM * near(rim, RIM_REACH_MM)
    )
