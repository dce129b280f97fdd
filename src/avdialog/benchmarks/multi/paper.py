"""MULTI-Bench's tables for a paper: tasks by language, and dialogue by judge and by topic."""

from collections.abc import Iterator, Sequence
from functools import partial

from avdialog.benchmarks.multi.data.rows import TOPICS
from avdialog.benchmarks.multi.judges import ACOUSTIC, TEXT
from avdialog.benchmarks.multi.scoring.diagnostics import TOPIC_GAP
from avdialog.benchmarks.multi.scoring.scores import MEAN
from avdialog.benchmarks.multi.tasks import DIALOGUE, LANGUAGES
from avdialog.benchmarks.paper_tables import ByCategory, Figure, PaperTable, ScoredRun
from avdialog.benchmarks.task import Task

_JUDGES = {
    "Text judge": f"{DIALOGUE}.{TEXT}",
    "Acoustic judge": f"{DIALOGUE}.{ACOUSTIC}",
    "Mean of the judges": DIALOGUE,
}
_POINTS = "Judges' points are 20 times a rating from 1 to 5."
_by_language = partial(ByCategory, column="lang", headings=LANGUAGES, total="All")


def tables(tasks: Sequence[Task]) -> tuple[PaperTable, ...]:
    return (
        PaperTable(
            "Tasks by language",
            {task.title: _by_language(task.name) for task in tasks},
            "Interactive dialogue is the mean of the two judges' points, from 20 to 100. The other "
            "scores are the percentage of right answers.",
        ),
        PaperTable(
            "Dialogue by judge",
            {judge: _by_language(score) for judge, score in _JUDGES.items()},
            _POINTS,
        ),
        PaperTable(
            "Dialogue by topic",
            {judge: partial(_by_topic, score) for judge, score in _JUDGES.items()},
            f"{_POINTS} A gap is emotional minus daily, and has no best.",
        ),
    )


def _by_topic(score: str, run: ScoredRun) -> Iterator[Figure]:
    yield from ByCategory(score, "topic", {topic: topic.capitalize() for topic in TOPICS})(run)
    gaps = run.details["topics"].rows.get(TOPIC_GAP, {}) if "topics" in run.details else {}
    if gap := gaps.get(score.partition(".")[2] or MEAN):
        yield Figure("Gap", score, gap, order=(1,), ranked=False)
