"""Merges points until each neighbourhood is a patch of surface, and until there are few enough."""

import numpy as np

from models.scan.clouds.neighbourhoods import NEIGHBOURS, Cloud
from models.scan.mesh import Floats, Integers

# A head and shoulders at about a millimetre. Building their surface takes a few seconds.
MOST_POINTS = 300_000
FEWEST_POINTS = 1000
# Of a neighbourhood's longest spread. A thicker one is a ball of noise, and a narrower one a scan line.
MAX_THICKNESS, MIN_BREADTH = 0.25, 0.65
SAMPLED, GROWTH = 1000, 1.25
DENSEST = 0.1  # Merging starts at the spacing of this part of the points.
# A block is this part of the cloud's size. Of its side: how thin a flat one is, and its points' spacing.
BLOCK, FLAT, FLAT_PITCH = 1 / 32, 0.02, 1 / 4


def thinned(points: Floats) -> Cloud:
    """The cubes within which points are merged grow from their spacing, so sparse parts lose nothing."""
    if len(points) > MOST_POINTS:
        points = _without_most_of_walls(points)
    cloud, pitch = Cloud(points, np.ones(len(points))), 0.0
    while len(cloud.points) > FEWEST_POINTS:
        near = cloud.sample(SAMPLED)
        thickness, breadth = np.median(near.spreads[:, :2] / near.spreads[:, 2:], axis=0)
        if len(cloud.points) <= MOST_POINTS and thickness <= MAX_THICKNESS and breadth >= MIN_BREADTH:
            break
        spacing = float(np.quantile(near.reach, DENSEST)) * np.sqrt(np.pi / NEIGHBOURS)
        pitch = GROWTH * max(pitch, spacing)
        cubes = _cubes(points, pitch)
        if cubes.max() < FEWEST_POINTS:
            break
        cloud = Cloud(_means(points, cubes), np.bincount(cubes).astype(np.float64))
    return cloud


def _without_most_of_walls(points: Floats) -> Floats:
    """Spend the points on the face, not on the room round it."""
    side = BLOCK * float(np.ptp(np.quantile(points, [0.01, 0.99], axis=0), axis=0).max())
    blocks = _cubes(points, side)
    offsets = points - _means(points, blocks)[blocks]
    moments = np.stack([_means(offsets * column[:, None], blocks) for column in offsets.T], 1)
    is_flat = (np.linalg.eigvalsh(moments)[:, 0] < (FLAT * side) ** 2)[blocks]
    flat = points[is_flat]
    return np.vstack([points[~is_flat], _means(flat, _cubes(flat, FLAT_PITCH * side))])


def _cubes(points: Floats, side: float) -> Integers:
    """Number the occupied cubes of a grid, and return each point's."""
    x, y, z = np.floor(points / side).clip(-(2**20), 2**20 - 1).astype(np.int64).T
    return np.unique((x << 42) + (y << 21) + z, return_inverse=True)[1]


def _means(values: Floats, groups: Integers) -> Floats:
    return np.stack([np.bincount(groups, column) for column in values.T], 1) / np.bincount(groups)[:, None]
