"""Stages 1 to 3 of `mine` with whisper-tiny. Name the parts to run: speed, memory (default both).

speed: the AMI clips under a picture, with the models loaded.
memory: the peak of a 6-minute and of a 60-minute video, each in a process of its own.
"""

import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest.mock import patch

from measuring import avdialog

AMI = Path(__file__).resolve().parents[2] / "shared" / "cases" / "speech" / "ami"
WHISPER = "hf:openai/whisper-tiny"
LINES = (
    "Good morning, did you have a look at the garden today?",
    "Yes, I went out early and watered all of the roses.",
    "What do you think we should plant next to the fence?",
    "I would like some tomatoes, and maybe a few beans.",
    "That sounds good, but they need a lot of sun.",
    "Then we could move the old bench to the other side.",
    "Can you help me carry it this afternoon?",
    "Of course, just call me when you are ready.",
)
#: The long videos hold one talk in this many seconds, so about a quarter of them is speech.
PERIOD = 72


def film(sound: Path, path: Path, seconds: float) -> Path:
    """The sound, repeated as need be, under a moving picture."""
    path.parent.mkdir(exist_ok=True)
    picture = ["-f", "lavfi", "-i", "testsrc=s=160x120:r=5"]
    coding = ["-t", str(seconds), "-pix_fmt", "yuv420p", "-preset", "ultrafast"]
    command = ["ffmpeg", "-v", "error", *picture, "-stream_loop", "-1", "-i", sound, *coding, path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return path.parent


def talk(path: Path) -> float:
    """Write `PERIOD` seconds that start with two voices, and return the seconds of speech."""
    import numpy as np

    from avdialog.media.audio import load_sound
    from avdialog.media.files import MediaFile
    from avdialog.media.sound import Sound
    from avdialog.models.audio.vad import RATE, SileroVad

    lines = []
    for at, line in enumerate(LINES):
        voice = ("en-us+m3", "en-us+f3")[at % 2]
        subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path, line], check=True)
        lines.append(load_sound(MediaFile(path.name, path)).resampled(RATE).samples[0])
    samples = np.concatenate(lines)
    path.write_bytes(Sound(np.pad(samples, (0, PERIOD * RATE - len(samples)))[None], RATE).wav())
    return sum(end - start for start, end in SileroVad().spans([samples]))


def speed(folder: Path) -> None:
    if not AMI.is_dir():
        print("speed: skipped, since the AMI clips in ../shared/cases are absent")
        return
    from avdialog.mining import diarize, transcribe
    from avdialog.mining.run import mine

    clips = sorted(AMI.glob("*.wav"))
    videos = [film(clip, folder / clip.stem / "clip.mp4", 30) for clip in clips]
    options = {"until": "speakers", "settings": {"whisper": WHISPER}}
    total = 0.0
    with (
        patch.object(transcribe, "VideoTranscriber", cache(transcribe.VideoTranscriber)),
        patch.object(diarize, "Diariser", cache(diarize.Diariser)),
    ):
        mine(videos[0], folder / "loading", **options)
        for video in videos:
            wall, cpu = time.perf_counter(), time.process_time()
            funnel = mine(video, folder / f"{video.name}-mined", **options)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            if not funnel["complete"]:
                sys.exit(str(funnel))
            total += wall
            drops = [reason for stage in funnel["stages"] for reason in stage["dropped"]]
            print(
                f"{video.name}: {wall:4.1f} s, {cpu:4.1f} CPU s, x{30 / wall:.1f} real time, "
                f"{', '.join(drops) or 'kept'}",
                flush=True,
            )
    print(f"speed: x{30 * len(clips) / total:.1f} real time (target: 3 or more)")


def memory(folder: Path, lengths: tuple[int, int] = (6, 60)) -> None:
    from avdialog.mining.folder import MiningFolder

    share = talk(folder / "talk.wav") / PERIOD
    peaks = []
    for minutes in lengths:
        videos = film(folder / "talk.wav", folder / f"{minutes}" / "talk.mp4", 60 * minutes)
        out = folder / f"{minutes}-mined"
        result = avdialog(
            "mine", videos, "--out", out, "--until", "speakers", "--set", f"whisper={WHISPER}"
        )
        # A video that was dropped early would need little memory.
        if lost := [
            each
            for each in MiningFolder.open(out).pipeline_state().outcomes
            if each.state == "dropped"
        ]:
            sys.exit(f"the {minutes}-minute video did not pass: {lost[0]}")
        print(
            f"{minutes:2} minutes, {share * minutes:4.1f} of them speech: {result.seconds:5.1f} s, "
            f"{result.megabytes:.0f} MB",
            flush=True,
        )
        peaks.append(result.megabytes)
    print(f"memory: x{peaks[1] / peaks[0]:.2f} (target: 1.5 or less)")


if __name__ == "__main__":
    parts = {"speed": speed, "memory": memory}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
