"""The dataset at the top of a mining folder, with its licences and credits."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from avdialog.base.errors import InputError
from avdialog.base.writers import digest, write_error, write_json, write_text
from avdialog.benchmarks.partner.data.rows import source_video, to_item
from avdialog.benchmarks.partner.tasks import NEXT_TURN
from avdialog.data.dataset import INDEX_FILE, Dataset, Source, read_index
from avdialog.data.items import Item
from avdialog.mining.clips import (
    discard_media,
    keep_media,
    kept_media,
    media_by_version,
    media_version,
    mined_id,
    open_export,
)
from avdialog.mining.decisions import (
    Decision,
    DecisionLog,
    Rejections,
    apply_edits,
    candidate_digest,
    current_decisions,
)
from avdialog.mining.folder import UNKNOWN, WORK_DIR, MiningFolder
from avdialog.version import __version__

RowMapping = Mapping[str, Any]
#: The source name of every exported dataset.
MINED_SOURCE_NAME = "partner_mined"


# Clips are adaptations, so ND is out. Whether NC fits a use is for the owner of the data to say.
_OPEN_LICENCE = re.compile(
    r"cc0( 1\.0)?|public domain|mit|apache 2\.0|cc by( sa)?( (1\.0|2\.0|2\.5|3\.0|4\.0))?"
    r"|creative commons attribution license \(reuse allowed\)"  # YouTube's words for CC BY
)
_URL = re.compile(r"(https?|ftps?)://", re.IGNORECASE)
_SECRET = re.compile(r"key|token|sig|auth|secret|passw|credential|session|policy", re.IGNORECASE)
# A path from the root, a drive, the home folder or the working folder, perhaps after `hf:`.
_PATH = re.compile(r"^([\w-]{2,}:)?(?:[A-Za-z]:|~|\.\.?)?[\\/](?!/)(?:.*[\\/])?(?=[^\\/])")
#: The provenance fields that describe the video, and not the making of its labels.
_VIDEO_FIELDS = ("title", "uploader", "labels")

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


class ExportSummary(NamedTuple):
    """The size and location of an export."""

    items: int
    path: Path
    #: How many of the items no reviewer has checked.
    unreviewed: int = 0


def export(mine: MiningFolder, *, unreviewed: bool | None) -> ExportSummary:
    """Replace the dataset by the accepted items and, on request, the unreviewed ones.

    With `unreviewed` None, unreviewed items in the dataset stay, and no more are added.

    The Parquet file is named after its content, and the card and the index, each replaced in one
    step, point to it. So a kill leaves every reader a whole dataset, and `load_dataset`, whose
    cache goes by file names, never takes an old export for a new one.
    """
    folder = mine.folder
    with _export_lock(folder):
        # Decisions are read under the lock, so the last export to finish has the newest.
        logged, earlier = DecisionLog(folder).read(), open_export(folder)
        unchecked = _unreviewed_in(earlier) if unreviewed is None else unreviewed
        rows = _rows(mine, logged, unchecked)
        try:
            _replace(folder, rows, earlier, Rejections(logged))
        except InputError:
            # A video that has gone must not keep a rejected item in the dataset.
            _apply_corrections(folder, logged, open_export(folder))
            raise
    return ExportSummary(len(rows), folder, sum(not row["reviewed"] for row in rows))


def apply_decisions(folder: Path) -> int:
    """Take rejected items out of the dataset, and correct licences. Return how many changed.

    Every reader calls this first, since `review` may have been killed before it could export. It
    adds no item, needs no source video, and writes nothing if the dataset has no such item.
    """
    if not (logged := DecisionLog(folder).read()):
        return 0
    if not _corrections(folder, logged, open_export(folder)):
        with suppress(OSError):  # A folder that cannot be written to may still be read.
            discard_media(folder, Rejections(logged))
        return 0
    with _export_lock(folder):
        return _apply_corrections(folder, DecisionLog(folder).read(), open_export(folder))


def has_unexported_decisions(mine: MiningFolder) -> bool:
    """Return whether an accepted item is missing from the dataset, or differs there."""
    dataset = open_export(mine.folder)
    exported = {item.to_json() for item in dataset.items} if dataset else set()
    accepted = _rows(mine, DecisionLog(mine.folder).read(), False)
    return any(to_item(row).to_json() not in exported for row in accepted)


def hide_working_files(folder: Path) -> None:
    """Write a placeholder card, so that `load_dataset` does not read the journals as data."""
    if not (folder / "README.md").exists():
        write_text(folder / "README.md", _EMPTY_CARD)


def allows_sharing(licence: str) -> bool:
    """Return whether the whole text names a licence that lets anyone pass on excerpts.

    >>> [allows_sharing(text) for text in ("CC-BY-4.0", "CC BY-NC 4.0", "not CC BY")]
    [True, False, False]
    """
    return bool(_OPEN_LICENCE.fullmatch(re.sub(r"[\s_-]+", " ", licence.lower()).strip()))


def _source_name(source: str) -> str:
    """Return a URL without its credentials, or a file's name without its folders.

    >>> _source_name("https://me:pw@example.org/watch?v=1&token=2"), _source_name("/home/me/a.mp4")
    ('https://example.org/watch?v=1', 'a.mp4')
    """
    if not _URL.match(source):
        return re.split(r"[\\/]", source.rstrip("\\/"))[-1] or UNKNOWN
    try:
        url = urlsplit(source)
    except ValueError:
        return UNKNOWN
    query = (pair for pair in url.query.split("&") if not _SECRET.search(pair.partition("=")[0]))
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="&".join(query)).geturl()


def without_local_paths(row: RowMapping) -> dict[str, Any]:
    """Return the row without the paths of the machine that mined it."""
    shared = {**row, "source": _source_name(row.get("source") or UNKNOWN)}
    return {**shared, "provenance": _without_paths(row.get("provenance") or {})}


def _without_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {k: v if k in _VIDEO_FIELDS else _without_paths(v) for k, v in value.items()}
    if isinstance(value, list):
        return [_without_paths(each) for each in value]
    return _PATH.sub(r"\1", value) if isinstance(value, str) else value


def describe_source(rows: Sequence[RowMapping]) -> Source:
    """Return the exported dataset's source record, with its licence and credits."""
    licences = sorted({_licence(row) for row in rows})
    unchecked = sum(not row["reviewed"] for row in rows)
    note = (
        f"{unchecked} of {len(rows)} items are unreviewed: nobody has checked their "
        "model-labelled transcripts, speakers, tags and evidence."
    )
    return Source(
        name=MINED_SOURCE_NAME,
        description="conversations mined from videos, not the paper's Partner-Bench",
        licence=None if UNKNOWN in licences else "mixed" if licences[1:] else licences[0],
        redistributable=all(map(allows_sharing, licences)),
        credit="\n".join(_credit(rows)),
        card="partner_mined.md",
        notes=(note,) if unchecked else (),
        languages=tuple(sorted({row.get("lang") or "en" for row in rows})),
    )


def _licence(row: RowMapping) -> str:
    licence = _one_line(row.get("licence") or "")
    return UNKNOWN if licence.lower() in ("", UNKNOWN) else licence


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _credit(rows: Sequence[RowMapping]) -> Iterator[str]:
    """Yield the lines of the credits. They are kept in the index, so a copy's card has them too."""
    checked = sum(row["reviewed"] for row in rows)
    edited = sum("edited" in (row.get("provenance") or {}) for row in rows)
    yield (
        "Transcripts, speakers, tags, evidence and personas are model-labelled. "
        f"A reviewer checked {checked} of the {len(rows)} items, and edited {edited}."
    )
    makers: dict[str, set[str]] = {}
    for row in rows:
        for part, maker in _makers(row.get("provenance") or {}):
            makers.setdefault(part, set()).add(maker)
    if makers:
        yield "\nThe labels were made by:\n"
    for part, names in makers.items():
        yield _one_line(f"- {part}: {', '.join(sorted(names))}")
    yield "\nThe recordings are the work of their makers:\n"
    sources = Counter((r["source"], r["provenance"].get("uploader", ""), _licence(r)) for r in rows)
    for (source, uploader, licence), count in sorted(sources.items()):
        by = f" by {uploader}" if uploader else ""
        noun = "item" if count == 1 else "items"
        yield _one_line(f"- {source}{by} (licence: {licence}): {count} {noun}")


def _makers(provenance: RowMapping, inside: str = "") -> Iterator[tuple[str, str]]:
    for name, value in provenance.items():
        if name in _VIDEO_FIELDS:
            continue
        if isinstance(value, Mapping):
            yield from _makers(value, f"{inside}{name} ")
        elif isinstance(value, str):
            yield f"{inside}{name}".replace("_", " "), value


@contextmanager
def _export_lock(folder: Path) -> Iterator[None]:
    from filelock import FileLock

    try:
        with FileLock(folder / WORK_DIR / ".export.lock"):
            yield
    except OSError as error:
        raise write_error(folder, error) from error


def _unreviewed_in(dataset: Dataset | None) -> set[str]:
    items = dataset.items if dataset else ()
    return {mined_id(item) for item in items if not item.hidden["reviewed"]}


def _rows(mine: MiningFolder, logged: Sequence[Decision], unreviewed: bool | set[str]) -> list[Row]:
    """Return rows for the accepted candidates, and for all, none or the given unreviewed ones."""
    candidates, rejections = mine.candidates(), Rejections(logged)
    marks = {candidate.row["id"]: candidate_digest(candidate) for candidate in candidates}
    decided, rows = current_decisions(logged, marks), []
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
            row = without_local_paths(apply_edits(candidate.row, edits))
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
    row = {**item.inputs, **item.hidden, "id": mined_id(item), "video": source_video(item)}
    row["reference"] = {"text": row["reference"], "audio": row.pop("reference_audio")}
    return {**row, "group_id": item.group.removeprefix(f"{NEXT_TURN}/")}


def _corrections(
    folder: Path, logged: Sequence[Decision], dataset: Dataset | None
) -> dict[str, Row | None]:
    """Map ids of exported items to None if rejected, or to a new row if the licence changed."""
    if dataset is None:
        return {}
    rejections, last = Rejections(logged), {each.id: each for each in logged}
    corrections: dict[str, Row | None] = {}
    stale = {}
    for item in dataset.items:
        identifier = mined_id(item)
        if rejections.of(identifier):
            corrections[identifier] = None
        elif identifier in last:
            edits, hidden = last[identifier].edits, item.hidden
            undone = "licence" not in edits and "licence" in hidden["provenance"].get("edited", ())
            if undone or edits.get("licence", hidden["licence"]) != hidden["licence"]:
                stale[identifier] = item
    if not stale:
        return corrections
    # Only now are the journals read, which takes longer.
    for row in _rows(MiningFolder.open(folder), logged, False):
        if row["id"] in stale:
            item = stale[row["id"]]
            row["provenance"]["max_side"] = item.hidden["provenance"]["max_side"]
            if to_item(row).hidden["licence"] != item.hidden["licence"]:
                corrections[row["id"]] = row
    return corrections


def _apply_corrections(folder: Path, logged: Sequence[Decision], dataset: Dataset | None) -> int:
    corrections = _corrections(folder, logged, dataset)
    if dataset and corrections:
        rows = (corrections.get(mined_id(item), _row_of(item)) for item in dataset.items)
        _replace(folder, list(filter(None, rows)), dataset, Rejections(logged))
    return len(corrections)


def _replace(
    folder: Path, rows: Sequence[Row], earlier: Dataset | None, rejections: Rejections
) -> None:
    """Replace the dataset by `rows`, reusing stored media and keeping that of removed items."""
    stored = media_by_version(earlier)
    versions = {media_version(row["id"], row): row for row in rows}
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
        (folder / INDEX_FILE).unlink(missing_ok=True)
    for file in folder.glob(f"data/{NEXT_TURN}-*.parquet"):
        if file != current:
            file.unlink()
    discard_media(folder, rejections, versions)


def _publish(folder: Path, rows: Sequence[Row], earlier: Dataset | None) -> Path:
    source = describe_source(rows)
    items = [to_item(row).to_json() for row in rows]
    if earlier and earlier.source == source and [i.to_json() for i in earlier.items] == items:
        (name,) = read_index(folder).tasks[NEXT_TURN].files.values()
        # A kill may have come between the card and the index.
        with suppress(OSError, ValueError):
            if name in (folder / "README.md").read_text(encoding="utf-8"):
                return folder / name
    name = f"data/{NEXT_TURN}-{digest([items, source.model_dump(), __version__])}.parquet"
    _write(folder, rows, source, name, earlier)
    return folder / name


def _write(
    folder: Path, rows: Sequence[Row], source: Source, name: str, earlier: Dataset | None
) -> None:
    from avdialog.benchmarks.builders.card import render_card
    from avdialog.benchmarks.partner.data.builder import write_rows

    draft = folder / WORK_DIR / ".export"
    shutil.rmtree(draft, ignore_errors=True)  # left by a process that was killed
    try:
        write_rows(rows, folder, source, draft, ends_at_cut=True, earlier=earlier)
        index = read_index(draft)
        (built,) = index.tasks[NEXT_TURN].files.values()
        index.tasks[NEXT_TURN].files = {NEXT_TURN: name}
        (folder / "data").mkdir(exist_ok=True)
        with (draft / built).open("r+b") as file:
            os.fsync(file.fileno())
        (draft / built).replace(folder / name)
        write_text(folder / "README.md", render_card(index, Path(name).stem))
        write_json(folder / INDEX_FILE, index.model_dump())
    finally:
        shutil.rmtree(draft, ignore_errors=True)
