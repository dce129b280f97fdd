"""Checks of whether a file needs torchcodec, and of whether torchcodec works here."""

import os
import sys
import threading
from functools import cache
from importlib.util import find_spec
from os.path import splitext
from pathlib import Path

from avdialog.base.cache import ResponseCache
from avdialog.base.errors import UnavailableError, first_line
from avdialog.base.imports import install_command, require_modules
from avdialog.base.writers import digest
from avdialog.media.hashes import files_state

#: The one search path in torchcodec's macOS wheel.
_HOMEBREW = "/opt/homebrew/opt/ffmpeg/lib"
# Two threads that import torch at once can each see it half initialised.
_IMPORTING = threading.Lock()


def needs_decoder(name: str, kind: str) -> bool:
    """Return whether a file of this name and kind ("image", "audio", "video") needs torchcodec.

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


def check_decoder_installed() -> None:
    """Like `check_decoder`, but with no import if these packages have decoded before.

    A run whose media is all prepared then never loads torch.
    """
    specs = [find_spec(name) for name in ("torch", "torchcodec")]
    state = all(specs) and files_state(Path(str(spec and spec.origin)) for spec in specs)
    paths = [os.environ.get(name) for name in ("LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")]
    known, key = ResponseCache("hashes"), digest(["decoder", state, paths])
    if not (state and known.get(key)):
        check_decoder()
        known.put(key, {"works": True})


@cache
def _load() -> None:
    require_modules("torch", "Decoding video and compressed audio", "torch", "torchcodec")
    try:
        import torchcodec
        from torchcodec.decoders import Demuxer  # noqa: F401  (new in 1.0)
    except Exception as error:  # A mismatch shows as an ImportError, OSError or RuntimeError.
        raise _load_error(first_line(error), f"{error} {error.__cause__}") from error
    if torchcodec.ffmpeg_major_version is None:
        # The import hides why FFmpeg did not load. Calling it raises the reason.
        try:
            torchcodec.decoders.get_container_metadata(b"\0")
        except RuntimeError as error:
            raise _load_error(first_line(error), str(error)) from error


def _load_error(summary: str, details: str) -> UnavailableError:
    wrong_torch = "undefined symbol" in details or "Symbol not found" in details
    if wrong_torch or "libav" not in details:
        return UnavailableError(
            f"the installed torchcodec and torch do not work together ({summary}).",
            f"run `{install_command('torch')}`, which installs a matching pair.",
        )
    return UnavailableError(
        "torchcodec cannot find FFmpeg's shared libraries (version 4 to 9).", _ffmpeg_fix()
    )


def _ffmpeg_fix() -> str:
    if sys.platform == "darwin":
        fix = f"run `brew install ffmpeg`. Only {_HOMEBREW} is searched, so for another FFmpeg"
        fix += ", such as `ffmpeg@8`, set DYLD_FALLBACK_LIBRARY_PATH to its lib folder."
    elif sys.platform == "win32":
        fix = "run `conda install -c conda-forge ffmpeg`."
    else:
        fix = "run `sudo apt install ffmpeg`. A static build has no libraries; for one outside"
        fix += " the system's folders, set LD_LIBRARY_PATH to its lib folder."
    return fix
