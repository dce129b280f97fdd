"""Write 40 pairs of tones: python -m tones.make_data FOLDER"""

import json
import random
import sys
import wave
from pathlib import Path

import numpy as np

folder, rng, rows = Path(sys.argv[1]), random.Random(0), []
folder.mkdir(exist_ok=True)
for number in range(40):
    task, step = ("wide", 1.5) if number % 2 else ("narrow", 1.03)
    low, higher = rng.uniform(300, 600), rng.choice([1, 2])
    clips = [f"{number}-{place}.wav" for place in (1, 2)]
    for place, name in enumerate(clips, 1):
        hertz = low * step if place == higher else low
        samples = 9000 * np.sin(2 * np.pi * hertz * np.arange(8000) / 16_000)
        with wave.open(str(folder / name), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes(samples.astype("<i2").tobytes())
    rows.append({"id": number, "task": task, "clips": clips, "higher": higher})
(folder / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
