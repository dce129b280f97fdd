"""The leaderboard's Gradio page, served locally or as a Space."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from avdialog.base.errors import InputError
from avdialog.base.imports import require_modules
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.readers import read_json
from avdialog.base.validation import validate
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import listed_benchmarks
from avdialog.leaderboard.board import Board, open_board
from avdialog.leaderboard.hub_store import KEYS
from avdialog.leaderboard.playground import PlaygroundCache
from avdialog.web.server import RunningPage, read_static, serve, serve_until_stopped

if TYPE_CHECKING:  # the routes need the extra that `serve_board` checks for
    from avdialog.leaderboard.routes import Access

_SETTINGS = "board.json"
_OAUTH = ("OAUTH_CLIENT_ID", "OAUTH_CLIENT_SECRET", "OAUTH_SCOPES", "OPENID_PROVIDER_URL")
_STATIC = Path(__file__).with_name("static")


def serve_board(
    board: Board,
    port: int | None = None,
    *,
    samples: Sequence[Location] = (),
    access: "Access" = "local",
) -> RunningPage:
    """Serve the leaderboard. By default only this machine reaches it, and nobody signs in."""
    require_modules("leaderboard", "The leaderboard", "gradio")
    from starlette.middleware import Middleware

    from avdialog.leaderboard.routes import BoardRoutes, RequestFilter

    kinds = listed_benchmarks()
    benchmarks = {k.name: k for k in kinds if k.open_suite or board.has_data_of(k.name)}
    return serve(
        lambda: _tabs(board, benchmarks, access),
        "avdialog leaderboard",
        port,
        css=read_static(_STATIC, "board.css"),
        private=board.private_paths,
        routes=BoardRoutes(board, benchmarks, PlaygroundCache(samples), access).all(),
        middleware=[Middleware(RequestFilter)],
        hosted=access != "local",
    )


def _tabs(board: Board, benchmarks: dict[str, type[Benchmark]], access: "Access") -> None:
    import gradio as gr

    def pane(name: str, *scripts: str, about: object = None) -> None:
        script = read_static(_STATIC, "board.js", *scripts, f"{name}.js")
        gr.HTML(
            read_static(_STATIC, f"{name}.html"),
            js_on_load=script,
            apply_default_css=False,
            about=about,
        )

    gr.HTML(read_static(_STATIC, "board.html"), js_on_load=None, apply_default_css=False)
    fullest = max(benchmarks, key=lambda name: len(board.entries(name)))
    with gr.Tabs(selected=f"benchmark-{fullest}"):
        for name in benchmarks:
            with gr.Tab(name, id=f"benchmark-{name}"):
                pane("ranking", "plots.js", about=name)
        with gr.Tab("Submit", id="submit"):
            if access == "sign-in":
                gr.LoginButton(icon=None, size="md", elem_id="sign-in")
            pane("submit")
        with gr.Tab("Try it", id="try"):
            pane("try", "plots.js", about=list(benchmarks))


class SpaceSettings(BaseModel):
    """The content of a Space's `board.json`."""

    model_config = ConfigDict(extra="forbid")

    results: str = ""
    data: list[str] = []
    #: Public copies of the open suites, for the try-it tab.
    samples: list[str] = []


def read_space_settings(folder: Path) -> SpaceSettings:
    """Read `board.json`, overridden by the Space's variables. Relative paths start beside it."""
    path = folder / _SETTINGS
    stored = validate(SpaceSettings, read_json(path) if path.exists() else {}, str(path))
    results = os.environ.get("AVDIALOG_RESULTS", "").strip() or stored.results
    data = os.environ.get("AVDIALOG_DATA", "").replace("\n", ",").split(",")
    if not results:
        raise InputError(
            "no results dataset is named.",
            f'give "results" in {path}, or set the variable AVDIALOG_RESULTS.',
        )

    def resolve(name: str) -> str:
        return str(folder / name) if (folder / name).exists() or name.startswith(".") else name

    return SpaceSettings(
        results=resolve(results),
        data=[*map(resolve, [*filter(None, map(str.strip, data))] or stored.data)],
        samples=[*map(resolve, stored.samples)],
    )


def access() -> "Access":
    """Return who may submit. Sign-in is offered only in a Space, as Gradio mocks it elsewhere."""
    if not (os.environ.get("SPACE_ID") or os.environ.get("SYSTEM") == "spaces"):
        return "local"
    real = os.environ.get("SYSTEM") == "spaces" and all(map(os.environ.get, ("SPACE_ID", *_OAUTH)))
    return "sign-in" if real else "closed"


def launch_space(folder: Path = Path()) -> None:
    """Serve the board that `folder` describes, until stopped. Off a Space, only on loopback."""
    try:
        settings = read_space_settings(folder)
        keys = [path.name for path in (folder / KEYS).glob("*")]
        board = open_board(settings.results, settings.data, keys or None)
        served = serve_board(board, None, samples=settings.samples, access=access())
    except InputError as error:
        print_status(f"error: {error}")
        sys.exit(2)
    print(f"The leaderboard is at {served.url}", flush=True)
    serve_until_stopped(served)
