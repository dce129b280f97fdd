"""Turn and duplex adapters for the user's own object, named as `python:MODULE:FACTORY`."""

import asyncio
import inspect
import io
import math
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from numbers import Real
from pathlib import Path, PurePath
from queue import SimpleQueue
from secrets import token_hex
from threading import Thread
from typing import Any

import numpy as np
from PIL import Image

from avdialog.base.errors import InputError, ItemError, describe_user_error, first_line
from avdialog.base.imports import import_python_file
from avdialog.base.progress import print_status
from avdialog.media.wav import parse_wav
from avdialog.models.audio.waveform import NO_SPEECH, waveform_wav
from avdialog.models.base import (
    ALL_KINDS,
    AudioChunk,
    DuplexAdapter,
    DuplexSession,
    MediaKind,
    ModelAdapter,
    OutputSink,
    Reply,
    Request,
    TimedFrame,
    TimedText,
)
from avdialog.models.inputs import decode_messages
from avdialog.models.settings import PythonSettings
from avdialog.runs.scheduler import paid_request

Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]

UNREAD = "the model cannot hear and has no `read` method, so it was not told what was said"
_STEP_KEYS = ("text", "audio", "sampling_rate", "stop")

UNDECLARED = "the model returned audio without declaring `speaks`, so only its text was used"
_DECODED_AHEAD = 2
_REPLY_KEYS = ("text", "audio", "sampling_rate")


class DaemonThreadPool:
    """A thread pool in which a call takes an idle thread or starts one, so none waits for another.

    Unlike those of `ThreadPoolExecutor`, these threads are not waited for at exit.
    """

    def __init__(self) -> None:
        self._idle: deque[Inbox] = deque()
        self._inboxes: list[Inbox] = []

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        """Run `call` on a daemon thread. Only one thread may call this method."""
        if self._idle:
            inbox = self._idle.pop()
        else:
            self._inboxes.append(inbox := SimpleQueue())
            Thread(target=self._serve, args=[inbox], name="model", daemon=True).start()
        future: Future[Any] = Future()
        inbox.put((call, future))
        return future

    def close(self) -> None:
        for inbox in self._inboxes:
            inbox.put(None)
        self._idle, self._inboxes = deque(), []

    def _serve(self, inbox: Inbox) -> None:
        idle = self._idle
        while job := inbox.get():
            call, future = job
            if not future.set_running_or_notify_cancel():
                idle.append(inbox)
                continue
            settle: Callable[[Any], None] = future.set_result
            try:
                outcome = call()
            except BaseException as error:
                settle, outcome = future.set_exception, error
            # Idle first, so that calls made one after another all run on one thread.
            idle.append(inbox)
            settle(outcome)
            del job, call, future, settle, outcome


class PythonDuplex(DuplexAdapter):
    """The adapter for a user's duplex object.

    Its `start(instruction)` returns one instance's stream, with `step(time, audio, frame)` and
    optionally `read(time, text)` and `close()`. Each may be plain or async.
    """

    virtual = True
    trigger = "own"

    def __init__(
        self,
        instance: Any,
        settings: PythonSettings,
        takes: frozenset[MediaKind],
        threads: DaemonThreadPool,
    ) -> None:
        self.name, self._instance, self._threads = settings.model, instance, threads
        self.takes = takes & DuplexAdapter.takes
        if "image" in takes:
            self.takes |= {"video"}
        self.rate = settings.sample_rate or int(self._read_number("rate", 16_000, 4000, 192_000))
        self.fps = self._read_number("fps", 1, 0.01, 60)
        self.max_side = settings.max_side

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
            yield _PythonSession(self, stream, sink)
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
            call = self._threads.submit(partial(call_in_thread, method, *arguments))
            result = await asyncio.wrap_future(call)
            return await result if inspect.isawaitable(result) else result
        except (InputError, ItemError):
            raise
        except Exception as error:
            raise ItemError(f"{self.name} raised {describe_user_error(error)}") from error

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

    def __init__(self, model: PythonDuplex, stream: Any, sink: OutputSink) -> None:
        self._model, self._stream, self._sink = model, stream, sink
        self._frame: Image.Image | None = None
        self._response = 0
        self._speaking = False

    async def send(self, event: AudioChunk | TimedFrame | TimedText) -> None:
        if isinstance(event, TimedFrame):
            self._frame = Image.open(io.BytesIO(event.jpeg))  # decoded only if it is looked at
        elif isinstance(event, AudioChunk):
            audio = np.frombuffer(event.pcm, "<i2") / np.float32(32768)
            frame, self._frame = self._frame, None
            self._emit(await self._model.call(self._stream.step, event.time, audio, frame))
        elif hasattr(self._stream, "read"):
            await self._model.call(self._stream.read, event.time, event.text)
        else:
            self._sink.note(UNREAD)

    def _emit(self, result: Any) -> None:
        text, audio, rate, stop = self._parse_result(result)
        if stop:
            self._sink.interrupt()
        # Sound alone, step after step, goes on with the response that it follows.
        if text or stop or not self._speaking:
            self._response += 1
        name, self._speaking = str(self._response), audio is not None
        if audio is not None:
            wav = parse_wav(waveform_wav(audio, rate, self._model.name))
            mono = wav if wav.channels == 1 else parse_wav(wav.decode().mono().wav())
            self._sink.play(name, bytes(mono.body), wav.rate)
        if text:
            (self._sink.write if audio is None else self._sink.caption)(name, text)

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


def call_in_thread(call: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a worker thread, turning `StopIteration` into a `RuntimeError`."""
    try:
        return call(*arguments)
    except StopIteration as error:  # a future that is given this one never resolves
        raise RuntimeError("StopIteration") from error


# `python:MODULE:FACTORY`: the user's own object.


class PythonModel(ModelAdapter):
    """The adapter for a user's callable, plain or async, from decoded messages to a reply.

    A reply is text, or a dict of `text`, `audio` and `sampling_rate`. The callable's attributes
    `takes`, `speaks`, `concurrency` and `revision`, if it has them, declare those. An object with
    `start` is a duplex model as well, or instead.
    """

    def __init__(self, settings: PythonSettings) -> None:
        self._settings = settings
        self._call = make_object(settings, streams=True)
        # Code in a notebook has no file, and so can never be known to be unchanged.
        self.code = code_hash(settings) or token_hex()
        # The same code may load other weights.
        self._revision = stated_revision(self._call)
        self.cacheable = self._revision is not None
        declared = getattr(self._call, "takes", ALL_KINDS)
        self.takes = frozenset(declared if settings.takes is None else settings.takes)
        if not self.takes <= ALL_KINDS:
            raise InputError(
                f"{settings.model}: `takes` is {declared!r}.",
                'make it a list of "image", "audio" and "video".',
            )
        self.concurrency = getattr(self._call, "concurrency", 1)
        if not isinstance(self.concurrency, int) or self.concurrency < 1:
            raise InputError(f"{settings.model}: `concurrency` is no count.", "make it 1 or more.")
        self.speaks = getattr(self._call, "speaks", False)
        if not isinstance(self.speaks, bool):
            raise InputError(f"{settings.model}: `speaks` is no bool.", "make it True or False.")
        self._call_slots: asyncio.Semaphore | None = None
        # A cancelled call gives up its place at once, and its thread is left to itself.
        self._threads = DaemonThreadPool()

    @property
    def window(self) -> int:
        return self.concurrency + _DECODED_AHEAD

    def duplex(self) -> DuplexAdapter | None:
        if not _is_duplex(self._call):
            return None
        return PythonDuplex(self._call, self._settings, self.takes, self._threads)

    async def reply(self, request: Request) -> Reply:
        if not callable(self._call):
            raise InputError(
                f"{self._settings.model} takes only streams.",
                "run it on dive, or give it __call__, from messages to text.",
            )
        messages = await asyncio.to_thread(decode_messages, request.messages, self._settings)
        self._call_slots = self._call_slots or asyncio.Semaphore(self.concurrency)
        try:
            async with self._call_slots:
                with paid_request():  # it may wrap an API
                    call = self._threads.submit(partial(call_in_thread, self._call, messages))
                    result = await asyncio.wrap_future(call)
                    if inspect.isawaitable(result):
                        result = await result
        except (InputError, ItemError):
            raise
        except Exception as error:
            raise ItemError(
                f"{self._settings.model} raised {describe_user_error(error)}"
            ) from error
        return self._parse_result({"text": result} if isinstance(result, str) else result, request)

    def facts(self) -> dict[str, Any]:
        return {"revision": self._revision} if self._revision else {}

    async def close(self) -> None:
        self._threads.close()

    def _parse_result(self, result: Any, request: Request) -> Reply:
        name = self._settings.model
        if not isinstance(result, Mapping):
            raise ItemError(f"{name} returned {type(result).__name__}, not text or a dict.")
        written, audio, rate = map(result.get, _REPLY_KEYS)
        if set(result) - set(_REPLY_KEYS) or (written is None and audio is None):
            raise ItemError(
                f"{name} returned a dict with the keys {list(result)!r:.200}. "
                'It needs "text", or "audio" and "sampling_rate", or all three, and no others.'
            )
        if not isinstance(written, str | None):
            raise ItemError(f'{name} returned {type(written).__name__} as "text", not a string.')
        reply = Reply(written or "")
        wants_speech, has_text = request.speak and self.speaks, bool(reply.text.strip())
        if audio is not None and (wants_speech or not has_text):
            return replace(reply, speech=waveform_wav(audio, rate, name))
        notes = []
        if wants_speech and has_text:
            notes.append(NO_SPEECH)
        if request.speak and audio is not None:
            notes.append(UNDECLARED)
        return replace(reply, notes=tuple(notes))


def stated_revision(built: Any) -> str | None:
    """Return the revision of the weights that the user's object declares, if any."""
    revision = getattr(built, "revision", None)
    if isinstance(revision, str | Real | PurePath) and not isinstance(revision, bool):
        return str(revision).strip() or None
    if revision is not None:
        print_status(
            f"warning: `revision` is {type(revision).__name__}, not text, so it states nothing."
        )
    return None


def code_hash(settings: PythonSettings) -> str | None:
    """Return a hash of the factory's source file, or None if it has no file."""
    where = _locate_factory(settings)[0]
    try:
        found = None if where.endswith(".py") else find_spec(where)
        source = Path(found.origin or "" if found else where).expanduser()
        return sha256(source.read_bytes()).hexdigest()[:16]
    except (ImportError, ValueError, OSError):
        return None


def _locate_factory(settings: PythonSettings) -> tuple[str, str]:
    where, _, name = settings.target.rpartition(":")
    if not where or not name:
        raise InputError(f'"{settings.model}" names no factory.', "write python:MODULE:FACTORY.")
    # A console script, unlike `python`, does not look for modules in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return where, name


def _is_duplex(built: Any) -> bool:
    return callable(getattr(built, "start", None))


def make_function(settings: PythonSettings, signature: str) -> Any:
    """Call the factory of a function that is not a model. Errors name its `signature`."""
    try:
        return make_object(settings)
    except InputError as error:
        raise InputError(
            error.problem,
            f"check that the module imports, and that the factory returns {signature}.",
        ) from error


def make_object(settings: PythonSettings, *, streams: bool = False) -> Any:
    """Call the user's factory. It must return a callable or, with `streams`, a duplex object."""
    where, name = _locate_factory(settings)
    try:
        module = import_python_file(Path(where)) if where.endswith(".py") else import_module(where)
        built = getattr(module, name)(**settings.options)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{settings.model} could not be made: {first_line(error)}",
            f"check that {where} imports from here, and that {name}() returns the model.",
        ) from error
    if not (callable(built) or (streams and _is_duplex(built))):
        raise InputError(
            f"{settings.model}: {name}() returned {type(built).__name__}, which cannot be called.",
            "return a function, or an object with __call__, from messages to text.",
        )
    return built
