"""Finds a strong expression in a face's evidence, by matched filters.

The evidence is fitted as a sum of known expressions, each with an amount of zero or more (non-negative least
squares, under the controls' covariance). Signs that could pass for an expression, such as a small jaw or a
wide mouth, are allowed for first. So only what no such sign explains counts as an expression.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from models.anatomy import LANDMARKS
from models.geometry.bumps import bump_fields
from models.geometry.template import Template
from models.scoring.bump_bank import feature_bumps
from models.scoring.probes import Probes
from models.scoring.reading import Reading
from models.scoring.variation import Variation

# The prior SD of a sign's size, and of an expression's amount as a part of its full strength.
SIGN_SD_MM, AMOUNT_SD = 6.0, 0.5
MOUTH_CORNER_MM = 10.0
# An expression is strong when its fit lies this many SDs from none, and explains this part of the face's
# squared distance from controls. The second limit keeps a severe syndrome from passing for an expression.
STRONG_SD, STRONG_SHARE = 4.0, 0.18


@dataclass(frozen=True)
class Expression:
    name: str  # Of the one that explains most.
    evidence: Tensor  # (D,), of all of them together


@dataclass(frozen=True, eq=False)
class ExpressionBank:
    names: tuple[str, ...]  # Several fields may share a name.
    fields_mm: Tensor  # (E, V, 3) at full strength, in float16. It holds the mirror image of each.

    def find(
        self, template: Template, probes: Probes, variation: Variation, reading: Reading
    ) -> Expression | None:
        """Return the expression that the face shows, if it is a strong one."""
        if not self.names:
            return None
        fields, signs = _evidence_of(self, template, probes)
        rows = torch.cat([fields, reading.evidence.detach()[None]])
        allowed = variation.discount(reading, smooth=torch.cat([signs, variation.shut_eyes]))
        weighted = (
            variation.precision(rows) - rows @ allowed.weighted.T @ allowed.covariance @ allowed.weighted
        )
        products = (weighted @ rows.T).double().cpu()
        gram, responses, distance = products[:-1, :-1], products[:-1, -1], products[-1, -1]
        factor = torch.linalg.cholesky(gram + torch.eye(len(gram), device="cpu") / AMOUNT_SD**2)
        whitened = torch.linalg.solve(factor, responses)
        strong = max(STRONG_SD**2, STRONG_SHARE * float(distance))
        # Amounts of either sign explain this much, and non-negative ones can explain no more.
        if whitened.square().sum() < strong:
            return None
        from scipy.optimize import nnls  # It is slow to import, and most faces do not need it.

        amounts = torch.from_numpy(nnls(factor.T.numpy(), whitened.numpy())[0])
        explained = amounts * responses
        if explained.sum() < strong:
            return None
        return Expression(self.names[int(explained.argmax())], amounts.to(fields) @ fields)


@lru_cache(maxsize=2)
@torch.inference_mode(False)
def _evidence_of(bank: ExpressionBank, template: Template, probes: Probes) -> tuple[Tensor, Tensor]:
    """Return the evidence of each expression, and of one SD of each sign on both sides of the face."""
    points = template.vertices_mm
    corner = torch.cdist(template.landmarks(points)[None, LANDMARKS.index("ch_l")], points).argmin(1)
    signs = [feature_bumps(template).fields(template), bump_fields(template, corner, MOUTH_CORNER_MM)]
    normals = template.normals(points)
    both_sides = probes.symmetric(probes.read(torch.cat(signs).flatten(0, 1), normals))
    return probes.read(bank.fields_mm.float(), normals), SIGN_SD_MM * both_sides
