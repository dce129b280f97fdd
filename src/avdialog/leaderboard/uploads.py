"""Receiving uploaded submissions."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

from avdialog.base.errors import InputError
from avdialog.leaderboard.board import ENTRIES_A_DAY, TRIES_AN_HOUR, Board
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.leaderboard.submission_file import MAX_FILE_BYTES, MAX_JSON_BYTES, MAX_STRUCTURE

if TYPE_CHECKING:
    from starlette.requests import Request

#: `local` needs no account. `closed` is a Space whose sign-in is not set up.
Access = Literal["local", "sign-in", "closed"]
SUBMIT_PATH = "/board/submit"
_CLOSED = (
    "this Space has no Hub sign-in, so it takes no uploads.",
    "send a pull request with `avdialog submit`; or its owner sets `hf_oauth: true` in README.md.",
)
_SCORED_AT_ONCE = 2
_ZIP = b"PK"


class UploadHandler:
    """The handler of uploads, which enforces sign-in and size limits."""

    def __init__(self, board: Board, access: Access) -> None:
        from anyio import CapacityLimiter

        self._board, self._access = board, access
        # Uploads wait here, and not in the threads that draw everyone's tables.
        self._scoring = CapacityLimiter(_SCORED_AT_ONCE)
        self._bytes_in_progress: Counter[str | None] = Counter()

    def terms(self, request: "Request") -> dict[str, Any]:
        """Return the upload limits, and the signed-in user or why they cannot submit."""
        stated = (
            f"A .json file may have {MAX_JSON_BYTES >> 20:,} MiB, {MAX_STRUCTURE.values:,} values "
            f"and {MAX_STRUCTURE.depth} levels of nesting, and a .zip with reply speech "
            f"{MAX_FILE_BYTES >> 20:,} MiB."
        )
        if self._access == "sign-in":
            stated += (
                f" A user has {ENTRIES_A_DAY} entries a day, and {TRIES_AN_HOUR} tries an hour."
            )
        limits = {"json_bytes": MAX_JSON_BYTES, "file_bytes": MAX_FILE_BYTES, "limits": stated}
        try:
            return limits | {"user": self._user(request), "barred": None}
        except InputError as error:
            return limits | {"user": None, "barred": str(error)}

    async def take(self, request: "Request") -> BoardEntry:
        """Submit the request's body. Its sender and size are checked before it is read."""
        from anyio import open_file, to_thread

        user = self._user(request)
        size = int(request.headers.get("content-length", 0))
        _check_size(MAX_FILE_BYTES, size, "a file")
        with (
            self._reserve_space(user, size),
            TemporaryDirectory(prefix="avdialog-upload-") as folder,
        ):
            path, head = Path(folder, "upload"), b""
            async with await open_file(path, "wb") as file:
                async for piece in request.stream():
                    head += piece[: len(_ZIP) - len(head)]
                    if not _ZIP.startswith(head):
                        _check_size(MAX_JSON_BYTES, size, "a submission's JSON")
                    await file.write(piece)
            return await to_thread.run_sync(self._board.submit, path, user, limiter=self._scoring)

    @contextmanager
    def _reserve_space(self, user: str | None, size: int) -> Iterator[None]:
        """Limit a user's uploads in progress, which could otherwise fill a Space's disk."""
        if user and self._bytes_in_progress[user] + size > MAX_FILE_BYTES:
            raise InputError(
                f"your uploads under way are past the limit of {MAX_FILE_BYTES >> 20:,} MiB.",
                "send this one when the others are done.",
            )
        self._bytes_in_progress[user] += size
        try:
            yield
        finally:
            self._bytes_in_progress[user] -= size

    def _user(self, request: "Request") -> str | None:
        """Return the user's name, taken only from the session of the Hub's sign-in."""
        if self._access == "local":
            return None
        if self._access == "closed":
            raise InputError(*_CLOSED)
        signed = request.session.get("oauth_info") or {}
        user = signed.get("userinfo", {}).get("preferred_username")
        if not user or signed.get("expires_at", float("inf")) < time.time():
            raise InputError("you are not signed in.", "sign in with Hugging Face, above.")
        return str(user)


def _check_size(limit: int, size: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"the file has {size:,} bytes, past the limit of {limit >> 20:,} MiB for {what}.",
            "submit fewer repeats, or leave out --with-audio.",
        )
