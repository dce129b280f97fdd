"""A seeded RNG whose choices are the same on every machine and version of Python."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class StableRandom:
    """An RNG seeded by a key of strings and integers, such as `(seed, "AVM", 7)`.

    Everything is built on `random()`, the one method whose sequence Python promises to keep.

    >>> StableRandom(1, "example").shuffled("abcd")
    ['a', 'b', 'c', 'd']
    """

    def __init__(self, *key: str | int) -> None:
        self._key = key
        self._random = random.Random("\0".join(map(str, key))).random

    def fork(self, *name: str | int) -> "StableRandom":
        """Return a separate RNG, which does not depend on what this one has drawn."""
        return StableRandom(*self._key, *name)

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self._random()

    def integer(self, low: int, high: int) -> int:
        """Return an integer from `low` to `high`, both included."""
        if high < low:
            raise ValueError(f"no integer lies between {low} and {high}")
        return low + int((high - low + 1) * self._random())

    def chance(self, probability: float = 0.5) -> bool:
        """Return True with the given probability."""
        return self._random() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def shuffled(self, options: Iterable[T]) -> list[T]:
        return sorted(options, key=lambda _: self._random())

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        """Return `count` different options, in random order."""
        if count > len(options):
            raise ValueError(f"cannot take {count} of {len(options)} options")
        return self.shuffled(options)[:count]

    def deal(self, turn: int, options: Sequence[T]) -> T:
        """Return draw number `turn` from `options`, which are reshuffled whenever they run out.

        Over any first turns, the options' counts differ by at most one. No turn needs the earlier
        ones.

        >>> sorted(StableRandom(1).deal(turn, "abc") for turn in range(6))
        ['a', 'a', 'b', 'b', 'c', 'c']
        """
        deck, card = divmod(turn, len(options))
        return self.fork("deck", deck).shuffled(options)[card]
