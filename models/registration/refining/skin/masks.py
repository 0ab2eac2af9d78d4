"""Morphology of (V,) masks on the template."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from models.geometry.graph import Graph

FRINGE_RINGS, FRINGE_SHARE = 4, 0.7


def labels(graph: Graph, mask: Tensor) -> Tensor:
    """Return (V,) numbers that two vertices share only if the mask connects them."""
    inside = mask[graph.starts] & mask[graph.ends]
    starts, ends = (each[inside].cpu().numpy() for each in (graph.starts, graph.ends))
    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(mask), len(mask)))
    return torch.from_numpy(connected_components(links, directed=False)[1]).to(graph.starts)


def components(graph: Graph, mask: Tensor, least: int = 1) -> Iterator[Tensor]:
    """Yield each connected part of at least this many vertices."""
    if mask.sum() >= least:
        numbers = labels(graph, mask)
        for number in (numbers[mask].bincount() >= least).nonzero()[:, 0].tolist():
            yield numbers == number


def sizeable(graph: Graph, mask: Tensor, least: int) -> Tensor:
    """Drop the connected parts of fewer vertices than this."""
    if mask.sum() < least:
        return torch.zeros_like(mask)
    numbers = labels(graph, mask)
    return mask & (numbers.bincount()[numbers] >= least)


def reached(graph: Graph, seeds: Tensor, within: Tensor) -> Tensor:
    """Return the parts of `within` that hold a seed."""
    if not (seeds & within).any():
        return seeds & within
    numbers = labels(graph, within)
    return within & (numbers[seeds & within].bincount(minlength=len(seeds)) > 0)[numbers]


def fringing(graph: Graph, mask: Tensor, other: Tensor) -> Tensor:
    """Return the parts of a mask that lie mostly along another, and so are its edge."""
    if not (mask.any() and other.any()):
        return mask & other
    numbers, near = labels(graph, mask), graph.grow(other, FRINGE_RINGS)
    return mask & (numbers.bincount(near.float()) > FRINGE_SHARE * numbers.bincount())[numbers]


def shrunk(graph: Graph, mask: Tensor, rings: int) -> Tensor:
    return ~graph.grow(~mask, rings)


def closed(graph: Graph, mask: Tensor, rings: int) -> Tensor:
    """Fill the gaps that are less than twice this many rings wide."""
    return shrunk(graph, graph.grow(mask, rings), rings)


def filled(graph: Graph, mask: Tensor) -> Tensor:
    """Add what the mask cuts off from the largest part of the rest, such as the top of a pad."""
    if mask.all() or not mask.any():
        return mask
    numbers = labels(graph, ~mask)
    return numbers != numbers[~mask].bincount().argmax()
