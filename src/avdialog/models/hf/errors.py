"""Conversion of transformers and Hub errors to ones that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager

from avdialog.base.errors import InputError, UnavailableError, first_line


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Convert errors from loading the model `name` to an `InputError` that says what to do."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise _load_error(name, error) from error


def _load_error(name: str, error: Exception) -> InputError:
    from huggingface_hub import errors, is_offline_mode

    # transformers wraps the Hub's errors in a plain OSError.
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__) is not None:
        chain.append(cause)

    def caused_by(kind: type[BaseException]) -> bool:
        return any(isinstance(link, kind) for link in chain)

    if caused_by(errors.GatedRepoError):
        return UnavailableError(
            f"{name} is gated.", "accept its terms on its Hub page, then run `hf auth login`."
        )
    if caused_by(errors.RevisionNotFoundError):
        return InputError(f"{name} has no such revision.", 'correct or remove "revision".')
    if caused_by(errors.RepositoryNotFoundError):
        return UnavailableError(
            f"{name} is neither a folder nor a model on the Hub.",
            "check the spelling; for a private model, run `hf auth login`.",
        )
    if caused_by(errors.RemoteEntryNotFoundError):
        return InputError(
            f"{name} lacks a file that a transformers model has ({first_line(error)}).",
            "name a repository that holds config.json and the weights.",
        )
    if caused_by(errors.LocalEntryNotFoundError) or caused_by(errors.HfHubHTTPError):
        if is_offline_mode():
            return UnavailableError(
                f"{name} is not in the cache, and HF_HUB_OFFLINE is set.",
                "unset it for one run, or name a folder that holds the model.",
            )
        return UnavailableError(
            f"{name} is not in the cache and cannot be downloaded ({first_line(chain[-1])}).",
            "check the name and the connection, or name a folder that holds the model.",
        )
    if "trust_remote_code" in str(error):
        return InputError(
            f"{name} needs code from its own repository, which avdialog does not run.",
            "load it in a `python:` model, or serve it and use `openai:`.",
        )
    if isinstance(error, ImportError):
        return UnavailableError(
            f"{name} needs another package ({first_line(error)}).", "install that package."
        )
    return InputError(
        f"{name} cannot be loaded ({first_line(error)}).",
        "check that the checkpoint is complete, fits in memory, and is one that this version "
        "of transformers supports.",
    )
