"""Middleware that blocks Gradio's unused routes: files, uploads, proxies and API calls."""

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from avdialog.ui.leaderboard.uploads import SUBMIT

#: The size limit of any request but a submission.
MAX_BODY_BYTES = 64 * 1024
_ALLOWED_GRADIO_ROUTES = (
    "startup-events",
    "info",
    "app_id",
    "heartbeat/",
    "queue/join",
    "queue/data",
)


class Gate:
    """ASGI middleware that refuses Gradio's unused routes, and cross-site or oversized posts."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := _refusal(scope)):
            await JSONResponse({"error": refusal[1]}, refusal[0])(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _refusal(scope: Scope) -> tuple[int, str] | None:
    _, is_gradios, route = scope["path"].partition("/gradio_api/")
    if is_gradios and not route.startswith(_ALLOWED_GRADIO_ROUTES):
        return 403, "The leaderboard serves no files."
    if scope["method"] in ("GET", "HEAD", "OPTIONS"):
        return None
    headers = Headers(scope=scope)
    if _is_cross_site(headers):
        return 403, "Another site cannot send this. Use the leaderboard's own page."
    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not length.isdecimal():
        return 411, "The request does not state its length."
    if int(length) > MAX_BODY_BYTES and scope["path"] != SUBMIT:
        return 413, f"That is past the limit of {MAX_BODY_BYTES >> 10} KiB."
    return None


def _is_cross_site(headers: Headers) -> bool:
    """Return whether a request is cross-site.

    The sign-in cookie goes with any site's requests, since a Space is shown in a frame.
    """
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
