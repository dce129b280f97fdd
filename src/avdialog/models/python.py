"""`python:MODULE:FACTORY`: the user's own object."""

import asyncio
import inspect
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from numbers import Real
from pathlib import Path, PurePath
from secrets import token_hex
from typing import Any

from avdialog.base.errors import InputError, ItemError, first_line, located
from avdialog.base.loading import load_file
from avdialog.base.progress import say
from avdialog.models.daemons import Daemons
from avdialog.models.decoded import decode_messages
from avdialog.models.duplex import DuplexModel
from avdialog.models.python_duplex import PythonDuplex, guarded
from avdialog.models.settings import PythonSettings
from avdialog.models.spoken import NO_SPEECH, waveform_wav
from avdialog.models.turn import ALL_KINDS, Reply, Request, TurnModel
from avdialog.runs.flight import paid_request

UNDECLARED = "the model returned audio without declaring `speaks`, so only its text was used"
_DECODED_AHEAD = 2
_REPLY_KEYS = ("text", "audio", "sampling_rate")


class PythonModel(TurnModel):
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
        self._threads = Daemons()

    @property
    def window(self) -> int:
        return self.concurrency + _DECODED_AHEAD

    def duplex(self) -> DuplexModel | None:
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
                    call = self._threads.submit(partial(guarded, self._call, messages))
                    result = await asyncio.wrap_future(call)
                    if inspect.isawaitable(result):
                        result = await result
        except (InputError, ItemError):
            raise
        except Exception as error:
            raise ItemError(f"{self._settings.model} raised {located(error)}") from error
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
        say(f"warning: `revision` is {type(revision).__name__}, not text, so it states nothing.")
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
        module = load_file(Path(where)) if where.endswith(".py") else import_module(where)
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
