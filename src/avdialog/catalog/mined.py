"""Opening a mining folder as a dataset. Reviewers' decisions apply even if not yet exported.

Mining is imported only for such a folder, which spares other data the time.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.data.dataset import INDEX_FILE, Dataset, ItemFiles
from avdialog.data.items import Item
from avdialog.runs.folder import Run
from avdialog.runs.manifest import Manifest

if TYPE_CHECKING:
    from avdialog.mining.clips import ClipStore


def follow_decisions(folder: Path) -> None:
    """If `folder` is a mining folder, apply its decisions, and raise if it then has no dataset."""
    if not _is_mining_folder(folder):
        return
    from avdialog.mining.export import apply_decisions

    try:
        changed = apply_decisions(folder)
    except InputError as error:
        raise InputError(
            f"the dataset in {folder} cannot be made to follow its review: {error.problem}",
            error.fix,
        ) from error
    if changed:
        print_status(
            f"Updated {folder}: {changed:,} of its items had been rejected, or had a new licence."
        )
    if not (folder / INDEX_FILE).is_file():
        raise InputError(
            f"{folder} is a mining folder with no exported items.",
            f"accept some with `avdialog review {folder}`, or repeat `avdialog mine` with "
            "--unreviewed to export them unchecked.",
        )


def with_live_media(folder: Path, dataset: Dataset) -> Dataset:
    """Give a mining folder's dataset media that survives exports and ends on rejection."""
    if not _is_mining_folder(folder):
        return dataset
    from avdialog.mining.clips import ClipStore, media_version, mined_id

    # A model is given items without their hidden part, which the version is read from.
    versions = {item.key: media_version(mined_id(item), item.hidden) for item in dataset.items}
    clips = ClipStore(folder)
    return replace(dataset, files=lambda item: clips.to_run(item, versions[item.key]))


def files_of_mined_run(manifest: Manifest, data: Location) -> Callable[[Item], ItemFiles] | None:
    """Return the media of a run on mined items, despite later exports. None for other data."""
    clips = _clip_store(manifest, data)
    return clips.of_run if clips else None


def private_keys(run: Run, data: Location | None) -> set[str]:
    """Return the keys of a run's items that have since been rejected for privacy."""
    clips = _clip_store(run.manifest, data or run.manifest.data.location)
    return {item.key for item in run.items if clips.is_private(item)} if clips else set()


def _clip_store(manifest: Manifest, data: Location) -> "ClipStore | None":
    folder = Path(data).expanduser()
    if not _is_mining_folder(folder):
        return None
    from avdialog.mining.clips import ClipStore
    from avdialog.mining.export import MINED_SOURCE_NAME

    return ClipStore(folder) if manifest.data.source.name == MINED_SOURCE_NAME else None


def _is_mining_folder(folder: Path) -> bool:
    if not (folder / "mining").is_dir():
        return False
    from avdialog.mining.folder import is_mining_folder

    return is_mining_folder(folder)
