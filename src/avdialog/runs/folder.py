"""A run's folder: manifest, items without media, replies and verdicts."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from avdialog.base.errors import InputError
from avdialog.base.reading import read_json
from avdialog.base.validation import check_format, validate
from avdialog.base.writing import cannot_write, write_json, write_text
from avdialog.data.items import Item, ItemShelf
from avdialog.runs.answerers import MODEL, SEE, Answers, plain_name
from avdialog.runs.answers import AnswerJournal
from avdialog.runs.audio import RunAudio
from avdialog.runs.manifest import FORMAT, AssessorRecord, Manifest, Party, versions
from avdialog.runs.replies import ReplyJournal

MANIFEST = "manifest.json"
ITEMS = "items.jsonl"
LOCK = ".lock"
#: The subfolder through which the processes of one launch coordinate.
MEETING = ".processes"
_ASSESSOR_FILE = "assessor.json"
#: A key of that file: whether every verdict was given on a reply without thinking or echoes.
_CLEANED_KEY = "own_answers"


class Run:
    """A run's manifest, items, replies and verdicts, in `folder` or, if that is None, in memory."""

    def __init__(self, folder: Path | None, manifest: Manifest, items: list[Item] | None) -> None:
        self.folder = folder
        self.manifest = manifest
        if items is not None:
            self.items = items
        self.replies = ReplyJournal(folder and folder / "replies", folder and folder / MEETING)
        if folder is None:
            self.replies.assume(manifest.answers)
        self.audio = RunAudio(folder)
        #: A run in memory may still keep its verdicts, which cost money, on disk.
        self.verdicts_folder = folder and folder / "verdicts"
        #: The roles whose verdicts stay in memory even so.
        self.unkept: set[str] = set()
        self._verdicts: dict[str, AnswerJournal] = {}

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """Read a run. This takes no lock, so it works while the run is going."""
        return cls(folder, read_manifest(folder), None)

    @cached_property
    def items(self) -> list[Item]:
        """The run's items, read lazily because a launch usually supplies its own."""
        return _read_items(self.folder) if self.folder else []

    def verdicts(self, assessor: AssessorRecord) -> AnswerJournal:
        """Return the journal of an assessor's verdicts."""
        if assessor.folder not in self._verdicts:
            folder = self.verdicts_folder and self.verdicts_folder / Path(assessor.folder).name
            journal = _open_verdicts(None if role_of(assessor.folder) in self.unkept else folder)
            if self.folder is None:  # a submission's records do not say who answered
                journal.assume(assessor.answers)
            self._verdicts[assessor.folder] = journal
        return self._verdicts[assessor.folder]

    def all_verdicts(self) -> dict[str, AnswerJournal]:
        """Return the journal of every assessor that the run has had, by folder name."""
        if self.verdicts_folder:
            for folder in sorted(self.verdicts_folder.glob("*/")):
                if folder.name not in self._verdicts:
                    self._verdicts[folder.name] = _open_verdicts(folder)
        return self._verdicts

    def judges(self) -> list[tuple[str, AssessorRecord]]:
        """Return the role and record of every judge that has given this run a verdict."""
        found = []
        for name, journal in self.all_verdicts().items():
            about = self.verdicts_folder and self.verdicts_folder / name / _ASSESSOR_FILE
            if about and about.is_file() and journal.has_results():
                record = validate(AssessorRecord, {**read_json(about), "folder": name}, str(about))
                if "judge" in record.settings:
                    record.judge, record.answers = (
                        True,
                        _model_identities(journal, record.settings["judge"]),
                    )
                    found.append((role_of(name), record))
        return found

    def note_answers(self) -> None:
        """Copy into the manifest which models answered, and which media their servers ignored."""
        self.manifest.answers = _model_identities(self.replies, self.manifest.model.settings)
        for record in self.manifest.assessors.values():
            if record.judge:
                record.answers = _model_identities(
                    self.verdicts(record), record.settings.get("judge")
                )

    def save(self) -> None:
        """Write the items and the manifest. Only the holder of the lock may."""
        if self.folder:
            write_text(self.folder / ITEMS, (item.to_json() + "\n" for item in self.items))
            self.save_manifest()

    def save_manifest(self) -> None:
        """Update the manifest's model identities and library versions, and write it."""
        self.note_answers()
        if self.folder:
            self.manifest.versions |= versions()
            write_json(self.folder / MANIFEST, self.manifest.model_dump())

    def describe_verdicts(self, assessor: AssessorRecord) -> None:
        """Write an assessor's `assessor.json`, since the manifest names only the latest."""
        if self.folder:
            about = assessor.model_dump(include={"label", "settings"})
            about[_CLEANED_KEY] = self._judged_cleaned_replies(assessor)
            write_json(self.folder / "verdicts" / assessor.folder / _ASSESSOR_FILE, about)

    def judged_whole(self, assessor: AssessorRecord) -> int:
        """Count the verdicts that avdialog 0.1.0 gave on replies with thinking or echoes in."""
        uncleaned, journal = self.replies.stored_whole, self.verdicts(assessor)
        if not uncleaned or self._judged_cleaned_replies(assessor):
            return 0
        return sum(journal.done(key, variant) for variant, key in uncleaned)

    def _judged_cleaned_replies(self, assessor: AssessorRecord) -> bool:
        about = self.folder and self.folder / "verdicts" / assessor.folder / _ASSESSOR_FILE
        if not (about and about.is_file() and self.verdicts(assessor).has_results()):
            return True
        return read_json(about).get(_CLEANED_KEY) is True


def _open_verdicts(folder: Path | None) -> AnswerJournal:
    anew = f"delete {folder}" if folder else "repeat the command"
    fix = f"bring the earlier model back, name another --judge, or {anew} to have all judged anew."
    return AnswerJournal(folder, who="the judge", fix=fix)


def _model_identities(journal: AnswerJournal, settings: Any) -> dict[Party, Answers]:
    """Return each party's model identity. A missing requested name is taken from `settings`."""
    found = {party: each for party in get_args(Party) if (each := journal.answers(party))}
    if isinstance(settings, Mapping):
        stages = {MODEL: settings.get("answer", settings), SEE: settings.get("see")}
        for party, stage in stages.items():
            if party in found and not found[party].asked and isinstance(stage, Mapping):
                found[party].asked = plain_name(str(stage.get("model")).partition(":")[2])
    return found


def role_of(folder: str) -> str:
    """Return an assessor's role, given the name of its verdicts folder."""
    return folder.rpartition("-")[0]


def read_manifest(folder: Path) -> Manifest:
    if not is_run(folder):
        raise InputError(
            f"{folder} is not a run: it has no {MANIFEST}.", "give the folder that --out named."
        )
    record = read_json(folder / MANIFEST)
    check_format(record, FORMAT, str(folder / MANIFEST))
    return validate(Manifest, record, str(folder / MANIFEST))


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the run's lock, which the operating system frees if this process dies."""
    from filelock import FileLock, Timeout

    if folder.exists() and not is_run(folder) and not _is_unused(folder):
        raise InputError(f"{folder} exists and is not a run.", "give --out a new or empty folder.")
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{folder} is in use by another command.",
            "wait for it or stop it. `avdialog report` works meanwhile.",
        ) from None
    except OSError as error:
        raise cannot_write(folder, error) from error
    try:
        yield
    finally:
        lock.release()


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
            compressor = ItemShelf()
            return [compressor.keep(Item(**json.loads(line.decode()))) for line in file]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} is missing or damaged.", "restore it from a copy of the run."
        ) from error
