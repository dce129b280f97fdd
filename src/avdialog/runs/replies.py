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
_RESUME_FIX = "bring the earlier model back to resume, or give --out a new folder."


class ReplyJournal(AnswerJournal):
    """The journal of replies. A job's first step and final record hold its media's hashes.

    If the media of an unfinished job changes, as when a damaged file is replaced, its steps are
    discarded and it restarts.
    """

    def __init__(self, folder: Path | None, meeting: Path | None) -> None:
        #: By variant and key: the media hashes of running jobs, and of unfinished jobs with steps.
        self._running: dict[tuple[str, str], Hashes] = {}
        self._unfinished: dict[tuple[str, str], Hashes] = {}
        self._variants: set[str] = set()
        #: By variant and key, the replies that were stored with thinking or echoes left in.
        self.stored_whole: set[tuple[str, str]] = set()
        super().__init__(folder, self._clean, meeting=meeting, fix=_RESUME_FIX)

    @property
    def has_media(self) -> bool:
        """Whether replies hold hashes. Baselines, imports and avdialog 0.1.0 store none."""
        return bool(self._variants)

    def media(self, key: str) -> list[Hashes]:
        """Return the media hashes of an item's finished replies, over all trials and arms."""
        lines = (self.get(key, variant) for variant in sorted(self._variants))
        return [line.output[MEDIA] for line in lines if line and MEDIA in line.output]

    @contextmanager
    def giving(self, job: Job, media: Hashes) -> Iterator[None]:
        """Tie the steps that a job records within the block to `media`."""
        name = job.variant, job.item.key
        self._discard_stale_steps(name, media)
        self._running[name] = media
        try:
            yield
        finally:
            del self._running[name]

    def add(self, lines: Iterable[Line]) -> None:
        super().add(map(self._add_hashes_if_first, lines))

    def _clean(self, line: Line) -> Line:
        cleaned = own_line(line)
        if cleaned is not line and line.step == FINAL:
            self.stored_whole.add((line.variant, line.key))
        return cleaned

    def _add_hashes_if_first(self, line: Line) -> Line:
        name = line.variant, line.key
        media = self._running.get(name)
        return tied(line, media) if media and media != self._unfinished.get(name) else line

    def _index(self, raw: bytes, line: Line) -> None:
        name, media = (line.variant, line.key), line.output.get(MEDIA)
        if media and not line.failed:
            self._discard_stale_steps(name, media)
            if line.step == FINAL:
                self._unfinished.pop(name, None)
                self._variants.add(line.variant)
            else:
                self._unfinished[name] = media
        super()._index(raw, line)

    def _discard_stale_steps(self, name: tuple[str, str], media: Hashes) -> None:
        if first_difference(self._unfinished.get(name, {}), media):
            del self._unfinished[name]
            for (variant, step), numbers in self._numbers.items():
                if variant == name[0] and step != FINAL:
                    numbers.pop(name[1], None)


def tied(line: Line, media: Hashes) -> Line:
    """Return a record with the media hashes in its output, unless it failed."""
    if line.failed or not media:
        return line
    return replace(line, output={**line.output, MEDIA: media})
