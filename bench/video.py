"""Real footage against loopback: `video.py CLIPS [models] [partner] [sound]`.

CLIPS is a folder with Daily-Omni's videos. They are used as they are, at 640x360, and scaled up
to 720p and 1080p with grain, which gives the bit rates of footage at those sizes.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from measuring import Measured, avdialog, measure
from runner import distinct, write_rows
from server import Server, serving

DELAY, CONCURRENCY, ROUNDS = 0.05, 8, 2
RIVALS = Path(__file__).with_name("video_rivals.py")
#: By height: how many clips make a run of about 15 s.
COUNTS = {360: 96, 720: 40, 1080: 24}
TURNS, CUT = 16, 28.0


def footage(clips: Path, root: Path) -> dict[int, list[Path]]:
    real = sorted(clips.rglob("*.mp4"))[:2]
    if not real:
        sys.exit(f"{clips} holds no MP4 file.")
    sizes = {360: real}
    for height in (720, 1080):
        sizes[height] = [root / f"{height}-{n}.mp4" for n in range(len(real))]
        for clip, path in zip(real, sizes[height], strict=True):
            filters = f"scale=-2:{height},noise=alls=4:allf=t"
            options = ["-vf", filters, "-preset", "veryfast", "-crf", "22", "-c:a", "copy"]
            subprocess.run(["ffmpeg", "-v", "error", "-i", clip, *options, path], check=True)
    return sizes


def questions(root: Path, clips: Sequence[Path], count: int) -> Path:
    folder = write_rows(root, "AVQA", [{"video": f"./{n}.mp4"} for n in range(count)])
    for n in range(count):
        (folder / f"{n}.mp4").write_bytes(distinct(clips[n % len(clips)].read_bytes(), n))
    return folder


def run(root: Path, server: Server, *arguments: object, model: str = "a") -> Measured:
    shutil.rmtree(root / "run", ignore_errors=True)
    os.environ.update(AVDIALOG_CACHE=str(root / "cache"), OPENAI_BASE_URL=server.url)
    server.reset(DELAY)
    return avdialog("run", *arguments, "--model", f"openai:{model}", "--out", root / "run")


def forget(root: Path) -> None:
    shutil.rmtree(root / "cache", ignore_errors=True)


def seconds(runs: Sequence[Measured]) -> float:
    return sum(each.seconds for each in runs) / len(runs)


def models(root: Path, server: Server, clips: Sequence[Path], count: int) -> Iterator[str]:
    folder, data = questions(root, clips, count), ("avi", "--data", root / "levels")
    bare, first, second = [], [], []
    # In turns, since a shared machine's speed drifts.
    for _ in range(ROUNDS):
        forget(root)
        server.reset(DELAY)
        bare.append(measure(RIVALS, "JPEG", folder, server.url, CONCURRENCY))
        first.append(run(root, server, *data))
        second.append(run(root, server, *data, model="b"))
    png = measure(RIVALS, "PNG", folder, server.url, CONCURRENCY)
    yield (
        f"{count} clips: torchcodec and JPEG {seconds(bare):.1f} s; "
        f"avdialog x{seconds(first) / seconds(bare):.2f}; PNG x{png.seconds / seconds(bare):.1f}"
    )
    yield (
        f"a second model: {seconds(second) / seconds(first):.0%} of the first, "
        f"in {max(each.megabytes for each in second):.0f} MB"
    )


def partner(root: Path, server: Server, clips: Sequence[Path], count: int) -> Iterator[str]:
    count //= 2
    folder, length = questions(root, clips, count), CUT / TURNS
    history = [
        {"speaker": "AB"[n % 2], "start": n * length, "end": (n + 0.8) * length, "text": "Hello."}
        for n in range(TURNS)
    ]
    row = {"lang": "en", "history": history, "cut_s": CUT, "role": "A", "iq_tags": ["recognition"]}
    rows = ({**row, "id": str(n), "video": f"{n}.mp4"} for n in range(count))
    (folder / "items.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
    one, five = [], []
    for _ in range(ROUNDS):
        forget(root)
        one.append(run(root, server, "avi", "--data", root / "levels"))
        forget(root)
        five.append(run(root, server, "partner", "--data", folder, "--set", "cliff=1,2,4,8,16"))
        assert server.figures()["replies"] == 5 * count
    ratio = seconds(five) / seconds(one)
    yield f"{count} Partner items with five history lengths: x{ratio:.2f} of a question each"


def sound(root: Path, server: Server, clips: Sequence[Path], count: int) -> Iterator[str]:
    from avdialog.media.files import MediaFile
    from avdialog.media.mp4 import plain_mp4
    from avdialog.media.sound import SoundFormat
    from avdialog.media.video import probe

    file, mono, taken = MediaFile("clip", clips[0]), SoundFormat(True, 16_000).apply, []
    plain_mp4(file, sound=True, reshape=mono)  # for its imports
    for side in (None, probe(file).width - 2):
        started = time.process_time()
        plain_mp4(file, sound=True, reshape=mono, max_side=side)
        taken.append(time.process_time() - started)
    yield f"a file with mono sound: {taken[0]:.2f} s, x{taken[0] / taken[1]:.3f} of encoding it"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (models, partner, sound)}
    with serving() as running, tempfile.TemporaryDirectory() as shared:
        for height, some in footage(Path(sys.argv[1]), Path(shared)).items():
            for chosen in sys.argv[2:] or parts:
                with tempfile.TemporaryDirectory() as scratch:
                    for line in parts[chosen](Path(scratch), running, some, COUNTS[height]):
                        print(f"{height}p, {line}", flush=True)
