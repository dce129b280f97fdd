"""The leaderboard's layout, and serving it."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import gradio as gr
from starlette.middleware import Middleware

from avdialog.base.paths import Location
from avdialog.leaderboard import try_tab
from avdialog.leaderboard.board import Board
from avdialog.leaderboard.page import benchmark_tab, overview_tab, submit_tab
from avdialog.leaderboard.page.address import follow_links
from avdialog.leaderboard.page.api import add_endpoints
from avdialog.leaderboard.page.guard import RequestFilter
from avdialog.leaderboard.page.site import Site
from avdialog.leaderboard.page.uploads import Access, Uploads
from avdialog.leaderboard.playground import PlaygroundCache
from avdialog.leaderboard.submission_file import MAX_FILE_BYTES
from avdialog.web.server import RunningPage, read_static, serve

HEADING = """# avdialog leaderboard
Models that see, hear and talk. The board computes every score from the submitted replies."""

_TEMP_DIR = "GRADIO_TEMP_DIR"


def default_layout(site: Site) -> None:
    gr.Markdown(HEADING)
    with gr.Tabs() as tabs:
        overview_tab.add_tab(site)
        for benchmark in site.views.benchmarks():
            benchmark_tab.add_tab(site, benchmark)
        submit_tab.add_tab(site)
        try_tab.add_tab(site.playgrounds)
    follow_links(tabs)


def serve_board(
    board: Board,
    port: int | None = None,
    *,
    samples: Sequence[Location] = (),
    access: Access = "local",
    layout: Callable[[Site], None] = default_layout,
) -> RunningPage:
    """Serve the leaderboard. By default only this machine reaches it, and nobody signs in."""
    with ExitStack() as stack:
        folder = stack.enter_context(_own_temp_folder())
        (folder / "uploads").mkdir()
        uploads = Uploads(folder / "uploads", access)
        site = Site(board, uploads, PlaygroundCache(samples), folder)

        def build() -> None:
            add_endpoints(site)  # first, or the page's own handlers would take their names
            layout(site)

        served = serve(
            build,
            "avdialog leaderboard",
            port,
            css=read_static(Path(__file__).parent, "style.css"),
            private=[p for p in board.private_paths if not folder.is_relative_to(p.resolve())],
            middleware=[Middleware(RequestFilter, folder=folder, uploads=uploads)],
            hosted=access != "local",
            max_file_size=MAX_FILE_BYTES,
            footer_links=["api"],
        )
        stack.callback(served.close)
        # The first view works out the chance levels, which no visitor should wait for.
        threading.Thread(target=site.views.overview, daemon=True).start()
        return RunningPage(served.url, stack.pop_all().close)


@contextmanager
def _own_temp_folder() -> Iterator[Path]:
    """Give Gradio a folder of this page's alone, since it serves whatever is in there."""
    before = os.environ.get(_TEMP_DIR)
    with TemporaryDirectory(prefix="avdialog-board-", ignore_cleanup_errors=True) as name:
        os.environ[_TEMP_DIR] = str(folder := Path(name).resolve())
        try:
            yield folder
        finally:
            if before is None:
                os.environ.pop(_TEMP_DIR, None)
            else:
                os.environ[_TEMP_DIR] = before
