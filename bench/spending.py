"""What a loopback server bills: `spending.py [limit] [sigterm] [outage]`."""

import asyncio
import contextlib
import io
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from aiohttp import web
from runner import noise, write_rows

import avdialog

CONCURRENCY, SEEDS, ITEMS = 64, range(20), 2000
#: A token costs 0.001 either way. The limit buys about 600 replies without `max_tokens`.
PRICES, LIMIT, INPUT_TOKENS = "prices = { input = 1000, output = 1000 }", 400, 200
SECONDS_A_TOKEN, OUTAGE_SECONDS = 1e-4, 120


class Biller:
    """Replies of log-normal length, with a median of 150 tokens, each as slow as it is long."""

    def __init__(self) -> None:
        self.seed, self.delay, self.active, self.peak = 0, 0.05, 0, 0
        self.bill: list[tuple[int, float]] = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.start()

    def start(self) -> None:
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._chat)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        self._wait(self._runner.setup())
        self._wait(web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=1024).start())

    def stop(self) -> None:
        self._wait(self._runner.cleanup())

    def _wait(self, work: object) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _chat(self, request: web.Request) -> web.Response:
        body = await request.json()
        if not (asked := re.search(r"Is (\d+) heard", str(body))):
            return web.Response(status=400)
        length = random.Random(f"{self.seed} {asked[1]}").lognormvariate(5, 1.5)
        tokens = min(int(length) + 1, body.get("max_tokens", 100_000))
        self.bill.append((int(asked[1]), (INPUT_TOKENS + tokens) / 1000))
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            await asyncio.sleep(self.delay + tokens * SECONDS_A_TOKEN)
        finally:
            self.active -= 1
        choice = {"message": {"content": "yes"}, "finish_reason": "stop"}
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": tokens}
        return web.json_response({"choices": [choice], "usage": usage})


def prepare(root: Path, server: Biller, more: str = "", items: int = ITEMS) -> list[str]:
    if not (root / "levels").exists():
        folder = write_rows(root, "ASQA", [{"audio_list": ["./a.wav"]}] * items)
        (folder / "a.wav").write_bytes(noise(1, 0).wav())
    url = f"http://127.0.0.1:{server.port}/v1"
    (root / "m.toml").write_text(f'model = "openai:m"\nbase_url = "{url}"\n{PRICES}\n{more}')
    places = "--data", root / "levels", "--model", root / "m.toml", "--out", root / "run"
    command = sys.executable, "-m", "avdialog", "run", "avi", *places, "--concurrency", CONCURRENCY
    return list(map(str, command))


def limit(root: Path, server: Biller) -> None:
    for name, more in (("max_tokens = 4096",) * 2, ("no max_tokens", "")):
        prepare(root, server, more)
        shares, within, server.peak = [], 0, 0
        for server.seed in SEEDS:
            server.bill.clear()
            options = {"data": root / "levels", "max_cost": LIMIT, "concurrency": CONCURRENCY}
            with contextlib.redirect_stderr(io.StringIO()):
                avdialog.run("avi", root / "m.toml", root / f"{name}{server.seed}", **options)
            costs = [cost for _, cost in server.bill]
            shares.append(sum(costs) / LIMIT)
            within += sum(costs) - max(costs) <= LIMIT
        print(
            f"{name}: {min(shares):.3f} to {max(shares):.3f} of the limit, with up to "
            f"{server.peak} in flight; over it in {sum(share > 1 for share in shares)} seeds, "
            f"and by more than one request in {len(SEEDS) - within}",
            flush=True,
        )


def started(command: list[str], server: Biller) -> subprocess.Popen[str]:
    """Start a run, and return once it is at its full concurrency."""
    server.delay = 1
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while len(server.bill) < 2 * CONCURRENCY and child.poll() is None:
        time.sleep(0.05)
    return child


def sigterm(root: Path, server: Biller) -> None:
    child = started(command := prepare(root, server, items=400), server)
    flying = server.active
    child.send_signal(signal.SIGTERM)
    child.communicate()
    subprocess.run(command, capture_output=True, check=True)
    twice = sum(count > 1 for count in Counter(item for item, _ in server.bill).values())
    print(f"SIGTERM with {flying} requests in flight: {twice} were paid for twice")


def outage(root: Path, server: Biller) -> None:
    child = started(prepare(root, server, items=400), server)
    server.stop()
    time.sleep(OUTAGE_SECONDS)
    server.start()
    said = [line for line in child.communicate()[1].splitlines() if "answer" in line]
    print(f"an outage of {OUTAGE_SECONDS} s: exit status {child.returncode}", *said, sep="\n  ")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (limit, sigterm, outage)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["AVDIALOG_CACHE"] = str(Path(scratch) / "cache")
            parts[chosen](Path(scratch), Biller())
