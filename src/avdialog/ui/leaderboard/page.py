"""The leaderboard's tabs, each a script in `static/` that fetches its data from the routes."""

from collections.abc import Sequence

from avdialog.api import Location
from avdialog.api.trying import Samples
from avdialog.base.extras import require
from avdialog.benchmarks.interface import Benchmark
from avdialog.benchmarks.registry import benchmark_class, benchmark_names
from avdialog.results.board.board import Board
from avdialog.ui.leaderboard.uploads import Access
from avdialog.ui.serving import Served, serve, static

TITLE = "avdialog leaderboard"


def serve_board(
    board: Board,
    port: int | None = None,
    *,
    samples: Sequence[Location] = (),
    access: Access = "local",
) -> Served:
    """Serve the leaderboard. By default only this machine reaches it, and nobody signs in."""
    require("leaderboard", "The leaderboard", "gradio")
    from starlette.middleware import Middleware

    from avdialog.ui.leaderboard.gate import Gate
    from avdialog.ui.leaderboard.routes import Routes

    benchmarks = {name: benchmark_class(name) for name in benchmark_names()}
    return serve(
        lambda: _tabs(board, benchmarks, access),
        TITLE,
        port,
        css=static("board.css"),
        private=board.private_paths,
        routes=Routes(board, benchmarks, Samples(samples), access).all(),
        middleware=[Middleware(Gate)],
        hosted=access != "local",
    )


def _tabs(board: Board, benchmarks: dict[str, type[Benchmark]], access: Access) -> None:
    import gradio as gr

    def pane(name: str, *scripts: str, about: object = None) -> None:
        script = static("board.js", *scripts, f"{name}.js")
        gr.HTML(static(f"{name}.html"), js_on_load=script, apply_default_css=False, about=about)

    gr.HTML(static("board.html"), js_on_load=None, apply_default_css=False)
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
