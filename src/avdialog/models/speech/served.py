"""What voices behind HTTP share: connections, and keeping what was paid for."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from avdialog.base.errors import ItemError
from avdialog.media.sound import Sound
from avdialog.models.remote.body import Body
from avdialog.models.remote.endpoint import Endpoint
from avdialog.models.remote.failures import FilteredError
from avdialog.models.remote.route import Route
from avdialog.models.speech.cache import stored
from avdialog.models.speech.engine import Line, ShiftedEngine, UnspeakableError
from avdialog.models.speech.shifting import shifted
from avdialog.models.speech.text import Script
from avdialog.runs.loop import run_to_end

# A sentence is shifted in 2 ms. In a thread, each step would wait for the interpreter's lock.
_QUICK_SECONDS = 10


class ServedVoice(ShiftedEngine):
    """Base class of TTS engines behind HTTP, whose responses are cached on disk.

    It never requests a speaking rate: each would be paid for anew, and a server may ignore it.
    """

    concurrency = 8
    longest = 1000  # OpenAI takes 4,096 characters, or for newer models 2,000 tokens

    def __init__(self, connect: Callable[[], Endpoint], route: Route, *form: str) -> None:
        """Check the server. `form` is whatever else decides the format of its responses."""
        self._connect, self._path = connect, route.path
        self._shared, self._pacing = connect(), asyncio.Lock()
        self._source = [self._shared.public, route.model, *form]
        run_to_end(self._shared.check(route))

    def reads(self, script: Script, lang: str) -> bool:
        # A server of several languages is trusted with the odd word of a further one.
        return len(self._languages) > 1 if script == "other" else super().reads(script, lang)

    async def say_soon(self, line: Line) -> Sound:
        self._shared.throttle.ceiling = self.concurrency
        take, pitch, rate = self._take(line)
        sound = await self._fetch_cached(self._shared, take)
        if sound.duration <= _QUICK_SECONDS:
            # One at a time with passes of the loop between, so that each is sent on at once.
            # Otherwise dialogues move in step, and every turn waits for all the others' shifts.
            async with self._pacing:
                await asyncio.sleep(0)
                return shifted(sound.mono(), pitch, rate)
        return await asyncio.to_thread(lambda: shifted(sound.mono(), pitch, rate))

    async def close(self) -> None:
        self._pacing = asyncio.Lock()  # a lock belongs to one event loop
        await self._shared.close()

    @abstractmethod
    def _request(self, take: Line) -> tuple[dict[str, Any], list[Any]]:
        """Return the request's fields, and its key among this server's entries in the cache."""

    @abstractmethod
    def _read(self, raw: bytes) -> Sound:
        """Parse the server's response into audio."""

    def _record(self, take: Line) -> Sound:
        async def with_own_endpoint() -> Sound:
            # An endpoint of its own, since connections belong to this call's event loop.
            server = self._connect()
            try:
                return await self._fetch_cached(server, take)
            finally:
                await server.close()

        return run_to_end(with_own_endpoint())

    async def _fetch_cached(self, server: Endpoint, take: Line) -> Sound:
        fields, key = self._request(take)

        async def fetch() -> Sound:
            try:
                sound = await server.post(self._path, Body(fields, []).data, self._read)
            except ItemError as error:
                kind = UnspeakableError if isinstance(error, FilteredError) else ItemError
                raise kind(f"the voice {self.name} failed at {server.public}: {error}") from None
            # Checked here, or one silent response would be kept for good.
            return self._audible(sound, take)

        return await (stored([server.public, *key], fetch, self._source) if take.keep else fetch())
