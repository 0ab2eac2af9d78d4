"""Nearest-neighbour search: the one part of registration that differs between CPU and GPU."""

from typing import Protocol

import numpy as np
import torch
from pykdtree.kdtree import KDTree
from torch import Tensor

PAIRS_AT_ONCE = 2**27  # Half a gigabyte of distances.


class Neighbours(Protocol):
    def nearest(self, queries: Tensor, count: int = 1) -> Tensor:
        """Return the (Q, count) indices of the points nearest to (Q, 3) queries, nearest first."""


class Tree:
    """A k-d tree, for the CPU."""

    def __init__(self, points: Tensor) -> None:
        self._tree = KDTree(points.contiguous().numpy(), leafsize=32)

    def nearest(self, queries: Tensor, count: int = 1) -> Tensor:
        indices = self._tree.query(queries.contiguous().numpy(), k=count, sqr_dists=True)[1]
        # A query that is not finite has no neighbour, and gets an index past the end.
        return torch.from_numpy(np.minimum(indices, self._tree.n - 1).astype(np.int64)).view(-1, count)


class Exhaustive:
    """Compares every pair by a matrix product, which a GPU does faster than it could walk a tree."""

    def __init__(self, points: Tensor) -> None:
        self._centre = points.median(0).values  # Not the mean, which a stray piece would move.
        self._points = points - self._centre
        self._squares = self._points.square().sum(1)

    def nearest(self, queries: Tensor, count: int = 1) -> Tensor:
        chunks = (queries - self._centre).split(max(1, PAIRS_AT_ONCE // len(self._points)))
        return torch.cat([self._nearest(chunk, count) for chunk in chunks])

    def _nearest(self, queries: Tensor, count: int) -> Tensor:
        # |p - q|^2 = |p|^2 - 2 p.q + |q|^2, and the last term does not change the order.
        distances = torch.addmm(self._squares, queries, self._points.T, alpha=-2)
        return (
            distances.argmin(1, keepdim=True) if count == 1 else distances.topk(count, largest=False).indices
        )


def index(points: Tensor) -> Neighbours:
    return Tree(points) if points.device.type == "cpu" else Exhaustive(points)
