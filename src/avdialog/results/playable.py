"""Where a page finds its media: in copies beside it, or by links to files that stay elsewhere."""

import re
import secrets
from collections.abc import Callable
from hashlib import file_digest, sha256
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from avdialog.base.paths import cache_dir
from avdialog.base.progress import say
from avdialog.base.writing import cannot_write, write_text
from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaFile
from avdialog.media.images import image_payload
from avdialog.results.overwriting import check_page_path, is_page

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
    """Copies, which travel with the page. Raises if `page` is a file that may not be replaced."""

    def __init__(self, page: Path) -> None:
        check_page_path(page)
        # `report.v1` and `report.v2` are two pages, and each has a folder of its own.
        name = page.stem if page.suffix == ".html" else page.name
        super().__init__(page.with_name(f"{name}_files"))
        self._page = page

    def write_page(self, text: str, *, lacks_media: bool) -> None:
        """Replace the page, and remove the copies that no page plays any more.

        They could be shared by mistake. If the new page `lacks_media`, they may be all that is left
        of its data, so they stay.
        """
        earlier = self._named_by(self._page)
        write_text(self._page, text)
        found = self.folder.iterdir() if self.folder.is_dir() else ()
        unused = {
            path.name
            for path in found
            if path.name not in self.names and (path.name in earlier or _is_copy(path))
        }
        # A page that was renamed or copied still plays from this folder.
        for other in self._page.parent.iterdir() if unused else ():
            if other != self._page:
                unused -= self._named_by(other)
        if unused and lacks_media:
            say(f"The earlier page's media is kept in {self.folder}, since this page lacks some.")
            return
        for name in unused:
            (self.folder / name).unlink(missing_ok=True)

    def _named_by(self, page: Path) -> set[str]:
        """The files of this folder that a page of ours links to."""
        if not (page.is_file() and is_page(page)):
            return set()
        address = f"{re.escape(quote(self.folder.name))}/({_OURS.pattern})"
        return set(re.findall(address, page.read_text(encoding="utf-8", errors="replace")))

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


def _is_copy(path: Path) -> bool:
    """Whether a file is named after its content, as `Store.address` names them."""
    if not (_OURS.fullmatch(path.name) and path.is_file()):
        return False
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest().startswith(path.stem)
