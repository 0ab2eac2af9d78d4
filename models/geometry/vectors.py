"""Quick operations on (..., 3) tensors."""

from torch import Tensor


def dot(a: Tensor, b: Tensor) -> Tensor:
    # Several times quicker than a sum over so short an axis.
    x, y, z = (a * b).unbind(-1)
    return x + y + z


def unit(vectors: Tensor) -> Tensor:
    return vectors * (dot(vectors, vectors) + 1e-30).rsqrt()[..., None]


def rows(values: Tensor, indices: Tensor) -> Tensor:
    """Return values[indices], by the quicker route."""
    if indices.dim() == 1:
        return values.index_select(0, indices)
    return values.index_select(0, indices.reshape(-1)).view(indices.shape + values.shape[1:])
