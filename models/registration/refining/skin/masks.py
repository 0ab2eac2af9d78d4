"""Connected components and erosion of (V,) masks on the template."""

from collections.abc import Iterator

import torch
from torch import Tensor

from models.geometry.components import connected_components
from models.geometry.graph import Graph
from models.geometry.vectors import rows


def labels(graph: Graph, mask: Tensor) -> Tensor:
    """Return (V,) numbers that two vertices share only if the mask connects them."""
    inside = (rows(mask, graph.starts) & rows(mask, graph.ends) & (graph.starts < graph.ends)).nonzero()[:, 0]
    return connected_components(
        torch.stack([rows(graph.starts, inside), rows(graph.ends, inside)]), len(mask)
    )


def components(graph: Graph, mask: Tensor, least: int = 1, counted: Tensor | None = None) -> Iterator[Tensor]:
    """Yield each connected component that has at least `least` vertices, or that many of those `counted`."""
    counted = mask if counted is None else mask & counted
    if counted.sum() >= least:
        numbers = labels(graph, mask)
        for number in (numbers[counted].bincount() >= least).nonzero()[:, 0].tolist():
            yield numbers == number


def union(parts: list[Tensor], like: Tensor) -> Tensor:
    return torch.stack([torch.zeros_like(like), *parts]).any(0)


def eroded(graph: Graph, mask: Tensor, rings: int) -> Tensor:
    return ~graph.grow(~mask, rings)


def without_islands(graph: Graph, mask: Tensor, least: int) -> Tensor:
    """Fill each hole in the mask that has fewer than `least` vertices."""
    return ~union(list(components(graph, ~mask, least)), mask)
