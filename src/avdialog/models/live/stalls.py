"""Detection of stalled responses."""

import time

#: Output that paused for less than this before the stream's end may be between two deltas.
GAP_SECONDS = 1.0


class Unfinished:
    """Tracks the open responses of a stream, and when each last made progress."""

    def __init__(self) -> None:
        #: When each response last progressed. Speech progresses for as long as it plays.
        self._progress_at: dict[str, float] = {}
        self._begun: set[str] = set()
        self._playing_until = 0.0

    def advance(self, name: str, *, output: bool = False, seconds: float = 0.0) -> None:
        """Record that a response opened or progressed, perhaps with `output` lasting `seconds`."""
        progress_at = time.monotonic()
        if seconds:
            progress_at = self._playing_until = max(progress_at, self._playing_until) + seconds
        self._progress_at[name] = max(progress_at, self._progress_at.get(name, 0))
        if output:
            self._begun.add(name)

    def close(self, *names: str) -> None:
        for name in names:
            self._progress_at.pop(name, None)
            self._begun.discard(name)

    def clear(self) -> None:
        self.close(*self._progress_at)

    def stop_playing(self) -> None:
        """Record an interruption, after which queued speech no longer counts as progress."""
        now = self._playing_until = time.monotonic()
        self._progress_at = {
            name: min(progress_at, now) for name, progress_at in self._progress_at.items()
        }

    def quiet(self, end: float | None = None) -> float:
        """Return the longest time for which an open response has made no progress, or 0.

        Given the stream's `end`, skip responses that were progressing then or have progressed
        since.
        """
        stalled = (
            progress_at
            for name, progress_at in self._progress_at.items()
            if end is None or progress_at < end - (GAP_SECONDS if name in self._begun else 0)
        )
        now = time.monotonic()
        return now - min([now, *stalled])
