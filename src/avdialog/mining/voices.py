"""Clustering speaker embeddings into two voices, and measuring how well two explain them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
WINDOW_SECONDS = 1.6
# Only this many windows are compared in pairs, so memory does not grow with the video.
_MOST_COMPARED = 800
_ROUNDS = 20


@dataclass(frozen=True)
class Embedded:
    """Speaker embeddings of windows of speech."""

    #: Start and end of each window, in order.
    times: Array
    vectors: Array

    @property
    def weights(self) -> Array:
        """Each window's weight. A short window says much less about its speaker."""
        weights: Array = ((self.times[:, 1] - self.times[:, 0]) / WINDOW_SECONDS) ** 2
        return weights

    def only(self, which: Array | slice) -> "Embedded":
        return Embedded(self.times[which], self.vectors[which])


@dataclass(frozen=True)
class Pair:
    """The best split of some windows into two voices."""

    #: Each side's mean vector, of length 1.
    centres: Array
    #: The mean cosine between windows on one side.
    cohesion: float
    #: The mean cosine between the sides, as a share of `cohesion`. Near 1 for one voice.
    likeness: float
    #: The smaller side's share.
    share: float

    def lean(self, vectors: Array) -> Array:
        """Score each vector from -1 at the first centre to 1 at the second, clipped."""
        axis = self.centres[1] - self.centres[0]
        lean: Array = (vectors @ axis / max(axis @ self.centres[1], 1e-9)).clip(-1, 1)
        return lean


def divide(windows: Embedded) -> Pair | None:
    """Split the windows into two voices. Return None for too little or too uniform speech.

    Windows that overlap are alike whoever speaks, so only those that share no sound are compared.
    Otherwise any one sentence passes for a speaker.
    """
    if len(windows.times) < 3:
        return None
    sample = windows.only(slice(None, None, -(-len(windows.times) // _MOST_COMPARED)))
    vectors, weights = sample.vectors, sample.weights / sample.weights.sum()
    apart = sample.times[:, :1] >= sample.times[:, 1] - 1e-6
    pairs = (apart | apart.T) * np.outer(weights, weights)
    if not pairs.any():
        return None
    centred = vectors - weights @ vectors
    spread, roots = centred @ centred.T, np.sqrt(weights)
    spread = (spread - np.average(spread, weights=pairs)) * pairs / np.outer(roots, roots)
    axis = (np.linalg.eigh(spread)[1][:, -1] * roots) @ centred
    second = _best_cut(centred @ axis, weights)
    for _ in range(_ROUNDS):
        sides = np.stack([~second, second]).astype(float)
        if not sides.any(axis=1).all():
            return None
        centres = sides * weights @ vectors
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
        second = vectors @ centres[1] > vectors @ centres[0]
    counts, sums = sides @ pairs @ sides.T, sides @ (pairs * (vectors @ vectors.T)) @ sides.T
    if not counts[0, 1] or np.trace(sums) <= 0:
        return None
    pooled = np.trace(sums) / np.trace(counts)
    # A side that is one short stretch has no pairs of its own.
    own = [sums[at, at] / counts[at, at] if counts[at, at] else pooled for at in (0, 1)]
    likeness = sums[0, 1] / counts[0, 1] / max(np.mean(own), 1e-9)
    return Pair(centres, float(pooled), float(likeness), float((sides @ weights).min()))


def _best_cut(values: Array, weights: Array) -> Array:
    """Return a mask of the values above the cut that leaves least variance. Their mean is 0."""
    order = values.argsort()
    share, total = weights[order].cumsum()[:-1], (weights * values)[order].cumsum()[:-1]
    above: Array = values > values[order[(total**2 / (share * (1 - share))).argmax()]]
    return above


def best_path(leans: Array, costs: Array) -> list[int]:
    """Return the side, 0 or 1, of each unit that fits `leans` best, by the Viterbi algorithm.

    A change of side just before a unit has that unit's cost.
    """
    leads = np.zeros(len(leans))  # of the best path that ends on side 1, over that on side 0
    for at, (lean, cost) in enumerate(zip(leans, costs, strict=True)):
        leads[at] = lean + (min(max(leads[at - 1], -cost), cost) if at else 0)
    sides = [int(lead > 0) for lead in leads]
    for at in range(len(sides) - 2, -1, -1):
        if abs(leads[at]) <= costs[at + 1]:
            sides[at] = sides[at + 1]
    return sides
