"""The one retry layer for models behind HTTP."""

import asyncio
import json
import random
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from avdialog.base.errors import InputError, ItemError, first_line

Result = TypeVar("Result")

BACKOFF_SECONDS = 0.5
MAX_WAIT_SECONDS = 120.0
MAX_RESPONSE_BYTES = 64 * 1024**2
_CONNECT_SECONDS = 15.0
_RESUME = "then repeat the command; finished work is kept."
_QUOTA_GONE = ("insufficient_quota", "billing_not_active")


class PassingError(Exception):
    """A failure that another try may not meet."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Endpoint:
    """One server, its key and its connections."""

    def __init__(self, base_url: str, key: str | None, *, timeout: float, retries: int) -> None:
        self._url = _parse(base_url)
        #: The URL without what may be a credential.
        self.public = str(self._url.with_user(None).with_query(None)).rstrip("/")
        self._secrets = [s for s in (key, self._url.password, *self._url.query.values()) if s]
        self._headers = {"Content-Type": "application/json"}
        if key and not self._url.user:
            self._headers["Authorization"] = f"Bearer {key}"
        self._timeout = timeout
        self._retries = retries
        # Looked up once: aiohttp's own lookup costs a thread switch on every request.
        bypass = proxy_bypass(self._url.host or "")
        self._proxy = None if bypass else getproxies().get(self._url.scheme)
        self._session: aiohttp.ClientSession | None = None

    async def check(self) -> None:
        """Open a connection and close it, to find a wrong address before any work."""
        target = URL(self._proxy) if self._proxy and "://" in self._proxy else self._url
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                _, writer = await asyncio.open_connection(target.host, target.port)
        except OSError as error:
            raise InputError(
                f"cannot reach {self.public} ({first_line(error)}).",
                f"start the server or correct its base URL, {_RESUME}",
            ) from None
        writer.close()

    async def post(self, path: str, body: bytes, read: Callable[[bytes], Result]) -> Result:
        """Send `body` and `read` the response, which may raise `PassingError` to try again."""
        attempt = 0
        while True:
            try:
                return read(await self._send(path, body))
            except PassingError as error:
                if attempt >= self._retries:
                    message = self._redact(str(error))
                    raise ItemError(f"{message} (tries: {attempt + 1})") from None
                backoff = BACKOFF_SECONDS * 2**attempt * random.uniform(0.5, 1.0)
                await asyncio.sleep(
                    min(backoff if error.wait is None else error.wait, MAX_WAIT_SECONDS)
                )
                attempt += 1

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _send(self, path: str, body: bytes) -> bytes:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(total=self._timeout, sock_connect=_CONNECT_SECONDS),
                headers=self._headers,
            )
        url = (self._url / path).with_query(self._url.query)
        try:
            # No redirects: they would take the media, and perhaps the key, to another host.
            async with self._session.post(
                url, data=body, proxy=self._proxy, allow_redirects=False
            ) as response:
                raw = bytearray()
                async for chunk in response.content.iter_any():
                    raw += chunk
                    if len(raw) > MAX_RESPONSE_BYTES:
                        raise ItemError("the response is past the limit of 64 MiB.")
        except TimeoutError:
            raise PassingError(f"no response within {self._timeout:g} s") from None
        except aiohttp.ClientError as error:
            raise PassingError(first_line(error)) from None
        if response.status != 200:
            raise self._failure(response.status, response.headers, bytes(raw))
        return bytes(raw)

    def _failure(self, status: int, headers: Mapping[str, str], raw: bytes) -> Exception:
        text = raw.decode(errors="replace")
        message = f"HTTP {status}: {' '.join(self._redact(_error_text(text)).split())[:300]}"
        if status in (401, 403):
            return InputError(
                f"{self.public} refused the key. {message}", f"set a valid key, {_RESUME}"
            )
        if status == 402 or (status == 429 and any(mark in text for mark in _QUOTA_GONE)):
            return InputError(
                f"the quota at {self.public} is spent. {message}", f"add credit, {_RESUME}"
            )
        if status in (404, 405) or 300 <= status < 400:
            return InputError(
                f"{self.public} does not serve this model. {message}",
                "check the model's name and the base URL, which usually ends in /v1.",
            )
        if status in (408, 409, 429) or status >= 500:
            return PassingError(message, retry_after(headers))
        return ItemError(message)

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            # A placeholder such as "x" is no secret, and replacing it would garble the message.
            if len(secret) >= 6:
                text = text.replace(secret, "[key]")
        return text


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks us to wait, if it does.

    >>> retry_after({"retry-after-ms": "250", "retry-after": "1"})
    0.25
    """
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            return max(0.0, float(headers[name]) * unit)
        except (KeyError, ValueError):
            continue
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return None


def _parse(base_url: str) -> URL:
    try:
        url = URL(base_url.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    except ValueError:
        pass
    raise InputError("the base URL is not an HTTP address.", "write it as http://HOST:PORT/v1.")


def _error_text(text: str) -> str:
    try:
        body: Any = json.loads(text)
        error = body.get("error") or body.get("detail") or body
        return str(error.get("message", error) if isinstance(error, dict) else error)
    except (ValueError, AttributeError, RecursionError):
        return text
