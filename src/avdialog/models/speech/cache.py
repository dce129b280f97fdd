"""Speech that was already made: in memory for every engine, and on disk for one that is paid."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from threading import Lock
from typing import Any

from avdialog.base.paths import cache_dir
from avdialog.base.writing import cannot_write, digest
from avdialog.media.reading import Unreadable
from avdialog.media.sound import Sound
from avdialog.media.wav import parse_wav

_POLL_SECONDS = 0.05


class Memory:
    """The most recently used sounds, up to a number of bytes."""

    def __init__(self, limit: int) -> None:
        self._free = limit
        self._sounds: OrderedDict[Hashable, Sound] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], Sound]) -> Sound:
        with self._lock:
            sound = self._sounds.get(key)
        sound = sound or make()
        with self._lock:
            if key not in self._sounds:
                self._sounds[key] = sound
                self._free -= sound.samples.nbytes
            self._sounds.move_to_end(key)
            while self._free < 0:
                self._free += self._sounds.popitem(last=False)[1].samples.nbytes
        # A copy, so that a caller's edit cannot reach the next caller.
        return Sound(sound.samples.copy(), sound.rate)


def distrust_earlier(source: Any) -> None:
    """Have all that was kept from `source` until now made again. Only the first call counts."""
    with suppress(OSError):
        path = _distrust_mark(source)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)


def _distrust_mark(source: Any) -> Path:
    return cache_dir() / "speech" / f"{digest(source)}.since"


async def stored(key: Any, make: Callable[[], Awaitable[Sound]], source: Any = None) -> Sound:
    """The sound kept under a JSON `key`. Of all the processes that ask, only one calls `make`."""
    slot = _Slot(key, source)
    try:
        # Polled, since waiting on the lock would hold a thread that its owner may need.
        while (
            not (sound := await asyncio.to_thread(slot.read_or_claim)) and not slot.lock.is_locked
        ):
            await asyncio.sleep(_POLL_SECONDS)
        if sound:
            return sound
        paid = await make()
        # Shielded, so that a run which is stopping keeps it all the same.
        keeping = asyncio.get_running_loop().run_in_executor(None, slot.keep, paid)
        return await asyncio.shield(keeping)
    except OSError as error:
        raise cannot_write(slot.path, error) from error
    finally:
        slot.lock.release()


class _Slot:
    def __init__(self, key: Any, source: Any) -> None:
        from filelock import FileLock

        self.path = cache_dir() / "speech" / f"{digest(key)}.wav"
        self._mark = _distrust_mark(source)
        self.lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)

    def read_or_claim(self) -> Sound | None:
        from filelock import Timeout

        if sound := self._read():
            return sound
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout):
            self.lock.acquire(blocking=False)
        return self._read()

    def keep(self, sound: Sound) -> Sound:
        data = sound.wav()
        draft = self.path.with_suffix(f".{token_hex(4)}.tmp")
        draft.write_bytes(data)
        draft.replace(self.path)
        # Rounded to 16 bits, as every later reader will get it.
        return parse_wav(data).decode()

    def _read(self) -> Sound | None:
        with suppress(OSError, Unreadable):
            if not self._mark.exists() or self.path.stat().st_mtime >= self._mark.stat().st_mtime:
                return parse_wav(self.path.read_bytes()).decode()
        return None
