"""Keeping loaded weights and users' objects from one run to the next, as a sweep does."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class _Entry:
    spec: str
    key: object
    value: Any
    #: A model and its judge may be one checkpoint, and two workers cannot share its layers.
    in_use: bool = True


@dataclass
class LoadedModels:
    """What has been loaded inside a `keep_loaded` block."""

    entries: list[_Entry] = field(default_factory=list)
    lock: Lock = field(default_factory=Lock)

    def keep_only(self, specs: Sequence[str]) -> None:
        """Between two runs: offer the next a copy for each of `specs`, and free all else."""
        count, names = len(self.entries), [(each.spec, each.key) for each in self.entries]
        self.entries = [
            replace(each, in_use=False)
            for index, each in enumerate(self.entries)
            if names[:index].count(names[index]) < specs.count(each.spec)
        ]
        if len(self.entries) < count:
            release_memory()


def release_memory() -> None:
    """Free what nothing refers to any more, on the accelerators too if torch is in use."""
    gc.collect()
    if torch := sys.modules.get("torch"):
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()


_loaded: LoadedModels | None = None


@contextmanager
def keep_loaded() -> Iterator[LoadedModels]:
    """Make `load_once` keep what it loads, until `keep_only` or the end of this block frees it."""
    global _loaded
    outer, loaded = _loaded, LoadedModels()
    _loaded = loaded
    try:
        yield loaded
    finally:
        _loaded = outer
        loaded.keep_only(())


def load_once(spec: str, key: object, load: Callable[[], T]) -> T:
    """Return `load()`, or what an earlier run loaded for this model spec under an equal `key`."""
    if (loaded := _loaded) is None:
        return load()
    with loaded.lock:
        for entry in loaded.entries:
            if not entry.in_use and (entry.spec, entry.key) == (spec, key):
                entry.in_use = True
                kept: T = entry.value
                return kept
    value = load()
    loaded.entries.append(_Entry(spec, key, value))
    return value
