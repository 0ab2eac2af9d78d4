import pytest
import torch

from models.anthropometry.norms import fit_norms
from models.simulation.population import load_population


@pytest.fixture(scope="session")
def population():
    return load_population()


@pytest.fixture(scope="session")
def template(population):
    return population.template


@pytest.fixture(scope="session")
def norms(population):
    people = population.sample(1200, torch.Generator().manual_seed(11))
    return fit_norms(population.template, people.faces_mm, people.subjects)
