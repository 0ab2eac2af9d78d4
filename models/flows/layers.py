"""Conditional bijections (Bannister et al. 2022, section 2.5).

`forward` maps data towards the latent space and also returns log |det dz/dx|; `inverse` maps back.
Data are (..., D) and contexts (..., C), with leading dimensions that broadcast.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

# The widths that the paper's authors published with their code.
CONDITIONER_WIDTHS = (5, 5, 5)
COUPLING_WIDTHS = (32, 32)


def dense(inputs: int, widths: tuple[int, ...], outputs: int) -> nn.Sequential:
    """Return an ELU network that starts as the zero function."""
    hidden = [part for pair in pairwise((inputs, *widths)) for part in (nn.Linear(*pair), nn.ELU())]
    head = nn.Linear(widths[-1], outputs)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    return nn.Sequential(*hidden, head)


class Layer(nn.Module):
    def forward(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def inverse(self, z: Tensor, context: Tensor) -> Tensor:
        raise NotImplementedError


def volume_kept(z: Tensor) -> tuple[Tensor, Tensor]:
    return z, z.new_zeros(z.shape[:-1])


class Translation(Layer):
    """x = z + t(y), where t is a regression on y, set in closed form, plus a network."""

    regression: Tensor

    def __init__(self, features: int, conditions: int) -> None:
        super().__init__()
        self.register_buffer("regression", torch.zeros(conditions, features))
        self.network = dense(conditions, CONDITIONER_WIDTHS, features)

    def shift(self, context: Tensor) -> Tensor:
        shift: Tensor = context @ self.regression + self.network(context)
        return shift

    def forward(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return volume_kept(x - self.shift(context))

    def inverse(self, z: Tensor, context: Tensor) -> Tensor:
        return z + self.shift(context)


class Scaling(Layer):
    """x = z ⊙ exp(s(y)), where s is a constant, set in closed form, plus a network."""

    log_sd: Tensor

    def __init__(self, features: int, conditions: int) -> None:
        super().__init__()
        self.register_buffer("log_sd", torch.zeros(features))
        self.network = dense(conditions, CONDITIONER_WIDTHS, features)

    def forward(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        log_scale = self.log_sd + self.network(context)
        z = x * torch.exp(-log_scale)
        return z, -log_scale.sum(-1).expand(z.shape[:-1])

    def inverse(self, z: Tensor, context: Tensor) -> Tensor:
        return z * torch.exp(self.log_sd + self.network(context))


class Rotation(Layer):
    """z = (I + A)⁻¹(I − A) x, the Cayley transform of A(y) = Σ_j a_j(y) (u_j v_jᵀ − v_j u_jᵀ).

    The paper's network emits all of A, which costs O(D³) a face. Here A = P S Pᵀ with P = [U V] of shape
    (D, 2 rank), so by Woodbury's identity a face costs O(D rank + rank³). Any U and V give an exact rotation.
    """

    def __init__(self, features: int, conditions: int, rank: int) -> None:
        super().__init__()
        # Kept at √D times their size, so that Adam's fixed step is as small here as in the networks.
        self.planes = nn.Parameter(torch.randn(features, 2 * rank))
        self.network = dense(conditions, CONDITIONER_WIDTHS, rank)

    def forward(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return volume_kept(self._cayley(x, 1 + self.network(context)))

    def inverse(self, z: Tensor, context: Tensor) -> Tensor:
        return self._cayley(z, -1 - self.network(context))

    def _cayley(self, x: Tensor, amounts: Tensor) -> Tensor:
        planes = self.planes / len(self.planes) ** 0.5
        rank = amounts.shape[-1]
        signed = torch.cat([amounts, -amounts], -1)  # S is diag(signed) with its two column blocks swapped.
        identity = torch.eye(2 * rank, dtype=x.dtype, device=x.device)
        system = identity + signed[..., None] * (planes.T @ planes).roll(rank, 0)
        pushed = signed * (x @ planes).roll(rank, -1)
        solution: Tensor = torch.linalg.solve_ex(system, pushed[..., None]).result[..., 0]
        rotated: Tensor = x - 2 * solution @ planes.T
        return rotated


class Coupling(Layer):
    """An affine coupling that preserves volume (Sorrenson et al. 2020), after a fixed permutation.

    With the permuted input split as (u, w): z = ((u − t(w, y)) ⊙ exp(−s(w, y)), w), where Σ s = 0.
    t holds a linear map of low rank, set in closed form, so that the network need learn only what bends.
    """

    order: Tensor
    encoder: Tensor
    decoder: Tensor

    def __init__(self, features: int, conditions: int, rank: int, changed: int) -> None:
        super().__init__()
        self.halves = [changed, features - changed]
        self.register_buffer("order", torch.randperm(features))
        self.register_buffer("encoder", torch.zeros(self.halves[1], rank))
        self.register_buffer("decoder", torch.zeros(rank, self.halves[0]))
        self.network = dense(self.halves[1] + conditions, COUPLING_WIDTHS, 2 * self.halves[0])

    def split(self, x: Tensor) -> tuple[Tensor, Tensor]:
        changed, fixed = x.index_select(-1, self.order).split(self.halves, -1)
        return changed, fixed

    def forward(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        changed, fixed = self.split(x)
        shift, log_scale = self._affine(fixed, context)
        return volume_kept(torch.cat([(changed - shift) * torch.exp(-log_scale), fixed], -1))

    def inverse(self, z: Tensor, context: Tensor) -> Tensor:
        changed, fixed = z.split(self.halves, -1)
        shift, log_scale = self._affine(fixed, context)
        permuted = torch.cat([changed * torch.exp(log_scale) + shift, fixed], -1)
        return permuted.index_select(-1, self.order.argsort())

    def _affine(self, fixed: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([fixed, context.expand(*fixed.shape[:-1], -1)], -1)
        shift, raw_scale = self.network(inputs).chunk(2, -1)
        bounded = raw_scale.tanh()
        return shift + fixed @ self.encoder @ self.decoder, bounded - bounded.mean(-1, keepdim=True)
