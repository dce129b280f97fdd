"""A `python:` object that listens and speaks at once."""

import asyncio
import inspect
import io
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image

from avdialog.base.errors import InputError, ItemError, located
from avdialog.media.wav import parse_wav
from avdialog.models.daemons import Daemons
from avdialog.models.duplex import Chunk, DuplexModel, Frame, Outlet, Session, Words
from avdialog.models.settings import PythonSettings
from avdialog.models.spoken import waveform_wav
from avdialog.models.turn import Kind

UNREAD = "the model cannot hear and has no `read` method, so it was not told what was said"
_STEP_KEYS = ("text", "audio", "sampling_rate", "stop")


class PythonDuplex(DuplexModel):
    """The adapter for a user's duplex object.

    Its `start(instruction)` returns one instance's stream, with `step(time, audio, frame)` and
    optionally `read(time, text)` and `close()`. Each may be plain or async.
    """

    virtual = True
    trigger = "own"

    def __init__(
        self, instance: Any, settings: PythonSettings, takes: frozenset[Kind], threads: Daemons
    ) -> None:
        self.name, self._instance, self._threads = settings.model, instance, threads
        self.takes = takes & DuplexModel.takes
        if "image" in takes:
            self.takes |= {"video"}
        self.rate = settings.sample_rate or int(self._read_number("rate", 16_000, 4000, 192_000))
        self.fps = self._read_number("fps", 1, 0.01, 60)
        self.max_side = settings.max_side

    @asynccontextmanager
    async def session(self, instruction: str, outlet: Outlet) -> AsyncIterator[Session]:
        stream = await self.call(self._instance.start, instruction)
        if not callable(getattr(stream, "step", None)):
            raise InputError(
                f"{self.name}: start() returned {type(stream).__name__}, which has no `step`.",
                "return an object with step(time, audio, frame).",
            )
        close = getattr(stream, "close", None)
        try:
            yield _PythonSession(self, stream, outlet)
        except Exception:
            with suppress(ItemError):  # the first error is the one to report
                if close:
                    await self.call(close)
            raise
        if close:
            await self.call(close)

    async def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a plain or async method of the user's, and raise its failure as an `ItemError`."""
        try:
            if inspect.iscoroutinefunction(method):
                return await method(*arguments)
            call = self._threads.submit(partial(guarded, method, *arguments))
            result = await asyncio.wrap_future(call)
            return await result if inspect.isawaitable(result) else result
        except (InputError, ItemError):
            raise
        except Exception as error:
            raise ItemError(f"{self.name} raised {located(error)}") from error

    def _read_number(self, name: str, default: float, low: float, high: float) -> float:
        value = getattr(self._instance, name, default)
        number = float(value) if isinstance(value, Real) else math.nan
        if not low <= number <= high:
            raise InputError(
                f"{self.name}: `{name}` is {value!r:.40}.", f"make it from {low:g} to {high:g}."
            )
        return number


class _PythonSession(Session):
    """A session that calls the user's `step` for each audio chunk."""

    def __init__(self, model: PythonDuplex, stream: Any, outlet: Outlet) -> None:
        self._model, self._stream, self._outlet = model, stream, outlet
        self._frame: Image.Image | None = None
        self._response = 0
        self._speaking = False

    async def send(self, event: Chunk | Frame | Words) -> None:
        if isinstance(event, Frame):
            self._frame = Image.open(io.BytesIO(event.jpeg))  # decoded only if it is looked at
        elif isinstance(event, Chunk):
            audio = np.frombuffer(event.pcm, "<i2") / np.float32(32768)
            frame, self._frame = self._frame, None
            self._emit(await self._model.call(self._stream.step, event.time, audio, frame))
        elif hasattr(self._stream, "read"):
            await self._model.call(self._stream.read, event.time, event.text)
        else:
            self._outlet.note(UNREAD)

    def _emit(self, result: Any) -> None:
        text, audio, rate, stop = self._parse_result(result)
        if stop:
            self._outlet.interrupt()
        # Sound alone, step after step, goes on with the response that it follows.
        if text or stop or not self._speaking:
            self._response += 1
        name, self._speaking = str(self._response), audio is not None
        if audio is not None:
            wav = parse_wav(waveform_wav(audio, rate, self._model.name))
            mono = wav if wav.channels == 1 else parse_wav(wav.decode().mono().wav())
            self._outlet.play(name, bytes(mono.body), wav.rate)
        if text:
            (self._outlet.write if audio is None else self._outlet.caption)(name, text)

    def _parse_result(self, result: Any) -> tuple[Any, ...]:
        if result is None or isinstance(result, str):
            return result, None, None, False
        name = self._model.name
        if not isinstance(result, Mapping):
            raise ItemError(f"{name} returned {type(result).__name__}, not None, text or a dict.")
        if set(result) - set(_STEP_KEYS) or not isinstance(result.get("text"), str | None):
            raise ItemError(
                f"{name} returned a dict with the keys {list(result)!r:.200}. It may have "
                '"text" (a string), "audio" with "sampling_rate", and "stop", and no others.'
            )
        return tuple(map(result.get, _STEP_KEYS))


def guarded(call: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a worker thread, turning `StopIteration` into a `RuntimeError`."""
    try:
        return call(*arguments)
    except StopIteration as error:  # a future that is given this one never resolves
        raise RuntimeError("StopIteration") from error
