"""Stage 1: listing the inputs, downloading them, and probing each."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from avdialog.base.errors import ItemError, MediaError
from avdialog.base.progress import say
from avdialog.base.writing import digest
from avdialog.data.items import Item
from avdialog.media.files import MediaFile
from avdialog.mining.drops import Drop
from avdialog.mining.fingerprint import fingerprint
from avdialog.mining.folder import Mine
from avdialog.mining.inputs import Inputs
from avdialog.mining.records import SOURCE, Entry, stamp_of
from avdialog.mining.survey import NamedJob
from avdialog.mining.web import Web
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Journal, Line
from avdialog.runs.scheduler import work_through

_SEARCHES = "searches"


def lacks_searches(mine: Mine, inputs: Inputs) -> bool:
    """Return whether any of the inputs' searches has no stored result."""
    journal = Journal(mine.work / _SEARCHES)
    return not all(journal.done(digest(each[:3])) for each in inputs.searches)


async def search(mine: Mine, inputs: Inputs, web: Callable[[], Web]) -> list[Entry]:
    """Run the searches that have no stored result, and return the videos of all."""
    journal = Journal(mine.work / _SEARCHES)
    searches = {digest(each[:3]): each for each in reversed(inputs.searches)}
    jobs = [
        NamedJob(Item(key, SOURCE, key, {"name": str(each)}, {}))
        for key, each in reversed(searches.items())
    ]

    async def do(job: Job) -> Line:
        each = searches[job.item.key]
        urls = await web().search(each.site, each.query, each.results)
        return Line(job.item.key, output={"urls": urls})

    await work_through(jobs.__iter__, do, journal, window=1, title="Searching")
    found: dict[str, Entry] = {}
    mine.manifest.searches = {}
    for job in jobs:
        line, topic = journal.get(job.item.key), searches[job.item.key].topic
        if line is None:
            mine.manifest.searches[str(job)] = "not tried"
            continue
        mine.manifest.searches[str(job)] = line.output.get("error", "")
        for url in line.output.get("urls", ()):
            found.setdefault(url, Entry(name=url, origin=inputs.origin, url=url, topic=topic))
    return list(found.values())


def take_in(mine: Mine, origin: str, entries: Sequence[Entry]) -> None:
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
        say(f"{gone} earlier inputs are gone, and are left out. Their results are kept.")
    for entry in kept:
        entry.stamp = stamp_of(Path(entry.path)) if entry.path else entry.stamp
    mine.manifest.entries = [*kept, *entries]
    for entry in mine.manifest.entries:
        line = mine.journals[SOURCE].get(entry.key, mine.manifest.variant(SOURCE))
        if line and "web" in line.output and not (mine.work / line.output["web"]["file"]).is_file():
            entry.stamp = secrets.token_hex(4)  # so that it is fetched again


async def fetch(entry: Entry, work: Path, web: Web) -> tuple[Path, dict[str, str]]:
    """Download a video into the working folder. Return its path and the site's metadata."""
    path, metadata = await web.fetch(entry.place, work / "downloads" / entry.key)
    return path, {**metadata, "file": path.relative_to(work).as_posix()}


def examine(name: str, path: Path, progress: Callable[[float], None]) -> dict[str, Any]:
    """Return a video's hash, duration, size and fingerprint, or raise `Drop`."""
    from avdialog.media.excerpt import probe

    file = MediaFile(name, path).long()
    try:
        # A file that cannot even be opened says nothing about the video in it.
        stamp = stamp_of(path)
        if path.is_file():
            path.open("rb").close()
    except OSError as error:
        raise ItemError(f"it cannot be opened ({error.strerror}).") from error
    try:
        found = probe(file)
        if not found.has_video:
            raise Drop("no_video", "it has no picture")
        if not found.has_audio:
            raise Drop("no_audio", "it has no sound track")
        return {
            "stamp": stamp,
            "sha256": file.content_hash(),
            "duration": found.duration,
            "pixels": found.width * found.height,
            **fingerprint(file, lambda seconds: progress(seconds / max(found.duration, 1))),
        }
    except MediaError as error:
        if isinstance(error.__cause__, OSError):
            raise
        raise Drop("unreadable", str(error).removeprefix(f"{name}: ")) from error
