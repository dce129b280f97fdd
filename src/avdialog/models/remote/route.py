"""Detection of a wrong base URL before a run, by requests that reach no model."""

import json
import re
from dataclasses import dataclass

import aiohttp

from avdialog.base.errors import InputError, first_line
from avdialog.models.remote.failures import RESUME
from avdialog.models.remote.server import Server

_READ_BYTES = 4096


@dataclass(frozen=True)
class Route:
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


async def check_route(session: aiohttp.ClientSession, server: Server, route: Route) -> None:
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
            f"check its certificate, and whether the base URL needs http or https, {RESUME}",
        ) from None
    except (aiohttp.ClientError, OSError):
        return
    if result.is_missing or result.status in (405, 501):
        found = "a web page" if result.is_page else f"HTTP {result.status}"
        raise InputError(
            f"{server.public} does not serve this model: {route.path} there gives {found}.",
            _base_url_hint(server.public, route),
        )


def _base_url_hint(url: str, route: Route) -> str:
    """Return the hint for a wrong base URL.

    >>> _base_url_hint("http://host/v1/v1", Route("chat/completions", "m"))
    "check the model's name and the base URL, which may be http://host/v1."
    """
    root = re.sub(r"(/v\d\w*)+$", "", url.removesuffix(f"/{route.path}"))
    usual = root + route.version
    hint = f"usually ends in {route.version}" if usual == url else f"may be {usual}"
    return f"check the model's name and the base URL, which {hint}."
