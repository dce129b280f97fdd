"""How often one user may submit. Each score tells a little about private labels."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from avdialog.base.errors import InputError
from avdialog.results.board.store import time_of, user_of

ENTRIES_A_DAY = 10
TRIES_AN_HOUR = 40


class Quota:
    """Entries are counted from the stored `paths`, so that a restart does not reset them."""

    def __init__(self, paths: Callable[[], Iterable[str]]) -> None:
        self._paths = paths
        self._lock = threading.Lock()
        self._tries: defaultdict[str, list[datetime]] = defaultdict(list)
        self._under_way: Counter[str] = Counter()

    @contextmanager
    def turn(self, user: str) -> Iterator[None]:
        with self._lock:
            now, own = datetime.now(UTC), user.lower()
            times = (time_of(p) for p in self._paths() if (user_of(p) or "").lower() == own)
            entries = [*filter(None, times), *[now] * self._under_way[own]]
            _within(entries, ENTRIES_A_DAY, timedelta(days=1), "entries in a day")
            tries = _within(self._tries[own], TRIES_AN_HOUR, timedelta(hours=1), "tries in an hour")
            self._tries[own] = [*tries, now]
            self._under_way[own] += 1
        try:
            yield
        finally:
            with self._lock:
                self._under_way[own] -= 1


def _within(times: list[datetime], most: int, span: timedelta, what: str) -> list[datetime]:
    recent = sorted(time for time in times if time > datetime.now(UTC) - span)
    if len(recent) >= most:
        raise InputError(
            f"you have reached the limit of {most} {what}.",
            f"submit again after {recent[-most] + span:%Y-%m-%d %H:%M} UTC.",
        )
    return recent
