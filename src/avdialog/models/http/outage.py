"""Telling a server that has gone away from a request that fails, and waiting for the former."""

import time
from dataclasses import dataclass

from avdialog.base.progress import print_status
from avdialog.models.http.errors import RetryableError, UnavailableServerError, UnreachableError

#: A shorter break is not worth a line.
QUIET_SECONDS = 2.0


@dataclass
class Attempts:
    """One request's place in its server's history."""

    #: How many requests had succeeded when it first failed.
    served: int | None = None


class OutageWatch:
    """The outages of one endpoint, whose requests keep their retries for up to `seconds`."""

    def __init__(self, server: str, seconds: float) -> None:
        self._server, self._seconds = server, seconds
        #: Whether it took a connection before any request, and so was there to go away.
        self.was_reached = False
        self._served = self._failures = 0
        self._since: float | None = None
        self._announced = False

    @property
    def is_over_time(self) -> bool:
        return self._since is not None and time.monotonic() - self._since >= self._seconds

    def succeeded(self) -> None:
        if self._announced and self._since is not None:
            away = time.monotonic() - self._since
            print_status(f"{self._server} answers again, after {away:.0f} s.")
        self._served += 1
        self._failures, self._since, self._announced = 0, None, False

    def waits_after(self, error: RetryableError, attempts: Attempts) -> bool:
        """Return whether a failure is part of an outage that is still being waited for."""
        attempts.served = self._served if attempts.served is None else attempts.served
        if not (self._seconds and isinstance(error, UnavailableServerError)):
            return False
        self._failures += 1
        if isinstance(error, UnreachableError):
            is_gone = bool(self._served or self.was_reached)
        else:
            # A request that has failed while others got through shows nothing of the server.
            is_gone = self._failures > 1 and 0 < self._served == attempts.served
        if self._since is None and is_gone:
            self._since = time.monotonic()
        if self._since is None or self.is_over_time:
            return False
        if not self._announced and time.monotonic() - self._since >= QUIET_SECONDS:
            self._announced = True
            print_status(
                f"{self._server} has stopped answering ({error}). "
                f"Waiting up to {self.limit} for it; `outage_wait` sets that."
            )
        return True

    @property
    def limit(self) -> str:
        minutes = self._seconds / 60
        return f"{minutes:g} minutes" if minutes >= 2 else f"{self._seconds:g} s"
