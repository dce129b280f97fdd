"""A scene as sound."""

import numpy as np

from avdialog.media.sound import Sound
from avdialog.models.speech import Voice
from avdialog.synth.fitting import fitted_speech
from avdialog.synth.scene import HIGH, LOW, MIDDLE, RATE, Call, Noise, Scene
from avdialog.synth.timbres import BAR_SECONDS, Wave, timbre

# Each takes about one bar to say, and names nothing that a question could ask about.
# They have no punctuation, which would leave pauses inside a long sound.
PHRASES = ("hello again", "good morning", "welcome back", "come this way", "see you later")

# A deep man, a high man and a woman: the speaker, and the ratio to that speaker's own pitch.
_SPEAKERS = {LOW: (0, 0.85), MIDDLE: (2, 1.4), HIGH: (1, 1.2)}
_LEVEL = 0.1  # RMS at gain 1, which leaves room for a drum's peaks
_PEAK = 0.98
_EVENT_FADE = 48  # samples, against clicks


def soundtrack(scene: Scene, voice: Voice, *, stereo: bool = False) -> Sound:
    """Mix a scene's sounds over its noise. Mono ignores positions, and takes half the bytes."""
    mix = np.zeros((2 if stereo else 1, round(scene.duration * RATE)))
    for call in scene.calls:
        start, end = (round(time * RATE) for time in call.span)
        if not 0 <= start < end <= mix.shape[1]:
            raise ValueError(f"{call} does not lie within the scene's {scene.duration} s")
        wave = _event_wave(call, end - start, voice)
        mix[:, start:end] += wave * _panning(call, end - start) if stereo else wave
    if scene.noise.gain:
        mix += _background_noise(scene.noise, mix.shape[1])
    mix *= _PEAK / np.abs(mix).max(initial=_PEAK)
    return Sound(mix.astype(np.float32), RATE)


def _event_wave(call: Call, count: int, voice: Voice) -> Wave:
    if call.kind == "person":
        wave = _speech(call, count, voice)
    else:
        wave = timbre(call.kind, call.pitch, count)
    from_edge = np.minimum(np.arange(count), np.arange(count)[::-1])
    return _set_level(wave * np.minimum(from_edge / _EVENT_FADE, 1), call.gain)


def _speech(call: Call, count: int, voice: Voice) -> Wave:
    bars = max(round(count / RATE / BAR_SECONDS), 1)
    words = call.words or " ".join(PHRASES[(call.take + n) % len(PHRASES)] for n in range(bars))
    speaker, pitch = _SPEAKERS[min(_SPEAKERS, key=lambda register: abs(register - call.pitch))]
    return fitted_speech(voice, words, count, speaker=speaker, pitch=pitch)


def _panning(call: Call, count: int) -> Wave:
    """Return left and right gains that sum to a constant, so that a mono mix shows no position."""
    pan = np.linspace(call.pan, call.pan if call.pan_to is None else call.pan_to, count)
    return np.stack([1 - pan, 1 + pan]) * 0.7


def _background_noise(noise: Noise, count: int) -> Wave:
    white = np.random.default_rng(noise.variant).standard_normal(count + 15)
    return _set_level(np.convolve(white, 0.75 ** np.arange(16.0), "valid"), noise.gain)


def _set_level(wave: Wave, gain: float) -> Wave:
    return wave * (gain * _LEVEL / max(float(np.sqrt(np.mean(wave**2))), 1e-9))
