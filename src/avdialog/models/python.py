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
_KEYS = ("text", "audio", "sampling_rate")


class PythonModel(TurnModel):
    """The factory returns a callable, plain or async, from decoded messages to a reply.

    That is text, or a dict of `text`, `audio` and `sampling_rate`. The callable's attributes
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
        self._calling: asyncio.Semaphore | None = None
        # A cancelled call gives up its place at once, and its thread is left to itself.
        self._threads = Daemons()

    @property
    def window(self) -> int:
        return self.concurrency + _DECODED_AHEAD

    def duplex(self) -> DuplexModel | None:
        if not _streams(self._call):
            return None
        return PythonDuplex(self._call, self._settings, self.takes, self._threads)

    async def reply(self, request: Request) -> Reply:
        if not callable(self._call):
            raise InputError(
                f"{self._settings.model} takes only streams.",
                "run it on dive, or give it __call__, from messages to text.",
            )
        messages = await asyncio.to_thread(decode_messages, request.messages, self._settings)
        self._calling = self._calling or asyncio.Semaphore(self.concurrency)
        try:
            async with self._calling:
                with paid_request():  # it may wrap an API
                    call = self._threads.submit(partial(guarded, self._call, messages))
                    result = await asyncio.wrap_future(call)
                    if inspect.isawaitable(result):
                        result = await result
        except (InputError, ItemError):
            raise
        except Exception as error:
            raise ItemError(f"{self._settings.model} raised {located(error)}") from error
        return self._read({"text": result} if isinstance(result, str) else result, request)

    def facts(self) -> dict[str, Any]:
        return {"revision": self._revision} if self._revision else {}

    async def close(self) -> None:
        self._threads.close()

    def _read(self, result: Any, request: Request) -> Reply:
        name = self._settings.model
        if not isinstance(result, Mapping):
            raise ItemError(f"{name} returned {type(result).__name__}, not text or a dict.")
        written, audio, rate = map(result.get, _KEYS)
        if set(result) - set(_KEYS) or (written is None and audio is None):
            raise ItemError(
                f"{name} returned a dict with the keys {list(result)!r:.200}. "
                'It needs "text", or "audio" and "sampling_rate", or all three, and no others.'
            )
        if not isinstance(written, str | None):
            raise ItemError(f'{name} returned {type(written).__name__} as "text", not a string.')
        reply = Reply(written or "")
        asked, worded = request.speak and self.speaks, bool(reply.text.strip())
        if audio is not None and (asked or not worded):
            return replace(reply, speech=waveform_wav(audio, rate, name))
        notes = (NO_SPEECH,) * (asked and worded) + (UNDECLARED,) * (
            request.speak and audio is not None
        )
        return replace(reply, notes=notes)


def stated_revision(made: Any) -> str | None:
    """What the user's object says that its weights are."""
    revision = getattr(made, "revision", None)
    if isinstance(revision, str | Real | PurePath) and not isinstance(revision, bool):
        return str(revision).strip() or None
    if revision is not None:
        say(f"warning: `revision` is {type(revision).__name__}, not text, so it states nothing.")
    return None


def code_hash(settings: PythonSettings) -> str | None:
    """A hash of the file that the factory is in, if there is one."""
    where = _place(settings)[0]
    try:
        found = None if where.endswith(".py") else find_spec(where)
        source = Path(found.origin or "" if found else where).expanduser()
        return sha256(source.read_bytes()).hexdigest()[:16]
    except (ImportError, ValueError, OSError):
        return None


def _place(settings: PythonSettings) -> tuple[str, str]:
    where, _, name = settings.target.rpartition(":")
    if not where or not name:
        raise InputError(f'"{settings.model}" names no factory.', "write python:MODULE:FACTORY.")
    # A console script, unlike `python`, does not look for modules in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return where, name


def _streams(made: Any) -> bool:
    return callable(getattr(made, "start", None))


def make_function(settings: PythonSettings, signature: str) -> Any:
    """For a factory of something other than a model, so that an error names its `signature`."""
    try:
        return make_object(settings)
    except InputError as error:
        raise InputError(
            error.problem,
            f"check that the module imports, and that the factory returns {signature}.",
        ) from error


def make_object(settings: PythonSettings, *, streams: bool = False) -> Any:
    """A callable or, if `streams` allows it, a duplex object."""
    where, name = _place(settings)
    try:
        module = load_file(Path(where)) if where.endswith(".py") else import_module(where)
        made = getattr(module, name)(**settings.options)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{settings.model} could not be made: {first_line(error)}",
            f"check that {where} imports from here, and that {name}() returns the model.",
        ) from error
    if not (callable(made) or (streams and _streams(made))):
        raise InputError(
            f"{settings.model}: {name}() returned {type(made).__name__}, which cannot be called.",
            "return a function, or an object with __call__, from messages to text.",
        )
    return made
