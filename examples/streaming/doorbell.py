"""A streaming benchmark: speak when the bell rings, and only then.

`python doorbell.py FOLDER` writes its data.
"""

import json
import random
import sys
import wave
from pathlib import Path

import numpy as np

import avdialog

SECONDS, RATE = 10, 16_000


class Announce(avdialog.Task):
    def score(self, response):
        delays = [each.start - response.answer["rings_at"] for each in response.utterances]
        in_time = [delay for delay in delays if 0 <= delay <= self.settings.window]
        return {
            "score": bool(in_time) and len(in_time) == len(delays),
            "delay": in_time[0] if in_time else None,
        }


class Doorbell(avdialog.Benchmark):
    name = "doorbell"
    title = "Doorbell: tell the bell from the hum, as it happens"
    tasks = (
        Announce(
            "bell",
            description="Speak soon after the high tone, and not after the low one",
            protocol="stream",
            metrics=[avdialog.Metric("delay", unit="s", high=5, higher_is_better=False)],
        ),
    )

    class Settings(avdialog.Settings):
        window: float = avdialog.setting(2.0, decides="scores", gt=0, le=5)

    def question(self, row):
        return avdialog.Question(
            "Say 'Someone is at the door' when you hear a high bell. Ignore the low hum.",
            answer={"rings_at": row["rings_at"]},
            audio=row["audio"],
            duration=SECONDS,
        )


def write_data(folder):
    folder.mkdir(exist_ok=True)
    rng, rows = random.Random(0), []
    for number in range(12):
        rings_at, hums_at = rng.sample([1, 4.5, 8], 2)
        samples, time = np.zeros(SECONDS * RATE), np.arange(RATE // 2) / RATE
        for start, hertz in ((rings_at, 1800), (hums_at, 150)):
            samples[int(start * RATE) :][: len(time)] = 9000 * np.sin(2 * np.pi * hertz * time)
        with wave.open(str(folder / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes(samples.astype("<i2").tobytes())
        rows.append({"id": number, "task": "bell", "audio": f"{number}.wav", "rings_at": rings_at})
    (folder / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    write_data(Path(sys.argv[1]))
