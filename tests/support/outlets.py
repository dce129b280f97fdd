"""Driving a duplex model by hand, into an outlet that records what it is given."""

import asyncio
from collections import Counter, defaultdict
from contextlib import asynccontextmanager

from avdialog.models.base import AudioChunk
from avdialog.models.registry import model_settings, open_model


class Recorder:
    """`played` is what `interrupt` reports of each response that has sound."""

    def __init__(self, played=0.25):
        self.played, self.interruptions = played, 0
        self.speech, self.captions, self.texts = (defaultdict(each) for each in (bytes, str, str))
        self.rates, self.usage, self.notes, self.errors = set(), Counter(), [], []
        self.used, self.note, self.fail = self.usage.update, self.notes.append, self.errors.append

    def play(self, response, pcm, rate):
        self.speech[response] += pcm
        self.rates.add(rate)

    def caption(self, response, text):
        self.captions[response] += text

    def write(self, response, text):
        self.texts[response] += text

    def interrupt(self):
        self.interruptions += 1
        return dict.fromkeys(self.speech, self.played)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.002)


class Stream:
    """Sends as fast as it is told to, with the times that a clock would give."""

    def __init__(self, session, rate, outlet):
        self.send, self.rate, self.outlet, self.time = session.send, rate, outlet, 0.0

    async def sound(self, seconds=0.1, loud=False):
        self.time += seconds
        await self.send(
            AudioChunk(self.time, (b"\0\x20" if loud else b"\0\0") * round(seconds * self.rate))
        )

    async def marker(self):
        await self.sound(0.3)
        await self.sound(loud=True)


@asynccontextmanager
async def streaming(settings, outlet):
    model = open_model(model_settings(settings, "test"))
    try:
        async with model.duplex().session("Watch.", outlet) as session:
            yield Stream(session, model.duplex().rate, outlet)
    finally:
        await model.close()


def streamed(server, wait=lambda outlet: True, *, play=Stream.marker, outlet=None, **settings):
    """The outlet, after one session that lasts until `wait` holds or the session fails."""
    outlet = outlet or Recorder()

    async def run():
        async with streaming(server.settings | settings, outlet) as stream:
            await play(stream)
            await until(lambda: wait(outlet) or outlet.errors)

    asyncio.run(run())
    return outlet


def done(outlet):
    return outlet.usage


def never(outlet):
    return False
