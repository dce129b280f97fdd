"""The speech that a run keeps. Journal lines name it by its path in the run's folder."""

import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from avdialog.base.errors import MediaError
from avdialog.base.writing import cannot_write, digest
from avdialog.media.files import MediaFile
from avdialog.runs.jobs import Job

NAME = re.compile(r"audio/[A-Za-z0-9_-]+/[A-Za-z0-9_-]+\.wav")


def audio_name(job: Job, step: str, wav: bytes) -> str:
    """Return a WAV file's path in the run. It hashes the audio, so a retry overwrites nothing."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", f"{job.item.key} {job.variant}").strip("-")[:80]
    folder = f"{readable}-{digest([job.item.key, job.variant])[:8]}"
    return f"audio/{folder}/{step}-{zlib.crc32(wav):08x}.wav"


class RunAudio:
    """A run's WAV files, which journal records name by path. With no folder they stay in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._external: dict[str, MediaFile] = {}

    def save(self, job: Job, step: str, wav: bytes) -> str:
        """Write a WAV file and return its name. Call it before journalling that name."""
        return self._write(audio_name(job, step, wav), wav)

    def adopt(self, files: Mapping[str, MediaFile]) -> None:
        """Copy in WAV files that were made elsewhere. A run in memory reads them in place."""
        for name, file in files.items():
            if self._folder is None:
                self._external[name] = file
            elif not (self._folder / name).is_file():
                self._write(name, file.read())

    def file(self, name: str) -> MediaFile:
        """Return the audio file that a journal record names."""
        if name in self._external:
            return self._external[name]
        # A run from elsewhere must not be able to send the user's other files to a judge.
        if self._folder is None or not NAME.fullmatch(name):
            raise MediaError(f"{name}: not a file of this run. Restore the run from a copy.")
        return MediaFile(name, self._folder / name)

    def _write(self, name: str, wav: bytes) -> str:
        if self._folder is None:
            self._external[name] = MediaFile(name, wav)
            return name
        path = self._folder / name
        draft = path.with_suffix(".tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(wav)
            draft.replace(path)
        except OSError as error:
            raise cannot_write(path, error) from error
        return name
