"""Telling a response that has stalled from one that is still under way."""

import time

#: Speech or text that ran dry no longer before the end than this may just be between two deltas.
GAP_SECONDS = 1.0


class Unfinished:
    """The responses that a server owes, and since when each has kept the listener waiting."""

    def __init__(self) -> None:
        #: When each last moved. Speech moves for as long as it plays.
        self._moved: dict[str, float] = {}
        self._begun: set[str] = set()
        self._playing_until = 0.0

    def advance(self, name: str, *, output: bool = False, seconds: float = 0.0) -> None:
        """The response has opened or moved on, perhaps with `output` that plays for `seconds`."""
        moved = time.monotonic()
        if seconds:
            moved = self._playing_until = max(moved, self._playing_until) + seconds
        self._moved[name] = max(moved, self._moved.get(name, 0))
        if output:
            self._begun.add(name)

    def close(self, *names: str) -> None:
        for name in names:
            self._moved.pop(name, None)
            self._begun.discard(name)

    def clear(self) -> None:
        self.close(*self._moved)

    def stop_playing(self) -> None:
        now = self._playing_until = time.monotonic()
        self._moved = {name: min(moved, now) for name, moved in self._moved.items()}

    def quiet(self, end: float | None = None) -> float:
        """The longest that a response has now been still, or 0.

        Given the `end` of listening, those that were moving then or have moved since are left out.
        """
        still = (
            moved
            for name, moved in self._moved.items()
            if end is None or moved < end - GAP_SECONDS * (name in self._begun)
        )
        now = time.monotonic()
        return now - min([now, *still])
