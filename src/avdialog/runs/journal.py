"""Append-only JSON Lines files that hold each result from the moment it arrives."""

import json
import os
import secrets
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from avdialog.base.errors import InputError
from avdialog.base.shelf import Shelf
from avdialog.base.writing import cannot_write

Status = Literal["ok", "refused", "failed"]
#: The step that holds the final result of an item.
FINAL = "final"
#: The steps of a simulated user start with its name, and their usage is counted apart.
USER, EMOTION = "user", "emotion"
#: A flag in the output of a line for which no model answered, and so none counted tokens.
UNASKED = "unasked"


@dataclass(frozen=True)
class Line:
    """One result. A failed line's output is `{"error": message}`."""

    key: str
    variant: str = ""
    step: str = FINAL
    status: Status = "ok"
    output: Mapping[str, Any] = field(default_factory=dict)
    usage: Mapping[str, float] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return self.status == "failed"


def imported_output(reply: Any) -> dict[str, Any]:
    """The output for a reply made elsewhere. A number or object is kept as JSON, and marked."""
    if reply is None or isinstance(reply, str):
        return {"text": reply}
    return {"text": json.dumps(reply, ensure_ascii=False), "not_text": True}


class Tally:
    """What one party used, over all its lines, standing or not."""

    def __init__(self) -> None:
        #: `replies` and `priced` count the lines with a result and with a cost.
        self.usage: Counter[str] = Counter()
        #: The part of it that is in lines without a cost.
        self.unpriced: Counter[str] = Counter()

    def add(self, usage: Mapping[str, float], *, reply: bool) -> None:
        for name, count in usage.items():
            self.usage[name] += count  # type: ignore[assignment]
            if "cost" not in usage:
                self.unpriced[name] += count  # type: ignore[assignment]
        self.usage["priced"] += "cost" in usage
        self.usage["replies"] += reply


class Journal:
    """All the lines in a folder, plus a file of this process's own to add to.

    The first line of a step that did not fail stands; until there is one, the last failure does.
    With no folder, lines are kept in memory only. Final lines are read through `view`.
    """

    def __init__(self, folder: Path | None, view: Callable[[Line], Line] | None = None) -> None:
        self._view = view
        #: By party: `USER`, `EMOTION`, or "" for the model or assessor whose journal this is.
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        #: By variant and key, then by party, for the jobs whose steps used something.
        self._steps_usage: dict[tuple[str, str], defaultdict[str, Counter[str]]] = {}
        self._folder = folder
        self._own: tuple[Path, int] | None = None
        self._read_to: dict[Path, int] = {}
        self._shelf = Shelf(lambda raw: self._viewed(_decode(raw)))
        #: By variant and step, then by key: the line's number, inverted if it failed.
        self._numbers: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        self.reload()

    def reload(self) -> None:
        """Take in what other processes have written since the last look."""
        for path in sorted(self._folder.glob("*.jsonl")) if self._folder else ():
            self._read(path)

    def get(self, key: str, variant: str = "", step: str = FINAL) -> Line | None:
        number = self._numbers[variant, step].get(key)
        return None if number is None else self._shelf[max(number, ~number)]

    def done(self, key: str, variant: str = "", step: str = FINAL) -> bool:
        return self._numbers[variant, step].get(key, -1) >= 0

    def tried(self, key: str, variant: str = "") -> bool:
        return key in self._numbers[variant, FINAL]

    def results(self, variant: str = "") -> Mapping[str, Line]:
        """The final lines that did not fail, by key."""
        return _Results(self._numbers[variant, FINAL], self._shelf)

    def steps_usage(self, key: str, variant: str = "") -> Mapping[str, Mapping[str, float]]:
        """By party, what a job's steps have used so far. Its final line holds only the rest."""
        return self._steps_usage.get((variant, key), {})

    def has_results(self) -> bool:
        return any(number >= 0 for each in self._numbers.values() for number in each.values())

    def add(self, lines: Iterable[Line]) -> None:
        """Hand each line to the operating system before going on, so that a kill loses none."""
        for line in lines:
            raw = json.dumps(vars(line)).encode()
            if self._folder:
                self._write(self._folder, raw + b"\n")
            self._keep(raw, line)

    def sync(self) -> None:
        """Put this process's lines on the disk itself, against a power cut. This may be slow."""
        # It may run in a thread while the file is being closed.
        with suppress(OSError):
            if own := self._own:
                os.fsync(own[1])

    def close(self) -> None:
        self.sync()
        own, self._own = self._own, None
        if own:
            os.close(own[1])

    def _viewed(self, line: Line) -> Line:
        return self._view(line) if self._view and line.step == FINAL else line

    def _keep(self, raw: bytes, line: Line) -> None:
        stem, job = line.step.partition("-")[0], (line.variant, line.key)
        party = stem if stem in (USER, EMOTION) else ""
        if line.usage and line.step != FINAL:
            self._steps_usage.setdefault(job, defaultdict(Counter))[party].update(line.usage)
        whole = line.step == FINAL and not line.failed and job not in self._steps_usage
        asked = whole and not line.output.get(UNASKED)
        self.tallies[party].add(line.usage, reply=bool(line.usage) or asked)
        if not self.done(line.key, line.variant, line.step):
            number = self._shelf.add(raw, self._viewed(line))
            numbers = self._numbers[line.variant, line.step]
            numbers[sys.intern(line.key)] = ~number if line.failed else number

    def _write(self, folder: Path, data: bytes) -> None:
        try:
            if self._own is None:
                folder.mkdir(parents=True, exist_ok=True)
                path = (
                    folder / f"{len(list(folder.glob('*.jsonl'))):06d}-{secrets.token_hex(4)}.jsonl"
                )
                self._own = path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            path, file = self._own
            left = data
            while left:
                left = left[os.write(file, left) :]
            self._read_to[path] = self._read_to.get(path, 0) + len(data)
        except OSError as error:
            # Nothing may follow a torn line, so a later line starts a new file.
            self.close()
            raise cannot_write(folder, error) from error

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            position = file.seek(self._read_to.get(path, 0))
            for raw in file:
                try:
                    if raw.strip():
                        self._keep(raw.strip(), _decode(raw))
                except (ValueError, TypeError) as error:
                    # A killed writer leaves a torn last line, and its item is asked again.
                    if not (raw.endswith(b"\n") and file.read(1)):
                        break
                    number = path.read_bytes().count(b"\n", 0, position) + 1
                    raise InputError(
                        f"{path}, line {number}: not a journal line.",
                        "delete that line; its item is asked again when the run resumes.",
                    ) from error
                position += len(raw)
        self._read_to[path] = position


class _Results(Mapping[str, Line]):
    def __init__(self, numbers: Mapping[str, int], shelf: Shelf[Line]) -> None:
        self._numbers = numbers
        self._shelf = shelf

    def __getitem__(self, key: str) -> Line:
        if key not in self:
            raise KeyError(key)
        return self._shelf[self._numbers[key]]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._numbers.get(key, -1) >= 0

    def __iter__(self) -> Iterator[str]:
        return (key for key, number in self._numbers.items() if number >= 0)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _decode(raw: bytes) -> Line:
    return Line(**json.loads(raw.decode()))
