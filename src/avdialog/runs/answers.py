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

#: The output key that says which party a record belongs to, in a journal of several models.
PARTY = "party"
#: The output keys that hold metadata rather than the answer.
ABOUT = ("answered_by", "captioned_by", "asked_for", "ignored", PARTY)
#: The suffix on the step of a record that an unexpected model answered.
SET_ASIDE = "-set-aside"
_CAPTION = re.compile(r"(^|-)see-\d")
_PARTY_LABELS = {SEE: "the captioner", USER: "the simulated user", EMOTION: "the emotion model"}
_FIX = "bring the earlier model back, or name the one that answers now, which does the work anew."


@dataclass
class _ObservedModel:
    """What the records of one party have shown about its model."""

    asked: str = ""
    #: An ordered set.
    names: dict[str, None] = field(default_factory=dict)
    unnamed: bool = False
    ignored: set[str] = field(default_factory=set)


class AnswerJournal(Journal):
    """A journal that rejects answers once the model behind a party changes.

    A party is a model's role, such as the captioner. The first model to answer for it is the
    expected one. A record from another is stored under a separate step, so that its cost counts and
    it is never scored, and `add` raises an `InputError` that calls the model `who` and ends with
    `fix`. While the folder `processes_dir` exists, other processes may be adding records too.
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
        self._processes_dir, self._who, self._fix = meeting, who, fix
        self._seen: defaultdict[str, _ObservedModel] = defaultdict(_ObservedModel)
        #: The reason for each record that was set aside, in this launch or an earlier one.
        self.set_aside: list[str] = []
        super().__init__(folder, view)

    def answers(self, party: str = MODEL) -> Answers | None:
        """Return what a party's responses showed about its model, or None if nothing."""
        seen = self._seen.get(party)
        if not (seen and (seen.names or seen.ignored)):
            return None
        found = {"answered_by": list(seen.names)[:MAX_NAMES], "ignored": sorted(seen.ignored)}
        return Answers.model_validate({**found, "asked": seen.asked, "unnamed": seen.unnamed})

    def answering(self) -> dict[str, str]:
        """Return the fullest names seen for the model and its captioner, by output key."""
        names = {"answered_by": self._seen[MODEL].names, "captioned_by": self._seen[SEE].names}
        return {key: max(some, key=len) for key, some in names.items() if some}

    def assume(self, answers: Mapping[Any, Answers]) -> None:
        """Adopt stored model identities, for records that no longer carry them."""
        for party, each in answers.items():
            seen = self._seen[party]
            seen.asked, seen.unnamed = each.asked, seen.unnamed or each.unnamed
            seen.names |= dict.fromkeys(each.answered_by)
            seen.ignored |= set(each.ignored)

    def stop_error(self) -> InputError:
        """Return the error for the last record that was set aside."""
        return InputError(f"{self.set_aside[-1]} Its answer is kept, and not scored.", self._fix)

    def add(self, lines: Iterable[Line]) -> None:
        for line in map(_sanitise_names, lines):
            names = _reported_models(line)
            if all(name in self._seen[party].names for party, name in names.items()):
                super().add([line])
                continue
            with self._exclusive():
                if change := self._model_change(names):
                    step, output = line.step + SET_ASIDE, {**line.output, "error": change}
                    line = replace(line, step=step, status="failed", output=output)
                super().add([line])
            if change:
                raise self.stop_error()

    def _model_change(self, names: Mapping[str, str]) -> str | None:
        """Describe the change of model that `names` show, or return None."""
        for party, name in names.items():
            who = _PARTY_LABELS.get(party, self._who)
            for earlier in self._seen[party].names:
                if not may_be_one_model(earlier, name):
                    return f"{who} has changed: {earlier} answered before, and {name} answers now."
        return None

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Lock and reload, so that processes which meet different models see each other's."""
        if not (self._processes_dir and self._processes_dir.is_dir()):
            yield
            return
        from filelock import FileLock

        with FileLock(self._processes_dir / "new-name"):
            self.reload()
            yield
            self.sync()

    def _index(self, raw: bytes, line: Line) -> None:
        super()._index(raw, line)
        if line.failed:
            if line.step.endswith(SET_ASIDE):
                self.set_aside.append(str(line.output.get("error")))
            return
        for party, name in _reported_models(line).items():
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


def _reported_models(line: Line) -> dict[str, str]:
    names = {SEE: line.output.get("captioned_by"), _party(line): line.output.get("answered_by")}
    return {party: name for party, name in names.items() if name and not line.failed}


def _sanitise_names(line: Line) -> Line:
    keys = (key for key in ("answered_by", "captioned_by") if key in line.output)
    plain = {k: name for k in keys if (name := plain_name(line.output[k])) != line.output[k]}
    return replace(line, output={**line.output, **plain}) if plain else line
