"""Finding data that is named by a path or by a Hub id."""

import re
import shutil
import tarfile
import zipfile
from pathlib import Path

from avdialog.base.errors import InputError, first_line
from avdialog.base.paths import cache_dir
from avdialog.base.progress import say
from avdialog.base.writing import digest, new_folder
from avdialog.data.hub_access import reaching

_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")
_MEDIA_PATTERNS = [f"*.{ending}" for ending in ("wav", "mp3", "mp4", "webm", "jpg", "jpeg", "png")]
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


def locate(data: str, *, media: bool = True) -> Path:
    """Return the folder `data`, or download the Hub dataset `OWNER/NAME[@REVISION]`.

    With `media` false, loose media files are not downloaded.
    """
    path = Path(data).expanduser()
    if path.is_dir():
        return path
    if path.exists():
        raise InputError(
            f"{data} is a file.", "give the dataset's folder; unpack an archive first."
        )
    if not (parsed := hub_id(data)):
        raise InputError(f"{data}: no such folder.", "give a dataset's folder or its Hub id.")
    return _unpack_archives(_download(*parsed, media))


def split_id(text: str) -> tuple[str, str | None] | None:
    """Parse `OWNER/NAME[@REVISION]` into a repository and revision, or return None."""
    parsed = _HUB_ID.fullmatch(text)
    return (parsed[1], parsed[2]) if parsed else None


def hub_id(location: str) -> tuple[str, str | None] | None:
    """Parse `location` as a Hub id. Return None if it is a local path, or starts with one."""
    parsed = split_id(location)
    return None if not parsed or Path(parsed[0]).parent.is_dir() else parsed


def _download(repo: str, revision: str | None, media: bool) -> Path:
    from huggingface_hub import snapshot_download

    with reaching(repo):
        folder = snapshot_download(
            repo,
            repo_type="dataset",
            revision=revision,
            ignore_patterns=None if media else _MEDIA_PATTERNS,
        )
    return Path(folder)


def _unpack_archives(snapshot: Path) -> Path:
    """Return the snapshot or, if it holds only archives, the folder that they are unpacked to."""
    archives = sorted(path for path in snapshot.iterdir() if path.name.endswith(_ARCHIVES))
    if not archives or any(snapshot.rglob("data.json")) or any(snapshot.rglob("*.parquet")):
        return snapshot
    folder = cache_dir() / "unpacked" / digest(str(snapshot))
    if not folder.exists():
        with new_folder(folder) as draft:
            for archive in archives:
                say(f"Unpacking {archive.name}")
                try:
                    if archive.suffix == ".zip":
                        shutil.unpack_archive(archive, draft, "zip")
                    else:
                        with tarfile.open(archive) as tar:
                            tar.extractall(draft, filter="data")
                except (shutil.ReadError, zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
                    raise InputError(
                        f"{archive} cannot be unpacked ({first_line(error)}).",
                        "unpack it by hand and give that folder.",
                    ) from error
    return folder
