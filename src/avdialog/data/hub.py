"""Hugging Face Hub access: downloads, commits, pull requests and readable errors."""

import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from avdialog.base.errors import InputError, first_line
from avdialog.base.paths import cache_dir
from avdialog.base.progress import print_status
from avdialog.base.writers import atomic_folder, digest

if TYPE_CHECKING:
    from huggingface_hub import HfApi


RepoType = Literal["dataset", "model", "space"]

LOG_IN = "run `hf auth login` or set HF_TOKEN"

_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")
_MEDIA_PATTERNS = [f"*.{ending}" for ending in ("wav", "mp3", "mp4", "webm", "jpg", "jpeg", "png")]
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


def repo_url(repo: str, kind: RepoType = "dataset") -> str:
    """Return the URL of a repository's page on the Hub."""
    from huggingface_hub import constants

    return f"{constants.ENDPOINT}/{'' if kind == 'model' else f'{kind}s/'}{repo}"


@contextmanager
def hub_errors(repo: str, kind: RepoType = "dataset", *, write: bool = False) -> Iterator[None]:
    """Turn any failure of the Hub calls in the block into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the client raises its own, its HTTP library's and OS errors
        raise _to_input_error(repo, kind, error, write=write) from error


def _cause_chain(error: BaseException) -> list[BaseException]:
    """Return an error and its causes. The Hub client wraps HTTP errors in others."""
    found = [error]
    while found[-1].__cause__ is not None:
        found.append(found[-1].__cause__)
    return found


def http_status(error: BaseException) -> int | None:
    """Return the HTTP status of an error or of its causes, if any."""
    responses = (getattr(cause, "response", None) for cause in _cause_chain(error))
    return next((int(each.status_code) for each in responses if each is not None), None)


def server_message(error: BaseException) -> str:
    """Return the Hub's error message, or else that of the innermost cause."""
    messages = (getattr(cause, "server_message", None) for cause in _cause_chain(error))
    return str(next(filter(None, messages), first_line(_cause_chain(error)[-1])))


def _to_input_error(repo: str, kind: RepoType, error: BaseException, *, write: bool) -> InputError:
    """Translate an error of the Hub client into an `InputError` with a fix."""
    from huggingface_hub import errors, get_token

    def caused_by(*classes: type[BaseException]) -> bool:
        return any(isinstance(cause, classes) for cause in _cause_chain(error))

    status, noun = http_status(error), "Space" if kind == "space" else kind
    access = (
        f"open {repo_url(repo, kind)}, accept its terms and wait for approval; then {LOG_IN}, "
        "with a token that may read gated repositories, and repeat the command."
    )
    if caused_by(errors.HFValidationError):
        return InputError(f'"{repo}" cannot name a Hub repository.', "write it as OWNER/NAME.")
    if caused_by(errors.OfflineModeIsEnabled):
        return InputError(f"{repo} is on the Hub, and HF_HUB_OFFLINE is set.", "unset it.")
    if write and (status == 401 or caused_by(errors.LocalTokenNotFoundError)):
        why = "the Hub does not accept your token" if get_token() else "you are not signed in"
        return InputError(
            f"cannot write to {repo}: {why}.", f"{LOG_IN}, with a token that may write there."
        )
    if caused_by(errors.GatedRepoError):
        return InputError(f"the Hub {noun} {repo} is gated, and access was refused.", access)
    if caused_by(errors.RepositoryNotFoundError):
        return InputError(
            f"{repo} is neither a folder here nor a Hub {noun} that you can see.",
            f"check the name. If it is private or gated, {access}",
        )
    if caused_by(errors.RevisionNotFoundError):
        return InputError(f"{repo} has no such revision.", "check what follows the @.")
    if write and status == 403:
        return InputError(
            f"the Hub does not let you write to {repo}.",
            f"{LOG_IN}, with a token that may write there.",
        )
    if status == 401 and get_token():
        return InputError(
            f"the Hub does not accept your token for {repo}.", f"{LOG_IN}, with a valid token."
        )
    if status in (401, 403):
        return InputError(f"the Hub refused access to {repo}, which may be gated.", access)
    message = server_message(error)
    if status == 402:
        return InputError(
            f"the Hub asks for payment for {repo} ({message}).",
            "check your plan and storage in the Hub's billing settings, then repeat the command.",
        )
    if status == 429:
        return InputError(
            f"the Hub is limiting your requests for {repo} ({message}).",
            "wait, then repeat the command; finished work is kept.",
        )
    if write:
        return InputError(
            f"the upload to {repo} failed ({message}).",
            "check the network and that message, then repeat the command.",
        )
    return InputError(
        f"{repo} is not a folder here, and could not be downloaded ({message}).",
        "check the name and the network, then repeat the command; finished files are kept.",
    )


def repo_info(api: "HfApi", repo: str, kind: RepoType) -> Any:
    """Return a repository's metadata, or None if the token can see no such repository."""
    from huggingface_hub.errors import RepositoryNotFoundError

    try:
        return api.repo_info(repo, repo_type=kind)
    except RepositoryNotFoundError:
        return None


def commit_files(
    api: "HfApi",
    repo: str,
    kind: RepoType,
    files: Mapping[str, Path | bytes | None],
    title: str,
    **more: Any,
) -> str | None:
    """Commit `files`, unless nothing would change. Return the pull request's URL, if it is one.

    None deletes a file.
    """
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete

    operations = [
        CommitOperationDelete(path) if content is None else CommitOperationAdd(path, content)
        for path, content in files.items()
    ]
    result = api.create_commit(repo, operations, repo_type=kind, commit_message=title, **more)
    return str(result.pr_url) if result.pr_url else None


def propose_files(
    api: "HfApi",
    repo: str,
    kind: RepoType,
    files: Mapping[str, Path | bytes],
    title: str,
    user: str,
) -> str:
    """Return the URL of `user`'s open pull request with this title, opening one if needed.

    If the repository already has exactly these files, return the repository's URL.
    """
    open_pulls = api.get_repo_discussions(
        repo, repo_type=kind, author=user, discussion_type="pull_request", discussion_status="open"
    )
    if earlier := next((pull for pull in open_pulls if pull.title == title), None):
        return str(earlier.url)
    return commit_files(api, repo, kind, files, title, create_pr=True) or repo_url(repo, kind)


def locate_dataset(data: str, *, media: bool = True) -> Path:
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


def parse_hub_id(text: str) -> tuple[str, str | None] | None:
    """Parse `OWNER/NAME[@REVISION]` into a repository and revision, or return None."""
    parsed = _HUB_ID.fullmatch(text)
    return (parsed[1], parsed[2]) if parsed else None


def hub_id(location: str) -> tuple[str, str | None] | None:
    """Parse `location` as a Hub id. Return None if it is a local path, or starts with one."""
    parsed = parse_hub_id(location)
    return None if not parsed or Path(parsed[0]).parent.is_dir() else parsed


def _download(repo: str, revision: str | None, media: bool) -> Path:
    from huggingface_hub import snapshot_download

    with hub_errors(repo):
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
        with atomic_folder(folder) as draft:
            for archive in archives:
                print_status(f"Unpacking {archive.name}")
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
