"""A Hub dataset that is read lazily: a file, or a range of one, is downloaded when it is needed."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from avdialog.base.readers import read_json
from avdialog.base.writers import atomic_folder, digest, write_bytes, write_json, write_text
from avdialog.data.hub import http_status, hub_errors

_RECORD, _FILES = "repository.json", "files"
_PARTIAL_CONTENT = 206


@dataclass(frozen=True)
class RemoteDataset:
    """One commit of a Hub dataset. `root` lists its files as empty ones, so that globs work."""

    repo: str
    commit: str
    root: Path

    @classmethod
    def listed(cls, repo: str, revision: str | None) -> "RemoteDataset":
        """List a repository's files. If the Hub is out of reach, use the last listing of it."""
        from filelock import FileLock
        from huggingface_hub import dataset_info

        home = cache_dir() / "hub" / repo.replace("/", "--")
        latest = home / f"{digest(revision)}.ref"
        with hub_errors(repo):
            try:
                info = dataset_info(repo, revision=revision)
            except Exception as error:
                if http_status(error) or not latest.is_file():
                    raise
                return cls._stored(home / latest.read_text())
        folder = home / digest(info.sha)
        write_text(latest, folder.name)
        with FileLock(home / ".lock"):
            if not folder.exists():
                names = (file.rfilename for file in info.siblings or ())
                with atomic_folder(folder) as draft:
                    write_json(draft / _RECORD, {"repo": repo, "commit": info.sha})
                    for name in filter(_stays_inside, names):
                        (draft / _FILES / name).parent.mkdir(parents=True, exist_ok=True)
                        (draft / _FILES / name).touch()
        return cls._stored(folder)

    @classmethod
    def holding(cls, path: Path) -> "RemoteDataset | None":
        """Return the dataset whose listing `path` is in, or None for any other path."""
        home, path = (cache_dir() / "hub").resolve(), path.resolve()
        parts = path.relative_to(home).parts if path.is_relative_to(home) else ()
        return cls._stored(home.joinpath(*parts[:2])) if parts[2:3] == (_FILES,) else None

    @classmethod
    def _stored(cls, folder: Path) -> "RemoteDataset":
        record = read_json(folder / _RECORD)
        return cls(record["repo"], record["commit"], folder.resolve() / _FILES)

    def download(self, path: Path, *, quiet: bool = False) -> Path:
        """Return the real file for a listed one, from the Hugging Face cache."""
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import tqdm

        with hub_errors(self.repo):
            file = hf_hub_download(
                self.repo,
                self._name(path),
                repo_type="dataset",
                revision=self.commit,
                tqdm_class=partial(tqdm, disable=True) if quiet else None,  # type: ignore[arg-type]
            )
        return Path(file)

    def size(self, path: Path) -> int | None:
        """Return a file's size, or None if the server gives no ranges of it."""
        from huggingface_hub.utils import hf_raise_for_status, http_stream_backoff

        known = self._ranges(path) / "size"
        if not known.is_file():
            url, options = self._request(path, 0, 1)
            with hub_errors(self.repo), http_stream_backoff("GET", url, **options) as response:
                hf_raise_for_status(response)
                if response.status_code != _PARTIAL_CONTENT:
                    return None
                write_text(known, str(int(response.headers["Content-Range"].rpartition("/")[2])))
        return int(known.read_text())

    def read(self, path: Path, start: int, count: int, *, keep: bool) -> bytes:
        """Return a range of a file. With `keep` it is cached, so that it is downloaded once."""
        from huggingface_hub.utils import hf_raise_for_status, http_backoff

        kept = self._ranges(path) / f"{start}+{count}"
        with suppress(OSError):
            if len(data := kept.read_bytes()) == count:
                return data
        url, options = self._request(path, start, count)
        with hub_errors(self.repo):
            response = http_backoff("GET", url, **options)
            hf_raise_for_status(response)
        if len(data := bytes(response.content)) != count:
            raise InputError(
                f"{self.repo} sent {len(data):,} bytes of {self._name(path)}, not {count:,}.",
                "repeat the command.",
            )
        if keep:
            write_bytes(kept, data)
        return data

    def _name(self, path: Path) -> str:
        return Path(os.path.realpath(path)).relative_to(self.root).as_posix()

    def _ranges(self, path: Path) -> Path:
        return self.root.parent / "ranges" / digest(self._name(path))

    def _request(self, path: Path, start: int, count: int) -> tuple[str, dict[str, Any]]:
        from huggingface_hub import constants, hf_hub_url
        from huggingface_hub.utils import build_hf_headers

        url = hf_hub_url(self.repo, self._name(path), repo_type="dataset", revision=self.commit)
        wanted = {"Range": f"bytes={start}-{start + count - 1}", "Accept-Encoding": "identity"}
        headers = build_hf_headers() | wanted
        return url, {"headers": headers, "timeout": constants.HF_HUB_DOWNLOAD_TIMEOUT}


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    return not path.is_absolute() and ".." not in path.parts
