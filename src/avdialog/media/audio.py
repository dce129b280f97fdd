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
_ROUNDING = 1.5 / 32768
# Programs differ on whether an encoder's padding belongs to a sound. It is at most this long.
_PADDING_SAMPLES = 2048


def load_sound(file: MediaFile) -> Sound:
    """All of a file's sound, at its own rate and with its own channels."""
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
    """The file's bytes if it is an intact 16-bit PCM WAV in phase, or None if it needs work."""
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
    """Whether `recording` is `original`, or its mix to mono, sample for sample to 16 bits."""
    ours = recording.samples
    theirs = (original.mono() if len(ours) == 1 else original).samples
    if (recording.rate, len(ours)) != (original.rate, len(theirs)):
        return False
    if abs(ours.shape[1] - theirs.shape[1]) > _PADDING_SAMPLES:
        return False
    shared = min(ours.shape[1], theirs.shape[1])
    apart = ours[:, :shared].clip(-1, 1) - theirs[:, :shared].clip(-1, 1)
    return all(np.abs(each).max(initial=0) <= _ROUNDING for each in (apart, ours[:, shared:]))
