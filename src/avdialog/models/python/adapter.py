"""Turn and duplex adapters for the user's own object, from a `python:` spec or a plug-in."""

import asyncio
import io
import math
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from numbers import Real
from secrets import token_hex
from typing import Any, cast, get_args

import numpy as np
from PIL import Image

from avdialog.base.errors import InputError, ItemError, unknown_name_error
from avdialog.media.wav import parse_wav
from avdialog.models.base import (
    ALL_KINDS,
    OWN_TRIGGER,
    AudioChunk,
    Capabilities,
    ClockName,
    DuplexAdapter,
    DuplexSession,
    MediaKind,
    ModelAdapter,
    OutputSink,
    Reply,
    Request,
    StreamInput,
    TimedFrame,
)
from avdialog.models.forecast import OpenEndedCost
from avdialog.models.inputs import decode_messages
from avdialog.models.python.calls import UserObject
from avdialog.models.python.factory import (
    code_hash,
    is_duplex,
    make_object,
    object_hash,
    stated_revision,
)
from avdialog.models.python.pieces import ResponseGrouper
from avdialog.models.settings import PluginSettings, PythonInMemorySettings, PythonSettings
from avdialog.models.waveform import NO_SPEECH, waveform_wav
from avdialog.runs.requests import Payment

_UNREAD = "the model cannot hear and has no `read` method, so it was not told what was said"
_STEP_KEYS = ("text", "audio", "sampling_rate", "stop")

UNDECLARED = "the model returned audio without declaring `speaks`, so only its text was used"
_DECODED_AHEAD = 2
_REPLY_KEYS = ("text", "audio", "sampling_rate")
_USAGE_KEYS = (
    *("input_tokens", "audio_input_tokens", "cached_input_tokens"),
    *("output_tokens", "audio_output_tokens", "cost"),
)


class PythonModel(ModelAdapter):
    """The adapter for a user's callable, plain or async, from decoded messages to a reply.

    A reply is text, or a dict of `text`, `audio`, `sampling_rate` and `usage`. The callable may
    have the attributes of `TurnModel`. An object with `start` is a duplex model too, or instead.
    """

    def __init__(self, settings: PythonSettings) -> None:
        self._settings = settings
        if isinstance(settings, PythonInMemorySettings):
            instance, code = settings.instance, object_hash(settings.instance)
            revision = None if settings.is_unstated else settings.revision
        else:
            instance, code = make_object(settings, streams=True), code_hash(settings)
            # The same code may load other weights.
            revision = stated_revision(instance)
        super().__init__(_declared_capabilities(instance, settings))
        self._object = UserObject(instance, settings.model)
        self.concurrency = self._object.concurrency
        # Code in a notebook has no file, and so can never be known to be unchanged.
        self.code = code or token_hex()
        self._revision = revision
        self.cacheable = self._revision is not None
        is_priced = isinstance(settings, PluginSettings) and settings.prices
        self._costs = OpenEndedCost(settings.label) if is_priced else None

    @property
    def window(self) -> int:
        return self.concurrency + _DECODED_AHEAD

    def duplex(self) -> DuplexAdapter | None:
        if not self.capabilities.streams:
            return None
        return _PythonDuplex(self._object, self._settings, self.takes)

    async def reply(self, request: Request) -> Reply:
        if not callable(self._object.instance):
            raise InputError(
                f"{self._settings.model} takes only streams.",
                "run it on dive or turn_taking, or give it __call__, from messages to text.",
            )
        messages, notes = await asyncio.to_thread(decode_messages, request.messages, self._settings)
        self._object.concurrency = self.concurrency
        payment, asked_at = Payment(self._costs.quote if self._costs else None), time.monotonic()
        async with payment.reserved():
            waited = time.monotonic() - asked_at
            result, lost = await self._object.request(messages)
            result = {"text": result} if isinstance(result, str) else result
            reply = self._parse_result(result, request)
            payment.bill(usage := self._with_cost(reply.usage))
            if self._costs:
                self._costs.add(usage["cost"], payment.seconds)
        return replace(reply, usage=usage, waited=waited + lost, notes=(*notes, *reply.notes))

    def facts(self) -> dict[str, Any]:
        return {"revision": self._revision} if self._revision else {}

    async def close(self) -> None:
        self._object.close()

    def _with_cost(self, usage: Mapping[str, float]) -> Mapping[str, float]:
        """Add a plug-in's cost at its `prices`, unless it reported the cost itself."""
        prices = self._settings.prices if isinstance(self._settings, PluginSettings) else None
        if prices is None or "cost" in usage:
            return usage
        if "input_tokens" not in usage:
            raise InputError(
                f"{self._settings.model} has [prices], but reports neither input_tokens nor cost.",
                'make it return one of them in "usage", or leave out [prices] and --max-cost.',
            )
        return {**usage, "cost": prices.cost(usage)}

    def _parse_result(self, result: Any, request: Request) -> Reply:
        name = self._settings.model
        if not isinstance(result, Mapping):
            raise ItemError(f"{name} returned {type(result).__name__}, not text or a dict.")
        written, audio, rate = map(result.get, _REPLY_KEYS)
        if set(result) - {*_REPLY_KEYS, "usage"} or (written is None and audio is None):
            raise ItemError(
                f"{name} returned a dict with the keys {list(result)!r:.200}. "
                'It needs "text", or "audio" and "sampling_rate", or all three, and no others '
                'but "usage".'
            )
        if not isinstance(written, str | None):
            raise ItemError(f'{name} returned {type(written).__name__} as "text", not a string.')
        reply = Reply(written or "", usage=_parse_usage(result.get("usage", {}), name))
        wants_speech = request.speak and self.capabilities.speaks
        has_text = bool(reply.text.strip())
        if audio is not None and (wants_speech or not has_text):
            return replace(reply, speech=waveform_wav(audio, rate, name))
        notes = []
        if wants_speech and has_text:
            notes.append(NO_SPEECH)
        if request.speak and audio is not None:
            notes.append(UNDECLARED)
        return replace(reply, notes=tuple(notes))


def _declared_capabilities(instance: Any, settings: PythonSettings) -> Capabilities:
    """Narrow the settings' capabilities to the object's. The settings' own `takes` wins."""
    declared = getattr(instance, "takes", ALL_KINDS)
    takes = frozenset(declared if settings.takes is None else settings.takes)
    if not takes <= ALL_KINDS:
        raise InputError(
            f"{settings.model}: `takes` is {declared!r}.",
            'make it a list of "image", "audio" and "video".',
        )
    speaks = getattr(instance, "speaks", False)
    if not isinstance(speaks, bool):
        raise InputError(f"{settings.model}: `speaks` is no bool.", "make it True or False.")
    return replace(settings.capabilities, takes=takes, speaks=speaks, streams=is_duplex(instance))


def _parse_usage(usage: Any, name: str) -> dict[str, float]:
    if not isinstance(usage, Mapping) or not all(
        key in _USAGE_KEYS and isinstance(count, Real) and 0 <= float(count) < math.inf
        for key, count in usage.items()
    ):
        raise ItemError(
            f'{name} returned {usage!r:.200} as "usage", '
            f"not a dict with a number of 0 or more for any of {', '.join(_USAGE_KEYS)}."
        )
    return {key: float(count) if key == "cost" else int(count) for key, count in usage.items()}


class _PythonDuplex(DuplexAdapter):
    """The adapter for a user's duplex object.

    Its `start(instruction)` returns one instance's stream, with `step(time, audio, frame)` and
    optionally `read(time, text)` and `close()`. Each may be plain or async.
    """

    virtual = True
    trigger = OWN_TRIGGER

    def __init__(
        self, user_object: UserObject, settings: PythonSettings, takes: frozenset[MediaKind]
    ) -> None:
        self.name, self._instance = user_object.name, user_object.instance
        self.call = user_object.call
        self.takes = takes & DuplexAdapter.takes
        if "image" in takes:
            self.takes |= {"video"}
        self.rate = settings.sample_rate or int(self._read_number("rate", 16_000, 4000, 192_000))
        self.fps = settings.fps or self._read_number("fps", 1, 0.01, 60)
        self.max_side = settings.max_side
        self.clock = self._read_clock()
        self.is_paid = isinstance(settings, PluginSettings)

    @asynccontextmanager
    async def session(self, instruction: str, sink: OutputSink) -> AsyncIterator[DuplexSession]:
        stream = await self.call(self._instance.start, instruction)
        if not callable(getattr(stream, "step", None)):
            raise InputError(
                f"{self.name}: start() returned {type(stream).__name__}, which has no `step`.",
                "return an object with step(time, audio, frame).",
            )
        close = getattr(stream, "close", None)
        try:
            responses = ResponseGrouper(sink)
            yield _PythonSession(self, stream, sink, responses)
            responses.close()
        except Exception:
            with suppress(ItemError):  # the first error is the one to report
                if close:
                    await self.call(close)
            raise
        if close:
            await self.call(close)

    def _read_clock(self) -> ClockName:
        clock: Any = getattr(self._instance, "clock", None)
        # An object may have a `clock` for its own use.
        if not isinstance(clock, str):
            return "real"
        if clock not in get_args(ClockName):
            raise unknown_name_error("`clock`", clock, get_args(ClockName)).at(self.name)
        return cast(ClockName, clock)

    def _read_number(self, name: str, default: float, low: float, high: float) -> float:
        value = getattr(self._instance, name, default)
        number = float(value) if isinstance(value, Real) else math.nan
        if not low <= number <= high:
            raise InputError(
                f"{self.name}: `{name}` is {value!r:.40}.", f"make it from {low:g} to {high:g}."
            )
        return number


class _PythonSession(DuplexSession):
    """A session that calls the user's `step` for each audio chunk."""

    def __init__(
        self, model: _PythonDuplex, stream: Any, sink: OutputSink, responses: ResponseGrouper
    ) -> None:
        self._model, self._stream, self._sink = model, stream, sink
        self._frame: Image.Image | None = None
        self._responses = responses

    async def send(self, event: StreamInput) -> None:
        if isinstance(event, TimedFrame):
            self._frame = Image.open(io.BytesIO(event.jpeg))  # decoded only if it is looked at
        elif isinstance(event, AudioChunk):
            audio = np.frombuffer(event.pcm, "<i2") / np.float32(32768)
            frame, self._frame = self._frame, None
            self._emit(
                event.time, await self._model.call(self._stream.step, event.time, audio, frame)
            )
        elif hasattr(self._stream, "read"):
            await self._model.call(self._stream.read, event.time, event.text)
        else:
            self._sink.note(_UNREAD)

    def _emit(self, time: float, result: Any) -> None:
        text, audio, rate, stop = self._parse_result(result)
        if stop:
            self._responses.stop()
        sound = None
        if audio is not None:
            wav = parse_wav(waveform_wav(audio, rate, self._model.name))
            mono = wav if wav.channels == 1 else parse_wav(wav.decode().mono().wav())
            sound = bytes(mono.body), wav.rate
        self._responses.add(time, text or "", sound)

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
