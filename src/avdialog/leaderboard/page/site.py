"""What the tabs and endpoints of one served leaderboard share."""

import html
import threading
import time
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

import gradio as gr

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.base.writers import digest, write_bytes
from avdialog.leaderboard.board import Board
from avdialog.leaderboard.page.uploads import Uploads
from avdialog.leaderboard.playground import PlaygroundCache
from avdialog.leaderboard.table_csv import table_csv
from avdialog.leaderboard.view_types import Found, Table
from avdialog.leaderboard.views import BoardViews

P = ParamSpec("P")
T = TypeVar("T")

#: Gradio's queues, each with how many of its jobs run at once. A comparison scores two files, and
#: anyone may ask for one, so neither it nor an upload may hold up the tables.
QUEUES = {"view": 8, "compare": 1, "submit": 2, "try": 4}

_INTERNAL_ERROR = "The leaderboard could not do that. Its log tells its owner why."
_STALE = "The stored entries could not be read just now, so the newest may be absent."
#: The pause between refreshes of the store, as a multiple of the quickest one, and its bounds.
_PAUSE_FACTOR, _MIN_SECONDS, _MAX_SECONDS = 20, 0.5, 30.0


class Site:
    """A board, as its visitors may see it. `folder` holds the files that they may download."""

    def __init__(
        self, board: Board, uploads: Uploads, playgrounds: PlaygroundCache, folder: Path
    ) -> None:
        self.board, self.uploads, self.playgrounds = board, uploads, playgrounds
        self.views = BoardViews(board)
        #: Why the entries may be out of date, or "".
        self.warning = ""
        self._folder = folder
        self._refreshing = threading.Lock()
        self._next_refresh, self._pause = 0.0, _MAX_SECONDS

    def refresh(self) -> None:
        """Reload the store if that is due. Meanwhile, other visitors get the cached entries."""
        if time.monotonic() < self._next_refresh or not self._refreshing.acquire(blocking=False):
            return
        began = time.monotonic()
        try:
            self.board.refresh()
            self.warning = ""
        except Exception:
            print_status(traceback.format_exc())
            self.warning = _STALE
        finally:
            self._pause = min(self._pause, _PAUSE_FACTOR * (time.monotonic() - began))
            self._next_refresh = time.monotonic() + max(self._pause, _MIN_SECONDS)
            self._refreshing.release()

    def submit(self, path: object) -> Found:
        """Score and store an uploaded file, under the name of the user who sent it."""
        with self.uploads.take(path) as (file, user):
            return self.views.find(self.board.submit(file, user).id)

    def csv_file(self, table: Table) -> Path:
        """Write a table where it can be downloaded, in place of its earlier version."""
        path = self._folder / digest([table.id, table.by]) / f"{table.benchmark}.csv"
        write_bytes(path, table_csv(table))
        return path


def visitor_message(error: Exception) -> str:
    """Return what a visitor may read of an error. Any but an InputError could quote a reference."""
    if isinstance(error, InputError):
        return str(error)[:1].upper() + str(error)[1:]
    print_status("".join(traceback.format_exception(error)))
    return _INTERNAL_ERROR


def with_visitor_errors(call: Callable[P, T], *, toast: bool = True) -> Callable[P, T]:
    """Wrap a handler, so that it raises only what a visitor may read. A `toast` shows HTML."""

    @wraps(call)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return call(*args, **kwargs)
        except Exception as error:
            message = visitor_message(error)
        raise gr.Error(html.escape(message) if toast else message, print_exception=False)

    return guarded
