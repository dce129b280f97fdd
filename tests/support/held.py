"""Holding a scripted server's requests, so that a test can act while they are in flight."""

import asyncio
import time


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Held:
    """Lets `after` requests through, and holds the rest until `release`."""

    def __init__(self, server, after=0):
        self._answer, self._left, self._held = server.answer, after, 0
        server.answer = self._reply

    def wait_for(self, count):
        until(lambda: self._held >= count)

    def release(self):
        self._left = float("inf")

    async def _reply(self, body):
        answer = self._answer(body) if callable(self._answer) else self._answer
        if self._left <= 0:
            self._held += 1
            while self._left <= 0:
                await asyncio.sleep(0.02)
        self._left -= 1
        return answer
