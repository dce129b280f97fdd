"""The cache of a default suite's media: one ZIP file for each recipe, shared between processes.

ZIP, since it holds several files under one atomic write, with a checksum of each.
"""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from avdialog.base.errors import InputError, first_line
from avdialog.base.writers import write_bytes, write_error
from avdialog.benchmarks.builders.suite import MediaRecipe


@dataclass(frozen=True, eq=False)
class MediaArchive:
    """The place in the cache of one recipe's files."""

    task: str
    recipe: MediaRecipe
    path: Path

    def read(self, name: str) -> bytes | None:
        """Return a file's bytes, or None if they are absent or damaged."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(name)
        except Exception:  # zipfile meets bad bytes with nearly every exception type
            return None

    def make(self) -> None:
        """Render and store the files, unless they are whole once the lock is held.

        Any failure is an `InputError`, which stops a run. It is no fault of the item.
        """
        locks = self.path.parent / "locks"
        try:
            locks.mkdir(parents=True, exist_ok=True)
            with FileLock(locks / self.path.stem):
                if all(map(self.read, self.recipe.names)):
                    return
                for draft in self.path.parent.glob(f".{self.path.name}.*.tmp"):
                    draft.unlink()  # left by a process that was killed
                write_bytes(self.path, self._render())
        except OSError as error:
            raise write_error(self.path, error) from error

    def _render(self) -> bytes:
        try:
            files = self.recipe.files()
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{self.recipe.names[0]} could not be rendered ({first_line(error)}).",
                "see what `avdialog doctor` says, then repeat the command.",
            ) from error
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return buffer.getvalue()
