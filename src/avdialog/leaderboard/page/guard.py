"""The middleware that keeps a visitor to the page's own endpoints and files."""

import json
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from avdialog.leaderboard.page.uploads import Uploads

#: The size limit of any request but an upload.
_MAX_BODY_BYTES = 64 * 1024
_FILE_ROUTE = "file="
_ALLOWED_ROUTES = (
    "startup-events",
    "info",
    "openapi.json",
    "app_id",
    "heartbeat/",
    "queue/join",
    "queue/data",
    "call/",
    "run/",
    "cancel",
    "reset",
)


class RequestFilter:
    """Refuses Gradio's other routes, cross-site and oversized posts, and files that are not ours.

    Only files in `folder` are served, and none that a visitor uploaded.
    """

    def __init__(self, app: ASGIApp, folder: Path, uploads: Uploads) -> None:
        self._app, self._folder, self._uploads = app, folder, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        _, is_gradios, route = scope["path"].partition("/gradio_api/")
        is_upload = (request.method, route) == ("POST", "upload")
        answer: Response | None
        if is_gradios and not (is_upload or self._allows(route)):
            answer = PlainTextResponse("The leaderboard does not serve that.", 403)
        elif request.method in ("GET", "HEAD", "OPTIONS"):
            answer = None
        elif _is_cross_site(request):
            answer = PlainTextResponse("Another site cannot send this to the leaderboard.", 403)
        elif not _states_length(request):
            answer = PlainTextResponse("The request does not state its length.", 411)
        elif is_upload:
            answer = await self._uploads.receive(request)
        elif (answer := await self._check_body(request)) is None:
            receive = _replaying(await request.body(), receive)
        await (answer or self._app)(scope, receive, send)

    def _allows(self, route: str) -> bool:
        if not route.startswith(_FILE_ROUTE):
            return route.startswith(_ALLOWED_ROUTES)
        path = Path(route.removeprefix(_FILE_ROUTE))
        inside = path.is_relative_to(self._folder) and ".." not in path.parts
        return inside and not path.is_relative_to(self._uploads.folder)

    async def _check_body(self, request: Request) -> Response | None:
        def only_uploads(fields: dict[str, Any]) -> dict[str, Any]:
            # Gradio reads the file, or downloads the URL, that any such argument names.
            if "path" in fields and fields["path"] not in self._uploads:
                raise PermissionError
            return fields

        if int(request.headers.get("content-length", 0)) > _MAX_BODY_BYTES:
            return PlainTextResponse(f"That is past the limit of {_MAX_BODY_BYTES >> 10} KiB.", 413)
        try:
            json.loads(await request.body() or b"null", object_hook=only_uploads)
        except PermissionError:
            return PlainTextResponse("The leaderboard takes only files that you upload.", 403)
        except (ValueError, RecursionError, ClientDisconnect):
            return PlainTextResponse("The request is not JSON.", 400)
        return None


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that first gives a body which was read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


def _states_length(request: Request) -> bool:
    headers = request.headers
    return "transfer-encoding" not in headers and headers.get("content-length", "0").isdecimal()


def _is_cross_site(request: Request) -> bool:
    """Return whether another site's page sent a request, as any may to a board on localhost."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
