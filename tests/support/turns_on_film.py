"""Partner-Bench rows over small made videos, whose pictures and sound tell their own time."""

import numpy as np

from avdialog.media.mp4 import encode_video
from avdialog.media.sound import Sound

TURN_SECONDS, FPS, RATE = 0.5, 10, 16_000


def film(path, seconds, marked_from=None):
    """Grey and a low hum; from `marked_from` on, red and a high whistle."""
    marked_from = seconds if marked_from is None else marked_from
    frames = [
        np.full((32, 32, 3), (255, 0, 0) if n / FPS >= marked_from else 128, np.uint8)
        for n in range(round(seconds * FPS))
    ]
    times = np.arange(round(seconds * RATE)) / RATE
    wave = np.where(times < marked_from, 0.1 * np.sin(1000 * times), 0.8 * np.sin(20_000 * times))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode_video(frames, FPS, Sound(wave.astype(np.float32)[None], RATE)))


def turn_row(number, turns=4, **fields):
    history = [
        {"speaker": "AB"[(turns - 1 - n) % 2], "start": n * TURN_SECONDS, "text": f"Line {n}."}
        | {"end": (n + 0.8) * TURN_SECONDS}
        for n in range(turns)
    ]
    cut = turns * TURN_SECONDS
    usual = {"id": f"t{number}", "group_id": f"g{number}", "lang": "en", "video": "talk.mp4"}
    usual |= {"cut_s": cut, "history": history, "role": "B", "persona": f"Person {number}"}
    usual |= {"iq_tags": ["recognition"], "reference": {"text": "REAL TURN, red."}}
    usual |= {"evidence": [{"fact": "SECRET FACT", "time_s": cut - 0.2}]}
    return {**usual, "checks": {"accept": ["red"], "reject": ["blue"]}, **fields}
