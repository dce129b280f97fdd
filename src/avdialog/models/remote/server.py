"""One server's address and key."""

import asyncio
import os
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from avdialog.base.errors import InputError, first_line
from avdialog.models.remote.failures import RESUME

CONNECT_SECONDS = 15.0
_AZURE_VERSION = "api-version"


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
                f"start the server or correct its base URL, {RESUME}",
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
