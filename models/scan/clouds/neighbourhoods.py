"""Each point's nearest neighbours, in the frame of the plane that fits them best."""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from models.scan.mesh import Floats, Integers

# Among points strewn at random, nearly all of a point's Delaunay neighbours are within this many.
NEIGHBOURS = 20


@dataclass(frozen=True)
class Neighbourhoods:
    indices: Integers  # (N, NEIGHBOURS), nearest first, and so the point itself first
    offsets: Floats  # (N, NEIGHBOURS, 3): along the normal, then across and along the longest spread
    axes: Floats  # (N, 3, 3), those directions as columns
    spreads: Floats  # (N, 3), the SD along each
    reach: Floats  # (N,), to the last neighbour


class Cloud:
    """Points, each of which stands for `weights` of the file's."""

    def __init__(self, points: Floats, weights: Floats) -> None:
        self.points, self.weights = np.ascontiguousarray(points), weights
        self._tree = KDTree(self.points)

    def around(self, chosen: slice) -> Neighbourhoods:
        centres = np.ascontiguousarray(self.points[chosen])
        distances, found = self._tree.query(centres, k=NEIGHBOURS)
        indices = found.astype(np.int64)
        steps, weights = self.points.take(indices, 0) - centres[:, None], self.weights.take(indices)
        shares = (weights / weights.sum(1, keepdims=True))[:, None]
        means = shares @ steps
        variances, axes = np.linalg.eigh((shares * steps.mT) @ steps - means.mT @ means)
        return Neighbourhoods(indices, steps @ axes, axes, np.sqrt(variances.clip(0)), distances[:, -1])

    def sample(self, count: int) -> Neighbourhoods:
        return self.around(slice(None, None, len(self.points) // count + 1))

    def parts(self, size: int = 4096) -> list[slice]:
        """Return runs of points whose neighbourhoods fit in the cache."""
        return [slice(start, start + size) for start in range(0, len(self.points), size)]
