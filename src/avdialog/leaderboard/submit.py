"""Submitting a run to a leaderboard as one file."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from avdialog.base.errors import InputError, MediaError
from avdialog.base.paths import Location
from avdialog.data.hub import hub_id
from avdialog.leaderboard.packing import pack, write_submission
from avdialog.leaderboard.store import FolderStore, entry_path
from avdialog.leaderboard.submission_file import content_id, read_submission
from avdialog.reports.result import EvalResult


def submit(
    result: EvalResult, to: Location, *, name: str | None = None, audio: bool = False
) -> str:
    """Write to a folder, or open a pull request on a Hub dataset. Return the path or the URL."""
    run = result.run
    if not run.replies.has_results():
        raise InputError(f"{run.folder} has no reply yet.", "repeat `avdialog run` first.")
    submission = pack(result, name)
    with TemporaryDirectory() as scratch:
        file = Path(scratch) / ("submission.zip" if audio else "submission.json")
        try:
            write_submission(submission, file, run.audio if audio else None)
        except MediaError as error:
            raise InputError(str(error), "restore the file, or leave out --with-audio.") from error
        # Validate it now, so that the sender learns of anything that a board would refuse.
        read_submission(file, f"the submission of {run.folder}")
        content = content_id(file)
        if hub_id(os.fspath(to)):
            from avdialog.leaderboard.hub_store import open_pull_request

            return open_pull_request(os.fspath(to), file, submission.name, content)
        store = FolderStore(Path(to).expanduser())
        path = entry_path(submission.name, content, file.suffix, None)
        store.add(path, file)
        return str(store.fetch(path))
