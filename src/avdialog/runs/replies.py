"""The journal of a run's replies, each of which is tied to the bytes of its item's media."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from avdialog.runs.answers import AnswerJournal
from avdialog.runs.hashes import Hashes, first_difference
from avdialog.runs.jobs import Job
from avdialog.runs.journal import FINAL, Line
from avdialog.runs.own_answers import own_line

#: The key of an output that holds the hashes.
MEDIA = "media"
_FIX = "bring the earlier model back to resume, or give --out a new folder."


class ReplyJournal(AnswerJournal):
    """A job's first step and its final line hold the hashes.

    The steps of a job that did not end stop standing once its media changes, as when a damaged
    file is replaced, so that it is done again from its start.
    """

    def __init__(self, folder: Path | None, meeting: Path | None) -> None:
        #: By variant and key: the media of the jobs under way, and of those that have only steps.
        self._given: dict[tuple[str, str], Hashes] = {}
        self._begun: dict[tuple[str, str], Hashes] = {}
        self._variants: set[str] = set()
        #: By variant and key, the replies that were stored with more than the model's own answer.
        self.stored_whole: set[tuple[str, str]] = set()
        super().__init__(folder, self._own_line, meeting=meeting, fix=_FIX)

    @property
    def has_media(self) -> bool:
        """False for a baseline's, for replies made elsewhere, and for those of avdialog 0.1.0."""
        return bool(self._variants)

    def media(self, key: str) -> list[Hashes]:
        """What an item's finished replies were given, over all its trials and arms."""
        lines = (self.get(key, variant) for variant in sorted(self._variants))
        return [line.output[MEDIA] for line in lines if line and MEDIA in line.output]

    @contextmanager
    def giving(self, job: Job, media: Hashes) -> Iterator[None]:
        """Around the work on a job, whose steps are then tied to `media`."""
        name = job.variant, job.item.key
        self._forget_if_other(name, media)
        self._given[name] = media
        try:
            yield
        finally:
            del self._given[name]

    def add(self, lines: Iterable[Line]) -> None:
        super().add(map(self._tied_if_first, lines))

    def _own_line(self, line: Line) -> Line:
        own = own_line(line)
        if own is not line and line.step == FINAL:
            self.stored_whole.add((line.variant, line.key))
        return own

    def _tied_if_first(self, line: Line) -> Line:
        name = line.variant, line.key
        media = self._given.get(name)
        return tied(line, media) if media and media != self._begun.get(name) else line

    def _keep(self, raw: bytes, line: Line) -> None:
        name, media = (line.variant, line.key), line.output.get(MEDIA)
        if media and not line.failed:
            self._forget_if_other(name, media)
            if line.step == FINAL:
                self._begun.pop(name, None)
                self._variants.add(line.variant)
            else:
                self._begun[name] = media
        super()._keep(raw, line)

    def _forget_if_other(self, name: tuple[str, str], media: Hashes) -> None:
        if first_difference(self._begun.get(name, {}), media):
            del self._begun[name]
            for (variant, step), numbers in self._numbers.items():
                if variant == name[0] and step != FINAL:
                    numbers.pop(name[1], None)


def tied(line: Line, media: Hashes) -> Line:
    if line.failed or not media:
        return line
    return replace(line, output={**line.output, MEDIA: media})
