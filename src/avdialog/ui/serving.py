"""Serving a Gradio page to this machine alone."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from avdialog.base.errors import InputError

_HOST = "127.0.0.1"


class Served(NamedTuple):
    url: str
    close: Callable[[], None]


def serve(
    build: Callable[[], object],
    title: str,
    port: int | None = None,
    *,
    css: str = "",
    private: Sequence[Path] = (),
) -> Served:
    """Serve the components that `build` makes. Nothing under a `private` path is ever served.

    Every setting that could reach another machine is given, so no `GRADIO_` variable decides it.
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
            server_name=_HOST,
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
            footer_links=[],
            blocked_paths=[str(path.resolve()) for path in private],
            app_kwargs={"middleware": [own_names]},
            theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            css=css,
        )
    except OSError as error:
        raise InputError(
            f"port {port} is in use or not allowed." if port else "no port is free.",
            "choose another with --port.",
        ) from error
    return Served(url, lambda: page.close(verbose=False))


def wait(served: Served) -> None:
    """Until Ctrl+C."""
    with suppress(KeyboardInterrupt):
        while not threading.Event().wait(1):
            pass
    served.close()
