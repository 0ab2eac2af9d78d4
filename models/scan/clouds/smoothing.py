"""Takes the scanner's noise and stray points out of a cloud, and leaves a clean one as it is."""

import numpy as np

from models.scan.clouds.neighbourhoods import Cloud, Neighbourhoods
from models.scan.mesh import Floats

# No point moves further than this many times the cloud's median move, which is about 2.7 SD of its noise.
MAX_MOVE = 4.0
MIN_NOISE = 0.015  # Of the reach. A smaller median move is the face's own relief.
# A stray point's neighbours lie this many times further from it than theirs do from them.
STRAY_REACH = 1.6
RIDGE = 1e-4  # Keeps a fit to points in a line solvable.


def smoothed(cloud: Cloud) -> Cloud:
    """Move each point onto the quadric that fits its neighbours (moving least squares; Alexa et al. 2003)."""
    parts = []
    for part in cloud.parts():
        near = cloud.around(part)
        parts.append((_heights(near, cloud.weights), near.axes[..., 0], near.reach, near.indices[:, 1::3]))
    heights, normals, reach, neighbours = map(np.concatenate, zip(*parts, strict=True))
    is_noisy = np.median(np.abs(heights) / reach) > MIN_NOISE
    limit = MAX_MOVE * np.median(np.abs(heights)) * is_noisy
    kept = reach <= STRAY_REACH * np.median(reach[neighbours], axis=1)
    return Cloud((cloud.points + heights.clip(-limit, limit)[:, None] * normals)[kept], cloud.weights[kept])


def _heights(near: Neighbourhoods, weights: Floats) -> Floats:
    x, y = (near.offsets[..., axis] / near.reach[:, None] for axis in (1, 2))
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 1)
    weighted = terms * weights.take(near.indices)[:, None]
    fitted = np.linalg.solve(weighted @ terms.mT + RIDGE * np.eye(6), weighted @ near.offsets[..., :1])
    return np.asarray(fitted[:, 0, 0])
