"""The runner against loopback: `runner.py [speed] [limited] [video] [scale] [unpaced]`."""

import json
import os
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from measuring import Measured, avdialog, measure
from server import Server, serving

from avdialog.base.concurrency import available_cores
from avdialog.media.sound import Sound

DELAY, CONCURRENCY = 0.2, 64
RIVALS = Path(__file__).with_name("rivals.py")
#: Everything is on: prices, a budget, stated rates that are never reached, and the cache.
MODEL = """
model = "openai:m"
requests_per_minute = 1e9
tokens_per_minute = 1e12
prices = { input = 1, output = 1 }
"""


def noise(seconds: float, seed: int) -> Sound:
    samples = np.random.default_rng(seed).uniform(-0.3, 0.3, (1, round(16_000 * seconds)))
    return Sound(samples.astype(np.float32), 16_000)


def distinct(mp4: bytes, number: int) -> bytes:
    """Add a box of its own, so that no cache takes two copies for the same clip."""
    return mp4 + b"\0\0\0\x0cfree" + number.to_bytes(4, "big")


def write_rows(root: Path, task: str, media: list[dict]) -> Path:
    folder = root / "levels" / "stage" / task
    folder.mkdir(parents=True)
    rows = [
        {
            "id": f"{n:05d}",
            "input": {"question": {"text": f"Is {n} heard?", "options": "options_yes_no"}, **each},
            "output": {"question_answer": "yes"},
        }
        for n, each in enumerate(media)
    ]
    (folder / "data.json").write_text(json.dumps(rows, indent=4))
    return folder


def audio_items(root: Path, count: int) -> Path:
    """Requests of 175 KB."""
    folder = write_rows(root, "ASQA", [{"audio_list": [f"./{n % 200}.wav"]} for n in range(count)])
    for n in range(200):
        (folder / f"{n}.wav").write_bytes(noise(4.09, n).wav())
    return folder


def run(root: Path, server: Server) -> Measured:
    (root / "m.toml").write_text(f'base_url = "{server.url}"{MODEL}')
    os.environ["AVDIALOG_CACHE"] = str(root / "cache")
    return avdialog(
        *("run", "avi", "--data", root / "levels", "--model", root / "m.toml", "--out", root / "r"),
        *("--concurrency", CONCURRENCY, "--cache", "--max-cost", 1e6),
    )


def forget(root: Path) -> None:
    for name in ("r", "cache"):
        shutil.rmtree(root / name)


def speed(root: Path, server: Server) -> None:
    folder, ceiling = audio_items(root, 6000), CONCURRENCY / DELAY
    rates = {}
    for name in ("bare", *(["inspect"] if find_spec("inspect_ai") else [])):
        server.reset(DELAY)
        measure(RIVALS, name, folder, server.url, CONCURRENCY)
        rates[name] = server.figures()["rate"]
    server.reset(DELAY)
    ours, figures = run(root, server), server.figures()
    for name, rate in {**rates, "avdialog": figures["rate"]}.items():
        print(f"{name:9}{rate:6.1f} items/s, {rate / ceiling:.1%} of the ceiling, ", end="")
        print(f"{rate / rates['bare']:.1%} of the bare loop")
    print(f"requests of {figures['bytes'] / 1000:.0f} KB; ", end="")
    print(f"the first was sent after {figures['first'] - ours.started:.2f} s")
    again = run(root, server)
    print(f"resuming took {again.seconds:.2f} s and sent {server.figures()['replies']} requests")


def limited(root: Path, server: Server) -> None:
    audio_items(root, 1000)
    server.reset(DELAY, admits=16)
    run(root, server)
    figures = server.figures()
    share = figures["rate"] / (16 / DELAY)
    print(f"admitting 16: {share:.1%} of what it allows, with {figures['refused']} refusals")


def video(root: Path, server: Server) -> None:
    from avdialog.media.mp4 import encode_video

    folder = write_rows(root, "AVQA", [{"video": f"./{n}.mp4"} for n in range(80)])
    texture = np.random.default_rng(0).integers(0, 255, (45, 80, 3), np.uint8)
    picture = texture.repeat(8, axis=0).repeat(8, axis=1)
    clip = encode_video((np.roll(picture, n, axis=1) for n in range(250)), 25, noise(10, 0))
    for n in range(80):
        (folder / f"{n}.mp4").write_bytes(distinct(clip, n))
    rounds = []
    # In turns, since a shared machine's speed drifts by more than the gap being measured.
    for _ in range(4):
        measure(RIVALS, "decoding", folder, root / "rate", available_cores() + 1)
        server.reset(DELAY)
        run(root, server)
        rounds.append((float((root / "rate").read_text()), server.figures()["rate"]))
        forget(root)
    alone, rate = np.mean(rounds, axis=0)
    print("rounds:", ", ".join(f"{ours / theirs:.0%}" for theirs, ours in rounds))
    print(f"video: {rate:.1f} items/s, {rate / alone:.1%} of decoding alone ({alone:.1f})")


def scale(root: Path, server: Server, delay: float = DELAY) -> None:
    results = []
    # The short run comes on both sides of the long one, against drift.
    for number, count in enumerate((6000, 60_000, 6000)):
        audio_items(root / str(number), count)
        server.reset(delay)
        results.append(result := run(root / str(number), server))
        print(f"{count:6} items: {result.seconds:5.1f} s, {result.megabytes:.0f} MB", flush=True)
    before, large, after = results
    time = 2 * large.seconds / (before.seconds + after.seconds)
    memory = 2 * large.megabytes / (before.megabytes + after.megabytes)
    print(f"time x{time:.2f}, memory x{memory:.2f}")


def unpaced(root: Path, server: Server) -> None:
    """`scale` with instant replies, so that only the runner's own work is compared."""
    scale(root, server, 0)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, limited, video, scale, unpaced)}
    with serving() as running:
        for chosen in sys.argv[1:] or parts:
            with tempfile.TemporaryDirectory() as scratch:
                parts[chosen](Path(scratch), running)
