"""A judge with a rubric, as an assessor."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from avdialog.base.errors import ItemError, UnavailableError
from avdialog.base.writing import digest
from avdialog.judging.assessor import JudgeAssessor
from avdialog.judging.case import Case, Subject
from avdialog.judging.judge import Judge
from avdialog.judging.rubric import Rubric
from avdialog.judging.speech import NONE
from avdialog.judging.verdicts import (
    FRAME,
    criteria_of,
    lowest_verdict,
    read_verdict,
    verdict_messages,
    verdict_schema,
)
from avdialog.models.spec import read_settings
from avdialog.models.turn import Attachment
from avdialog.runs.journal import UNASKED, Line
from avdialog.runs.steps import Steps

#: Typical token counts, for cost estimates made before the media exists.
_MEDIA_TOKENS = {"audio": 250, "image": 258, "video": 16 * 258}
_TOKENS_A_CRITERION = 40
_NO_PICTURE_NOTE = "it cannot see, so it was given no picture"


@dataclass(frozen=True)
class Rating:
    """A rubric, and the cases of a benchmark's replies that are rated by it."""

    role: str
    rubric: Rubric
    #: Returns a reply's cases. It opens no file, so it can be used to count and list them.
    cases: Callable[[Subject], Sequence[Case]]
    #: Whether the criteria are about sound, which may never be rated from a transcript.
    acoustic: bool = False


class Rater(JudgeAssessor):
    """An assessor that has a judge rate each case by a rubric, as one journal step.

    The final output is `{"cases": {step: {"scores", "reasons"}}}`.
    """

    def __init__(self, rating: Rating, judge: Judge, *, optional: bool = False) -> None:
        self.role, self.optional, self._rating = rating.role, optional, rating
        self.listens = rating.acoustic
        super().__init__(judge, rubric=rating.rubric.label, frame=digest(FRAME))

    async def open(self) -> None:
        if self._rating.acoustic and not await self.judge.hears():
            raise UnavailableError(
                f"{self.judge.settings.label} cannot hear, so it may not rate {self.role} "
                "criteria.",
                f"name a judge that can with --set {self.role}_judge=M.",
            )
        await super().open()

    async def assess(self, subject: Subject, steps: Steps) -> Line:
        verdicts: dict[str, Any] = {}
        cases = self._rating.cases(subject)
        for case in cases:
            try:
                line = await steps.do(case.step, partial(self._rate, case, steps))
            except ItemError as error:
                raise ItemError(f"{self.role}, {case.step}: {error}") from error
            verdicts[case.step] = dict(line.output)
        notes = sorted({note for each in verdicts.values() for note in each.pop("notes", ())})
        unasked = {UNASKED: True} if all(case.empty for case in cases) else {}
        return Line(subject.item.key, output={"cases": verdicts, "notes": notes, **unasked})

    def workload(self, subject: Subject) -> Counter[str]:
        total: Counter[str] = Counter()
        for case in (case for case in self._rating.cases(subject) if not case.empty):
            messages = verdict_messages(self._rating.rubric, case)
            parts = [part for message in messages for part in message.parts]
            sizes = (
                _MEDIA_TOKENS[p.kind] if isinstance(p, Attachment) else len(p) // 4 for p in parts
            )
            written = _TOKENS_A_CRITERION * len(criteria_of(self._rating.rubric, case))
            total.update(requests=1, input_tokens=sum(sizes), output_tokens=written)
        return total

    async def _rate(self, case: Case, steps: Steps) -> Line:
        key, names = steps.job.item.key, criteria_of(self._rating.rubric, case)
        if case.empty:
            return Line(key, output=lowest_verdict(names))
        shown = [content for _, content in case.sections if isinstance(content, str)]
        takes = (await self.judge.open()).takes
        seen = [
            section
            for section in case.sections
            if isinstance(section.content, str) or section.content.kind in takes | {"audio"}
        ]
        line = await self.judge.verdict(
            key,
            verdict_messages(self._rating.rubric, replace(case, sections=seen)),
            partial(read_verdict, names=names, shown=shown),
            schema=verdict_schema(names),
        )
        if len(seen) == len(case.sections):
            return line
        notes = [*line.output.get("notes", ()), _NO_PICTURE_NOTE]
        return replace(line, output={**line.output, "notes": notes})


def raters(ratings: Sequence[Rating], judge: Judge | None, listener: str | None) -> list[Rater]:
    """Create an assessor for each rating, with `judge` or, if acoustic, any named `listener`.

    A named listener that takes no audio is an error. If `judge` takes none, those ratings are n/a.
    """
    found = [Rater(rating, judge) for rating in ratings if judge and not rating.acoustic]
    audio_judge = Judge(read_settings(listener)) if listener and listener != NONE else judge
    if audio_judge and listener != NONE:
        found += [
            Rater(each, audio_judge, optional=not listener) for each in ratings if each.acoustic
        ]
    return found
