"""Upload of a built dataset to the Hub, in an order that never exposes it before it is gated."""

import re
from pathlib import Path

from huggingface_hub import HfApi

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.base.readers import read_text
from avdialog.data.dataset import INDEX_FILE, DatasetIndex, Source, read_index
from avdialog.data.hub import commit_files, hub_errors

_UNKNOWN = {"", "unknown", "other", "none"}
#: Marks in commit titles. A public repository shows its history, so they record what it has held.
SECRET, _WITHHELD = "(never to be public)", "(answers withheld)"
CARD_FILE = "README.md"
#: Where a card's loop and its command name the data.
_OWN_NAME = re.compile(r'(?<=^DATA = ")[^"\n]+|(?<= --data )\S+(?= --model MODEL)', re.MULTILINE)


def check_redistributable(source: Source, where: object) -> None:
    """Refuse data that may not be redistributed, or whose licence is unknown."""
    if (source.licence or "").strip().lower() in _UNKNOWN:
        raise InputError(
            f"the licence of {where} is unknown, so it is not uploaded.",
            "if the data is yours to share, state its `licence` and that it is `redistributable`: "
            "in its script, its source.json or, for mined items, its manifest.",
        )
    if not source.redistributable:
        raise InputError(
            f"{where} may not be redistributed ({source.licence}), so it is not uploaded.",
            "keep it on this machine, and point others to its source.",
        )


def has_private_seed(index: DatasetIndex) -> bool:
    """Return whether the seed is too long to have been typed, as with `--seed private`."""
    return index.seed is not None and len(index.seed) > len(str(2**64))


def history_has_answers(api: HfApi, repo: str, *, withheld: bool = False) -> bool:
    """Return whether the repository's history holds private answers.

    When the upload is a `withheld` copy, any earlier answers count as private.
    """
    titles = [each.title for each in api.list_repo_commits(repo, repo_type="dataset")]
    answered = any(title.startswith("Upload ") and _WITHHELD not in title for title in titles)
    return any(SECRET in title for title in titles) or (withheld and answered)


def card_on_hub(folder: Path, repo: str) -> str:
    """Return a built dataset's card, with `repo` as the data of its examples."""
    return _OWN_NAME.sub(lambda _: repo, read_text(folder / CARD_FILE))


def push_dataset(
    folder: Path, repo: str, *, public: bool, secret: bool = False, card: str | None = None
) -> str:
    """Create the repository private, gate it, upload, and then open it if asked. Return its URL.

    A dataset that is `secret`, or has a private seed, is never made public. `card` replaces
    its own.
    """
    index = read_index(folder)
    secret = secret or has_private_seed(index)
    if secret and public:
        raise InputError(
            f"{folder} holds private answers or their seed, so it is not made public.",
            "leave out --public, and share the copy that `avdialog data withhold` makes.",
        )
    # Listed by name, so that no stray file in the folder is uploaded.
    names = [INDEX_FILE, *(file for task in index.tasks.values() for file in task.files.values())]
    files: dict[str, Path | bytes | None] = {name: folder / name for name in names}
    mark = SECRET if secret else _WITHHELD if index.withheld else ""
    api = HfApi()
    try:
        with hub_errors(repo, write=True):
            url = api.create_repo(repo, repo_type="dataset", private=True, exist_ok=True)
            state = api.dataset_info(url.repo_id)
            if not state.private and not public:
                raise public_repo_error(url.repo_id, secret=secret)
            if public and history_has_answers(api, url.repo_id, withheld=index.withheld):
                raise InputError(
                    f"{url.repo_id} has held answers, which its history would show to everyone.",
                    "choose another name, or delete that repository.",
                )
            if not state.gated:
                api.update_repo_settings(url.repo_id, repo_type="dataset", gated="auto")
            print_status(f"Uploading to {url.repo_id}")
            files[CARD_FILE] = (card or card_on_hub(folder, url.repo_id)).encode()
            for earlier in (file.rfilename for file in state.siblings or ()):
                if earlier.startswith("data/") and earlier.endswith(".parquet"):
                    files.setdefault(earlier, None)
            title = f"Upload {index.source.name} {mark}".strip()
            commit_files(api, url.repo_id, "dataset", files, title)
            if public and state.private:
                api.update_repo_settings(url.repo_id, repo_type="dataset", private=False)
    except InputError as error:
        if not public:
            raise
        raise InputError(f"{error.problem} The data was not made public.", error.fix) from error
    return str(url)


def public_repo_error(repo: str, *, secret: bool) -> InputError:
    """Return the error for a private upload to a public repository."""
    if secret:
        return InputError(
            f"{repo} exists and is public, and would give away private answers.",
            "make it private in its settings, or choose another name.",
        )
    return InputError(
        f"{repo} exists and is public.",
        "add --public to replace its files, or choose another name.",
    )
