"""All the tables beside MULTI-Bench's scores."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.multi.cases import ACOUSTIC, TURN
from avdialog.benchmarks.multi.choices import Choice, breakdown, choices, several_answers, unheard
from avdialog.benchmarks.multi.judged import by_criterion, by_language, by_topic, by_turn, columns
from avdialog.benchmarks.multi.memory import Recall, by_distance, recalls
from avdialog.benchmarks.multi.rated import Rated, rated
from avdialog.benchmarks.multi.tasks import CHOICES, DIALOGUE, MEMORY, SPOKEN
from avdialog.benchmarks.multi.unjudged import endings, mixing, speech, talks
from avdialog.data.items import Item
from avdialog.runs.manifest import Manifest
from avdialog.scoring.figures import PERCENT, Detail, Figure, Sample, paired, unpaired
from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import Bounds


def diagnostics(
    items: Mapping[str, Sequence[Item]], trials: Sequence[Evidence], manifest: Manifest
) -> dict[str, Detail]:
    """Return the non-empty diagnostic tables of a run, by name."""
    picked = {
        task: made
        for task in CHOICES
        if task in items and not any(unheard(items[task], trial) for trial in trials)
        if (made := [each for trial in trials for each in choices(items[task], trial)])
    }
    dialogues = items.get(DIALOGUE, ())
    scored = [each for trial in trials for each in rated(dialogues, trial)]
    recall_rows = [each for trial in trials for each in recalls(items.get(MEMORY, ()), trial)]
    spoken = [item for task in SPOKEN for item in items.get(task, ())]
    finished = [each for trial in trials for each in talks(spoken, trial)]
    failures = (trial.failures.get(item.key) for trial in trials for item in dialogues)
    found = {
        "choices": breakdown(picked),
        "several_answers": several_answers(picked),
        "dialogue": by_language(scored),
        "criteria": by_criterion(scored),
        "topics": by_topic(scored),
        "acoustic_by_turn": by_turn(scored, ACOUSTIC),
        "text_by_turn": by_turn(scored, TURN),
        "memory": by_distance(recall_rows),
        "mixing": mixing(finished),
        "speech": speech(finished, trials[0], manifest),
        "languages": _language_gaps(picked, scored, recall_rows),
        "endings": endings(
            [dialogue for dialogue in finished if dialogue.item.task == DIALOGUE],
            [line.output.get("stop_reason", "error") for line in failures if line],
        ),
    }
    return {name: each for name, each in found.items() if each.rows or each.notes}


def _language_gaps(
    picked: Mapping[str, Sequence[Choice]],
    scored: Sequence[Rated],
    recall_rows: Sequence[Recall],
) -> Detail:
    rows = {task: _language_gap((c.item, c.right) for c in some) for task, some in picked.items()}
    for name in columns(scored):
        rows[f"{DIALOGUE}, {name}"] = _language_gap(
            ((d.item, d.points[name]) for d in scored), RANGE
        )
    rows[MEMORY] = _language_gap((r.item, r.named) for r in recall_rows if r.distance is not None)
    return Detail("English minus Chinese", {name: row for name, row in rows.items() if row})


def _language_gap(
    values: Iterable[tuple[Item, float]], bounds: Bounds = PERCENT
) -> dict[str, Figure]:
    """Return English minus Chinese: paired over translations if there are any, else unpaired."""
    sides = defaultdict(list)
    for item, value in values:
        sides[item.hidden["lang"]].append(Sample(item.group, value))
    if (gap := paired(sides["en"], sides["zh"], bounds)).n:
        return {"paired by group": gap}
    return {"unpaired": gap} if (gap := unpaired(sides["en"], sides["zh"], bounds)).n else {}
