"""What oracles and a listener score on `multi_open`, and how actors voice the same emotions.

An oracle knows every label, and tells items apart only by what it is given: the words, or the
manner and the speaker. So no model with that information can do better. The docs give the highest
score over seeds 0 to 4 and both languages. A voice also shows how long a line is, so the voice
oracle gets the best threshold on that length, fitted to the lines that it is scored on.

The listener (tests/support/multi_listener.py) shares no measure with the generator. It finds the
beep, and compares pitch, level, pace, pauses and noise on either side. In the inference tasks it is
given the words, and has learnt from another seed what each line and manner means. With
`--recogniser`, it takes the known line nearest to a transcript of what follows the beep.

`--actors labels.csv` takes a table of `file`, `speaker` and `emotion`, and gives each emotion's
median change from a neutral reading of the same sentence.
"""

import argparse
import asyncio
import csv
import sys
from collections import defaultdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from avdialog.benchmarks.multi.suite.questions import MANNERS
from avdialog.benchmarks.multi.suite.texts import LANGUAGES
from avdialog.benchmarks.multi.tasks import CHOICES
from avdialog.judging.speech import Transcriber
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.models.registry import open_voice
from avdialog.synth.pitch import track_pitch
from avdialog.synth.prosody import measure, trim_silence

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import multi_listener as listener

INFERENCE = CHOICES[2:]
SIZE = 100
Row = dict[str, Any]


def oracles(seeds: list[int]) -> None:
    """Print each oracle's best score over the seeds and both languages."""
    print(f"{'':20}", *(f"{given:>8}" for given in (*listener.GIVEN, "+ length")))
    for task in CHOICES:
        suites = [listener.planned_rows(task, SIZE, n, [lang]) for n in seeds for lang in LANGUAGES]
        best = [max(listener.best_possible(s, given) for s in suites) for given in listener.GIVEN]
        if task in INFERENCE:
            best.append(max(listener.best_by_length(task, lang) for lang in LANGUAGES))
        print(f"{task:20}", *(f"{score:8.1f}" for score in best))


async def heard_lines(rows: list[Row], spec: str) -> list[str]:
    """Return the known line that is nearest to what a recogniser hears after each beep."""
    transcriber, lines = Transcriber(spec), []
    try:
        recogniser = await transcriber.open()
        for row in rows:
            _, after = listener.readings(listener.samples(row["wav"]))
            sound = Sound(after.astype(np.float32)[None], listener.RATE)
            text = await recogniser.transcribe(sound, row["lang"])
            lines += get_close_matches(text, listener.SIDES, n=1, cutoff=0)
    finally:
        await transcriber.close()
    return lines


def listen(spec: str, seeds: list[int], size: int, recogniser: str | None) -> None:
    """Print how many items the listener gets from the rendered sound."""
    voice = open_voice(spec)
    for task in INFERENCE if recogniser else CHOICES:
        rows = [row for seed in seeds for row in listener.spoken_rows(task, size, seed, voice)]
        if task in INFERENCE:
            lines = [listener.sentences(row)[1] for row in rows]
            if recogniser:
                lines = asyncio.run(heard_lines(rows, recogniser))
            right = sum(
                listener.infer(row, line, listener.hear(row, line)) == row["answer"]
                for row, line in zip(rows, lines, strict=True)
            )
        else:
            right = sum(listener.hear(row) == row["voice"] for row in rows)
        print(f"{task:20} {right} of {len(rows)}", flush=True)


def actors(table: Path) -> None:
    """Print the median change from each actor's neutral reading of a sentence, beside ours."""
    readings: dict[str, dict[str, Any]] = defaultdict(dict)
    with table.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            clip = MediaFile(row["file"], (table.parent / row["file"]).read_bytes())
            wave = trim_silence(load_sound(clip))
            low, median, high = np.nanpercentile(track_pitch(wave), (10, 50, 90))
            readings[row["speaker"]][row["emotion"]] = median, high - low, measure(wave).seconds
    for emotion in ("sad", "happy", "angry"):
        plain, acted = (np.array([r[e] for r in readings.values()]).T for e in ("neutral", emotion))
        changes = acted[0] - plain[0], acted[1] / plain[1], plain[2] / acted[2]
        layout = "{:+.1f} semitones, range x{:.2f}, rate x{:.2f}"
        theirs = layout.format(*map(np.median, changes))
        print(f"{emotion:6} actors: {theirs}; ours: {layout.format(*MANNERS[emotion])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--voice", help="speak the items, and put them to the listener")
    parser.add_argument("--size", type=int, default=SIZE, help="the items a task that are spoken")
    parser.add_argument("--recogniser", help="take the inference tasks' words from the sound too")
    parser.add_argument("--actors", type=Path, help="a CSV table with file, speaker and emotion")
    options = parser.parse_args()
    if options.actors:
        actors(options.actors)
    elif options.voice:
        listen(options.voice, options.seeds, options.size, options.recogniser)
    else:
        oracles(options.seeds)
