"""All the tables beside MULTI-Bench's scores."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.multi import choices, judged, memory, unjudged
from avdialog.benchmarks.multi.cases import ACOUSTIC, TURN
from avdialog.benchmarks.multi.rated import Rated, rated
from avdialog.benchmarks.multi.tasks import CHOICES, DIALOGUE, MEMORY, SPOKEN
from avdialog.data.items import Item
from avdialog.runs.manifest import Manifest
from avdialog.scoring.figures import PERCENT, Detail, Figure, Sample, paired, unpaired
from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import Bounds


def diagnostics(
    items: Mapping[str, Sequence[Item]], trials: Sequence[Evidence], manifest: Manifest
) -> dict[str, Detail]:
    picked = {
        task: made
        for task in CHOICES
        if task in items and not any(choices.unheard(items[task], trial) for trial in trials)
        if (made := [each for trial in trials for each in choices.choices(items[task], trial)])
    }
    dialogues = items.get(DIALOGUE, ())
    scored = [each for trial in trials for each in rated(dialogues, trial)]
    recalls = [each for trial in trials for each in memory.recalls(items.get(MEMORY, ()), trial)]
    spoken = [item for task in SPOKEN for item in items.get(task, ())]
    talks = [each for trial in trials for each in unjudged.talks(spoken, trial)]
    failures = (trial.failures.get(item.key) for trial in trials for item in dialogues)
    found = {
        "choices": choices.breakdown(picked),
        "several_answers": choices.several_answers(picked),
        "dialogue": judged.by_language(scored),
        "criteria": judged.by_criterion(scored),
        "topics": judged.by_topic(scored),
        "acoustic_by_turn": judged.by_turn(scored, ACOUSTIC),
        "text_by_turn": judged.by_turn(scored, TURN),
        "memory": memory.by_distance(recalls),
        "mixing": unjudged.mixing(talks),
        "speech": unjudged.speech(talks, trials[0], manifest),
        "languages": _languages(picked, scored, recalls),
        "endings": unjudged.endings(
            [talk for talk in talks if talk.item.task == DIALOGUE],
            [line.output.get("stop_reason", "error") for line in failures if line],
        ),
    }
    return {name: each for name, each in found.items() if each.rows or each.notes}


def _languages(
    picked: Mapping[str, Sequence[choices.Choice]],
    scored: Sequence[Rated],
    recalls: Sequence[memory.Recall],
) -> Detail:
    rows = {task: _gap((c.item, c.right) for c in some) for task, some in picked.items()}
    for name in judged.columns(scored):
        rows[f"{DIALOGUE}, {name}"] = _gap(((d.item, d.points[name]) for d in scored), RANGE)
    rows[MEMORY] = _gap((r.item, r.named) for r in recalls if r.distance is not None)
    return Detail("English minus Chinese", {name: row for name, row in rows.items() if row})


def _gap(values: Iterable[tuple[Item, float]], bounds: Bounds = PERCENT) -> dict[str, Figure]:
    """Over translations where there are any, and otherwise over all the items."""
    sides = defaultdict(list)
    for item, value in values:
        sides[item.hidden["lang"]].append(Sample(item.group, value))
    if (gap := paired(sides["en"], sides["zh"], bounds)).n:
        return {"paired by group": gap}
    return {"unpaired": gap} if (gap := unpaired(sides["en"], sides["zh"], bounds)).n else {}
