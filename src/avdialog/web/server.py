"""Serving a Gradio page, on localhost only unless it runs in a Space."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from avdialog.base.errors import InputError

if TYPE_CHECKING:
    from starlette.middleware import Middleware
    from starlette.routing import BaseRoute

_HOST = "127.0.0.1"


class RunningPage(NamedTuple):
    """A page that is being served."""

    url: str
    close: Callable[[], None]


def read_static(folder: Path, *files: str) -> str:
    """Return the text of some files in `folder`, concatenated."""
    return "".join((folder / file).read_text(encoding="utf-8") for file in files)


def serve(
    build: Callable[[], object],
    title: str,
    port: int | None = None,
    *,
    css: str = "",
    private: Sequence[Path] = (),
    routes: Sequence["BaseRoute"] = (),
    middleware: Sequence["Middleware"] = (),
    hosted: bool = False,
    max_file_size: int | None = None,
    footer_links: Sequence[str] = (),
) -> RunningPage:
    """Serve the components that `build` makes. Nothing under a `private` path is ever served.

    Every setting that could reach another machine is given, so no `GRADIO_` variable decides it.
    The exception is a `hosted` page, whose host gives the address in `GRADIO_SERVER_NAME`.
    """
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    # Gradio calls its own address as it starts, which must not go through a proxy.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct != "*":
        os.environ["no_proxy"] = f"{direct},{_HOST}" if direct else _HOST
    import gradio as gr
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    with gr.Blocks(title=title, analytics_enabled=False, fill_width=True) as page:
        build()
    # Otherwise a web site could reach the page, by pointing a name of its own at this machine.
    own_names = Middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"])
    try:
        _, url, _ = page.launch(
            server_name=None if hosted else _HOST,
            server_port=port,
            share=False,
            inline=False,
            quiet=True,
            prevent_thread_lock=True,
            ssr_mode=False,
            mcp_server=False,
            pwa=False,
            run_history=False,
            enable_monitoring=False,
            footer_links=list(footer_links),
            max_file_size=max_file_size,
            blocked_paths=[str(path.resolve()) for path in private],
            app_kwargs={
                "middleware": [*middleware] if hosted else [own_names, *middleware],
                "routes": list(routes),
            },
            theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            css=css,
        )
    except OSError as error:
        raise InputError(
            f"port {port} is in use or not allowed." if port else "no port is free.",
            "choose another with --port.",
        ) from error
    return RunningPage(url, lambda: page.close(verbose=False))


def serve_until_stopped(served: RunningPage) -> None:
    """Serve until Ctrl+C, a plain `kill` or the end of the terminal, then close the page."""
    for name in ("SIGTERM", "SIGHUP"):
        # Under `nohup`, SIGHUP stays ignored.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while not threading.Event().wait(1):
            pass
    served.close()
