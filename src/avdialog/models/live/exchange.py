"""What a server sends in one try at a turn."""

import asyncio
import json
import time

from avdialog.base.errors import ItemError
from avdialog.models.live.line import ClosedError, Event, Line


class Exchange:
    """`events` starts with those that came during the set-up."""

    def __init__(self, line: Line, events: list[Event], max_bytes: int) -> None:
        self.line, self.events = line, events
        self._raw = [json.dumps(event).encode() for event in events]
        self._size, self._max_bytes = 0, max_bytes
        self._opened_at = self._asked_at = self._heard_at = time.monotonic()

    def ask(self, messages: list[bytes]) -> None:
        """Send `messages`. The reply's time counts from the last call of this."""
        self._asked_at = self._heard_at = time.monotonic()
        for message in messages:
            self.line.put(message)

    async def next(self, seconds: float | None, *, ended: bool) -> Event | None:
        """None if the server is quiet for `seconds`, or hangs up once the reply has `ended`."""
        try:
            async with asyncio.timeout(seconds):
                event = await self.line.receive()
        except (TimeoutError, ClosedError) as error:
            if isinstance(error, ClosedError) and not ended:
                raise
            return None
        self._heard_at = time.monotonic()
        self.events.append(event)
        self._raw.append(json.dumps(event).encode())
        self._size += len(self._raw[-1])
        if self._size > self._max_bytes:
            raise ItemError(f"the response is past the limit of {self._max_bytes >> 20} MiB.")
        return event

    def record(self) -> bytes:
        """As JSON: the `events`, and the seconds `waited` before asking and since the last one."""
        waited = self._asked_at - self._opened_at + time.monotonic() - self._heard_at
        return b'{"waited":%f,"events":[%b]}' % (waited, b",".join(self._raw))
