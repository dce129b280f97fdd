"""The Files API, for media too large to go inside a request."""

import asyncio
import json
import re
import time
from binascii import a2b_base64
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any

from yarl import URL

from avdialog.base.errors import InputError, ItemError
from avdialog.base.progress import print_status
from avdialog.models.http.body import MediaBlob
from avdialog.models.http.endpoint import Endpoint
from avdialog.models.http.errors import RateLimitError, RetryableError, retry_on_parse_error
from avdialog.models.http.server import Server

#: A multiple of the protocol's 8 MiB, and of the 3 bytes that base64 encodes together.
CHUNK_BYTES = 24 * 1024**2
POLL_SECONDS = 1.0
#: Google deletes a file after 48 hours.
KEPT_SECONDS = 40 * 3600
#: The total base64 size of the unused uploads that are kept for later requests.
_MAX_UNUSED_BYTES = 2 * 1024**3
_DELETE_TIMEOUT_SECONDS = 10
_MAX_CONCURRENT_UPLOADS = 4
_NAME = re.compile(r"files/[\w-]+")


@dataclass(frozen=True)
class _UploadedFile:
    """An uploaded file's status, as of the time `seen`."""

    name: str
    uri: str
    state: str
    problem: str
    seen: float


class FileUploader:
    """Uploads each piece of media once for all questions about it, and deletes it afterwards."""

    def __init__(self, http: Endpoint, timeout: float) -> None:
        self._http = http
        self._timeout = timeout
        self._files: dict[bytes, _UploadedFile] = {}
        self._locks: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT_UPLOADS)
        #: How many requests use each piece, and the sizes of those that none uses, oldest first.
        self._users: Counter[bytes] = Counter()
        self._unused: dict[bytes, int] = {}
        #: The names of files that are no longer wanted, and may still be stored.
        self._unwanted: set[str] = set()

    @asynccontextmanager
    async def using(self, mime: str, blob: MediaBlob, spare: int) -> AsyncIterator[str]:
        """Upload `blob` if needed, wait until Gemini has processed it, and yield its URI.

        The latest `spare` unused files are kept, since the next question or turn may need them.
        """
        key = await asyncio.to_thread(lambda: sha256(bytes(blob.base64)).digest())
        self._users[key] += 1
        self._unused.pop(key, None)
        try:
            yield await self._uri(key, mime, blob, spare)
        finally:
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key]
                self._locks.pop(key, None)
                if key in self._files:
                    self._unused[key] = len(blob.base64)

    async def delete(self) -> None:
        """Delete all remaining uploads."""
        self._unwanted |= {file.name for file in self._files.values()}
        self._files, self._unused = {}, {}
        await asyncio.gather(*map(self._delete, self._unwanted))
        if left := len(self._unwanted):
            print_status(
                f"warning: {left} upload(s) could not be deleted. Gemini drops them in 48 hours."
            )

    async def _uri(self, key: bytes, mime: str, blob: MediaBlob, spare: int) -> str:
        async def upload(server: Server) -> _UploadedFile:
            try:
                return await self._upload(mime, blob, server)
            except RateLimitError:
                await self._make_room(0)  # the project's storage may be full
                raise

        async with self._locks[key]:
            file = self._files.get(key)
            if file is None or time.time() - file.seen > KEPT_SECONDS:
                async with self._slots:
                    await self._make_room(spare)
                    file = self._files[key] = await self._http.retry(upload)
            deadline = time.monotonic() + self._timeout
            while file.state not in ("ACTIVE", "FAILED"):
                if time.monotonic() > deadline:
                    raise ItemError(f"Gemini had not processed the upload in {self._timeout:g} s")
                await asyncio.sleep(POLL_SECONDS)
                file = self._files[key] = await self._http.retry(partial(self._status, file.name))
        if file.state == "FAILED":
            problem = self._http.redact(file.problem)[:300]
            raise ItemError(f"Gemini could not process the upload: {problem}")
        return file.uri

    async def _make_room(self, spare: int) -> None:
        """Delete the oldest unused files. One long run would fill a project's 20 GB."""
        names = []
        while len(self._unused) > spare or sum(self._unused.values()) > _MAX_UNUSED_BYTES:
            oldest = next(iter(self._unused))
            del self._unused[oldest]
            names.append(self._files.pop(oldest).name)
        self._unwanted.update(names)
        await asyncio.gather(*map(self._delete, names))

    async def _delete(self, name: str) -> None:
        """Try once to delete a file. After a failure, `delete` retries it at the end."""
        with suppress(InputError, ItemError, RetryableError, TimeoutError):
            async with asyncio.timeout(_DELETE_TIMEOUT_SECONDS):
                await self._http.send(self._http.servers[0], "DELETE", name)
            self._unwanted.discard(name)

    async def _upload(self, mime: str, blob: MediaBlob, server: Server) -> _UploadedFile:
        """Make one attempt at a whole upload."""
        data = memoryview(await asyncio.to_thread(bytes, blob.base64))
        size = len(data) // 4 * 3 - bytes(data[-2:]).count(b"=")
        root, _, version = server.url.raw_path.rstrip("/").rpartition("/")
        start = {
            "X-Goog-Upload-Protocol": "resumable",
            "X-Goog-Upload-Command": "start",
            "X-Goog-Upload-Header-Content-Length": str(size),
            "X-Goog-Upload-Header-Content-Type": mime,
        }
        about = json.dumps({"file": {"mimeType": mime}}).encode()
        headers, raw = await self._http.send(
            server, "POST", f"{root}/upload/{version}/files", about, start
        )
        path = _upload_path(server, headers.get("X-Goog-Upload-URL"))
        for at in range(0, size, CHUNK_BYTES):
            end = at + CHUNK_BYTES
            chunk = await asyncio.to_thread(a2b_base64, data[at // 3 * 4 : end // 3 * 4])
            step = {
                "Content-Type": mime,
                "X-Goog-Upload-Command": "upload" if end < size else "upload, finalize",
                "X-Goog-Upload-Offset": str(at),
            }
            _, raw = await self._http.send(server, "POST", path, chunk, step)
        with retry_on_parse_error(raw):
            return _parse_file(json.loads(raw)["file"])

    async def _status(self, name: str, server: Server) -> _UploadedFile:
        _, raw = await self._http.send(server, "GET", name)
        with retry_on_parse_error(raw):
            return _parse_file(json.loads(raw))


def _upload_path(server: Server, address: str | None) -> str:
    """Return an upload URL's path. Reject other hosts, since every request carries the key."""
    try:
        url = URL(address or "")
        origins = [url, server.at(url.raw_path_qs)]  # A path that starts with // names a host.
    except ValueError:
        url = URL()
    if not url.absolute:
        raise RetryableError("the server gave no address to upload to")
    home = server.url.scheme, server.url.host, server.url.port
    if any((each.scheme, each.host, each.port) != home for each in origins):
        raise InputError(
            f"{server.public} asks for an upload to another host, and the key does not go there.",
            'use a base URL that takes uploads itself, or set max_side or video = "frames".',
        )
    return url.raw_path_qs


def _parse_file(fields: Any) -> _UploadedFile:
    if not _NAME.fullmatch(fields["name"]):
        raise ValueError("not the name of a file")
    problem = (fields.get("error") or {}).get("message", "no reason was given")
    return _UploadedFile(
        fields["name"], fields["uri"], fields.get("state", ""), problem, time.time()
    )
