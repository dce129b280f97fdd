"""Uploading a built dataset to the Hub, so that it is never open before it is gated."""

from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from avdialog.base.errors import InputError, first_line
from avdialog.base.progress import say
from avdialog.data.dataset import Source
from avdialog.data.index import INDEX, read_index

_UNKNOWN = {"", "unknown", "other", "none"}


def check_terms(source: Source, where: object) -> None:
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


def push_dataset(folder: Path, repo: str, *, public: bool) -> str:
    """Create the repository private, gate it, upload, and then open it if asked. Return its URL."""
    index = read_index(folder)
    files = [file for task in index.tasks.values() for file in task.files.values()]
    api = HfApi()
    try:
        url = api.create_repo(repo, repo_type="dataset", private=True, exist_ok=True)
        state = api.dataset_info(url.repo_id)
        if not state.private and not public:
            raise InputError(
                f"{url.repo_id} exists and is public.",
                "add --public to replace its data, or choose another name.",
            )
        if not state.gated:
            api.update_repo_settings(url.repo_id, repo_type="dataset", gated="auto")
        say(f"Uploading to {url.repo_id}")
        api.upload_folder(
            repo_id=url.repo_id,
            repo_type="dataset",
            folder_path=folder,
            # By name, so that nothing else that lies in the folder goes along.
            allow_patterns=[INDEX, "README.md", *files],
            delete_patterns="data/*.parquet",
            commit_message=f"Upload {index.source.name}",
        )
        if public and state.private:
            api.update_repo_settings(url.repo_id, repo_type="dataset", private=False)
    except InputError:
        raise
    except Exception as error:  # the client raises its own, its HTTP library's and OS errors
        raise _explain(repo, error) from error
    return str(url)


def _explain(repo: str, error: Exception) -> InputError:
    if isinstance(error, HFValidationError):
        return InputError(f'"{repo}" cannot name a Hub repository.', "write it as OWNER/NAME.")
    if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403):
        return InputError(
            f"the Hub does not let you write to {repo}.",
            "run `hf auth login` or set HF_TOKEN, with a token that may write there.",
        )
    return InputError(
        f"the upload to {repo} failed ({first_line(error)}). Nothing was made public.",
        "repeat the command.",
    )
