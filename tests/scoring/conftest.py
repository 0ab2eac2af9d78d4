import pytest

from models.flows.fitting import Stopping
from models.simulation.population import load_population
from models.starter.controls import simulated_controls
from models.training.fit import fit_bundle


@pytest.fixture(scope="session")
def population():
    return load_population()


@pytest.fixture(scope="session")
def fresh(population):
    """Controls that no model was trained on."""
    return simulated_controls(population, 600, seed=11)


@pytest.fixture(scope="session")
def cohort(population):
    return simulated_controls(population, 200, seed=12)


@pytest.fixture(scope="session")
def train(starter):
    def fit(controls, seed=0):
        parts, briefly = (controls, starter.template, starter.prior), Stopping(max_steps=5)
        return fit_bundle(*parts, name="Test", ancestry="simulated", seed=seed, stopping=briefly)

    return fit


@pytest.fixture(scope="session")
def site(train, cohort):
    """A bundle trained on a small cohort."""
    return train(cohort)
