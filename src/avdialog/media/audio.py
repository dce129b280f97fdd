"""Sound from audio and video files."""

import numpy as np

from avdialog.media.audio_track import decode_audio
from avdialog.media.container import Container
from avdialog.media.files import MediaFile
from avdialog.media.reading import Unreadable, opened
from avdialog.media.sound import Sound
from avdialog.media.wav import is_wav, parse_wav

__all__ = ["Sound", "is_copy", "load_sound", "plain_wav"]

# Writing a sound in 16 bits moves a sample by up to one step.
_PCM16_TOLERANCE = 1.5 / 32768
# Programs differ on whether an encoder's padding belongs to a sound. It is at most this long.
_PADDING_SAMPLES = 2048


def load_sound(file: MediaFile) -> Sound:
    """Decode all of a file's audio, keeping its sample rate and channels."""
    with opened(file) as stream:
        if is_wav(stream.read(12)):
            stream.seek(0)
            wav = parse_wav(stream.read())
            if not wav.is_compressed:
                return wav.decode()
        container = Container(file.name, stream)
        if container.audio is None:
            raise Unreadable("it has no audio stream. Give a file with sound.")
        return decode_audio(container)


def plain_wav(file: MediaFile) -> bytes | None:
    """Return the file's bytes if it is an intact, in-phase, 16-bit PCM WAV, or else None."""
    with opened(file) as stream:
        if not is_wav(stream.read(12)):
            return None
        stream.seek(0)
        data = stream.read()
        try:
            wav = parse_wav(data)
        except Unreadable:
            return None  # `load_sound` says what is wrong with it.
        if not wav.is_plain:
            return None
        return data if wav.channels == 1 or (sound := wav.decode()).in_phase() is sound else None


def is_copy(recording: Sound, original: Sound) -> bool:
    """Return whether `recording` equals `original`, or its mono mix, to 16-bit precision."""
    samples_a = recording.samples
    samples_b = (original.mono() if len(samples_a) == 1 else original).samples
    if (recording.rate, len(samples_a)) != (original.rate, len(samples_b)):
        return False
    if abs(samples_a.shape[1] - samples_b.shape[1]) > _PADDING_SAMPLES:
        return False
    shared = min(samples_a.shape[1], samples_b.shape[1])
    difference = samples_a[:, :shared].clip(-1, 1) - samples_b[:, :shared].clip(-1, 1)
    return all(
        np.abs(each).max(initial=0) <= _PCM16_TOLERANCE
        for each in (difference, samples_a[:, shared:])
    )
