"""The events that a server sends in one attempt at a turn."""

import asyncio
import json
import time

from avdialog.base.errors import ItemError
from avdialog.models.live.line import ClosedError, Event, Line


class Exchange:
    """Sends one attempt at a turn and records its events, starting with those of the setup."""

    def __init__(self, line: Line, events: list[Event], max_bytes: int) -> None:
        self.line, self.events = line, events
        self._raw = [json.dumps(event).encode() for event in events]
        self._size, self._max_bytes = 0, max_bytes
        self._opened_at = self._asked_at = self._received_at = time.monotonic()

    def ask(self, messages: list[bytes]) -> None:
        """Send `messages`. The reply's latency is measured from the last call."""
        self._asked_at = self._received_at = time.monotonic()
        for message in messages:
            self.line.put(message)

    async def next(self, seconds: float | None, *, ended: bool) -> Event | None:
        """Return the next event, or None on a timeout, or on a close if the reply has `ended`."""
        try:
            async with asyncio.timeout(seconds):
                event = await self.line.receive()
        except (TimeoutError, ClosedError) as error:
            if isinstance(error, ClosedError) and not ended:
                raise
            return None
        self._received_at = time.monotonic()
        self.events.append(event)
        self._raw.append(json.dumps(event).encode())
        self._size += len(self._raw[-1])
        if self._size > self._max_bytes:
            raise ItemError(f"the response is past the limit of {self._max_bytes >> 20} MiB.")
        return event

    def record(self) -> bytes:
        """Return JSON of the `events`, and the seconds `waited` before `ask` and since the last."""
        waited = self._asked_at - self._opened_at + time.monotonic() - self._received_at
        return b'{"waited":%f,"events":[%b]}' % (waited, b",".join(self._raw))
