"""A Gaussian Markov chain, in standard units and in its own order."""

from dataclasses import dataclass

from gpexp.checks import Array, Indices


@dataclass(frozen=True)
class Chain:
    """xᵢ = linkᵢ·xᵢ₋₁ + √innovationᵢ·εᵢ, and the user's variable orderᵢ is signᵢ·xᵢ times its scale.

    Each x has variance 1. The innovations are held beside the links, since 1 − link² would cancel.
    """

    order: Indices
    sign: Array
    link: Array  # never negative; 0 where an independent chain starts
    innovation: Array
    scale: Array  # in the user's order
    misfit: float = 0.0  # ‖cov(ε) − I‖, in Frobenius' norm, under the matrix that the chain was found in
    is_rounding: bool = False  # the misfit comes from the last binary digits of that matrix

    def __len__(self) -> int:
        return len(self.order)
