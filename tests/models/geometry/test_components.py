import numpy as np
import pytest
import torch
from scipy.sparse import coo_array, csgraph

from models.geometry.components import connected_components


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("members", [2, 3])
def test_each_vertex_gets_the_lowest_vertex_of_the_component_that_scipy_finds(members, seed):
    rng, count = np.random.default_rng(seed), 300
    joined = rng.integers(count, size=(members, 10 * seed))
    links = np.tile(joined[0], members), joined.ravel()
    labels = csgraph.connected_components(coo_array((np.ones(joined.size), links), (count, count)))[1]
    lowest = np.unique(labels, return_index=True)[1]
    assert connected_components(torch.from_numpy(joined), count).tolist() == lowest[labels].tolist()


def test_a_long_path_in_random_order_is_one_component():
    path = torch.from_numpy(np.random.default_rng(0).permutation(50_000))
    assert not connected_components(torch.stack([path[:-1], path[1:]]), len(path)).any()
