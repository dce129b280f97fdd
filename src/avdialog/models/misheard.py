"""Detection of audio that version 0.1.0 decoded wrongly, so its cached replies are not used."""

from collections.abc import Sequence
from functools import partial

from avdialog.base.errors import MediaError
from avdialog.media.audio import load_sound
from avdialog.media.loudness import is_near_silence
from avdialog.media.memo import Memo
from avdialog.media.mixing import opposed_blocks
from avdialog.media.reading import opened
from avdialog.media.video import load_soundtrack
from avdialog.media.wav import rejoined
from avdialog.models.turn import Attachment, Message
from avdialog.models.whisper import WINDOW_SECONDS, split_at_pauses

# The share of a sound that may be out of phase. Ordinary stereo is so now and then.
_MAX_OUT_OF_PHASE = 0.1
_MEMO = Memo()


def was_misheard(messages: Sequence[Message], *, transcribed: bool) -> bool:
    """Return whether 0.1.0 truncated or cancelled out any audio, or ran ASR on near-silence."""
    return any(
        _MEMO.get((part.kind, transcribed), part.file, partial(_is_affected, part, transcribed))
        for message in messages
        for part in message.parts
        if isinstance(part, Attachment) and part.kind != "image" and part.sound
    )


def _is_affected(part: Attachment, transcribed: bool) -> bool:
    try:
        with opened(part.file) as stream:
            if rejoined(stream) is not stream:
                return True
        sound = (load_soundtrack if part.kind == "video" else load_sound)(part.file)
    except MediaError:
        return True  # Resending the request reports the error.
    if sound is None:
        return False
    if opposed_blocks(sound.samples, sound.rate).any(axis=1).mean() > _MAX_OUT_OF_PHASE:
        return True
    if sound.in_phase() is not sound:
        return True
    if not transcribed:
        return False
    windows = split_at_pauses(sound.mono().samples[0], WINDOW_SECONDS * sound.rate, sound.rate)
    return any(window.any() and is_near_silence(window, sound.rate) for window in windows)
