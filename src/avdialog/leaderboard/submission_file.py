"""Reading and checking a submission's file, which is untrusted input."""

import json
import struct
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from avdialog.base.errors import InputError, MediaError
from avdialog.base.readers import file_digest
from avdialog.base.validation import check_format, validate
from avdialog.leaderboard.submission import FORMAT, KIND, OwnerVerdicts, Submission
from avdialog.media.files import MediaFile
from avdialog.runs.folder import AUDIO_NAME_PATTERN
from avdialog.runs.journal import repeat_variants
from avdialog.runs.manifest import Manifest
from avdialog.version import __version__


class JsonSize(NamedTuple):
    """The nesting depth of a JSON text and its number of values."""

    depth: int
    #: An estimate: the number of lists, objects and commas.
    values: int


#: The JSON's name in a submission that has speech, which is a ZIP file.
MEMBER = "submission.json"
MAX_JSON_BYTES = 64 * 1024**2
MAX_FILE_BYTES = 2000 * 1024**2
MAX_STRUCTURE = JsonSize(depth=32, values=2_000_000)
_MAX_REPEATS = 100
_MAX_WAV_BYTES = 256 * 1024**2
_MAX_ZIP_INDEX_BYTES = 8 * 1024**2
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_DEPTH_STEP = np.zeros(256, np.int8)
_DEPTH_STEP[list(b"[{")], _DEPTH_STEP[list(b"]}")] = 1, -1
_CHUNK_BYTES = 1 << 20
RESUBMIT_FIX = "write it again with `avdialog submit`."


def read_submission(path: Path, where: str) -> Submission:
    """Read and validate a submission. Errors call the file `where`, so its sender may see them."""
    record = _parse(_json_of(path, where), where)
    if not isinstance(record, dict) or record.get("kind") != KIND:
        raise InputError(f"{where} is not a submission.", "make one with `avdialog submit RUN`.")
    _check_format(record, FORMAT, where)
    if isinstance(manifest := record.get("manifest"), dict):
        _check_format(manifest, Manifest.model_fields["format"].default, f"the run in {where}")
    _refuse_repeats(record.get("replies"), "reply", where)
    verdicts = record.get("verdicts")
    if isinstance(verdicts, dict):
        for records in verdicts.values():
            _refuse_repeats(records, "verdict", where)
    submission = validate(Submission, record, where)
    _check(submission, where)
    return submission


def read_judged(path: Path, where: str) -> OwnerVerdicts:
    record = _parse(_json_of(path, where), where)
    check_format(record, FORMAT, where)
    return validate(OwnerVerdicts, record, where)


def read_recordings(path: Path) -> dict[str, MediaFile]:
    """Return a submission's recordings, each read on demand and never unpacked to disk."""
    if not _is_zip(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        names = filter(AUDIO_NAME_PATTERN.fullmatch, archive.namelist())
    return {name: MediaFile(name, partial(_recording, path, name)) for name in names}


def content_id(path: Path) -> str:
    return file_digest(path)[:24]


def suffix_of(path: Path) -> str:
    return ".zip" if _is_zip(path) else ".json"


def quote(text: object) -> str:
    """Quote untrusted text, shortened for a message."""
    return json.dumps(str(text)[:80], ensure_ascii=not str(text)[:80].isprintable())


def _check_format(record: dict[str, Any], known: int, where: str) -> None:
    try:
        check_format(record, known, where)
    except InputError as error:  # its sender cannot upgrade the board
        fix = f"run and submit with avdialog {__version__}, which this board has."
        raise InputError(error.problem, fix) from None


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def too_large(where: str, limit: int, what: str) -> InputError:
    return InputError(
        f"{where} is past the limit of {limit // 1024**2:,} MiB for {what}.",
        "submit fewer repeats, or leave out --with-audio.",
    )


def _json_of(path: Path, where: str) -> bytes:
    try:
        size, zipped = path.stat().st_size, _is_zip(path)
        limit = MAX_FILE_BYTES if zipped else MAX_JSON_BYTES
        if size > limit:
            raise too_large(where, limit, "a file" if zipped else "a submission's JSON")
        if not zipped:
            return path.read_bytes()
    except OSError as error:
        raise InputError(f"{where} cannot be read: {error.strerror}.", "check it.") from error
    try:
        return _unzipped(path, where)
    except _ZIP_ERRORS as error:
        raise InputError(f"{where} is a damaged ZIP file.", RESUBMIT_FIX) from error


def _unzipped(path: Path, where: str) -> bytes:
    # Opening an archive reads its whole index, so that is measured first.
    with path.open("rb") as file:
        file.seek(-42, 2)
        wide, mark, index_bytes = struct.unpack("<4s16x4s8xL6x", file.read())
    if mark != b"PK\x05\x06":
        raise ValueError("it has no end")
    if wide == b"PK\x06\x07" or index_bytes > _MAX_ZIP_INDEX_BYTES:
        raise InputError(f"{where} holds too many files.", "leave out --with-audio.")
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        for entry in members:
            if entry.filename != MEMBER and not AUDIO_NAME_PATTERN.fullmatch(entry.filename):
                raise InputError(
                    f"{where} holds a stray file, {quote(entry.filename)}.", RESUBMIT_FIX
                )
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("other methods cannot be unpacked in bounded memory")
            if entry.filename == MEMBER and entry.file_size > MAX_JSON_BYTES:
                raise too_large(where, MAX_JSON_BYTES, "a submission's JSON")
            if entry.file_size > _MAX_WAV_BYTES:
                raise too_large(where, _MAX_WAV_BYTES, "one recording")
        if sum(entry.file_size for entry in members) > 2 * MAX_FILE_BYTES:
            raise too_large(where, 2 * MAX_FILE_BYTES, "what it unpacks to")
        if MEMBER not in archive.namelist():
            raise InputError(f"{where} holds no {MEMBER}.", RESUBMIT_FIX)
        with archive.open(MEMBER) as member:
            return member.read(MAX_JSON_BYTES)


def _recording(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(name) as member:
            return member.read(_MAX_WAV_BYTES)
    except _ZIP_ERRORS as error:
        raise MediaError(f"{name}: damaged in the submission.") from error


def measure_json(raw: bytes, limits: JsonSize) -> JsonSize:
    """Measure UTF-8 JSON without parsing it. Counting stops soon after either limit is passed.

    >>> measure_json(b'{"a": [1, "[[[,"]}', JsonSize(9, 9))
    JsonSize(depth=2, values=3)
    """
    marks = raw.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    deepest = level = values = 0
    quoted = False
    for start in range(0, len(marks), _CHUNK_BYTES):
        piece = np.frombuffer(marks[start : start + _CHUNK_BYTES], np.uint8)
        inside = np.logical_xor.accumulate(piece == ord('"')) ^ quoted
        quoted, piece = bool(inside[-1]), piece[~inside]
        steps = _DEPTH_STEP[piece]
        deepest = max(deepest, level + int(steps.cumsum().max(initial=0)))
        level += int(steps.sum())
        values += int(np.count_nonzero((steps > 0) | (piece == ord(","))))
        if deepest > limits.depth or values > limits.values:
            break
    return JsonSize(deepest, values)


def _parse(raw: bytes, where: str) -> Any:
    size = measure_json(raw, MAX_STRUCTURE)
    if size.depth > MAX_STRUCTURE.depth:
        raise InputError(
            f"{where} is nested past the limit of {MAX_STRUCTURE.depth} levels.", RESUBMIT_FIX
        )
    if size.values > MAX_STRUCTURE.values:
        raise InputError(
            f"{where} is past the limit of {MAX_STRUCTURE.values:,} values.",
            "submit fewer repeats.",
        )
    try:
        return json.loads(raw.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(
            f"{where}, {place}: not valid JSON ({error.msg}).", RESUBMIT_FIX
        ) from error
    except ValueError as error:
        raise InputError(f"{where} is not JSON in UTF-8.", RESUBMIT_FIX) from error


def _refuse_repeats(rows: Any, what: str, where: str) -> None:
    if not isinstance(rows, list):
        return  # validation names this fault
    seen: set[tuple[Any, ...]] = set()
    for row in rows:
        job = (row.get("key"), row.get("variant", "")) if isinstance(row, dict) else (None,)
        if not all(isinstance(part, str) for part in job):
            raise InputError(f'{where}: {what} {len(seen) + 1} has no "key".', RESUBMIT_FIX)
        if job in seen:
            raise InputError(
                f"{where} repeats the id {quote(job[0])}: it has a second {what}.", RESUBMIT_FIX
            )
        seen.add(job)


def _check(submission: Submission, where: str) -> None:
    manifest = submission.manifest
    # Persian, Indic scripts and emoji need the zero-width joiner and non-joiner.
    name = submission.name.replace("\u200c", "").replace("\u200d", "")
    if not (name.isprintable() and name.strip()):
        raise InputError(f"{where}: the name is blank or has control characters.", "give --name.")
    if manifest.repeats > _MAX_REPEATS:
        raise InputError(f"{where} is past the limit of {_MAX_REPEATS} repeats.", "submit fewer.")
    if strays := sorted(submission.verdicts.keys() - manifest.assessors.keys()):
        raise InputError(
            f"{where} has verdicts of {strays[0]}, and no such assessor.", RESUBMIT_FIX
        )
    trials = set(repeat_variants(manifest.repeats))
    if stray := next((r for r in submission.records() if r.variant not in trials), None):
        raise InputError(
            f"{where}: {quote(stray.key)} is of {quote(stray.variant)}, no trial of its run.",
            RESUBMIT_FIX,
        )
