"""Append-only JSON Lines files that hold each result from the moment it arrives."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from avdialog.base.errors import InputError
from avdialog.base.writing import cannot_write

Status = Literal["ok", "refused", "failed"]
#: The step that holds the final result of an item.
FINAL = "final"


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


class Journal:
    """All the lines in a folder, plus a file of this process's own to add to.

    The first line of a step that did not fail stands; until there is one, the last failure does.
    With no folder, lines are kept in memory only.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._file: int | None = None
        self._lines: dict[tuple[str, str, str], Line] = {}
        for path in sorted(folder.glob("*.jsonl")) if folder else ():
            for line in _read(path):
                self._keep(line)

    def __iter__(self) -> Iterator[Line]:
        return iter(self._lines.values())

    def get(self, key: str, variant: str = "", step: str = FINAL) -> Line | None:
        return self._lines.get((key, variant, step))

    def done(self, key: str, variant: str = "", step: str = FINAL) -> bool:
        line = self.get(key, variant, step)
        return line is not None and not line.failed

    def add(self, lines: Iterable[Line]) -> None:
        """Hand the lines to the operating system before returning, so that a kill loses none."""
        lines = list(lines)
        if self._folder and lines:
            self._write(self._folder, "".join(json.dumps(vars(line)) + "\n" for line in lines))
        for line in lines:
            self._keep(line)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            try:
                os.fsync(file)
            finally:
                os.close(file)

    def _keep(self, line: Line) -> None:
        if not self.done(line.key, line.variant, line.step):
            self._lines[line.key, line.variant, line.step] = line

    def _write(self, folder: Path, text: str) -> None:
        try:
            if self._file is None:
                folder.mkdir(parents=True, exist_ok=True)
                name = f"{len(list(folder.glob('*.jsonl'))):06d}-{secrets.token_hex(4)}.jsonl"
                self._file = os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            left = text.encode()
            while left:
                left = left[os.write(self._file, left) :]
        except OSError as error:
            # Nothing may follow a torn line, so a later line starts a new file.
            if self._file is not None:
                os.close(self._file)
                self._file = None
            raise cannot_write(folder, error) from error


def _read(path: Path) -> Iterator[Line]:
    with path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            try:
                yield Line(**json.loads(raw))
            except (ValueError, TypeError) as error:
                # A killed writer leaves a torn last line, and its item is simply asked again.
                if raw.strip() and raw.endswith(b"\n") and file.read(1):
                    raise InputError(
                        f"{path}, line {number}: not a journal line.",
                        "delete that line; its item is asked again when the run resumes.",
                    ) from error
