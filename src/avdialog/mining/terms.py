"""An export's description: its sources, licences, and who made and checked its labels."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from avdialog.data.dataset import Source

Row = Mapping[str, Any]
#: The source name of every exported dataset.
NAME = "partner_mined"
UNKNOWN = "unknown"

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


def allows_sharing(licence: str) -> bool:
    """Return whether the whole text names a licence that lets anyone pass on excerpts.

    >>> [allows_sharing(text) for text in ("CC-BY-4.0", "CC BY-NC 4.0", "not CC BY")]
    [True, False, False]
    """
    return bool(_OPEN_LICENCE.fullmatch(re.sub(r"[\s_-]+", " ", licence.lower()).strip()))


def source_name(source: str) -> str:
    """Return a URL without its credentials, or a file's name without its folders.

    >>> source_name("https://me:pw@example.org/watch?v=1&token=2"), source_name("/home/me/a.mp4")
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


def public(row: Row) -> dict[str, Any]:
    """Return the row without the paths of the machine that mined it."""
    shared = {**row, "source": source_name(row.get("source") or UNKNOWN)}
    return {**shared, "provenance": _without_paths(row.get("provenance") or {})}


def _without_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {k: v if k in _VIDEO_FIELDS else _without_paths(v) for k, v in value.items()}
    if isinstance(value, list):
        return [_without_paths(each) for each in value]
    return _PATH.sub(r"\1", value) if isinstance(value, str) else value


def describe(rows: Sequence[Row]) -> Source:
    """Return the exported dataset's source record, with its licence and credits."""
    licences = sorted({_licence(row) for row in rows})
    unchecked = sum(not row["reviewed"] for row in rows)
    note = (
        f"{unchecked} of {len(rows)} items are unreviewed: nobody has checked their "
        "model-labelled transcripts, speakers, tags and evidence."
    )
    return Source(
        name=NAME,
        description="conversations mined from videos, not the paper's Partner-Bench",
        licence=None if UNKNOWN in licences else "mixed" if licences[1:] else licences[0],
        redistributable=all(map(allows_sharing, licences)),
        credit="\n".join(_credit(rows)),
        card="partner_mined.md",
        notes=(note,) if unchecked else (),
        languages=tuple(sorted({row.get("lang") or "en" for row in rows})),
    )


def _licence(row: Row) -> str:
    licence = _one_line(row.get("licence") or "")
    return UNKNOWN if licence.lower() in ("", UNKNOWN) else licence


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _credit(rows: Sequence[Row]) -> Iterator[str]:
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


def _makers(provenance: Row, inside: str = "") -> Iterator[tuple[str, str]]:
    for name, value in provenance.items():
        if name in _VIDEO_FIELDS:
            continue
        if isinstance(value, Mapping):
            yield from _makers(value, f"{inside}{name} ")
        elif isinstance(value, str):
            yield f"{inside}{name}".replace("_", " "), value
