"""Reading the VIDEOS argument: a folder, one file, a manifest or a topic tree."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.names import on_disk
from avdialog.base.progress import say
from avdialog.base.reading import read_text
from avdialog.base.tables import Row, read_table
from avdialog.base.writing import digest
from avdialog.data.labels import language
from avdialog.mining.folder import is_mine
from avdialog.mining.records import Entry, encodable, stamp_of
from avdialog.mining.topics import Search, read_searches
from avdialog.mining.web import url_problem

# Sound files are taken in too, so that the funnel says why they gave nothing.
_MEDIA = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".flv", ".f4v", ".wmv", ".asf", ".ogv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".vob", ".3gp", ".3g2", ".mxf", ".rmvb", ".gif"),
    *(".wav", ".mp3", ".m4a", ".aac", ".flac", ".ogg", ".opus", ".wma"),
}
_TABLES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}
_COLUMNS = "path, url, licence, topic, rttm and lang"


@dataclass(frozen=True)
class Inputs:
    """The videos and searches that one VIDEOS argument, the `origin`, names."""

    origin: str
    entries: list[Entry] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)


def read_inputs(videos: str) -> Inputs:
    if "://" in videos:
        raise InputError("VIDEOS is an address.", 'put it in the "url" column of a CSV file.')
    path = _absolute(Path(videos).expanduser())
    origin = str(path)
    if not path.exists():
        raise InputError(
            f"{videos}: no such file or folder.", "give videos, a manifest or a topic tree."
        )
    if path.is_dir():
        return Inputs(origin, _folder_entries(path))
    if path.name.lower().endswith((".toml", ".toml.txt")):
        return Inputs(origin, searches=read_searches(path))
    if path.suffix.lower() in _TABLES:
        if not (rows := _manifest_rows(path)):
            raise InputError(f"{path} lists no video.", f"add rows with any of {_COLUMNS}.")
        return Inputs(origin, [_manifest_entry(row, path) for row in rows])
    return Inputs(origin, [_file_entry(path, path.name, origin)])


def _absolute(path: Path) -> Path:
    """Make a path absolute. A link to a file keeps its own name, and the RTTM file beside it."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _folder_entries(root: Path) -> list[Entry]:
    files = sorted(_walk(root, set()))
    found = [path for path in files if path.suffix.lower() in _MEDIA]
    if not found:
        raise InputError(f"{root} holds no video.", "check the path, or list them in a manifest.")
    if others := {path.suffix.lower() or path.name for path in files} - _MEDIA - {".rttm"}:
        say(
            f"Not taken for videos: {', '.join(sorted(others)[:10])}. A manifest can name any file."
        )
    return [_file_entry(path, path.relative_to(root).as_posix(), str(root)) for path in found]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen or is_mine(folder):
        return
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name != "__MACOSX":
            yield from _walk(path, seen) if path.is_dir() else [path]


def _manifest_rows(path: Path) -> list[Row]:
    # Either column will do, and naming one is how the header is found below a title.
    for column in ("path", "url"):
        try:
            return read_table(path, [column])
        except InputError as error:
            if f'no column "{column}"' not in error.problem:
                raise
    rows = read_table(path, []) if path.suffix.lower() in (".json", ".jsonl") else []
    if not rows:
        raise InputError(
            f'{path}: there is no column "path" or "url".', f"begin it with any of {_COLUMNS}."
        )
    return rows


def _manifest_entry(row: Row, manifest: Path) -> Entry:
    def file(column: str) -> Path | None:
        if not (written := row.get(column)):
            return None
        # Windows' "Copy as path" adds the quotes.
        for text in (written, written.strip('"').replace("\\", "/")):
            with suppress(OSError, RuntimeError, ValueError):
                path = (
                    Path(text).expanduser()
                    if text.startswith("~/")
                    else on_disk(manifest.parent, text)
                )
                if path.is_file():
                    return _absolute(path)
        raise InputError(
            f'{row.where}: "{column}" is {written[:200]}, and there is no such file.',
            "correct it; a relative path starts at the manifest's folder.",
        )

    if (url := row.get("url") or None) and (problem := url_problem(url)):
        raise InputError(f'{row.where}: its "url" {problem}.', "give the video's public address.")
    path, rttm = file("path"), file("rttm")
    if path:
        inside = path.is_relative_to(manifest.parent)
        name = path.relative_to(manifest.parent).as_posix() if inside else path.name
        entry = _file_entry(path, name, str(manifest), rttm)
    elif url:
        entry = Entry(name=url, origin=str(manifest), **_rttm_fields(rttm))
    else:
        raise InputError(f'{row.where}: it has no "path" and no "url".', "fill in either.")
    try:
        entry.lang = language(row["lang"]) if row.get("lang") else None
    except InputError as error:
        raise error.at(row.where) from None
    entry.url, entry.topic = url, row.get("topic") or None
    entry.licence = row.get("licence") or row.get("license") or None
    return entry


def _file_entry(path: Path, name: str, origin: str, rttm: Path | None = None) -> Entry:
    beside = path.with_suffix(".rttm")
    given = _rttm_fields(rttm or (beside if beside.is_file() else None))
    # A link that leads nowhere is a failure of stage 1, like any file that cannot be opened.
    stamp = stamp_of(path) if path.exists() else ""
    return Entry(name=encodable(name), origin=origin, path=str(path), stamp=stamp, **given)


def _rttm_fields(path: Path | None) -> dict[str, Any]:
    return {"rttm": str(path), "rttm_hash": digest(read_text(path))} if path else {}
