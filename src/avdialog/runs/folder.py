"""A run's folder: its manifest, items, replies, verdicts, audio files and lock."""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from avdialog.base.errors import InputError, MediaError
from avdialog.base.readers import read_json
from avdialog.base.validation import read_stored, validate
from avdialog.base.writers import digest, write_error, write_json, write_text
from avdialog.data.items import Item, ItemCompressor
from avdialog.media.files import MediaFile
from avdialog.runs.journal import Job, UsageTotals
from avdialog.runs.manifest import FORMAT, AssessorRecord, Manifest, Party, library_versions
from avdialog.runs.model_identity import (
    CAPTIONER,
    MODEL,
    ModelCheckedJournal,
    ModelIdentity,
    sanitise_model_name,
)
from avdialog.runs.replies import ReplyJournal

AUDIO_NAME_PATTERN = re.compile(r"audio/[A-Za-z0-9_-]+/[A-Za-z0-9_-]+\.wav")

MANIFEST = "manifest.json"
ITEMS = "items.jsonl"
LOCK = ".lock"
#: The subfolder through which the processes of one launch coordinate.
PROCESSES_DIR = ".processes"
_ASSESSOR_FILE = "assessor.json"
#: A key of that file: whether every verdict was given on a reply without thinking or echoes.
_CLEANED_KEY = "own_answers"


def audio_name(job: Job, step: str, wav: bytes) -> str:
    """Return a WAV file's path in the run. It hashes the audio, so a retry overwrites nothing."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", f"{job.item.key} {job.variant}").strip("-")[:80]
    folder = f"{readable}-{digest([job.item.key, job.variant])[:8]}"
    return f"audio/{folder}/{step}-{zlib.crc32(wav):08x}.wav"


class RunAudio:
    """A run's WAV files, which journal records name by path. With no folder they stay in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._external: dict[str, MediaFile] = {}

    def save(self, job: Job, step: str, wav: bytes) -> str:
        """Write a WAV file and return its name. Call it before journalling that name."""
        return self._write(audio_name(job, step, wav), wav)

    def adopt(self, files: Mapping[str, MediaFile]) -> None:
        """Copy in WAV files that were made elsewhere. A run in memory reads them in place."""
        for name, file in files.items():
            if self._folder is None:
                self._external[name] = file
            elif not (self._folder / name).is_file():
                self._write(name, file.read())

    def file(self, name: str) -> MediaFile:
        """Return the audio file that a journal record names."""
        if name in self._external:
            return self._external[name]
        # A run from elsewhere must not be able to send the user's other files to a judge.
        if self._folder is None or not AUDIO_NAME_PATTERN.fullmatch(name):
            raise MediaError(f"{name}: not a file of this run. Restore the run from a copy.")
        return MediaFile(name, self._folder / name)

    def _write(self, name: str, wav: bytes) -> str:
        if self._folder is None:
            self._external[name] = MediaFile(name, wav)
            return name
        path = self._folder / name
        draft = path.with_suffix(".tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(wav)
            draft.replace(path)
        except OSError as error:
            raise write_error(path, error) from error
        return name


class Run:
    """A run's manifest, items, replies and verdicts, in `folder` or, if that is None, in memory."""

    def __init__(self, folder: Path | None, manifest: Manifest, items: list[Item] | None) -> None:
        self.folder = folder
        self.manifest = manifest
        if items is not None:
            self.items = items
        self._processes_dir = folder and folder / PROCESSES_DIR
        #: Set in every process of a launch but the first, which alone writes the manifest.
        self.is_follower = False
        self.replies = ReplyJournal(folder and folder / "replies", self._processes_dir)
        if folder is None:
            self.replies.assume(manifest.answers)
        self.audio = RunAudio(folder)
        #: A run in memory may still keep its verdicts, which cost money, on disk.
        self.verdicts_folder = folder and folder / "verdicts"
        #: The roles whose verdicts stay in memory even so.
        self.in_memory_roles: set[str] = set()
        self._verdicts: dict[str, ModelCheckedJournal] = {}

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """Read a run. This takes no lock, so it works while the run is going."""
        return cls(folder, read_manifest(folder), None)

    @cached_property
    def items(self) -> list[Item]:
        """The run's items, read lazily because a launch usually supplies its own."""
        return _read_items(self.folder) if self.folder else []

    def verdicts(self, assessor: AssessorRecord) -> ModelCheckedJournal:
        """Return the journal of an assessor's verdicts."""
        if assessor.folder not in self._verdicts:
            folder = self.verdicts_folder and self.verdicts_folder / Path(assessor.folder).name
            in_memory = _assessor_role(assessor.folder) in self.in_memory_roles
            journal = _open_verdicts(None if in_memory else folder, self._processes_dir)
            if self.folder is None:  # a submission's records do not say who answered
                journal.assume(assessor.answers)
            self._verdicts[assessor.folder] = journal
        return self._verdicts[assessor.folder]

    def all_verdicts(self) -> dict[str, ModelCheckedJournal]:
        """Return the journal of every assessor that the run has had, by folder name."""
        if self.verdicts_folder:
            for folder in sorted(self.verdicts_folder.glob("*/")):
                if folder.name not in self._verdicts:
                    self._verdicts[folder.name] = _open_verdicts(folder, self._processes_dir)
        return self._verdicts

    def reload(self) -> None:
        """Read what other processes have journalled. Raise if one of them met another model."""
        for journal in (self.replies, *self.all_verdicts().values()):
            set_aside = len(journal.set_aside)
            journal.reload()
            if len(journal.set_aside) > set_aside:
                raise journal.stop_error()

    def usage_totals(self) -> Iterator[tuple[str, UsageTotals]]:
        """Yield the usage of each party: `model`, one of the journals' `PARTIES`, or a role."""
        for party, used in self.replies.usage_totals.items():
            yield party or "model", used
        for folder, journal in self.all_verdicts().items():
            yield _assessor_role(folder), journal.usage_totals[""]
            yield from ((party, used) for party, used in journal.usage_totals.items() if party)

    def judges(self) -> list[tuple[str, AssessorRecord]]:
        """Return the role and record of every judge that has given this run a verdict."""
        judges = []
        for name, journal in self.all_verdicts().items():
            about = self.verdicts_folder and self.verdicts_folder / name / _ASSESSOR_FILE
            if about and about.is_file() and journal.has_results():
                record = validate(AssessorRecord, {**read_json(about), "folder": name}, str(about))
                if "judge" in record.settings:
                    record.judge = True
                    record.answers = _model_identities(journal, record.settings["judge"])
                    judges.append((_assessor_role(name), record))
        return judges

    def record_answering_models(self) -> None:
        """Copy into the manifest which models answered, and which media their servers ignored."""
        self.manifest.answers = _model_identities(self.replies, self.manifest.model.settings)
        for record in self.manifest.assessors.values():
            if record.judge:
                journal = self.verdicts(record)
                record.answers = _model_identities(journal, record.settings.get("judge"))

    def save(self) -> None:
        """Write the items and the manifest. Only the holder of the lock may."""
        if self.folder:
            write_text(self.folder / ITEMS, (item.to_json() + "\n" for item in self.items))
            self.save_manifest()

    def save_manifest(self) -> None:
        """Update the manifest's model identities and library versions, and write it."""
        self.record_answering_models()
        if self.folder and not self.is_follower:
            self.manifest.versions |= library_versions()
            write_json(self.folder / MANIFEST, self.manifest.model_dump())

    def describe_verdicts(self, assessor: AssessorRecord) -> None:
        """Write an assessor's `assessor.json`, since the manifest names only the latest."""
        if self.folder and not self.is_follower:
            about = assessor.model_dump(include={"label", "settings"})
            about[_CLEANED_KEY] = self._judged_cleaned_replies(assessor)
            write_json(self.folder / "verdicts" / assessor.folder / _ASSESSOR_FILE, about)

    def count_uncleaned_verdicts(self, assessor: AssessorRecord) -> int:
        """Count the verdicts that avdialog 0.1.0 gave on replies with thinking or echoes in."""
        uncleaned, journal = self.replies.stored_uncleaned, self.verdicts(assessor)
        if not uncleaned or self._judged_cleaned_replies(assessor):
            return 0
        return sum(journal.done(key, variant) for variant, key in uncleaned)

    def _judged_cleaned_replies(self, assessor: AssessorRecord) -> bool:
        about = self.folder and self.folder / "verdicts" / assessor.folder / _ASSESSOR_FILE
        if not (about and about.is_file() and self.verdicts(assessor).has_results()):
            return True
        return read_json(about).get(_CLEANED_KEY) is True


def read_manifest(folder: Path) -> Manifest:
    if not is_run(folder):
        raise InputError(
            f"{folder} is not a run: it has no {MANIFEST}.", "give the folder that --out named."
        )
    return read_stored(Manifest, folder / MANIFEST, FORMAT)


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


@contextmanager
def lock_run(folder: Path) -> Iterator[None]:
    """Hold the lock of a run, or of a folder that may become one."""
    if folder.exists() and not is_run(folder) and not _is_unused(folder):
        raise InputError(f"{folder} exists and is not a run.", "give --out a new or empty folder.")
    with lock_folder(folder):
        yield


@contextmanager
def lock_folder(
    folder: Path, fix: str = "wait for it or stop it. `avdialog report` works meanwhile."
) -> Iterator[None]:
    """Hold a folder's lock, which the operating system frees if this process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by another command.", fix) from None
    except OSError as error:
        raise write_error(folder, error) from error
    try:
        yield
    finally:
        lock.release()


def _open_verdicts(folder: Path | None, processes_dir: Path | None) -> ModelCheckedJournal:
    anew = f"delete {folder}" if folder else "repeat the command"
    fix = f"bring the earlier model back, name another --judge, or {anew} to have all judged anew."
    return ModelCheckedJournal(folder, processes_dir=processes_dir, who="the judge", fix=fix)


def _model_identities(journal: ModelCheckedJournal, settings: Any) -> dict[Party, ModelIdentity]:
    """Return each party's model identity. A missing requested name is taken from `settings`."""
    models = {party: model for party in get_args(Party) if (model := journal.answers(party))}
    if isinstance(settings, Mapping):
        stages = {MODEL: settings.get("answer", settings), CAPTIONER: settings.get("see")}
        for party, stage in stages.items():
            if party in models and not models[party].asked and isinstance(stage, Mapping):
                models[party].asked = sanitise_model_name(str(stage.get("model")).partition(":")[2])
    return models


def _assessor_role(folder: str) -> str:
    """Return an assessor's role, given the name of its verdicts folder."""
    return folder.rpartition("-")[0]


def _is_unused(folder: Path) -> bool:
    """Return whether a folder is empty, or holds only the remains of an interrupted start."""
    if not folder.is_dir():
        return False
    names = {path.name for path in folder.iterdir()}
    visible = {name for name in names if not name.startswith(".")}
    return not visible or (visible == {ITEMS} and LOCK in names)


def _read_items(folder: Path) -> list[Item]:
    path = folder / ITEMS
    try:
        with path.open("rb") as file:
            compressor = ItemCompressor()
            return [compressor.keep(Item(**json.loads(line.decode()))) for line in file]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} is missing or damaged.", "restore it from a copy of the run."
        ) from error
