"""A leaderboard's files in a Hub dataset, pull requests on it, and the owner's seals."""

import filecmp
import hashlib
import hmac
import json
import random
import re
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from huggingface_hub import CommitOperationAdd, HfApi, get_token
from huggingface_hub.hf_api import RepoFile

from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from avdialog.base.writers import digest, write_text
from avdialog.data.hub import (
    commit_files,
    http_status,
    hub_errors,
    propose_files,
    repo_info,
    repo_url,
)
from avdialog.leaderboard.store import BoardStore, Origin, entry_path, is_judged, user_of
from avdialog.leaderboard.submission_file import MAX_FILE_BYTES, MAX_JSON_BYTES, quote, suffix_of

FORMAT = 2
#: In a Space, the folder with a file named after each key that it trusts.
KEYS = "keys"

#: The names that `publish` gives a board's two repositories.
RESULTS_REPO, SPACE_REPO = "avdialog-results", "avdialog-leaderboard"
SCORES = "scores.json"
BACKOFF_SECONDS = 0.1

_TRIES = 12
_MAX_SEAL_BYTES = 1024
#: Another commit came first, or is under way.
_CONFLICTS = (409, 412)
_RETRYABLE = (500, 502, 503, 504)


class HubStore(BoardStore):
    """A store in a Hub dataset.

    It trusts seals made with the token's own key or with `keys`, which default to the Space's.
    """

    repo: str

    def __init__(self, repo: str, keys: Collection[str] | None = None) -> None:
        self.repo, self._api, self._given_keys = repo, HfApi(), keys
        self._cache = cache_dir() / "boards" / digest(repo_url(repo)) / SCORES
        #: The commit that was listed last, and its files.
        self._listed: tuple[str, dict[str, RepoFile]] = "", {}
        self._listing_lock = threading.Lock()
        #: So that only other processes' commits can conflict with ours.
        self._commit_lock = threading.Lock()
        self._may_write = True

    @property
    def private(self) -> bool:
        with hub_errors(self.repo):
            return bool(self._api.dataset_info(self.repo, expand=["private"]).private)

    def listing(self) -> dict[str, str]:
        return {path: file.blob_id for path, file in self._list_head()[1].items()}

    def fetch(self, path: str) -> Path:
        revision, files = self._listed
        if path not in files:
            revision, files = self._list_head()
        if path not in files:
            raise InputError(f"{self.repo} has no {quote(path)}.", "reload the board.")
        limit = MAX_FILE_BYTES if path.endswith(".zip") else MAX_JSON_BYTES
        if files[path].size > limit:
            raise InputError(
                f"{quote(path)} is past the limit of {limit // 1024**2:,} MiB.",
                f"delete it from {self.repo}.",
            )
        try:
            with hub_errors(self.repo):
                download = self._api.hf_hub_download
                return Path(download(self.repo, path, repo_type="dataset", revision=revision))
        except InputError as error:
            raise error.at(quote(path)) from error

    def add(self, path: str, file: Path) -> None:
        if is_judged(path):
            content = file.read_bytes()
            files = {path: content, seal_path(path): seal_of(self.repo, path, content)}
            self._commit_with_retry(partial(self._commit, files, f"Add {path}"))
            return
        operation = CommitOperationAdd(path, file)
        with hub_errors(self.repo, write=True):
            # Speech may take minutes to go up, and must not keep other entries waiting.
            self._api.preupload_lfs_files(
                self.repo, [operation], repo_type="dataset", free_memory=False
            )
        self._commit_with_retry(partial(self._add, operation, file))

    def is_sealed(self, path: str) -> bool:
        file, seal = map(self._listed[1].get, (path, seal_path(path)))
        if not (file and seal) or seal.size > _MAX_SEAL_BYTES or file.size > MAX_JSON_BYTES:
            return False
        content, sealed = (self.fetch(each).read_bytes() for each in (path, seal.path))
        return _verify_seal(self.repo, path, content, sealed, self._keys())

    def seal_id(self, path: str) -> object:
        seal = self._listed[1].get(seal_path(path))
        return seal and [seal.blob_id, self._keys()]

    def seal(self, paths: Sequence[str]) -> None:
        files = {seal_path(p): seal_of(self.repo, p, self.fetch(p).read_bytes()) for p in paths}
        self._commit_with_retry(partial(self._commit, files, "Seal the verdicts"))

    def origin(self, path: str) -> Origin:
        with hub_errors(self.repo):
            (file,) = self._api.get_paths_info(
                self.repo, path, expand=True, repo_type="dataset", revision=self._listed[0]
            )
        title = file.last_commit.title if file.last_commit else ""
        # The Hub puts its number after the title of a pull request that it merges.
        if re.search(r"\(#\d+\)$", title):
            return "pull request"
        return "judge" if title == f"Add {path}" else None

    def after_sealing(self) -> str | None:
        if self._space_keys is None or own_key(self.repo) in self._space_keys:
            return None
        return "The Space does not know this token's seal: repeat `avdialog publish` with it."

    def recall(self) -> bytes | None:
        with suppress(OSError):  # it is there only if the latest scores did not reach the Hub
            return self._cache.read_bytes()
        if not get_token() or SCORES not in self._list_head()[1]:
            return None
        try:
            sealed = self.fetch(SCORES).read_bytes()
        except InputError:  # a missing cache costs only time
            return None
        scores = sealed[len(self._with_hmac(b"")) - 1 : -1]
        return scores if hmac.compare_digest(sealed, self._with_hmac(scores)) else None

    def remember(self, scores: bytes) -> None:
        if self._may_write and get_token():
            try:
                with hub_errors(self.repo, write=True), self._commit_lock:
                    self._commit({SCORES: self._with_hmac(scores)}, "Cache the scores")
            except InputError as error:
                self._may_write = http_status(error) not in (401, 403)
                if self._may_write:
                    write_text(self._cache, scores.decode())
                    raise
            else:
                self._cache.unlink(missing_ok=True)
                return
        write_text(self._cache, scores.decode())

    def _keys(self) -> list[str]:
        others = self._space_keys if self._given_keys is None else self._given_keys
        return sorted(filter(None, {own_key(self.repo), *(others or ())}))

    @cached_property
    def _space_keys(self) -> list[str] | None:
        """The keys that the Space published beside the dataset trusts, if that Space is visible."""
        namespace, _, name = self.repo.partition("/")
        with hub_errors(space := f"{namespace}/{SPACE_REPO}", "space"):
            state = name == RESULTS_REPO and repo_info(self._api, space, "space")
        if not state:
            return None
        paths = (file.rfilename.partition("/") for file in state.siblings or ())
        return [key for folder, _, key in paths if folder == KEYS]

    def _commit(self, files: Mapping[str, bytes], title: str) -> None:
        commit_files(self._api, self.repo, "dataset", files, title)

    def _commit_with_retry(self, write: Callable[[], object]) -> None:
        with hub_errors(self.repo, write=True):
            for attempt in range(1, _TRIES + 1):
                try:
                    with self._commit_lock:
                        write()
                    return
                except Exception as error:
                    if attempt == _TRIES or http_status(error) not in (*_CONFLICTS, *_RETRYABLE):
                        raise
                time.sleep(random.uniform(0, BACKOFF_SECONDS * min(2**attempt, 32)))

    def _list_head(self) -> tuple[str, dict[str, RepoFile]]:
        with self._listing_lock, hub_errors(self.repo):
            if (head := self._head()) != self._listed[0]:
                tree = self._api.list_repo_tree(
                    self.repo, repo_type="dataset", revision=head, recursive=True
                )
                files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
                self._listed = head, files
            return self._listed

    def _head(self) -> str:
        return str(self._api.dataset_info(self.repo, expand=["sha"]).sha)

    def _add(self, operation: CommitOperationAdd, file: Path) -> None:
        # Naming the parent commit makes the check and the write atomic.
        path, head = operation.path_in_repo, self._head()
        if self._api.get_paths_info(self.repo, path, repo_type="dataset", revision=head):
            # As when the answer to an earlier try was lost.
            if filecmp.cmp(self.fetch(path), file, shallow=False):
                return
            raise InputError(f"{quote(path)} exists, and is never replaced.", "submit again.")
        self._api.create_commit(
            self.repo,
            [operation],
            repo_type="dataset",
            commit_message=f"Add {path}",
            parent_commit=head,
        )

    def _with_hmac(self, scores: bytes) -> bytes:
        """Wrap cached scores with an HMAC, since a merged pull request can add any file."""
        seal = hmac.digest(_derive_key("scores", self.repo), scores, "sha256").hex().encode()
        return b'{"seal": "%b", "scores": %b}' % (seal, scores)


def open_pull_request(repo: str, file: Path, name: str, entry_id: str) -> str:
    """Propose a submission under the signed-in user's name. Repeating it gives the same URL."""
    api, suffix = HfApi(), suffix_of(file)
    try:
        with hub_errors(repo, write=True):
            user = api.whoami()["name"]
            paths = api.list_repo_files(repo, repo_type="dataset")
    except InputError as error:
        raise InputError(error.problem, f"{error.fix} For a new folder, write ./{repo}") from error
    with hub_errors(repo, write=True):
        for stored in paths:
            if user_of(stored) == user and stored.endswith(f"-{entry_id}{suffix}"):
                raise InputError(f"{repo} has this entry already: {stored}.", "look for its row.")
        # The title has no time in it, and of the name only what is plain.
        title = f"Add {entry_path(name, entry_id, '', None)}"
        files = {entry_path(name, entry_id, suffix, user): file}
        return propose_files(api, repo, "dataset", files, title, user)


def seal_path(path: str) -> str:
    return f"{path.removesuffix('.json')}.seal"


def own_key(repo: str) -> str | None:
    """Return the signed-in user's public key for a repository, or None without a token."""
    return _private_key(repo).public_key().public_bytes_raw().hex() if get_token() else None


def seal_of(repo: str, path: str, content: bytes) -> bytes:
    """Return the owner's digital signature on a verdict file, which no pull request can forge.

    An HMAC would not do: the Space has another token than the owner, and holds only public keys.
    """
    signature = _private_key(repo).sign(_message(repo, path, content)).hex()
    return json.dumps({"format": FORMAT, "key": own_key(repo), "signature": signature}).encode()


def _verify_seal(repo: str, path: str, content: bytes, seal: bytes, keys: Collection[str]) -> bool:
    """Return whether one of `keys` sealed this content for this repository and path."""
    try:
        record = json.loads(seal)
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(record["key"]))
        key.verify(bytes.fromhex(record["signature"]), _message(repo, path, content))
    except (InvalidSignature, LookupError, RecursionError, TypeError, ValueError):
        return False
    return record["key"] in keys


def _private_key(repo: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(_derive_key("verdicts", repo))


def _derive_key(purpose: str, repo: str) -> bytes:
    """Derive from the user's token a key for one purpose in one repository."""
    message = f"avdialog {purpose} {repo.lower()}".encode()
    return hmac.digest((get_token() or "").encode(), message, "sha256")


def _message(repo: str, path: str, content: bytes) -> bytes:
    return json.dumps([repo.lower(), path, hashlib.sha256(content).hexdigest()]).encode()
