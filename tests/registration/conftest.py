import numpy as np
import pytest
import torch

from models.pipeline import registrar_of
from models.starter.population import load_population
from models.starter.scans import make_scan


@pytest.fixture(scope="session")
def register(starter):
    return registrar_of(starter).register


@pytest.fixture(scope="session")
def face():
    """A simulated man of 30, in the template's frame."""
    return load_population().draw([30.0], ["male"], torch.Generator().manual_seed(7))[0]


@pytest.fixture(scope="session")
def scan_of(starter):
    def scan_of(face, seed=0):
        return make_scan(starter.template, face, np.random.default_rng(seed), posed=False)

    return scan_of


@pytest.fixture(scope="session")
def scan(face, scan_of):
    return scan_of(face)
