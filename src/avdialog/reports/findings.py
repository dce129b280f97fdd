"""The sentences that open a report: where a model beats chance, and how it most often fails."""

from collections import Counter
from collections.abc import Iterator, Sequence

from avdialog.benchmarks.metric import LOWEST_RATING
from avdialog.reports.chance import (
    against_chance,
    chance_levels,
    chance_text,
    is_bound,
    more_digits,
    no_chance_reason,
)
from avdialog.reports.html.replies import causes_of
from avdialog.reports.item_results import replies_of
from avdialog.reports.legend import describe, plain_title
from avdialog.reports.result import EvalResult
from avdialog.scoring.statistics import FEWEST_GROUPS

#: More tasks than this are named by their codes, which the report explains.
_MOST_TITLES = 4
_HEADLINE = {
    "above": "which is above chance ({})",
    "same": "which cannot be told from chance ({})",
    "below": "which is worse than chance ({})",
    "too few": "which is too few to tell it from chance ({})",
}
_TASKS = {
    "above": "It is above chance on {}.",
    "barely": "It is barely above chance on {}, which among so many tasks may be luck.",
    "same": "It cannot be told from chance on {}.",
    "below": "It is worse than chance on {}.",
    "too few": f"It has too few independent items (under {FEWEST_GROUPS}) to judge on {{}}.",
    "bound": "Only a lower bound of chance is known for {}.",
    None: "No chance level was measured for {}.",
}
_POOR_REPLIES = {
    "wrong": "a wrong answer",
    "partly": "a partly right answer",
    "low": "a reply rated below 50",
}


def findings(result: EvalResult) -> list[str]:
    """Return a few plain sentences on a run."""
    headlines = _headlines(result)
    scored = list(_task_scores(result))
    if not headlines and len(result.tasks) == 1:
        headlines = scored
    tasks = [name for name in scored if name not in headlines]
    sentences = [_headline_sentence(result, name) for name in headlines]
    if headlines and not against_chance(result, headlines[0]):  # its sentence has said why
        tasks = [name for name in tasks if against_chance(result, name)]
    if not headlines or len(result.tasks) > 1:
        sentences += _task_sentences(result, tasks)
    unscored = result.tasks.keys() - {name.partition(".")[0] for name in scored}
    if sentences and unscored:
        in_order = [task for task in result.tasks if task in unscored]
        sentences.append(f"It has no score on {_listed(result, in_order)}.")
    if not sentences:
        sentences.append("The run has no score, for the reasons given below.")
    elif left_out := sum(task.left_out for task in result.tasks.values()):
        items = f"{left_out:,} failed or unfinished item{'s' * (left_out != 1)}"
        sentences[0] += f" The run is incomplete: its scores leave out {items}."
    return [*sentences, *_fixed_answer_sentence(result, scored), *_failure_sentence(result)]


def _headlines(result: EvalResult) -> list[str]:
    """Return the run's first headline, and if that has no measured chance level, one that has."""
    names = [name for name in result.benchmark.display.headline if result.score(name)]
    measured = [name for name in names if against_chance(result, name)]
    return list(dict.fromkeys([*names[:1], *measured[:1]]))


def _task_scores(result: EvalResult) -> Iterator[str]:
    """Yield each task that has a score, or else the first of its headline parts that has."""
    for task in result.tasks:
        names = (task, *(f"{task}.{part}" for part in result.benchmark.display.parts))
        yield from [name for name in names if result.score(name)][:1]


def _headline_sentence(result: EvalResult, name: str) -> str:
    info, score = describe(result.benchmark, name), result.score(name)
    assert score
    level, items = chance_levels(result).get(name), result.scored_items(name)
    unit = "%" if info.unit == "%" else f" {info.unit}".rstrip()
    form = f".{1 + bool(more_digits(info.metric))}f"
    span = "" if score.low is None else f" (95% interval {score.low:{form}} to {score.high:{form}})"
    title = info.title + ("" if info.metric.higher_is_better else " (lower is better)")
    said = f"{title}: {score.value:{form}}{unit}{span} on {items:,} item{'s' * (items != 1)}"
    if name in result.contradicted:
        return f"{said}. Do not rely on it: the judge contradicts the items' checks."
    if standing := against_chance(result, name):
        verdict = _HEADLINE[standing].format(chance_text(level))
        if not info.metric.higher_is_better:
            verdict = verdict.replace("above", "better than")
        return f"{said}, {verdict}."
    if not level:
        return f"{said}. It has no chance level: {no_chance_reason(result, name)}."
    if level.how == LOWEST_RATING:
        return f"{said}. It is a judge's rating, and even the worst reply earns {level.value:.0f}."
    return f"{said}. Its chance level is {chance_text(level)}."


def _task_sentences(result: EvalResult, names: Sequence[str]) -> Iterator[str]:
    groups: dict[str | None, list[str]] = {standing: [] for standing in _TASKS}
    for name in (name for name in names if name not in result.contradicted):
        standing: str | None = against_chance(result, name)
        if standing in ("above", "below") and against_chance(result, name, len(names)) != standing:
            standing = "barely" if standing == "above" else "same"
        if (level := chance_levels(result).get(name)) and is_bound(level):
            standing = "bound"
        groups[standing].append(name)
    for standing, some in groups.items():
        if some:
            yield _TASKS[standing].format(_listed(result, some))
    if marked := [name for name in names if name in result.contradicted]:
        yield f"The judge contradicts the items' checks on {_listed(result, marked)}."


def _fixed_answer_sentence(result: EvalResult, names: Sequence[str]) -> Iterator[str]:
    """Yield where skewed answers alone may put a model above chance."""

    def is_matched(name: str) -> bool:
        score, fixed = result.score(name), result.score(f"{name}.{part}")
        return bool(score and fixed and score.low is not None and score.low <= fixed.value)

    part = result.benchmark.display.fixed_answer
    above = (name for name in names if part and against_chance(result, name) == "above")
    if matched := list(filter(is_matched, above)):
        where = f" on {_listed(result, matched)}" if len(result.tasks) > 1 else ""
        yield f"Always giving the commonest answer might do as well{where}."


def _listed(result: EvalResult, names: Sequence[str]) -> str:
    if len(names) > _MOST_TITLES and set(names) == set(result.tasks):
        return f"each of its {len(names)} tasks"
    tasks = [name.partition(".")[0] for name in names]
    infos = [describe(result.benchmark, task) for task in tasks]
    has_codes = any(task.isupper() for task in tasks)
    is_long = len(names) > _MOST_TITLES and has_codes
    words = [i.name if is_long else i.heading if has_codes else i.title for i in infos]
    parts = [plain_title(name.partition(".")[2]).lower() for name in names]
    is_shared = len(set(parts)) == 1
    *others, last = (
        f"the {part} score of {each}" if part and not is_shared else each
        for each, part in zip(words, parts, strict=True)
    )
    listed = f"{', '.join(others)} and {last}" if others else last
    listed = f"{len(names)} tasks: {listed}" if is_long else listed
    return f"the {parts[0]} score of {listed}" if is_shared and parts[0] else listed


def _failure_sentence(result: EvalResult) -> Iterator[str]:
    by_task: dict[str, Counter[str]] = {}
    total, outcomes = 0, set[str]()
    for reply in (r for r in replies_of(result) if not r.in_arm and r.status != "pending"):
        total += 1
        outcomes.add(reply.outcome)
        kinds = [f'"{text}"' for text, _ in causes_of(reply)]
        if not kinds and reply.outcome in _POOR_REPLIES:
            kinds = [_POOR_REPLIES[reply.outcome]]
        for kind in kinds:
            by_task.setdefault(kind, Counter())[reply.item.task] += 1
    own = result.benchmark.failures(result.statistics)
    if own:  # these say more than "wrong"
        by_task = {k: n for k, n in by_task.items() if k not in _POOR_REPLIES.values()} | own
    if not (found := [kind for kind in by_task if by_task[kind].total()]):
        if outcomes & {"high", "middling"}:
            yield "No reply failed, was wrong or was rated below 50."
        elif "right" in outcomes:
            yield "No reply failed or was wrong."
        return
    kind = max(found, key=lambda kind: by_task[kind].total())
    count, [(task, most), *second] = by_task[kind].total(), by_task[kind].most_common(2)
    often = f"{count:,} of {total:,} replies"
    if kind in own:
        often = "once" if count == 1 else f"{count:,} times"
    if len(result.tasks) > 1 and not (second and second[0][1] == most):
        where = describe(result.benchmark, task).heading
        often += f", in {where}" if most == count else f", {most:,} of them in {where}"
    yield f"Its commonest failure is {kind}: {often}."
