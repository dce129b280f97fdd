"""Sound from audio and video files."""

from avdialog.media.audio_track import decode_audio
from avdialog.media.container import Container
from avdialog.media.files import MediaFile
from avdialog.media.likeness import same_sound
from avdialog.media.reading import Unreadable, opened
from avdialog.media.sound import Sound
from avdialog.media.wav import is_wav, parse_wav

__all__ = ["Sound", "load_sound", "plain_wav", "same_sound"]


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
    """The file's bytes if it is an intact 16-bit PCM WAV, or None if it has to be decoded."""
    with opened(file) as stream:
        if not is_wav(stream.read(12)):
            return None
        stream.seek(0)
        data = stream.read()
        try:
            return data if parse_wav(data).is_plain else None
        except Unreadable:
            return None  # `load_sound` says what is wrong with it.
