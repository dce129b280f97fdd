"""Checks that the model which a server says has answered is the one that was requested."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, BaseModel, Field

from avdialog.base.errors import InputError
from avdialog.base.writers import digest
from avdialog.runs.journal import EMOTION, PARTIES, USER, Journal, JournalRecord

#: Party names: the model that writes a reply or a verdict, and a cascade's captioner.
MODEL: Final = "model"
CAPTIONER: Final = "see"
MAX_NAMES = 8
_MAX_NAME_LENGTH = 100
_MONTH, _DAY = "(0[1-9]|1[0-2])", "[0-3][0-9]"
_SNAPSHOT = re.compile(
    rf"[-_@:](20\d\d-?{_MONTH}-?{_DAY}|{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|2\d{_MONTH}|0\d\d)"
)
_LATEST_TAG = re.compile(r"[-:]latest$|@main$")
_FILE_PATH = re.compile(r"/|~|\.{1,2}/|[A-Za-z]:/")

#: The output key that says which party a record belongs to, in a journal of several models.
PARTY = "party"
#: The output keys that hold metadata rather than the answer.
METADATA_KEYS = ("answered_by", "captioned_by", "asked_for", "ignored", PARTY)
#: The suffix on the step of a record that an unexpected model answered.
SET_ASIDE = "-set-aside"
_CAPTION = re.compile(r"(^|-)see-\d")
_PARTY_LABELS = {
    CAPTIONER: "the captioner",
    USER: "the simulated user",
    EMOTION: "the emotion model",
}
_FIX = "bring the earlier model back, or name the one that answers now, which does the work anew."


def sanitise_model_name(name: str) -> str:
    r"""Reduce a server's model name to one short, safe line. Distinct names stay distinct.

    >>> sanitise_model_name("gemini-3.8-flash"), sanitise_model_name("a|b\n")
    ('gemini-3.8-flash', 'a_b~68e4cd15')
    """
    name = name.strip().replace("\\", "/")
    plain = re.sub(r"[^\w ./:@+~-]", "_", name[: _MAX_NAME_LENGTH + 1])
    if plain == name and len(name) <= _MAX_NAME_LENGTH:
        return name
    return f"{plain[: _MAX_NAME_LENGTH - 9]}~{digest(name)[:8]}"


def is_same_model(asked: str, answered: str) -> bool:
    """Return whether `answered` is `asked` or a dated snapshot of it. Providers may be absent.

    >>> is_same_model("openai/gpt-4o", "gpt-4o-2024-11-20"), is_same_model("gpt-4o", "gpt-4o-mini")
    (True, False)
    """
    ones, others = (_LATEST_TAG.sub("", name.casefold()).split("/") for name in (asked, answered))
    one, other = ones.pop(), others.pop()
    providers = zip(reversed(ones), reversed(others), strict=False)
    dated = other.startswith(one) and _SNAPSHOT.fullmatch(other[len(one) :])
    return all(a == b for a, b in providers) and bool(one == other or dated)


def may_be_one_model(one: str, other: str) -> bool:
    """Return whether two reported names may be the same model. An empty name matches any."""
    if one == other or not (one and other):
        return True
    return is_same_model(one, other) or is_same_model(other, one)


def is_redirect(asked: str, answered: str) -> bool:
    """Return whether another model of the same family answered, rather than a gateway's alias.

    >>> is_redirect("gemini-2.5-pro", "gemini-3.8-flash"), is_redirect("my-judge", "gpt-4o")
    (True, False)
    """
    one, other = (re.findall("[a-z]+", n.casefold().split("/")[-1])[:1] for n in (asked, answered))
    return bool(one) and one == other and not may_be_one_model(asked, answered)


_Name = Annotated[str, AfterValidator(sanitise_model_name)]


class ModelIdentity(BaseModel):
    """The requested name of one model in a run, and what its server's responses showed."""

    asked: _Name = ""
    answered_by: list[_Name] = Field(default_factory=list, max_length=MAX_NAMES)
    #: Whether some responses name no model, like those that avdialog 0.1.0 stored.
    unnamed: bool = False
    #: The media that the server ignored, judging by token counts. "media" is an unrecorded kind.
    ignored: list[Literal["image", "audio", "video", "media"]] = Field(
        default_factory=list, max_length=4
    )

    @property
    def others(self) -> list[str]:
        """The models that answered in place of the requested one, each by its fullest name."""
        names = [name for name in self.answered_by if not is_same_model(self.asked, name)]
        return [n for n in names if not any(len(o) > len(n) and is_same_model(n, o) for o in names)]

    @property
    def partly(self) -> bool:
        """Whether the requested model may have given some of the responses."""
        return self.unnamed or any(is_same_model(self.asked, name) for name in self.answered_by)


def signature_suffix(answers: ModelIdentity | None, prefix: str = "") -> str:
    """Return the suffix of a model's label in a signature, which is empty if all was as requested.

    >>> identity = ModelIdentity(asked="j", answered_by=["/models/a:b.gguf"], ignored=["audio"])
    >>> signature_suffix(identity)
    ',answered_by=a_b.gguf,dropped=audio'
    """
    if answers is None:
        return ""
    # A file's folders differ between machines, and may name their user.
    names = [name.split("/")[-1] if _FILE_PATH.match(name) else name for name in answers.others]
    words = [re.sub(r"[^\w./@~-]", "_", name) for name in names]
    if words and answers.partly:
        words.append("unknown")
    parts: dict[str, list[str]] = {"answered_by": words, "dropped": list(answers.ignored)}
    return "".join(f",{prefix}{name}={'+'.join(some)}" for name, some in parts.items() if some)


@dataclass
class _ObservedModel:
    """What the records of one party have shown about its model."""

    asked: str = ""
    #: An ordered set.
    names: dict[str, None] = field(default_factory=dict)
    unnamed: bool = False
    ignored: set[str] = field(default_factory=set)


class ModelCheckedJournal(Journal):
    """A journal that rejects answers once the model behind a party changes.

    A party is a model's role, such as the captioner. The first model to answer for it is the
    expected one. A record from another is stored under a separate step, so that its cost counts and
    it is never scored, and `add` raises an `InputError` that calls the model `who` and ends with
    `fix`. While the folder `processes_dir` exists, other processes may be adding records too.
    """

    def __init__(
        self,
        folder: Path | None,
        view: Callable[[JournalRecord], JournalRecord] | None = None,
        *,
        processes_dir: Path | None = None,
        who: str = "the model",
        fix: str = _FIX,
    ) -> None:
        self._processes_dir, self._who, self._fix = processes_dir, who, fix
        self._seen: defaultdict[str, _ObservedModel] = defaultdict(_ObservedModel)
        #: The reason for each record that was set aside, in this launch or an earlier one.
        self.set_aside: list[str] = []
        super().__init__(folder, view)

    def answers(self, party: str = MODEL) -> ModelIdentity | None:
        """Return what a party's responses showed about its model, or None if nothing."""
        seen = self._seen.get(party)
        if not (seen and (seen.names or seen.ignored)):
            return None
        shown = {"answered_by": list(seen.names)[:MAX_NAMES], "ignored": sorted(seen.ignored)}
        return ModelIdentity.model_validate({**shown, "asked": seen.asked, "unnamed": seen.unnamed})

    def answering(self) -> dict[str, str]:
        """Return the fullest names seen for the model and its captioner, by output key."""
        keys = {"answered_by": self._seen[MODEL], "captioned_by": self._seen[CAPTIONER]}
        return {key: max(seen.names, key=len) for key, seen in keys.items() if seen.names}

    def assume(self, answers: Mapping[Any, ModelIdentity]) -> None:
        """Adopt stored model identities, for records that no longer carry them."""
        for party, identity in answers.items():
            seen = self._seen[party]
            seen.asked, seen.unnamed = identity.asked, seen.unnamed or identity.unnamed
            seen.names |= dict.fromkeys(identity.answered_by)
            seen.ignored |= set(identity.ignored)

    def stop_error(self) -> InputError:
        """Return the error for the last record that was set aside."""
        return InputError(f"{self.set_aside[-1]} Its answer is kept, and not scored.", self._fix)

    def add(self, records: Iterable[JournalRecord]) -> None:
        for record in map(_sanitise_names, records):
            names = _reported_models(record)
            if all(name in self._seen[party].names for party, name in names.items()):
                super().add([record])
                continue
            with self._exclusive():
                if change := self._model_change(names):
                    step, output = record.step + SET_ASIDE, {**record.output, "error": change}
                    record = replace(record, step=step, status="failed", output=output)
                super().add([record])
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

    def _index(self, raw: bytes, record: JournalRecord) -> None:
        super()._index(raw, record)
        if record.failed:
            if record.step.endswith(SET_ASIDE):
                self.set_aside.append(str(record.output.get("error")))
            return
        for party, name in _reported_models(record).items():
            self._seen[party].names[name] = None
        output, seen = record.output, self._seen[_party(record)]
        seen.asked = output.get("asked_for", seen.asked)
        seen.ignored.update(output.get("ignored", ()))
        if record.usage and record.status == "ok" and "answered_by" not in output:
            seen.unnamed = seen.unnamed or "error" not in output


def _party(record: JournalRecord) -> str:
    party = record.step.partition("-")[0]
    if party not in PARTIES:
        party = CAPTIONER if _CAPTION.search(record.step) else MODEL
    return str(record.output.get(PARTY, party))


def _reported_models(record: JournalRecord) -> dict[str, str]:
    names = {
        CAPTIONER: record.output.get("captioned_by"),
        _party(record): record.output.get("answered_by"),
    }
    return {party: name for party, name in names.items() if name and not record.failed}


def _sanitise_names(record: JournalRecord) -> JournalRecord:
    keys = (key for key in ("answered_by", "captioned_by") if key in record.output)
    plain = {
        k: name for k in keys if (name := sanitise_model_name(record.output[k])) != record.output[k]
    }
    return replace(record, output={**record.output, **plain}) if plain else record
