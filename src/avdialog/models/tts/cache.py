"""Caches of synthesised speech: in memory for every engine, and on disk for paid ones."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from threading import Lock
from typing import Any

from avdialog.base.paths import cache_dir
from avdialog.base.writers import digest, write_error
from avdialog.media.files import UnreadableError
from avdialog.media.sound import Sound
from avdialog.media.wav import parse_wav

_POLL_SECONDS = 0.05


class SoundCache:
    """An LRU cache of sounds, limited to a number of bytes."""

    def __init__(self, limit: int) -> None:
        self._free = limit
        self._sounds: OrderedDict[Hashable, Sound] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], Sound]) -> Sound:
        """Return a copy of the sound under `key`, calling `make` if it is not cached."""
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


def invalidate_source(source: Any) -> None:
    """Invalidate all speech cached from `source` so far. Only the first call has an effect."""
    with suppress(OSError):
        path = _invalidation_marker(source)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)


def _invalidation_marker(source: Any) -> Path:
    return cache_dir() / "speech" / f"{digest(source)}.since"


async def cached_sound(key: Any, make: Callable[[], Awaitable[Sound]], source: Any = None) -> Sound:
    """Return the sound cached on disk under a JSON `key`. Only one process calls `make`."""
    slot = _CacheFile(key, source)
    try:
        # Polled, since waiting on the lock would hold a thread that its owner may need.
        while (
            not (sound := await asyncio.to_thread(slot.read_or_claim)) and not slot.lock.is_locked
        ):
            await asyncio.sleep(_POLL_SECONDS)
        if sound:
            return sound
        sound = await make()
        # Shielded, so that a run which is stopping keeps it all the same.
        saving = asyncio.get_running_loop().run_in_executor(None, slot.save, sound)
        return await asyncio.shield(saving)
    except OSError as error:
        raise write_error(slot.path, error) from error
    finally:
        slot.lock.release()


class _CacheFile:
    """One sound's cache file and its lock."""

    def __init__(self, key: Any, source: Any) -> None:
        from filelock import FileLock

        self.path = cache_dir() / "speech" / f"{digest(key)}.wav"
        self._marker = _invalidation_marker(source)
        self.lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)

    def read_or_claim(self) -> Sound | None:
        """Return the cached sound. If there is none, try to take the lock."""
        from filelock import Timeout

        if sound := self._read():
            return sound
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout):
            self.lock.acquire(blocking=False)
        return self._read()

    def save(self, sound: Sound) -> Sound:
        data = sound.wav()
        draft = self.path.with_suffix(f".{token_hex(4)}.tmp")
        draft.write_bytes(data)
        draft.replace(self.path)
        # Rounded to 16 bits, as every later reader will get it.
        return parse_wav(data).decode()

    def _read(self) -> Sound | None:
        with suppress(OSError, UnreadableError):
            if (
                not self._marker.exists()
                or self.path.stat().st_mtime >= self._marker.stat().st_mtime
            ):
                return parse_wav(self.path.read_bytes()).decode()
        return None
