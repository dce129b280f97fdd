"""Receiving submissions, in place of Gradio's upload route, which takes any file from anyone."""

import asyncio
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Literal

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from avdialog.base.errors import InputError
from avdialog.leaderboard.board import ENTRIES_A_DAY, TRIES_AN_HOUR
from avdialog.leaderboard.submission_file import (
    MAX_FILE_BYTES,
    MAX_JSON_BYTES,
    MAX_STRUCTURE,
    too_large,
)

#: `local` needs no account. `closed` is a Space whose sign-in is not set up.
Access = Literal["local", "sign-in", "closed"]
#: A program has no sign-in cookie, so it sends a Hub token under this header.
TOKEN_HEADER = "X-Hub-Token"
#: How long a file that was uploaded, and never submitted, is kept.
KEPT_SECONDS = 30 * 60

_ZIP = b"PK"
#: Room for the form's own headers and boundaries.
_FORM_BYTES = 64 * 1024
_MAX_FILES = TRIES_AN_HOUR


@dataclass
class _Upload:
    user: str | None
    size: int
    being_scored: bool = False


class Uploads:
    """The files that wait in `folder` to be scored, each with who sent it."""

    def __init__(self, folder: Path, access: Access) -> None:
        self.folder, self.access = folder, access
        self._lock = threading.Lock()
        self._receiving: list[_Upload] = []
        #: By path, which only its sender is told.
        self._held: dict[str, _Upload] = {}

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and path in self._held

    def limits(self) -> str:
        """State the limits to a visitor."""
        text = (
            f"A .json file may have {MAX_JSON_BYTES >> 20:,} MiB, {MAX_STRUCTURE.values:,} values "
            f"and {MAX_STRUCTURE.depth} levels of nesting, and a .zip with the replies' speech "
            f"{MAX_FILE_BYTES >> 20:,} MiB."
        )
        if self.access == "sign-in":
            text += f" A user has {ENTRIES_A_DAY} entries a day, and {TRIES_AN_HOUR} tries an hour."
        return text

    def sender(self, request: Request) -> str | None:
        """Return the name that the Hub vouches for, or None on a local board."""
        if self.access == "local":
            return None
        if self.access == "closed":
            raise InputError(
                "this Space has no Hub sign-in, so it takes no uploads.",
                "open a pull request on its results dataset, with `avdialog submit`.",
            )
        if token := request.headers.get(TOKEN_HEADER):
            return _owner_of(token)
        signed = request.scope.get("session", {}).get("oauth_info") or {}
        user = signed.get("userinfo", {}).get("preferred_username")
        if not user or signed.get("expires_at", float("inf")) < time.time():
            raise InputError(
                "you are not signed in.",
                f"sign in with Hugging Face. A program sends a Hub token as {TOKEN_HEADER}.",
            )
        return str(user)

    async def receive(self, request: Request) -> Response:
        """Answer an upload with its files' paths. Its sender and size are checked first."""
        try:
            user = await run_in_threadpool(self.sender, request)
        except InputError as error:
            return PlainTextResponse(str(error), 401)
        try:
            paths = await self._store(request, user)
        except InputError as error:
            return PlainTextResponse(str(error), 413)
        except OSError:
            return PlainTextResponse("The board has no room for the file. Try again later.", 507)
        except (ClientDisconnect, FormParserError):
            return PlainTextResponse("The upload was cut short, or is not a form.", 400)
        for path in paths:
            asyncio.get_running_loop().call_later(KEPT_SECONDS, self._expire, path)
        return JSONResponse(paths)

    @contextmanager
    def take(self, path: object) -> Iterator[tuple[Path, str | None]]:
        """Yield an uploaded file and its sender, once, and then delete the file."""
        with self._lock:
            upload = self._held.get(str(path))
            if upload is None or upload.being_scored:
                raise InputError("the board no longer has this file.", "upload it again.")
            upload.being_scored = True
        try:
            yield Path(str(path)), upload.user
        finally:
            self._delete(str(path))

    async def _store(self, request: Request, user: str | None) -> list[str]:
        size = int(request.headers.get("content-length", 0))
        if size > MAX_FILE_BYTES + _FORM_BYTES:
            raise too_large("the file", MAX_FILE_BYTES, "an upload")
        boundary = parse_options_header(request.headers.get("content-type"))[1].get(b"boundary")
        if not boundary:
            raise FormParserError
        form = _FormFiles(self.folder, boundary)
        with self._reserve(user, size):
            try:
                async for piece in request.stream():
                    await run_in_threadpool(form.write, piece)
                sizes = form.finish()
            except BaseException:
                form.discard()
                raise
            with self._lock:
                self._held |= {path: _Upload(user, size) for path, size in sizes.items()}
        return list(sizes)

    @contextmanager
    def _reserve(self, user: str | None, size: int) -> Iterator[None]:
        """Limit what one user has waiting, which could otherwise fill a Space's disk."""
        upload = _Upload(user, size)
        with self._lock:
            waiting = [*self._receiving, *self._held.values()]
            own = [each.size for each in waiting if user and each.user == user]
            if len(own) >= _MAX_FILES or sum(own) + size > MAX_FILE_BYTES + _FORM_BYTES:
                raise InputError(
                    f"your uploads under way are past the limit of {_MAX_FILES} files "
                    f"or {MAX_FILE_BYTES >> 20:,} MiB.",
                    "send this one when the others are done.",
                )
            self._receiving.append(upload)
        try:
            yield
        finally:
            with self._lock:
                self._receiving.remove(upload)

    def _expire(self, path: str) -> None:
        if (upload := self._held.get(path)) and not upload.being_scored:
            self._delete(path)

    def _delete(self, path: str) -> None:
        shutil.rmtree(Path(path).parent, ignore_errors=True)
        with self._lock:
            self._held.pop(path, None)


class _FormFiles:
    """Writes each part of a form to a folder of its own, and stops at the first past its limit."""

    def __init__(self, folder: Path, boundary: bytes) -> None:
        self._folder = folder
        self._files: list[IO[bytes]] = []
        self._start, self._ended = b"", False
        self._parser = MultipartParser(
            boundary,
            {"on_part_begin": self._begin, "on_part_data": self._add, "on_end": self._end},
        )

    def write(self, piece: bytes) -> None:
        self._parser.write(piece)

    def finish(self) -> dict[str, int]:
        """Return each file's size, by its path."""
        if not self._ended:
            raise FormParserError
        sizes = {file.name: file.tell() for file in self._files}
        for file in self._files:
            file.close()
        return sizes

    def discard(self) -> None:
        for file in self._files:
            with suppress(OSError):
                file.close()
            shutil.rmtree(Path(file.name).parent, ignore_errors=True)

    def _begin(self) -> None:
        if len(self._files) == _MAX_FILES:
            raise InputError(f"an upload may have {_MAX_FILES} files.", "send them in batches.")
        self._files.append(Path(mkdtemp(dir=self._folder), "submission").open("wb"))  # noqa: SIM115
        self._start = b""

    def _add(self, data: bytes, start: int, end: int) -> None:
        file, piece = self._files[-1], data[start:end]
        self._start += piece[: len(_ZIP) - len(self._start)]
        if self._start != _ZIP and file.tell() + len(piece) > MAX_JSON_BYTES:
            raise too_large("the file", MAX_JSON_BYTES, "a submission's JSON")
        file.write(piece)

    def _end(self) -> None:
        self._ended = True


def _owner_of(token: str) -> str:
    from huggingface_hub import whoami

    try:
        account = whoami(token)
    except Exception:  # the client raises its own, its HTTP library's and OS errors
        account = {}
    if not account.get("name") or account.get("type", "user") != "user":
        raise InputError(
            f"the Hub did not confirm the token in {TOKEN_HEADER} as a user's.",
            "check the token, or try again later.",
        )
    return str(account["name"])
