"""One server's URL and API key, and the checks that find a wrong base URL before a run."""

import asyncio
import json
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from avdialog.base.errors import InputError, first_line
from avdialog.models.http.errors import RESUME_HINT

CONNECT_SECONDS = 15.0
_AZURE_VERSION = "api-version"

_READ_BYTES = 4096


class Server:
    """One server's base URL, proxy and credentials. `at(path)` gives a request's URL."""

    def __init__(self, base_url: str) -> None:
        self.url = _parse_base_url(base_url)
        #: The URL without anything that may be a credential. `secrets` holds those parts.
        self.public = str(self.url.with_user(None).with_query(None)).rstrip("/")
        values = [value for name, value in self.url.query.items() if name != _AZURE_VERSION]
        self.secrets = [part for part in (self.url.password, *values) if part]
        # Looked up once: aiohttp's own lookup costs a thread switch on every request.
        bypass = proxy_bypass(self.url.host or "")
        self.at = lru_cache(maxsize=8)(self._at)
        self.proxy = None if bypass else getproxies().get(self.url.scheme)

    def _at(self, path: str) -> URL:
        """Join `path` to the base URL or, if it starts with a slash, to the host."""
        joined = path if path.startswith("/") else f"{self.url.raw_path.rstrip('/')}/{path}"
        return self.url.join(URL(joined)).update_query(self.url.query)

    def key_headers(self, key: str) -> dict[str, str]:
        """Return the headers that carry an API key to an OpenAI-compatible server."""
        bearer = {} if self.url.user else {"Authorization": f"Bearer {key}"}
        dated = "/openai/deployments/" in self.url.path
        # Azure takes a token of Microsoft Entra, which is a JWT, only as a bearer.
        if key.startswith("eyJ") or not (dated or _AZURE_VERSION in self.url.query):
            return bearer
        return {"api-key": key} if dated else {"api-key": key, **bearer}

    async def check(self) -> None:
        """Open a connection and close it, to find a wrong address before any work."""
        target = URL(self.proxy) if self.proxy and "://" in self.proxy else self.url
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                _, writer = await asyncio.open_connection(target.host, target.port)
        except OSError as error:
            raise InputError(
                f"cannot reach {self.public} ({first_line(error)}).",
                f"start the server or correct its base URL, {RESUME_HINT}",
            ) from None
        writer.close()


def read_key(variable: str, model: str, *, required: bool) -> str | None:
    """Read and validate the API key in an environment variable. Return None if it is unset."""
    key = os.environ.get(variable, "").strip()
    if not key and required:
        raise InputError(
            f"{model} has no key: {variable} is not set.",
            f"export {variable}. For a server of your own, set its base URL.",
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has.", "copy the key again.")
    return key or None


def _parse_base_url(base_url: str) -> URL:
    try:
        url = URL(base_url.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    except ValueError:
        pass
    raise InputError("the base URL is not an HTTP address.", "write it as http://HOST:PORT/v1.")


@dataclass(frozen=True)
class ApiRoute:
    """The path and model name that `check_route` probes on a server."""

    #: The request path, relative to the base URL.
    path: str
    model: str
    #: What a base URL usually ends in.
    version: str = "/v1"


@dataclass(frozen=True)
class _ProbeResponse:
    """The status and first bytes of the response to a probe."""

    status: int
    start: bytes

    @property
    def is_page(self) -> bool:
        return self.start.lstrip().startswith(b"<")

    @property
    def is_missing(self) -> bool:
        """Return whether the path is not part of an API. LM Studio reports that with HTTP 200."""
        if self.status < 300:
            return self.is_page or b"Unexpected endpoint" in self.start
        return self.status < 400 or self.status == 404


async def check_route(session: aiohttp.ClientSession, server: Server, route: ApiRoute) -> None:
    """Raise if the server clearly lacks `route`. An unclear response passes."""

    async def probe(method: str, path: str, body: str | None = None) -> _ProbeResponse:
        async with session.request(
            method, server.at(path), data=body, proxy=server.proxy, allow_redirects=False
        ) as response:
            return _ProbeResponse(response.status, await response.content.read(_READ_BYTES))

    try:
        for path in ("models", route.path):
            result = await probe("GET", path)
            # A server may refuse every GET outside the API, or answer all but its route with 405.
            if not result.is_missing and (result.status != 405 or path == route.path):
                return
        # Many servers hide a route from other methods. This has no input, so it costs nothing.
        result = await probe("POST", route.path, json.dumps({"model": route.model}))
    except aiohttp.ClientSSLError as error:
        raise InputError(
            f"cannot reach {server.public} ({first_line(error.os_error)}).",
            f"check its certificate, and whether the base URL needs http or https, {RESUME_HINT}",
        ) from None
    except (aiohttp.ClientError, OSError):
        return
    if result.is_missing or result.status in (405, 501):
        found = "a web page" if result.is_page else f"HTTP {result.status}"
        raise InputError(
            f"{server.public} does not serve this model: {route.path} there gives {found}.",
            _base_url_hint(server.public, route),
        )


def _base_url_hint(url: str, route: ApiRoute) -> str:
    """Return the hint for a wrong base URL.

    >>> _base_url_hint("http://host/v1/v1", ApiRoute("chat/completions", "m"))
    "check the model's name and the base URL, which may be http://host/v1."
    """
    root = re.sub(r"(/v\d\w*)+$", "", url.removesuffix(f"/{route.path}"))
    usual = root + route.version
    hint = f"usually ends in {route.version}" if usual == url else f"may be {usual}"
    return f"check the model's name and the base URL, which {hint}."
