"""The leaderboard as a Space: its settings, who may submit, and its start."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.base.readers import read_json
from avdialog.base.validation import validate
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.hub_store import KEYS
from avdialog.leaderboard.page.app import default_layout, serve_board
from avdialog.leaderboard.page.site import Site
from avdialog.leaderboard.page.uploads import Access
from avdialog.web.server import serve_until_stopped

_SETTINGS = "board.json"
_OAUTH = ("OAUTH_CLIENT_ID", "OAUTH_CLIENT_SECRET", "OAUTH_SCOPES", "OPENID_PROVIDER_URL")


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


def access() -> Access:
    """Return who may submit. Sign-in is offered only in a Space, as Gradio mocks it elsewhere."""
    if not (os.environ.get("SPACE_ID") or os.environ.get("SYSTEM") == "spaces"):
        return "local"
    real = os.environ.get("SYSTEM") == "spaces" and all(map(os.environ.get, ("SPACE_ID", *_OAUTH)))
    return "sign-in" if real else "closed"


def launch_space(folder: Path = Path(), layout: Callable[[Site], None] = default_layout) -> None:
    """Serve the board that `folder` describes, until stopped. Off a Space, only on loopback."""
    try:
        settings = read_space_settings(folder)
        keys = [path.name for path in (folder / KEYS).glob("*")]
        board = open_board(settings.results, settings.data, keys or None)
        served = serve_board(board, None, samples=settings.samples, access=access(), layout=layout)
    except InputError as error:
        print_status(f"error: {error}")
        sys.exit(2)
    print(f"The leaderboard is at {served.url}", flush=True)
    serve_until_stopped(served)
