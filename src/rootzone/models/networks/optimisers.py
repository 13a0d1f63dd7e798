"""The trainer's update rules.

The classes of `torch.optim` import torch's compiler on first use, which takes about as long as a small fit.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, parameters: Sequence[Tensor], rate: float, weight_decay: float) -> None:
        self.rate, self.weight_decay = rate, weight_decay
        self.slots = [
            (p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device)) for p in parameters
        ]

    def step(self, share: float) -> None:
        """One update at this share of the full rate."""
        slots = [(p, p.grad, *state) for p, *state in self.slots if p.grad is not None]
        if not slots:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*slots, strict=True))
        adamw(
            *(parameters, gradients, means, squares, [], steps),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=share * self.rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )


class Muon:
    """Momentum made nearly orthogonal, so that a weight matrix [..., rows, columns] learns in all directions at once.

    It needs several times fewer steps than AdamW. The method and its coefficients are Keller Jordan's (2024).
    """

    def __init__(self, parameters: Sequence[Tensor], rate: float, weight_decay: float) -> None:
        self.rate, self.weight_decay = rate, weight_decay
        self.slots = [(p, torch.zeros_like(p)) for p in parameters]

    def step(self, share: float) -> None:
        """One update at this share of the full rate."""
        rate = share * self.rate
        for parameter, momentum in self.slots:
            if parameter.grad is not None:
                momentum.lerp_(parameter.grad, 0.1)
                direction = orthogonalised(parameter.grad.lerp(momentum, 0.9))
                parameter.mul_(1 - rate * self.weight_decay).sub_(direction, alpha=rate)


def orthogonalised(matrices: Tensor) -> Tensor:
    """[..., rows, columns] with the singular values moved to about 1, by Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalised(matrices.mT).mT
    x = matrices.reshape(-1, *matrices.shape[-2:])
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-9)
    for _ in range(4):
        gram = torch.bmm(x, x.mT)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.reshape(matrices.shape)
