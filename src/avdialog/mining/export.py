"""The dataset at the top of a mining folder, which follows the reviewers' decisions."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from avdialog.base.errors import InputError
from avdialog.base.writing import cannot_write, digest, write_json, write_text
from avdialog.benchmarks.partner.rows import source_video, to_item
from avdialog.benchmarks.partner.tasks import NEXT_TURN
from avdialog.data.dataset import Dataset, Source
from avdialog.data.index import INDEX, read_index
from avdialog.data.items import Item
from avdialog.mining.clips import (
    discard_media,
    id_of,
    keep_media,
    kept_media,
    media_in,
    open_export,
    version_of,
)
from avdialog.mining.folder import WORK, Mine
from avdialog.mining.review import Decision, Log, Rejections, edited, mark, standing
from avdialog.mining.terms import describe, public
from avdialog.version import __version__

Row = dict[str, Any]

# Without a config, `load_dataset` would open the working files as data.
_EMPTY_CARD = f"""---
configs:
- config_name: {NEXT_TURN}
  data_files:
  - split: test
    path: data/nothing-is-exported--run-avdialog-review.parquet
---

This mining folder has no exported items. Accept some with `avdialog review THIS_FOLDER`.
"""


class Exported(NamedTuple):
    """The size and location of an export."""

    items: int
    path: Path
    #: How many of the items no reviewer has checked.
    unreviewed: int = 0


def export(mine: Mine, *, unreviewed: bool | None) -> Exported:
    """Replace the dataset by the accepted items and, on request, the unreviewed ones.

    With `unreviewed` None, unreviewed items in the dataset stay, and no more are added.

    The Parquet file is named after its content, and the card and the index, each replaced in one
    step, point to it. So a kill leaves every reader a whole dataset, and `load_dataset`, whose
    cache goes by file names, never takes an old export for a new one.
    """
    folder = mine.folder
    with _export_lock(folder):
        # Decisions are read under the lock, so the last export to finish has the newest.
        logged, earlier = Log(folder).read(), open_export(folder)
        unchecked = _unreviewed_in(earlier) if unreviewed is None else unreviewed
        rows = _rows(mine, logged, unchecked)
        try:
            _replace(folder, rows, earlier, Rejections(logged))
        except InputError:
            # A video that has gone must not keep a rejected item in the dataset.
            _apply_corrections(folder, logged, open_export(folder))
            raise
    return Exported(len(rows), folder, sum(not row["reviewed"] for row in rows))


def apply_decisions(folder: Path) -> int:
    """Take rejected items out of the dataset, and correct licences. Return how many changed.

    Every reader calls this first, since `review` may have been killed before it could export. It
    adds no item, needs no source video, and writes nothing if the dataset has no such item.
    """
    if not (logged := Log(folder).read()):
        return 0
    if not _corrections(folder, logged, open_export(folder)):
        with suppress(OSError):  # A folder that cannot be written to may still be read.
            discard_media(folder, Rejections(logged))
        return 0
    with _export_lock(folder):
        return _apply_corrections(folder, Log(folder).read(), open_export(folder))


def lacks_decisions(mine: Mine) -> bool:
    """Return whether an accepted item is missing from the dataset, or differs there."""
    dataset = open_export(mine.folder)
    exported = {item.to_json() for item in dataset.items} if dataset else set()
    accepted = _rows(mine, Log(mine.folder).read(), False)
    return any(to_item(row).to_json() not in exported for row in accepted)


def hide_working_files(folder: Path) -> None:
    """Write a placeholder card, so that `load_dataset` does not read the journals as data."""
    if not (folder / "README.md").exists():
        write_text(folder / "README.md", _EMPTY_CARD)


@contextmanager
def _export_lock(folder: Path) -> Iterator[None]:
    from filelock import FileLock

    try:
        with FileLock(folder / WORK / ".export.lock"):
            yield
    except OSError as error:
        raise cannot_write(folder, error) from error


def _unreviewed_in(dataset: Dataset | None) -> set[str]:
    items = dataset.items if dataset else ()
    return {id_of(item) for item in items if not item.hidden["reviewed"]}


def _rows(mine: Mine, logged: Sequence[Decision], unreviewed: bool | set[str]) -> list[Row]:
    """Return rows for the accepted candidates, and for all, none or the given unreviewed ones."""
    candidates, rejections = mine.candidates(), Rejections(logged)
    marks = {candidate.row["id"]: mark(candidate) for candidate in candidates}
    decided, rows = standing(logged, marks), []
    for candidate in candidates:
        identifier = candidate.row["id"]
        if decision := decided.get(identifier):
            wanted = decision.verdict == "accepted"
        elif rejections.of_unreviewed(identifier, marks):
            wanted = False
        else:
            wanted = identifier in unreviewed if isinstance(unreviewed, set) else unreviewed
        if wanted:
            edits = decision.edits if decision else {}
            row = public(edited(candidate.row, edits))
            row["reviewed"] = decision is not None
            row["provenance"]["max_side"] = mine.manifest.pipeline.max_side
            if edits:
                row["provenance"]["edited"] = sorted(edits)
            files = {row["video"]: candidate.clip}
            files[row["reference"]["audio"]] = candidate.reference_audio
            rows.append({**row, "files": files})
    return rows


def _row_of(item: Item) -> Row:
    """Rebuild the row, without its media, that an exported item was made from."""
    row = {**item.inputs, **item.hidden, "id": id_of(item), "video": source_video(item)}
    row["reference"] = {"text": row["reference"], "audio": row.pop("reference_audio")}
    return {**row, "group_id": item.group.removeprefix(f"{NEXT_TURN}/")}


def _corrections(
    folder: Path, logged: Sequence[Decision], dataset: Dataset | None
) -> dict[str, Row | None]:
    """Map ids of exported items to None if rejected, or to a new row if the licence changed."""
    if dataset is None:
        return {}
    rejections, last = Rejections(logged), {each.id: each for each in logged}
    found: dict[str, Row | None] = {}
    stale = {}
    for item in dataset.items:
        identifier = id_of(item)
        if rejections.of(identifier):
            found[identifier] = None
        elif identifier in last:
            edits, hidden = last[identifier].edits, item.hidden
            undone = "licence" not in edits and "licence" in hidden["provenance"].get("edited", ())
            if undone or edits.get("licence", hidden["licence"]) != hidden["licence"]:
                stale[identifier] = item
    if not stale:
        return found
    # Only now are the journals read, which takes longer.
    for row in _rows(Mine.open(folder), logged, False):
        if row["id"] in stale:
            item = stale[row["id"]]
            row["provenance"]["max_side"] = item.hidden["provenance"]["max_side"]
            if to_item(row).hidden["licence"] != item.hidden["licence"]:
                found[row["id"]] = row
    return found


def _apply_corrections(folder: Path, logged: Sequence[Decision], dataset: Dataset | None) -> int:
    corrections = _corrections(folder, logged, dataset)
    if dataset and corrections:
        rows = (corrections.get(id_of(item), _row_of(item)) for item in dataset.items)
        _replace(folder, list(filter(None, rows)), dataset, Rejections(logged))
    return len(corrections)


def _replace(
    folder: Path, rows: Sequence[Row], earlier: Dataset | None, rejections: Rejections
) -> None:
    """Replace the dataset by `rows`, reusing stored media and keeping that of removed items."""
    stored = media_in(earlier)
    versions = {version_of(row["id"], row): row for row in rows}
    for version, row in versions.items():
        if files := stored.get(version) or kept_media(folder, version):
            (clip,), (sound,) = files["video"], files["reference_audio"]
            row["files"] = {row["video"]: clip, row["reference"]["audio"]: sound}
    for version in stored.keys() - versions.keys():
        if not rejections.is_private(version.rpartition(".")[0]):
            keep_media(folder, version, stored[version])
    current = _publish(folder, rows, earlier) if rows else None
    if not rows:
        write_text(folder / "README.md", _EMPTY_CARD)
        (folder / INDEX).unlink(missing_ok=True)
    for file in folder.glob(f"data/{NEXT_TURN}-*.parquet"):
        if file != current:
            file.unlink()
    discard_media(folder, rejections, versions)


def _publish(folder: Path, rows: Sequence[Row], earlier: Dataset | None) -> Path:
    source = describe(rows)
    items = [to_item(row).to_json() for row in rows]
    if earlier and earlier.source == source and [i.to_json() for i in earlier.items] == items:
        (name,) = read_index(folder).tasks[NEXT_TURN].files.values()
        # A kill may have come between the card and the index.
        with suppress(OSError, ValueError):
            if name in (folder / "README.md").read_text(encoding="utf-8"):
                return folder / name
    name = f"data/{NEXT_TURN}-{digest([items, source.model_dump(), __version__])}.parquet"
    _write(folder, rows, source, name)
    return folder / name


def _write(folder: Path, rows: Sequence[Row], source: Source, name: str) -> None:
    from avdialog.benchmarks.partner.builder import write_rows
    from avdialog.data.card import render_card

    draft = folder / WORK / ".export"
    shutil.rmtree(draft, ignore_errors=True)  # left by a process that was killed
    try:
        write_rows(rows, folder, source, draft, ends_at_cut=True)
        index = read_index(draft)
        (built,) = index.tasks[NEXT_TURN].files.values()
        index.tasks[NEXT_TURN].files = {NEXT_TURN: name}
        (folder / "data").mkdir(exist_ok=True)
        with (draft / built).open("r+b") as file:
            os.fsync(file.fileno())
        (draft / built).replace(folder / name)
        write_text(folder / "README.md", render_card(index))
        write_json(folder / INDEX, index.model_dump())
    finally:
        shutil.rmtree(draft, ignore_errors=True)
