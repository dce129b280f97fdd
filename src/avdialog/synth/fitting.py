"""Speech made to last exactly as long as its script says, whatever the voice."""

import numpy as np

from avdialog.base.errors import InputError
from avdialog.models.speech import Voice
from avdialog.models.speech.shifting import stretched
from avdialog.synth.scene import RATE
from avdialog.synth.timbres import Wave

_GENTLE_STRETCH = 1.3
_SILENCE = 0.02  # of the peak


def fitted_speech(
    voice: Voice, text: str, count: int, *, speaker: int = 0, pitch: float = 1.0
) -> Wave:
    """Speak `text` in exactly `count` samples, with no silence before or after it."""

    def say(rate: float) -> Wave:
        sound = voice.speak(text, speaker=speaker, pitch=pitch, rate=rate)
        wave: Wave = sound.mono().resampled(RATE).samples[0].astype(np.float64)
        loud = np.flatnonzero(np.abs(wave) > _SILENCE * np.abs(wave).max(initial=0))
        if not len(loud):
            raise InputError(f'the voice {voice.name} said "{text}" as silence.', "use another.")
        return wave[loud[0] : loud[-1] + 1]

    wave = say(1.0)
    excess = len(wave) / count
    # A voice changes its own pace more naturally than stretching does.
    if not 1 / _GENTLE_STRETCH < excess < _GENTLE_STRETCH:
        wave = say(min(max(round(excess, 1), 0.5), 2.5))
    return stretched(wave, count, RATE)
