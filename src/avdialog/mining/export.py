"""The dataset at the top of a mining folder, which follows the reviewers' decisions."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from avdialog.base.errors import InputError
from avdialog.base.writing import cannot_write, digest, write_json, write_text
from avdialog.benchmarks.partner.tasks import NEXT_TURN, SCHEMA
from avdialog.data.dataset import Files, Source
from avdialog.data.index import INDEX, read_index
from avdialog.mining.folder import WORK, Candidate, Mine
from avdialog.mining.review import Decision, decisions, edited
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
    items: int
    path: Path
    #: How many of the items no reviewer has checked.
    unreviewed: int = 0


def export(mine: Mine, *, unreviewed: bool) -> Exported:
    """Replace the dataset by the accepted items and, on request, the unreviewed ones.

    The Parquet file is named after its content, and the card and the index, each replaced in one
    step, point to it. So a kill leaves every reader a whole dataset, and `load_dataset`, whose
    cache goes by file names, never takes an old export for a new one.
    """
    from filelock import FileLock

    folder = mine.folder
    try:
        # Decisions are read under the lock, so the last export to finish has the newest.
        with FileLock(folder / WORK / ".export.lock"):
            candidates, side = mine.candidates(), mine.manifest.pipeline.max_side
            rows = _rows(candidates, decisions(folder, candidates), unreviewed, side)
            earlier = _earlier_media(folder, side)
            kept = [row for row in rows if _take_media(row, earlier)]
            try:
                _replace(folder, rows)
            except InputError:
                # A video that has gone must not keep a rejected item in the dataset.
                if len(kept) < len(earlier):
                    _replace(folder, kept)
                raise
    except OSError as error:
        raise cannot_write(folder, error) from error
    return Exported(len(rows), folder, sum(not row["reviewed"] for row in rows))


def hide_working_files(folder: Path) -> None:
    """For a folder that has had no export yet, whose journals `load_dataset` would take as data."""
    if not (folder / "README.md").exists():
        write_text(folder / "README.md", _EMPTY_CARD)


def _rows(
    candidates: Sequence[Candidate], decided: Mapping[str, Decision], unreviewed: bool, side: int
) -> list[Row]:
    rows = []
    for candidate in candidates:
        decision = decided.get(candidate.row["id"])
        if decision.verdict == "accepted" if decision else unreviewed:
            edits = decision.edits if decision else {}
            row = public(edited(candidate.row, edits))
            row["reviewed"] = decision is not None
            row["provenance"]["max_side"] = side
            if edits:
                row["provenance"]["edited"] = sorted(edits)
            files = {row["video"]: candidate.clip}
            files[row["reference"]["audio"]] = candidate.reference_audio
            rows.append({**row, "files": files})
    return rows


def _earlier_media(folder: Path, side: int) -> dict[str, Files]:
    """By key, the media of the last export, which saves cutting every clip again."""
    if not (folder / INDEX).is_file():
        return {}
    from avdialog.data.parquet import open_built

    try:
        dataset = open_built(folder, SCHEMA, [NEXT_TURN])
    except InputError:
        return {}  # It is damaged, and about to be replaced.
    return {
        item.key: dataset.files(item) if item.hidden["provenance"].get("max_side") == side else {}
        for item in dataset.items
    }


def _take_media(row: Row, earlier: Mapping[str, Files]) -> bool:
    # An id covers the video and the cut, so it always names the same media.
    files = earlier.get(f"{NEXT_TURN}/{row['id']}")
    if files:
        (clip,), (sound,) = files["video"], files["reference_audio"]
        row["files"] = {row["video"]: clip, row["reference"]["audio"]: sound}
    return bool(files)


def _replace(folder: Path, rows: Sequence[Row]) -> None:
    current = _publish(folder, rows) if rows else None
    if not rows:
        (folder / INDEX).unlink(missing_ok=True)
        write_text(folder / "README.md", _EMPTY_CARD)
    for file in folder.glob(f"data/{NEXT_TURN}-*.parquet"):
        if file != current:
            file.unlink()


def _publish(folder: Path, rows: Sequence[Row]) -> Path:
    source = describe(rows)
    content = [{**row, "files": None} for row in rows]
    version = digest(json.dumps([content, source.model_dump(), __version__], sort_keys=True))
    name = f"data/{NEXT_TURN}-{version}.parquet"
    if not _is_published(folder, name):
        _write(folder, rows, source, name)
    return folder / name


def _is_published(folder: Path, name: str) -> bool:
    from avdialog.data.card import render_card

    try:
        index = read_index(folder)
        card = (folder / "README.md").read_text(encoding="utf-8")
    except (InputError, OSError, ValueError):
        return False
    return name in card and card == render_card(index) and (folder / name).is_file()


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
