"""The reference recording whose voice a model speaks in, from a file or the Hub."""

import re
from pathlib import Path

from avdialog.base.errors import InputError, ItemError
from avdialog.data.hub import hub_errors
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile

_HUB_FILE = re.compile(r"hf://([^/]+/[^/]+)/(.+)")
#: It goes in one message of a session's setup, and takes up the model's context.
_MAX_SECONDS = 60
_FIX = "set ref_audio to a few seconds of speech, as a path or hf://OWNER/REPO/PATH."


def read_ref_audio(location: str) -> bytes:
    """Return the recording as a mono WAV file."""
    try:
        sound = load_sound(MediaFile(location, _local_path(location)))
    except ItemError as error:
        raise InputError(f"ref_audio cannot be read: {error}", _FIX) from None
    if not 0 < sound.duration <= _MAX_SECONDS:
        raise InputError(
            f"ref_audio lasts {sound.duration:.0f} s, of {_MAX_SECONDS} at most.", _FIX
        )
    return sound.mono().wav()


def _local_path(location: str) -> Path:
    if not (found := _HUB_FILE.fullmatch(location)):
        return Path(location).expanduser()
    from huggingface_hub import hf_hub_download

    with hub_errors(found[1], "model"):
        return Path(hf_hub_download(found[1], found[2]))
