"""A journal that knows who answered, and keeps another model's answers out of its results."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.runs.answerers import MAX_NAMES, MODEL, SEE, Answers, may_be_one_model, plain_name
from avdialog.runs.journal import EMOTION, USER, Journal, Line

#: In an output: whose line it is, where one journal serves several models.
PARTY = "party"
#: The keys of an output that are about the answer, and no part of it.
ABOUT = ("answered_by", "captioned_by", "asked_for", "ignored", PARTY)
#: What is added to the step of a line that another model answered.
SET_ASIDE = "-set-aside"
_CAPTION = re.compile(r"(^|-)see-\d")
_WHO = {SEE: "the captioner", USER: "the simulated user", EMOTION: "the emotion model"}
_FIX = "bring the earlier model back, or name the one that answers now, which does the work anew."


@dataclass
class _Seen:
    asked: str = ""
    #: As an ordered set.
    names: dict[str, None] = field(default_factory=dict)
    unnamed: bool = False
    ignored: set[str] = field(default_factory=set)


class AnswerJournal(Journal):
    """The first model to answer for a party stays its model.

    A line by another is written under a step of its own, so that it is counted as paid and never
    scored, and `add` raises an `InputError` that calls the model `who` and ends with `fix`. While
    the folder `meeting` exists, other processes may be adding to the journal too.
    """

    def __init__(
        self,
        folder: Path | None,
        view: Callable[[Line], Line] | None = None,
        *,
        meeting: Path | None = None,
        who: str = "the model",
        fix: str = _FIX,
    ) -> None:
        self._meeting, self._who, self._fix = meeting, who, fix
        self._seen: defaultdict[str, _Seen] = defaultdict(_Seen)
        #: Why each line that was set aside was, in any launch.
        self.set_aside: list[str] = []
        super().__init__(folder, view)

    def answers(self, party: str = MODEL) -> Answers | None:
        """None if its responses showed nothing."""
        seen = self._seen.get(party)
        if not (seen and (seen.names or seen.ignored)):
            return None
        found = {"answered_by": list(seen.names)[:MAX_NAMES], "ignored": sorted(seen.ignored)}
        return Answers.model_validate({**found, "asked": seen.asked, "unnamed": seen.unnamed})

    def answering(self) -> dict[str, str]:
        """The fullest names so far of the model and its captioner, as a reply would give them."""
        names = {"answered_by": self._seen[MODEL].names, "captioned_by": self._seen[SEE].names}
        return {key: max(some, key=len) for key, some in names.items() if some}

    def assume(self, answers: Mapping[Any, Answers]) -> None:
        """Take over what is known of lines that no longer say it themselves."""
        for party, each in answers.items():
            seen = self._seen[party]
            seen.asked, seen.unnamed = each.asked, seen.unnamed or each.unnamed
            seen.names |= dict.fromkeys(each.answered_by)
            seen.ignored |= set(each.ignored)

    def stop_error(self) -> InputError:
        """For the last line that was set aside."""
        return InputError(f"{self.set_aside[-1]} Its answer is kept, and not scored.", self._fix)

    def add(self, lines: Iterable[Line]) -> None:
        for line in map(_plainly_named, lines):
            names = _names(line)
            if all(name in self._seen[party].names for party, name in names.items()):
                super().add([line])
                continue
            with self._alone():
                if change := self._change(names):
                    step, output = line.step + SET_ASIDE, {**line.output, "error": change}
                    line = replace(line, step=step, status="failed", output=output)
                super().add([line])
            if change:
                raise self.stop_error()

    def _change(self, names: Mapping[str, str]) -> str | None:
        for party, name in names.items():
            for earlier in (n for n in self._seen[party].names if not may_be_one_model(n, name)):
                who = _WHO.get(party, self._who)
                return f"{who} has changed: {earlier} answered before, and {name} answers now."
        return None

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """So that of two processes that meet two models at once, the second sees the first's."""
        if not (self._meeting and self._meeting.is_dir()):
            yield
            return
        from filelock import FileLock

        with FileLock(self._meeting / "new-name"):
            self.reload()
            yield
            self.sync()

    def _keep(self, raw: bytes, line: Line) -> None:
        super()._keep(raw, line)
        if line.failed:
            if line.step.endswith(SET_ASIDE):
                self.set_aside.append(str(line.output.get("error")))
            return
        for party, name in _names(line).items():
            self._seen[party].names[name] = None
        output, seen = line.output, self._seen[_party(line)]
        seen.asked = output.get("asked_for", seen.asked)
        seen.ignored.update(output.get("ignored", ()))
        if line.usage and line.status == "ok" and "answered_by" not in output:
            seen.unnamed = seen.unnamed or "error" not in output


def _party(line: Line) -> str:
    stem = line.step.partition("-")[0]
    usual = stem if stem in (USER, EMOTION) else SEE if _CAPTION.search(line.step) else MODEL
    return str(line.output.get(PARTY, usual))


def _names(line: Line) -> dict[str, str]:
    names = {SEE: line.output.get("captioned_by"), _party(line): line.output.get("answered_by")}
    return {party: name for party, name in names.items() if name and not line.failed}


def _plainly_named(line: Line) -> Line:
    keys = (key for key in ("answered_by", "captioned_by") if key in line.output)
    plain = {k: name for k in keys if (name := plain_name(line.output[k])) != line.output[k]}
    return replace(line, output={**line.output, **plain}) if plain else line
