import numpy as np

import avdialog


class Tuner(avdialog.TurnModel):
    """Picks the clip whose strongest frequency is highest."""

    takes = ("audio",)

    def __call__(self, messages):
        clips = [part for part in messages[-1]["content"] if part["type"] == "audio"]
        return "ABCD"[np.argmax([hertz(clip["audio"][0], clip["sampling_rate"]) for clip in clips])]


def hertz(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
