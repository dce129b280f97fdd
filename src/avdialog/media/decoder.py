"""Whether torchcodec is needed, and whether it works."""

import sys
import threading
from functools import cache
from os.path import splitext

from avdialog.base.errors import UnavailableError, first_line
from avdialog.base.extras import require

_REINSTALL = 'run `pip install --upgrade ".[torch]"` in your clone of avdialog.'
# Two threads that import torch at once can each see it half initialised.
_IMPORTING = threading.Lock()


def needs_decoder(name: str, kind: str) -> bool:
    """Whether a file of this name and kind ("image", "audio" or "video") needs torchcodec.

    >>> needs_decoder("a.WAV", "audio"), needs_decoder("a.mp3", "audio")
    (False, True)
    """
    suffix = splitext(name)[1].lower()  # noqa: PTH122 - a run asks this of every file
    if kind == "image":
        return suffix in (".heic", ".heif", ".hif")
    if kind == "audio":
        # Without a suffix nothing is known yet, and a run on WAV bytes must not be refused.
        return suffix not in (".wav", ".wave", "")
    return True


def check_decoder() -> None:
    """Raise `UnavailableError`, with the fix, unless torchcodec can decode here."""
    with _IMPORTING:
        _load()


@cache
def _load() -> None:
    require("torch", "Decoding video and compressed audio", "torch", "torchcodec")
    try:
        import torchcodec
        from torchcodec.decoders import Demuxer  # noqa: F401  (new in 1.0)
    except Exception as error:  # A mismatch shows as an ImportError, OSError or RuntimeError.
        raise _not_loading(first_line(error), f"{error} {error.__cause__}") from error
    if torchcodec.ffmpeg_major_version is None:
        # The import hides why FFmpeg did not load. Any use of it tells.
        try:
            torchcodec.decoders.get_container_metadata(b"\0")
        except RuntimeError as error:
            raise _not_loading(first_line(error), str(error)) from error


def _not_loading(summary: str, details: str) -> UnavailableError:
    wrong_torch = "undefined symbol" in details or "Symbol not found" in details
    if wrong_torch or "libav" not in details:
        return UnavailableError(
            f"the installed torchcodec and torch do not work together ({summary}).", _REINSTALL
        )
    command = {
        "darwin": "brew install ffmpeg",
        "win32": "conda install -c conda-forge ffmpeg",
    }.get(sys.platform, "sudo apt install ffmpeg")
    return UnavailableError(
        "torchcodec cannot find FFmpeg's shared libraries (version 4 to 9).", f"run `{command}`."
    )
