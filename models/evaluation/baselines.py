"""The supervised baselines of Bannister et al., section 3.1: logistic regression, linear or by an MLP.

As in the paper, they see coordinates alone, with no age or sex.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from models.flows.fitting import BATCH, LEARNING_RATE

# The paper gives no sizes. These are its coupling networks'.
HIDDEN = 32
# With a tenth of the cases there may be a single one, and none to validate on. So the number of steps
# is fixed, and a penalty on the weights holds back overfitting.
STEPS = 600
WEIGHT_DECAY = 1e-2


@dataclass(frozen=True)
class Classifier:
    mean: Tensor  # (D,)
    sd: Tensor  # (D,)
    network: nn.Module

    def logits(self, x: Tensor) -> Tensor:
        """Return the (N,) log odds that (N, D) rows are cases."""
        logits: Tensor = self.network((x - self.mean) / self.sd)
        return logits[:, 0]


def fit_classifier(
    cases: Tensor, controls: Tensor, *, linear: bool, seed: int, steps: int = STEPS
) -> Classifier:
    """Fit by Nadam on batches that are half cases, so that a few cases are not drowned."""
    device, half = cases.device, BATCH // 2
    labels = (torch.arange(BATCH, device=device) < half).float()
    # torch's layers take no generator, so the global one is seeded and then restored.
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        network = _network(cases.shape[1], linear).to(device)
        classifier = Classifier(controls.mean(0), controls.std(0).clamp(min=1e-6), network)
        optimiser = torch.optim.NAdam(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        # The fit ends where the last step leaves it, so that step should be small.
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(steps):
            batch = torch.cat([x[torch.randint(len(x), (half,), device=device)] for x in (cases, controls)])
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(classifier.logits(batch), labels).backward()
            optimiser.step()
            schedule.step()
    network.requires_grad_(False)
    return classifier


def _network(features: int, linear: bool) -> nn.Module:
    if linear:
        layer = nn.Linear(features, 1)
        nn.init.zeros_(layer.weight)  # Random weights would take most of the steps to forget.
        return layer
    return nn.Sequential(
        nn.Linear(features, HIDDEN), nn.ELU(), nn.Linear(HIDDEN, HIDDEN), nn.ELU(), nn.Linear(HIDDEN, 1)
    )
