"""Serving an aiohttp application on loopback, from a thread of its own."""

import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web


@contextmanager
def background_loop():
    """Gives a function that runs a coroutine on that loop and waits for its result."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield lambda work: asyncio.run_coroutine_threadsafe(work, loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def served(app, port=0, **options):
    """Gives the port."""
    runner = web.AppRunner(app, shutdown_timeout=0.01, access_log=None, **options)
    with background_loop() as wait:
        wait(runner.setup())
        wait(web.TCPSite(runner, "127.0.0.1", port).start())
        try:
            yield runner.addresses[0][1]
        finally:
            wait(runner.cleanup())
