"""Simulated people as a cohort that models can be fitted to."""

import torch

from models.starter.population import Population
from models.training.fit_split import Controls


def simulated_controls(population: Population, count: int, seed: int) -> Controls:
    people = population.sample(count, torch.Generator().manual_seed(seed))
    assessed = torch.ones(people.faces_mm.shape[:2], dtype=torch.bool)
    names = [str(number) for number in range(count)]
    return Controls(people.faces_mm, assessed, people.ages, people.sexes, names, [""] * count)
