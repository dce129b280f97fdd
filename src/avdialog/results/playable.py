"""Where a page finds its media: in copies beside it, or by links to files that stay elsewhere."""

import re
import secrets
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from avdialog.base.paths import cache_dir
from avdialog.base.writing import cannot_write
from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaFile
from avdialog.media.images import image_payload

_MAX_SIDE = 1280
#: What browsers open as it is.
_SUFFIXES = {
    "image": (".jpg", ".jpeg", ".png", ".webp", ".gif"),
    "audio": (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a"),
    "video": (".mp4", ".webm", ".mkv", ".mov"),
}
_OURS = re.compile(r"[0-9a-f]{16}\.\w{3,4}")


class Store:
    """A folder of files that are named by their content, so that each is written once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names: set[str] = set()

    def address(self, kind: str, file: MediaFile) -> str:
        """Of a file that a browser opens. Raises `MediaError`."""
        suffix = PurePosixPath(file.name).suffix.lower()
        if kind == "image":
            mime, data = image_payload(file, _MAX_SIDE)
            suffix = f".{mime.partition('/')[2]}"
        elif kind == "audio" and (suffix == ".wav" or suffix not in _SUFFIXES[kind]):
            suffix, data = ".wav", plain_wav(file) or load_sound(file).wav()
        else:
            suffix, data = suffix if suffix in _SUFFIXES[kind] else ".mp4", file.read()
        return self.made(sha256(data).hexdigest()[:16] + suffix, lambda to: to.write_bytes(data))

    def made(self, name: str, write: Callable[[Path], object]) -> str:
        """The address of the file `name`, which `write` makes unless it is there."""
        path = self.folder / name
        if name not in self.names and not path.is_file():
            draft = path.with_stem(f".{path.stem}.{secrets.token_hex(4)}")
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                try:
                    write(draft)
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
            except OSError as error:
                raise cannot_write(path, error) from error
        self.names.add(name)
        return self._url(path)

    def _url(self, path: Path) -> str:
        return path.as_uri()


class Beside(Store):
    """Copies, which travel with the page."""

    def __init__(self, page: Path) -> None:
        super().__init__(page.with_name(f"{page.stem}_files"))

    def prune(self) -> None:
        """Remove what an earlier page of this name left, so that it is not shared by mistake."""
        for path in self.folder.iterdir() if self.folder.is_dir() else ():
            if _OURS.fullmatch(path.name) and path.name not in self.names:
                path.unlink(missing_ok=True)

    def _url(self, path: Path) -> str:
        return quote(f"{self.folder.name}/{path.name}")


class Linked(Store):
    """For media that may not be redistributed. What is no file yet goes to the user's cache."""

    def __init__(self) -> None:
        super().__init__((cache_dir() / "pages").resolve())

    def address(self, kind: str, file: MediaFile) -> str:
        file = file.resolved()
        if isinstance(file.source, Path) and file.source.suffix.lower() in _SUFFIXES[kind]:
            file.long().check()
            return file.source.absolute().as_uri()
        return super().address(kind, file)
