"""Discounts from counts of counts: nᵣ is the number of n-grams that were seen r times."""

from collections.abc import Mapping

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)  # as with lmplz --discount_fallback
EPSILON = 3e-6  # SRILM's


def kneser_ney_discounts(n: Mapping[int, int]) -> tuple[float, ...] | None:
    """Chen and Goodman's D₁, D₂ and D₃₊, or None if there is too little text for them.

    Dᵣ = r − (r + 1) Y nᵣ₊₁ / nᵣ, with Y = n₁ / (n₁ + 2 n₂).
    """
    if not all(n.get(r) for r in (1, 2, 3)):
        return None
    y = n[1] / (n[1] + 2 * n[2])
    discounts = tuple(r - (r + 1) * y * n.get(r + 1, 0) / n[r] for r in (1, 2, 3))
    return discounts if min(discounts) > 0 else None


def good_turing_ratios(n: Mapping[int, int], max_count: int) -> list[float]:
    """Katz's d₁ … dₖ, by which counts up to k = `max_count` are multiplied.

    dᵣ = (r*/r − A) / (1 − A), with r* = (r + 1) nᵣ₊₁ / nᵣ and A = (k + 1) nₖ₊₁ / n₁. As in SRILM,
    k is lowered until nₖ₊₁ > 0, and a ratio that is out of range is 1.
    """
    k = max_count if n.get(1) else 0
    while k and not n.get(k + 1):
        k -= 1
    ratios = []
    for r in range(1, k + 1):
        common = (k + 1) * n[k + 1] / n[1]
        plain = (r + 1) * n.get(r + 1, 0) / (r * n[r]) if n.get(r) else 1.0
        ratio = (plain - common) / (1 - common) if common != 1 else 1.0
        ratios.append(ratio if EPSILON < ratio <= 1 and plain <= 1 else 1.0)
    return ratios
