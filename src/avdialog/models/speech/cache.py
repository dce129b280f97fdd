"""Speech that was already made: in memory for every engine, and on disk for one that is paid."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock
from typing import Any

from avdialog.base.paths import cache_dir
from avdialog.base.writing import cannot_write, digest
from avdialog.media.reading import Unreadable
from avdialog.media.sound import Sound
from avdialog.media.wav import parse_wav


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


def stored(key: Any, make: Callable[[], Sound]) -> Sound:
    """The sound kept under a JSON `key`. Of all the processes that ask, only one calls `make`."""
    from filelock import FileLock

    path = cache_dir() / "speech" / f"{digest(key)}.wav"

    def read() -> Sound | None:
        with suppress(OSError, Unreadable):
            return parse_wav(path.read_bytes()).decode()
        return None

    if sound := read():
        return sound
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if sound := read():
                return sound
            data = make().wav()
            draft = path.with_suffix(".tmp")
            draft.write_bytes(data)
            draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    # Rounded to 16 bits, as every later reader will get it.
    return parse_wav(data).decode()
