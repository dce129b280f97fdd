"""Stage 1: listing input videos from a folder, manifest or topic tree, and probing each."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import InputError, ItemError, MediaError
from avdialog.base.labels import parse_language
from avdialog.base.paths import find_path
from avdialog.base.progress import print_status
from avdialog.base.readers import read_text, read_toml
from avdialog.base.tables import TableRow, read_table
from avdialog.base.validation import validate
from avdialog.base.writers import digest
from avdialog.data.items import Item
from avdialog.data.row_reader import normalise_fields
from avdialog.media.files import MediaFile
from avdialog.mining.download import VideoDownloader, url_problem
from avdialog.mining.duplicates import fingerprint
from avdialog.mining.folder import MiningFolder, is_mining_folder
from avdialog.mining.records import SOURCE, Drop, InputEntry, file_stamp, make_encodable
from avdialog.mining.state import NamedJob
from avdialog.runs.journal import Job, Journal, JournalRecord
from avdialog.runs.scheduler import run_jobs

MAX_SEARCHES = 10_000
_SLOT = "{topic}"

# Sound files are taken in too, so that the funnel says why they gave nothing.
_MEDIA = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".flv", ".f4v", ".wmv", ".asf", ".ogv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".vob", ".3gp", ".3g2", ".mxf", ".rmvb", ".gif"),
    *(".wav", ".mp3", ".m4a", ".aac", ".flac", ".ogg", ".opus", ".wma"),
}
_TABLES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}
_COLUMNS = "path, url, licence, topic, rttm and lang"

_SEARCHES = "searches"


class _TopicTree(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sites: list[Literal["youtube", "bilibili"]] = Field(default=["youtube"], min_length=1)
    queries: list[str] = Field(default=[_SLOT], min_length=1)
    results: int = Field(default=5, ge=1, le=200)
    topics: dict[str, Any] = Field(min_length=1)


class Search(NamedTuple):
    """One query to one video site."""

    site: str
    query: str
    results: int
    #: The leaf with the branches above it.
    topic: str

    def __str__(self) -> str:
        return f'{self.site}: "{self.query}"'


def _read_searches(path: Path) -> list[Search]:
    """Return a search for each topic, query template and site in a topic tree's file."""
    tree = validate(_TopicTree, normalise_fields(read_toml(path)), str(path))
    for query in tree.queries:
        if _SLOT not in query:
            raise InputError(f'{path}: the query "{query}" has no {_SLOT}.', "add it.")
    leaves = list(_leaves(tree.topics, (), path))
    if (count := len(leaves) * len(tree.queries) * len(tree.sites)) > MAX_SEARCHES:
        raise InputError(f"{path}: {count:,} searches are past {MAX_SEARCHES:,}.", "split it.")
    return [
        Search(site, query.replace(_SLOT, leaf[-1]), tree.results, "/".join(leaf))
        for leaf in leaves
        for query in tree.queries
        for site in tree.sites
    ]


def _leaves(node: Any, above: tuple[str, ...], path: Path) -> Iterator[tuple[str, ...]]:
    if isinstance(node, dict) and node:
        for name, branch in node.items():
            yield from _leaves(branch, (*above, name), path)
        return
    # Anything but a list of topics fails the check below.
    leaves = node if isinstance(node, list) and node else [None]
    for leaf in leaves:
        if not isinstance(leaf, str) or not leaf.strip() or "\0" in leaf:
            raise InputError(
                f'{path}: the topic "{".".join(above)}" is neither a table nor a list of words.',
                'write it as NAME = ["one topic", "another"].',
            )
        yield (*above, leaf.strip())


@dataclass(frozen=True)
class MiningInputs:
    """The videos and searches that one VIDEOS argument, the `origin`, names."""

    origin: str
    entries: list[InputEntry] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)


def read_inputs(videos: str) -> MiningInputs:
    if "://" in videos:
        raise InputError("VIDEOS is an address.", 'put it in the "url" column of a CSV file.')
    path = _absolute(Path(videos).expanduser())
    origin = str(path)
    if not path.exists():
        raise InputError(
            f"{videos}: no such file or folder.", "give videos, a manifest or a topic tree."
        )
    if path.is_dir():
        return MiningInputs(origin, _folder_entries(path))
    if path.name.lower().endswith((".toml", ".toml.txt")):
        return MiningInputs(origin, searches=_read_searches(path))
    if path.suffix.lower() in _TABLES:
        if not (rows := _manifest_rows(path)):
            raise InputError(f"{path} lists no video.", f"add rows with any of {_COLUMNS}.")
        return MiningInputs(origin, [_manifest_entry(row, path) for row in rows])
    return MiningInputs(origin, [_file_entry(path, path.name, origin)])


def _absolute(path: Path) -> Path:
    """Make a path absolute. A link to a file keeps its own name, and the RTTM file beside it."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _folder_entries(root: Path) -> list[InputEntry]:
    files = sorted(_walk(root, set()))
    videos = [path for path in files if path.suffix.lower() in _MEDIA]
    if not videos:
        raise InputError(f"{root} holds no video.", "check the path, or list them in a manifest.")
    if others := {path.suffix.lower() or path.name for path in files} - _MEDIA - {".rttm"}:
        print_status(
            f"Not taken for videos: {', '.join(sorted(others)[:10])}. A manifest can name any file."
        )
    return [_file_entry(path, path.relative_to(root).as_posix(), str(root)) for path in videos]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen or is_mining_folder(folder):
        return
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name != "__MACOSX":
            yield from _walk(path, seen) if path.is_dir() else [path]


def _manifest_rows(path: Path) -> list[TableRow]:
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


def _manifest_entry(row: TableRow, manifest: Path) -> InputEntry:
    def file(column: str) -> Path | None:
        if not (written := row.get(column)):
            return None
        # Windows' "Copy as path" adds the quotes.
        for text in (written, written.strip('"').replace("\\", "/")):
            with suppress(OSError, RuntimeError, ValueError):
                in_home = text.startswith("~/")
                path = Path(text).expanduser() if in_home else find_path(manifest.parent, text)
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
        entry = InputEntry(name=url, origin=str(manifest), **_rttm_fields(rttm))
    else:
        raise InputError(f'{row.where}: it has no "path" and no "url".', "fill in either.")
    try:
        entry.lang = parse_language(row["lang"]) if row.get("lang") else None
    except InputError as error:
        raise error.at(row.where) from None
    entry.url, entry.topic = url, row.get("topic") or None
    entry.licence = row.get("licence") or row.get("license") or None
    return entry


def _file_entry(path: Path, name: str, origin: str, rttm: Path | None = None) -> InputEntry:
    beside = path.with_suffix(".rttm")
    given = _rttm_fields(rttm or (beside if beside.is_file() else None))
    # A link that leads nowhere is a failure of stage 1, like any file that cannot be opened.
    stamp = file_stamp(path) if path.exists() else ""
    return InputEntry(
        name=make_encodable(name), origin=origin, path=str(path), stamp=stamp, **given
    )


def _rttm_fields(path: Path | None) -> dict[str, Any]:
    return {"rttm": str(path), "rttm_hash": digest(read_text(path))} if path else {}


def has_pending_searches(mine: MiningFolder, inputs: MiningInputs) -> bool:
    """Return whether any of the inputs' searches has no stored result."""
    journal = Journal(mine.work / _SEARCHES)
    return not all(journal.done(digest(search[:3])) for search in inputs.searches)


async def run_searches(
    mine: MiningFolder, inputs: MiningInputs, web: Callable[[], VideoDownloader]
) -> list[InputEntry]:
    """Run the searches that have no stored result, and return the videos of all."""
    journal = Journal(mine.work / _SEARCHES)
    searches = {digest(search[:3]): search for search in reversed(inputs.searches)}
    jobs = [
        NamedJob(Item(key, SOURCE, key, {"name": str(search)}, {}))
        for key, search in reversed(searches.items())
    ]

    async def do(job: Job) -> JournalRecord:
        search = searches[job.item.key]
        urls = await web().search(search.site, search.query, search.results)
        return JournalRecord(job.item.key, output={"urls": urls})

    await run_jobs(jobs.__iter__, do, journal, window=1, title="Searching")
    videos: dict[str, InputEntry] = {}
    mine.manifest.searches = {}
    for job in jobs:
        record, topic = journal.get(job.item.key), searches[job.item.key].topic
        if record is None:
            mine.manifest.searches[str(job)] = "not tried"
            continue
        mine.manifest.searches[str(job)] = record.output.get("error", "")
        for url in record.output.get("urls", ()):
            videos.setdefault(url, InputEntry(name=url, origin=inputs.origin, url=url, topic=topic))
    return list(videos.values())


def register_inputs(mine: MiningFolder, origin: str, entries: Sequence[InputEntry]) -> None:
    """Replace the manifest's entries from `origin` by `entries`. Other origins' entries stay."""
    old = {entry.place: entry for entry in mine.manifest.entries}
    batch = max((entry.batch for entry in old.values()), default=-1) + 1
    for entry in entries:
        if known := old.get(entry.place):
            entry.stamp = entry.stamp if entry.path else known.stamp
        entry.batch = known.batch if known else batch
    places = {entry.place for entry in entries}
    others = [entry for entry in mine.manifest.entries if entry.place not in places]
    kept = [e for e in others if e.origin != origin and (not e.path or Path(e.path).is_file())]
    if gone := len(others) - len(kept):
        print_status(f"{gone} earlier inputs are gone, and are left out. Their results are kept.")
    for entry in kept:
        entry.stamp = file_stamp(Path(entry.path)) if entry.path else entry.stamp
    mine.manifest.entries = [*kept, *entries]
    for entry in mine.manifest.entries:
        record = mine.journals[SOURCE].get(entry.key, mine.manifest.variant(SOURCE))
        web = record and record.output.get("web")
        if web and not (mine.work / web["file"]).is_file():
            entry.stamp = secrets.token_hex(4)  # so that it is fetched again


async def download_video(
    entry: InputEntry, work: Path, web: VideoDownloader
) -> tuple[Path, dict[str, str]]:
    """Download a video into the working folder. Return its path and the site's metadata."""
    path, metadata = await web.fetch(entry.place, work / "downloads" / entry.key)
    return path, {**metadata, "file": path.relative_to(work).as_posix()}


def probe_video(name: str, path: Path, progress: Callable[[float], None]) -> dict[str, Any]:
    """Return a video's hash, duration, size and fingerprint, or raise `Drop`."""
    from avdialog.media.video import probe

    file = MediaFile(name, path).long()
    try:
        # A file that cannot even be opened says nothing about the video in it.
        stamp = file_stamp(path)
        if path.is_file():
            path.open("rb").close()
    except OSError as error:
        raise ItemError(f"it cannot be opened ({error.strerror}).") from error
    try:
        info = probe(file)
        if not info.has_video:
            raise Drop("no_video", "it has no picture")
        if not info.has_audio:
            raise Drop("no_audio", "it has no sound track")
        return {
            "stamp": stamp,
            "sha256": file.content_hash(),
            "duration": info.duration,
            "pixels": info.width * info.height,
            **fingerprint(file, lambda seconds: progress(seconds / max(info.duration, 1))),
        }
    except MediaError as error:
        if isinstance(error.__cause__, OSError):
            raise
        raise Drop("unreadable", str(error).removeprefix(f"{name}: ")) from error
