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
#: Where the processes of one launch meet.
MEETING = ".processes"
_ABOUT = "assessor.json"
#: In that file: whether every verdict was given on the model's own answer.
_OWN = "own_answers"


class Run:
    """A run in `folder`, or in memory if that is None."""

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
        #: The roles whose verdicts stay out of that folder all the same.
        self.unkept: set[str] = set()
        self._verdicts: dict[str, AnswerJournal] = {}

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """Read a run. This takes no lock, so it works while the run is going."""
        return cls(folder, read_manifest(folder), None)

    @cached_property
    def items(self) -> list[Item]:
        """Read only if asked for: a launch usually brings its own."""
        return _items(self.folder) if self.folder else []

    def verdicts(self, assessor: AssessorRecord) -> AnswerJournal:
        if assessor.folder not in self._verdicts:
            folder = self.verdicts_folder and self.verdicts_folder / Path(assessor.folder).name
            journal = _verdicts_in(None if role_of(assessor.folder) in self.unkept else folder)
            if self.folder is None:  # a submission's lines do not say who answered
                journal.assume(assessor.answers)
            self._verdicts[assessor.folder] = journal
        return self._verdicts[assessor.folder]

    def all_verdicts(self) -> dict[str, AnswerJournal]:
        """The journals of every assessor that the run has had, by their folders' names."""
        for folder in sorted(self.verdicts_folder.glob("*/")) if self.verdicts_folder else ():
            if folder.name not in self._verdicts:
                self._verdicts[folder.name] = _verdicts_in(folder)
        return self._verdicts

    def judges(self) -> list[tuple[str, AssessorRecord]]:
        """Every judge that has given this run a verdict, with its role."""
        found = []
        for name, journal in self.all_verdicts().items():
            about = self.verdicts_folder and self.verdicts_folder / name / _ABOUT
            if about and about.is_file() and journal.has_results():
                record = validate(AssessorRecord, {**read_json(about), "folder": name}, str(about))
                if "judge" in record.settings:
                    record.judge, record.answers = True, _answers(journal, record.settings["judge"])
                    found.append((role_of(name), record))
        return found

    def note_answers(self) -> None:
        """Copy into the manifest who has answered, and what their servers ignored."""
        self.manifest.answers = _answers(self.replies, self.manifest.model.settings)
        for record in (record for record in self.manifest.assessors.values() if record.judge):
            record.answers = _answers(self.verdicts(record), record.settings.get("judge"))

    def save(self) -> None:
        """Write the items and the manifest. Only the holder of the lock may."""
        if self.folder:
            write_text(self.folder / ITEMS, (item.to_json() + "\n" for item in self.items))
            self.save_manifest()

    def save_manifest(self) -> None:
        self.note_answers()
        if self.folder:
            self.manifest.versions |= versions()
            write_json(self.folder / MANIFEST, self.manifest.model_dump())

    def describe_verdicts(self, assessor: AssessorRecord) -> None:
        """Say in an assessor's folder whose it is, since the manifest names only the latest."""
        if self.folder:
            about = assessor.model_dump(include={"label", "settings"})
            about[_OWN] = self._saw_own_answers(assessor)
            write_json(self.folder / "verdicts" / assessor.folder / _ABOUT, about)

    def judged_whole(self, assessor: AssessorRecord) -> int:
        """How many verdicts avdialog 0.1.0 gave on replies that hold thinking or the like."""
        whole, journal = self.replies.stored_whole, self.verdicts(assessor)
        if not whole or self._saw_own_answers(assessor):
            return 0
        return sum(journal.done(key, variant) for variant, key in whole)

    def _saw_own_answers(self, assessor: AssessorRecord) -> bool:
        about = self.folder and self.folder / "verdicts" / assessor.folder / _ABOUT
        if not (about and about.is_file() and self.verdicts(assessor).has_results()):
            return True
        return read_json(about).get(_OWN) is True


def _verdicts_in(folder: Path | None) -> AnswerJournal:
    anew = f"delete {folder}" if folder else "repeat the command"
    fix = f"bring the earlier model back, name another --judge, or {anew} to have all judged anew."
    return AnswerJournal(folder, who="the judge", fix=fix)


def _answers(journal: AnswerJournal, settings: Any) -> dict[Party, Answers]:
    """`settings` are the model's, and give the names that were asked for."""
    found = {party: each for party in get_args(Party) if (each := journal.answers(party))}
    if isinstance(settings, Mapping):
        stages = {MODEL: settings.get("answer", settings), SEE: settings.get("see")}
        for party, stage in stages.items():
            if party in found and not found[party].asked and isinstance(stage, Mapping):
                found[party].asked = plain_name(str(stage.get("model")).partition(":")[2])
    return found


def role_of(folder: str) -> str:
    """Of the assessor whose verdicts are in the folder of this name."""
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
    """Whether a folder is empty, or holds only what a start that was cut short leaves."""
    if not folder.is_dir():
        return False
    names = {path.name for path in folder.iterdir()}
    visible = {name for name in names if not name.startswith(".")}
    return not visible or (visible == {ITEMS} and LOCK in names)


def _items(folder: Path) -> list[Item]:
    path = folder / ITEMS
    try:
        with path.open("rb") as file:
            shelf = ItemShelf()
            return [shelf.keep(Item(**json.loads(line.decode()))) for line in file]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} is missing or damaged.", "restore it from a copy of the run."
        ) from error
