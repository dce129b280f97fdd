"""The leaderboard's HTTP routes and uploads, and the middleware that refuses other requests."""

import json
import threading
import time
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from anyio import CapacityLimiter, open_file, to_thread
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.progress import print_status
from avdialog.base.validation import validate
from avdialog.benchmarks.base import Benchmark
from avdialog.leaderboard import views
from avdialog.leaderboard.board import ENTRIES_A_DAY, TRIES_AN_HOUR, Board
from avdialog.leaderboard.playground import NotReadyError, PlaygroundCache
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.leaderboard.submission_file import MAX_FILE_BYTES, MAX_JSON_BYTES, MAX_STRUCTURE
from avdialog.leaderboard.views import Json

#: `local` needs no account. `closed` is a Space whose sign-in is not set up.
Access = Literal["local", "sign-in", "closed"]
_SUBMIT_PATH = "/board/submit"
_CLOSED = (
    "this Space has no Hub sign-in, so it takes no uploads.",
    "send a pull request with `avdialog submit`; or its owner sets `hf_oauth: true` in README.md.",
)
_SCORED_AT_ONCE = 2
_ZIP = b"PK"

#: The size limit of any request but a submission.
_MAX_BODY_BYTES = 64 * 1024
_ALLOWED_GRADIO_ROUTES = (
    "startup-events",
    "info",
    "app_id",
    "heartbeat/",
    "queue/join",
    "queue/data",
)

_INTERNAL_ERROR = "The leaderboard could not do that. Its log tells its owner why."
_STALE = "The stored entries could not be read just now, so the newest may be absent."
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
#: The pause between refreshes of the store, as a multiple of the quickest one, and its bounds.
_PAUSE_FACTOR, _MIN_SECONDS, _MAX_SECONDS = 20, 0.5, 30.0


class _Replies(BaseModel):
    replies: list[str | list[dict[str, Any]]]


class BoardRoutes:
    """The routes that the page's scripts call. Errors not meant for visitors go to the log."""

    def __init__(
        self,
        board: Board,
        benchmarks: Mapping[str, type[Benchmark]],
        playgrounds: PlaygroundCache,
        access: Access,
    ) -> None:
        self._board, self._benchmarks, self._playgrounds = board, benchmarks, playgrounds
        self._uploads = _UploadHandler(board, access)
        # A comparison scores two files, and anyone may ask for one.
        self._comparing = CapacityLimiter(1)
        self._refreshing = threading.Lock()
        self._next_refresh, self._pause, self._stale = 0.0, _MAX_SECONDS, False

    def all(self) -> list[Route]:
        def get(path: str, view: Callable[[Request], Json | Response]) -> Route:
            return Route(f"/board/{path}", _endpoint(lambda r: run_in_threadpool(view, r)))

        return [
            get("ranking", self._ranking),
            get("ranking.csv", self._csv),
            get("about", self._about),
            get("terms", self._uploads.terms),
            get("tasks", self._tasks),
            get("round", self._round),
            Route("/board/compare", _endpoint(self._compare)),
            Route("/board/mark", _endpoint(self._mark), methods=["POST"]),
            Route(_SUBMIT_PATH, _endpoint(self._submit), methods=["POST"]),
        ]

    def _benchmark(self, request: Request) -> type[Benchmark]:
        name = request.query_params.get("benchmark", "")
        if name not in self._benchmarks:
            raise unknown_name_error("benchmark", name[:80], self._benchmarks)
        return self._benchmarks[name]

    def _refresh(self) -> None:
        """Reload the store if that is due. Meanwhile, other visitors get the cached entries."""
        if time.monotonic() < self._next_refresh or not self._refreshing.acquire(blocking=False):
            return
        began = time.monotonic()
        try:
            self._board.refresh()
            self._stale = False
        except Exception:
            print_status(traceback.format_exc())
            self._stale = True
        finally:
            self._pause = min(self._pause, _PAUSE_FACTOR * (time.monotonic() - began))
            self._next_refresh = time.monotonic() + max(self._pause, _MIN_SECONDS)
            self._refreshing.release()

    def _ranking(self, request: Request) -> Json:
        benchmark, params = self._benchmark(request), request.query_params
        self._refresh()
        entries = self._board.entries(benchmark.name)
        choice = (params.get(name, "") for name in ("signature", "by", "holding"))
        table = views.ranking(benchmark, entries, *choice)
        warning = _STALE if self._stale else ""
        return table | {"skipped": list(self._board.skipped), "warning": warning}

    def _csv(self, request: Request) -> Response:
        table = views.as_csv(self._ranking(request))
        return Response(table, headers={"Content-Disposition": "attachment"}, media_type="text/csv")

    def _about(self, request: Request) -> Json:
        benchmark = self._benchmark(request)
        about = self._board.about(benchmark.name)
        return {"title": benchmark.title, "about": about, "papers": views.papers(benchmark)}

    async def _compare(self, request: Request) -> Json:
        first, second = (request.query_params.get(side, "") for side in ("first", "second"))
        return await to_thread.run_sync(self._board.compare, first, second, limiter=self._comparing)

    async def _submit(self, request: Request) -> Json:
        return views.row(await self._uploads.take(request))

    def _tasks(self, request: Request) -> Json:
        playground = self._playgrounds.of(self._benchmark(request).name)
        tasks = {task: len(rounds) for task, rounds in playground.rounds.items()}
        return {"tasks": tasks, "left_out": playground.left_out, "source": playground.description}

    def _round(self, request: Request) -> Json:
        playground = self._playgrounds.of(self._benchmark(request).name)
        questions = playground.questions(*_task_and_round(request))
        return {"questions": [*map(views.question, questions)]}

    async def _mark(self, request: Request) -> Json:
        try:
            body = await request.json()
        except (ValueError, RecursionError):
            raise InputError("the replies are not JSON.") from None
        replies = validate(_Replies, body, "the replies").replies
        playground = await run_in_threadpool(self._playgrounds.of, self._benchmark(request).name)
        scored = await run_in_threadpool(playground.mark, *_task_and_round(request), replies)
        return views.scored_round(scored)


def _task_and_round(request: Request) -> tuple[str, int]:
    number = request.query_params.get("number", "")[:9]
    return request.query_params.get("task", ""), int(number) if number.isdecimal() else -1


class _AsciiResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        # As ASCII, since a name may hold half of a surrogate pair.
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def _endpoint(
    view: Callable[[Request], Awaitable[Json | Response]],
) -> Callable[[Request], Awaitable[Response]]:
    """Wrap a view, so that its result or error becomes a JSON response."""

    async def answer(request: Request) -> Response:
        response: Response
        try:
            result = await view(request)
            response = result if isinstance(result, Response) else _AsciiResponse(result)
        except NotReadyError:
            response = _AsciiResponse({"wait": True}, 202)
        except InputError as error:
            response = _AsciiResponse({"error": str(error)}, 400)
        except ClientDisconnect:
            response = _AsciiResponse({"error": "The upload was cut short."}, 400)
        except Exception:
            print_status(traceback.format_exc())
            response = _AsciiResponse({"error": _INTERNAL_ERROR}, 500)
        response.headers.update(_HEADERS)
        return response

    return answer


class _UploadHandler:
    """The handler of uploads, which enforces sign-in and size limits."""

    def __init__(self, board: Board, access: Access) -> None:
        self._board, self._access = board, access
        # Uploads wait here, and not in the threads that draw everyone's tables.
        self._scoring = CapacityLimiter(_SCORED_AT_ONCE)
        self._bytes_in_progress: Counter[str | None] = Counter()

    def terms(self, request: Request) -> dict[str, Any]:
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

    async def take(self, request: Request) -> BoardEntry:
        """Submit the request's body. Its sender and size are checked before it is read."""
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

    def _user(self, request: Request) -> str | None:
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


class RequestFilter:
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
    if int(length) > _MAX_BODY_BYTES and scope["path"] != _SUBMIT_PATH:
        return 413, f"That is past the limit of {_MAX_BODY_BYTES >> 10} KiB."
    return None


def _is_cross_site(headers: Headers) -> bool:
    """Return whether a request is cross-site.

    The sign-in cookie goes with any site's requests, since a Space is shown in a frame.
    """
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
