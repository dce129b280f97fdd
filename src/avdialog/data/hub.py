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

_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")
_MEDIA = [f"*.{ending}" for ending in ("wav", "mp3", "mp4", "webm", "jpg", "jpeg", "png")]
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


def locate(data: str, *, media: bool = True) -> Path:
    """The folder at `data`, or the downloaded Hub dataset `OWNER/NAME[@REVISION]`.

    With `media` false, loose media files are not downloaded.
    """
    path = Path(data).expanduser()
    if path.is_dir():
        return path
    if path.exists():
        raise InputError(
            f"{data} is a file.", "give the dataset's folder; unpack an archive first."
        )
    named = _HUB_ID.fullmatch(data)
    if not named or Path(path.parts[0]).is_dir():
        raise InputError(f"{data}: no such folder.", "give a dataset's folder or its Hub id.")
    return _unpacked(_download(named[1], named[2], media))


def _download(repo: str, revision: str | None, media: bool) -> Path:
    from huggingface_hub import constants, snapshot_download

    try:
        folder = snapshot_download(
            repo, repo_type="dataset", revision=revision, ignore_patterns=None if media else _MEDIA
        )
    except Exception as error:  # the client raises its own, its HTTP library's and OS errors
        raise _explain(repo, f"{constants.ENDPOINT}/datasets/{repo}", error) from error
    return Path(folder)


def _explain(repo: str, page: str, error: BaseException) -> InputError:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    # The client wraps a refusal in "not in the local cache", so look through the causes.
    causes = [error]
    while causes[-1].__cause__ is not None:
        causes.append(causes[-1].__cause__)
    statuses = {getattr(getattr(c, "response", None), "status_code", None) for c in causes}
    access = (
        f"open {page}, accept its terms and wait for approval; then run `hf auth login` or set "
        "HF_TOKEN, with a token that may read gated repositories, and repeat the command."
    )
    if any(isinstance(cause, GatedRepoError) for cause in causes):
        return InputError(f"the Hub dataset {repo} is gated, and access was refused.", access)
    if any(isinstance(cause, RepositoryNotFoundError) for cause in causes):
        return InputError(
            f"{repo} is neither a folder here nor a Hub dataset that you can see.",
            f"check the name. If it is private or gated, {access}",
        )
    if statuses & {401, 403}:
        return InputError(f"the Hub refused access to {repo}, which may be gated.", access)
    return InputError(
        f"{repo} is not a folder here, and could not be downloaded ({first_line(causes[-1])}).",
        "check the name and the network, then repeat the command; finished files are kept.",
    )


def _unpacked(snapshot: Path) -> Path:
    """The snapshot itself or, if it holds only archives, their contents."""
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
