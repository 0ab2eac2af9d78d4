"""The scorers, and how their scores are combined into the headline."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from models.flows.flow import Flow
from models.scoring.multilevel import MultilevelScorer
from models.scoring.probes import Probes
from models.scoring.regional import RegionalScorer

ROWS_AT_ONCE = 512
# A control's regional score is about 0.3. Counted in this smaller unit, its logarithm has less of a tail.
REGIONAL_UNIT = 0.2


@dataclass(frozen=True)
class Panel:
    probes: Probes
    density_flow: Flow
    manifold_flow: Flow
    mpca: MultilevelScorer
    signature: Flow
    regional: RegionalScorer

    def raw(self, evidence: Tensor, context: Tensor) -> Tensor:
        """Return the (N, 5) logarithms of SCORERS, which are near to normal in controls."""
        scores = (
            self.density_flow.squared_distance(evidence, context),
            self.manifold_flow.squared_distance(evidence, context),
            self.mpca(evidence),
            self.signature.squared_distance(evidence, context),
            self.regional(evidence, self.probes.mirrored(evidence)) / REGIONAL_UNIT,
        )
        # The 1 keeps the logarithm, and its gradient, finite on the expected face itself.
        return torch.stack(scores, -1).log1p()

    def averaged(self, completions: Sequence[Tensor], context: Tensor) -> Tensor:
        """Return the (N, 5) raw scores of N faces, each averaged over its own (R, D) completions."""
        counts = [len(rows) for rows in completions]
        contexts = torch.cat([row.expand(count, -1) for row, count in zip(context, counts, strict=True)])
        batches = zip(
            torch.cat(list(completions)).split(ROWS_AT_ONCE), contexts.split(ROWS_AT_ONCE), strict=True
        )
        raw = torch.cat([self.raw(*batch) for batch in batches])
        return torch.stack([rows.mean(0) for rows in raw.split(counts)])


@dataclass(frozen=True)
class Combination:
    """A soft maximum, log Σ_k w_k exp(β z_k) / β: the mean where scorers agree, the most if one is sure."""

    weights: Tensor  # (5,)
    sharpness: Tensor  # (), β

    def __call__(self, scores: Tensor) -> Tensor:
        return (self.sharpness * scores + self.weights.log()).logsumexp(-1, keepdim=True) / self.sharpness
