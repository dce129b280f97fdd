"""Speech made to last exactly as long as its script says, whatever the voice."""

import numpy as np

from avdialog.base.errors import InputError
from avdialog.models.speech import Voice
from avdialog.synth.scene import RATE
from avdialog.synth.timbres import Wave

_GRAIN = 480  # 30 ms: two periods of a deep voice
_SEARCH = 112  # half such a period either way, so that some offset is always in phase
_GENTLE_STRETCH = 1.3
_SILENCE = 0.02  # of the peak


def fitted_speech(
    voice: Voice, text: str, count: int, *, speaker: int = 0, pitch: float = 1.0
) -> Wave:
    """`text` as exactly `count` samples, with no silence before or after it."""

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
    return stretched(wave, count)


def stretched(wave: Wave, count: int) -> Wave:
    """`wave` in `count` samples at the same pitch, by waveform-similarity overlap-add."""
    hop = _GRAIN // 2
    window = np.hanning(_GRAIN + 1)[:-1]
    padded = np.pad(wave, (hop + _SEARCH, 2 * _GRAIN + _SEARCH))
    result = np.zeros(count + 2 * _GRAIN)
    source = _SEARCH
    for target in range(0, count + hop, hop):
        if target:
            earliest = min(target * len(wave) // count, len(wave))
            continuation = padded[source + hop : source + hop + _GRAIN]
            candidates = padded[earliest : earliest + 2 * _SEARCH + _GRAIN]
            source = earliest + int(np.correlate(candidates, continuation).argmax())
        result[target : target + _GRAIN] += window * padded[source : source + _GRAIN]
    return result[hop : hop + count]
