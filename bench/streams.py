"""How true DIVE's clock is, through `avdialog run dive`.

    python bench/streams.py [onsets] [cues] [drift] [virtual] [--minutes 10] [--streams 32]

`onsets` and `drift` stream to the `realtime:` adapter's loopback server, a process of its own,
which answers a set time after each marker in the sound. An error is a measured onset less the
marker's time and that delay, so it holds the server's own lateness as well as ours.

In `cues`, each marker is an event that the answer to the last one cues. The server times it by the
wall clock, and so the same error shows how far from its due time it began.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from measuring import Measured, avdialog
from runner import distinct

from avdialog.media.mp4 import encode_video
from avdialog.media.sound import Sound
from avdialog.protocols.base import TAIL

AFTER, RATE, FPS = 0.5, 24_000, 5
CUE_BOUND_MS = 20
SCRIPTED = """
class Scripted:
    clock = "virtual"

    def start(self, instruction):
        return self

    def step(self, time, audio, frame):
        return "I hear it." if abs(audio).max() > 0.1 else None
"""


def write_data(folder: Path, count: int, seconds: int, cued: bool = False) -> list[list[float]]:
    """Instances with a video, and a marker about every 2 s. Returns each one's markers.

    If they are `cued`, they lie twice as far apart until the answers bring them forward.
    """
    folder.mkdir()
    ramp = np.add.outer(np.arange(360), np.arange(640))[..., None].repeat(3, axis=2)
    frames = (((ramp + 4 * n) % 256).astype(np.uint8) for n in range(seconds * FPS))
    video = encode_video(frames, FPS, None)
    os.environ["AVDIALOG_CACHE"] = str(folder.with_name("cache"))
    markers, rows, rng = [], [], random.Random(0)
    for number in range(count):
        starts = range(1, seconds - 1, 4 if cued else 2)
        firsts = [round(round(at + rng.random() / 2, 3) * RATE) for at in starts]
        samples = np.zeros((1, seconds * RATE), np.float32)
        for first in firsts:
            samples[0, first : first + RATE // 20] = 0.5 * np.cos(np.arange(RATE // 20) / 8)
        (folder / f"{number}.wav").write_bytes(Sound(samples, RATE).wav())
        (folder / f"{number}.mp4").write_bytes(distinct(video, number))
        markers.append(times := [first / RATE for first in firsts])
        slots = [{"start": t, "end": t + 1, "expect": "speak", "reference": "Hi"} for t in times]
        media = {"audio": f"{number}.wav", "video": f"{number}.mp4", "duration": seconds}
        names = {"id": f"{number:04}", "scenario": f"s{number}", "task": "CQI"}
        if cued:
            media["cued_events"] = [
                {"listen_from": before, "after": round(rng.uniform(1, 2), 3), "start": start}
                for before, start in pairwise(times)
            ]
        rows.append(json.dumps({**names, **media, "instruction": "Answer.", "slots": slots}))
    (folder / "items.jsonl").write_text("\n".join(rows))
    return markers


@contextmanager
def server() -> Iterator[str]:
    command = [sys.executable, "-m", "support.live", "openai", f"--after={AFTER}", "--seconds=0.5"]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1] / "tests")}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def run(folder: Path, model: object, *more: object) -> tuple[Measured, list[dict[str, Any]]]:
    """The command's cost, and the outputs in order."""
    places = "--data", folder / "data", "--out", folder / "run"
    measured = avdialog("run", "dive", "--model", model, *places, *more)
    texts = [path.read_text() for path in (folder / "run" / "replies").glob("*.jsonl")]
    lines = [json.loads(line) for text in texts for line in text.splitlines()]
    finals = {line["key"]: line["output"] for line in lines if line["step"] == "final"}
    return measured, [finals[key] for key in sorted(finals)]


def due_times(folder: Path, markers: list[list[float]], outputs: list[Any]) -> list[list[float]]:
    """When each cued marker was due, by the onset of the answer before it."""
    rows = map(json.loads, (folder / "items.jsonl").read_text().splitlines())
    return [
        [times[0]]
        + [
            said["start"] + event["after"]
            for said, event in zip(output["utterances"][:-1], row["cued_events"], strict=True)
        ]
        for times, output, row in zip(markers, outputs, rows, strict=True)
    ]


def errors(
    folder: Path, count: int, streams: int, seconds: int, cued: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The time of each marker, and the error of its answer's onset in milliseconds."""
    markers = write_data(folder / "data", count, seconds, cued)
    with server() as url:
        (folder / "m.toml").write_text(f'model = "realtime:m"\nbase_url = "{url}"')
        measured, outputs = run(folder, folder / "m.toml", "--concurrency", streams)
    if cued:
        markers = due_times(folder / "data", markers, outputs)
    found = [
        (marker, 1000 * (said["start"] - marker - AFTER))
        for times, output in zip(markers, outputs, strict=True)
        for marker, said in list(zip(times, output["utterances"], strict=True))[cued:]
    ]
    times, wrong = np.array(found).T
    median, p99, worst = np.percentile(np.abs(wrong), [50, 99, 100])
    print(f"  {count} instances of {seconds} s, {streams} at once, {len(wrong):,} onsets")
    print(f"  error: median {median:.1f} ms, p99 {p99:.1f} ms, max {worst:.1f} ms")
    for side in ("send", "receive"):
        p99, worst = (max(each["lag"][side][name] for each in outputs) for name in ("p99", "max"))
        print(
            f"  {side} lag of the worst instance: p99 {1e3 * p99:.1f} ms, max {1e3 * worst:.1f} ms"
        )
    reruns = sum(each["tries"] - 1 for each in outputs)
    print(f"  {reruns} reruns, {measured.seconds:.0f} s, {measured.megabytes:.0f} MB")
    return times, wrong


def onsets(folder: Path, options: argparse.Namespace) -> None:
    # Two rounds, so that the second is decoded while the first is streaming.
    errors(folder, 2 * options.streams, options.streams, 20)


def cues(folder: Path, options: argparse.Namespace) -> None:
    _, wrong = errors(folder, 2 * options.streams, options.streams, 40, cued=True)
    if np.percentile(np.abs(wrong), 99) > CUE_BOUND_MS:
        sys.exit(f"Cued events are over {CUE_BOUND_MS} ms out at the 99th percentile.")


def drift(folder: Path, options: argparse.Namespace) -> None:
    seconds = max(10, round(60 * options.minutes))
    times, wrong = errors(folder, 2, 2, seconds)
    first, last = (np.median(wrong[part]) for part in (times < seconds / 5, times > seconds * 0.7))
    slope = np.polyfit(times, wrong, 1)[0] * seconds
    print(
        f"  median error {first:.1f} ms early on and {last:.1f} ms late on; trend {slope:+.1f} ms"
    )


def virtual(folder: Path, options: argparse.Namespace) -> None:
    count, seconds = 60, 30
    markers = write_data(folder / "data", count, seconds)
    (folder / "scripted.py").write_text(SCRIPTED)
    measured, outputs = run(folder, f"python:{folder / 'scripted.py'}:Scripted")
    assert all(len(out["utterances"]) >= len(m) for m, out in zip(markers, outputs, strict=True))
    played = count * (seconds + TAIL)
    print(f"  {played:,.0f} s of sound and video in a command of {measured.seconds:.1f} s")
    print(f"  {played / measured.seconds:.0f} times real time, {measured.megabytes:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (onsets, cues, drift, virtual)}
    parser = argparse.ArgumentParser(description="Measure DIVE's clock.")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--minutes", type=float, default=10, help="the length of `drift`")
    parser.add_argument(
        "--streams", type=int, default=32, help="how many at once in `onsets`, `cues`"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    for name in arguments.parts or parts:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), arguments)
