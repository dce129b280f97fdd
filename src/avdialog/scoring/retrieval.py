"""Retrieval metrics: set F1 and hit@k."""

from collections.abc import Collection, Hashable, Sequence


def set_f1(predicted: Collection[Hashable], reference: Collection[Hashable]) -> float:
    """Return the F1 of two sets, which is 1 when both are empty.

    >>> set_f1([1, 2, 3], [1])
    0.5
    """
    first, second = set(predicted), set(reference)
    return 2 * len(first & second) / (len(first) + len(second)) if first or second else 1.0


def hit_at(k: int, ranking: Sequence[Hashable], reference: Collection[Hashable]) -> bool:
    """Return whether any of the first `k` ranked entries is in the reference."""
    return any(entry in reference for entry in ranking[:k])
