"""Keeping what was lately made from a file, so that its next question does not make it again."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

from avdialog.media.files import MediaFile

Cached = TypeVar("Made")

MAX_BYTES = 128 * 1024**2
#: A video's questions are asked together, so few entries are needed.
MAX_ENTRIES = 64


class Memo:
    """A bounded, thread-safe LRU cache of results computed from media files, each computed once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, Future[Any]] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}

    def get(
        self,
        what: Hashable,
        file: MediaFile,
        make: Callable[[], Cached],
        size: Callable[[Cached], int] = lambda made: 0,
    ) -> Cached:
        """Return the result cached for `what` and `file`, or call `make`. Errors are cached."""
        # The name is in the key because cached errors quote it.
        key = what, file.name, file.identity()
        with self._lock:
            is_new = key not in self._entries
            future: Future[Cached] = self._entries.setdefault(key, Future())
            self._entries.move_to_end(key)
        if is_new:
            try:
                future.set_result(make())
            except BaseException as error:
                future.set_exception(error)
            self._record_size(key, 0 if future.exception() else size(future.result()))
        return future.result()

    def _record_size(self, key: Hashable, size: int) -> None:
        with self._lock:
            if key in self._entries:
                self._sizes[key] = size
            while len(self._entries) > MAX_ENTRIES or (
                # The two newest stay whatever their size: one video's frames and its sound.
                len(self._entries) > 2 and sum(self._sizes.values()) > MAX_BYTES
            ):
                self._sizes.pop(self._entries.popitem(last=False)[0], None)
