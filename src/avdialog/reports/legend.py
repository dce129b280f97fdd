"""What each score and mark means, in the words that its benchmark declares."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import Metric
from avdialog.reports.contradictions import MARK

USUAL_SCALE = "0 to 100 points, higher is better"
#: The symbols beside scores.
MARKS = {
    "*": "The score leaves out items that failed or are not done yet.",
    MARK: "The judge's verdicts contradict the items' own checks, so do not rely on the score.",
    "≈": "The figure is approximate.",
    "≥": "The chance level is this or more.",
}
#: The counts beside a task's score.
COUNTS = {
    "items": "The questions, dialogues or streams that were asked",
    "failed": "Requests or verdicts that ended in an error. The score leaves them out, unless a "
    "note says that they count as wrong",
    "pending": "Items that are not done yet, which are left out of the score",
    "missing": "Items with no saved reply",
    "unanswered": "Replies in which no answer could be found",
    "refused": "Requests that the service refused, which earn nothing",
    "cut_off": "Replies that stopped at the token limit",
    "rescaled_boxes": "Boxes that were read as pixels or thousandths, and not as fractions",
}


@dataclass(frozen=True)
class ScoreInfo:
    """A task's score, a part of one or an aggregate, described for a reader."""

    name: str
    #: Its full name.
    title: str
    #: The title, with the code by which other tables know it, unless the title spells that.
    heading: str
    #: What a task asks, or how another score is worked out.
    description: str
    metric: Metric
    #: How a task is scored.
    measure: str = ""

    @property
    def unit(self) -> str:
        return self.metric.unit

    @property
    def scale(self) -> str:
        """Its unit, range and direction, such as "0 to 100 points, higher is better"."""
        metric = self.metric
        unit = {"s": "seconds", "of 5": ""}.get(metric.unit, metric.unit)
        if math.isfinite(metric.low) and math.isfinite(metric.high):
            unit = f"{metric.low:g} to {metric.high:g}{'' if unit == '%' else ' '}{unit}".strip()
        else:
            unit = "per second" if metric.unit == "/s" else f"in {unit}"
        return f"{unit}, {'higher' if metric.higher_is_better else 'lower'} is better"


def describe(benchmark: type[Benchmark] | Benchmark, name: str) -> ScoreInfo:
    """Describe a task, `TASK.PART`, part or aggregate."""
    metric, tasks = benchmark.get_metric(name), benchmark.declared_tasks
    if task := tasks.get(name):
        title = plain_title(name) if task.title == name else task.title
        heading = _with_code(title, name)
        asks = benchmark.reworded.get(name, task.description)
        return ScoreInfo(name, title, heading, asks, metric, metric.description)
    owner, _, part = name.partition(".")
    if owner not in tasks:
        title = metric.title or plain_title(name)
        # A level such as L2 is known by its code, and other titles only reword their names.
        heading = title if name.islower() else _with_code(title, name)
        return ScoreInfo(name, title, heading, metric.description, metric)
    whole, of = describe(benchmark, owner), mid_sentence(metric.title or plain_title(part))
    return ScoreInfo(
        name, f"{whole.title}: {of}", f"{whole.heading}: {of}", metric.description, metric
    )


def plain_title(name: str) -> str:
    """Return a name as words.

    >>> plain_title("text_overall"), plain_title("AVQA")
    ('Text overall', 'AVQA')
    """
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]


def sentence(text: str) -> str:
    """Return a clause with a capital and a full stop.

    >>> sentence("the task was not run"), sentence("Is it so?")
    ('The task was not run.', 'Is it so?')
    """
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def mid_sentence(text: str) -> str:
    """Return a title or a description without the capital that only starts it.

    >>> mid_sentence("Linguistic EQ"), mid_sentence("IQ"), mid_sentence("Jensen-Shannon distance")
    ('linguistic EQ', 'IQ', 'Jensen-Shannon distance')
    """
    first = text.partition(" ")[0]
    return text[:1].lower() + text[1:] if first[1:] == first[1:].lower() else text


def _with_code(title: str, name: str) -> str:
    is_spelt = _letters(title) == _letters(name) or name in title.lower().split()
    return title if is_spelt else f"{title} ({name})"


def explanation(info: ScoreInfo, *, measure: bool = True) -> str:
    """Return what a score is, with its scale unless that is the usual one."""
    said = [info.description, measure and info.measure and f"Score: {mid_sentence(info.measure)}"]
    if (info.unit or math.isfinite(info.metric.high)) and info.scale != USUAL_SCALE:
        said.append(info.scale)
    if info.metric.approximate:
        said.append("Approximate: the benchmark's authors have not confirmed the formula")
    return " ".join(sentence(each) for each in said if each)


def terms(benchmark: type[Benchmark] | Benchmark, labels: Mapping[str, str]) -> dict[str, str]:
    """Return by label what some scores are. `labels` gives by name what a table calls each."""
    found, tasks = {}, [name for name in labels if name in benchmark.declared_tasks]
    shared = shared_measure(benchmark, tasks)
    for name, label in labels.items():
        task, _, part = name.partition(".")
        if part and task in benchmark.declared_tasks and len(tasks) > 1:
            label = plain_title(part)  # a part is explained once, for all its tasks
        info = describe(benchmark, name)
        is_coded = name in tasks or (info.heading != info.title and (not part or not tasks))
        title = f"{info.title}. " if is_coded and _letters(info.title) != _letters(label) else ""
        if text := (title + explanation(info, measure=not shared)).strip():
            found[label] = text
    return found | ({"Score": f"{shared}."} if shared else {})


def shared_measure(benchmark: type[Benchmark] | Benchmark, tasks: Sequence[str]) -> str:
    """Return how several tasks are scored, if they are all scored alike."""
    measures = {describe(benchmark, task).measure for task in tasks}
    return measures.pop() if len(measures) == 1 < len(tasks) else ""


def term_lines(meanings: Mapping[str, str]) -> list[str]:
    """Return a terminal's block of terms, or nothing if there is none."""
    width = max(map(len, meanings), default=0)
    lines = [f"  {term:{width}}  {meaning}" for term, meaning in meanings.items()]
    return [f"Scores are {USUAL_SCALE}, unless said here:", *lines] if lines else []


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()
