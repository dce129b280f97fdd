"""Agreement of a stored judge with human ratings, or with a second stored judge."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from avdialog.api import Location
from avdialog.api.opening import files_of_run
from avdialog.api.scoring import find_judge
from avdialog.base.errors import InputError
from avdialog.benchmarks.registry import make_benchmark
from avdialog.judging.ratings import RATINGS, Place, Vote, rater_key
from avdialog.results.agreement import Agreement, Scores, compare_role
from avdialog.results.matching import Scale, read_votes
from avdialog.results.rateable import Rateable, rateables, rubrics_of
from avdialog.results.signature import signed_label
from avdialog.runs.folder import Run
from avdialog.runs.manifest import AssessorRecord

#: The judge of each role.
Judges = Mapping[str, AssessorRecord]
_TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx")
_COUNTS = ("matched", "no_verdict", "empty", "superseded", "blank")


def agreement(
    run: Location,
    ratings: Location | None = None,
    *,
    judge: str | None = None,
    data: Location | None = None,
) -> Agreement:
    """Measure how far a run's judge agrees with `ratings`: a table, or a second judge's name.

    The arguments are those of `avdialog agreement`. No model is asked, and nothing is written.
    """
    folder = Path(run).expanduser()
    stored = Run.open(folder)
    stored.note_answers()
    benchmark = make_benchmark(stored.manifest.benchmark, stored.manifest.settings)
    rubrics = {rating.role: rating for rating in rubrics_of(benchmark, stored)}
    files = files_of_run(benchmark, stored.manifest, data)
    cases = {
        each.place: each
        for rating in rubrics.values()
        for each in rateables(benchmark, stored, rating, files)
    }
    first = find_judge(stored, judge) if judge else _latest_judges(stored)
    verdicts = _judge_scores(stored, first, cases)
    scales = {role: Scale(r.rubric.label, list(r.rubric.criteria)) for role, r in rubrics.items()}
    for role in scales.keys() & first.keys():
        if (label := first[role].settings["rubric"]) != scales[role].label:  # an earlier rubric
            scored = (name for at, each in verdicts.items() if at.role == role for name in each)
            scales[role] = Scale(label, list(dict.fromkeys(scored)))

    counts: Counter[str] = Counter()
    notes = [
        f"The judge's {role} verdicts are left out: the run's settings no longer have that rubric."
        for role in first
        if role not in rubrics
    ]
    if path := _ratings_path(folder, ratings):
        votes, counts = read_votes(path, stored.items, cases, scales)
        against = dict.fromkeys(scales, str(path))
    else:
        second = _second_judges(stored, str(ratings), first, notes)
        against = {role: signed_label(record) for role, record in second.items()}
        given = _judge_scores(stored, second, cases)
        votes = [Vote("", at, *each) for at, scores in given.items() for each in scores.items()]

    others = _by_case(votes, cases, verdicts, counts)
    roles = {}
    for role, scale in scales.items():
        rated = {place: raters for place, raters in others.items() if place.role == role}
        if rated and role in first:
            sides = {
                "judge": signed_label(first[role]),
                "against": against[role],
                "rubric": scale.label,
            }
            roles[role] = sides | compare_role(cases, scale.criteria, verdicts, rated)
        elif rated:
            notes.append(f"This judge has no {role} verdicts.")
    return Agreement(roles=roles, counts={name: counts[name] for name in _COUNTS}, notes=notes)


def _latest_judges(run: Run) -> Judges:
    found = {
        role: record
        for role, record in run.manifest.assessors.items()
        if record.judge and run.verdicts(record).has_results()
    }
    if found:
        return found
    if earlier := [record.label for _, record in run.judges()]:
        raise InputError(
            f"the latest judge of {run.folder} has given no verdict.",
            f"name an earlier one with --judge: {', '.join(earlier)}.",
        )
    raise InputError(f"{run.folder} has no judge's verdicts.", "run `avdialog judge` first.")


def _ratings_path(folder: Path, ratings: Location | None) -> Path | None:
    """Return the path of the ratings table, or None if `ratings` names a judge."""
    if ratings is None:
        if (folder / RATINGS).is_file():
            return folder / RATINGS
        raise InputError(
            f"{folder} has no {RATINGS}.",
            "rate it with `avdialog review`, or give --ratings a table or a second judge's name.",
        )
    path = Path(ratings).expanduser()
    suffix = path.suffix.lower()
    return path if suffix in _TABLES or (path.is_file() and suffix != ".toml") else None


def _second_judges(run: Run, name: str, first: Judges, notes: list[str]) -> Judges:
    try:
        found = find_judge(run, name)
    except InputError as error:
        raise error.at("--ratings is neither a table nor one stored judge") from None
    same = [role for role in found if role in first and found[role].folder == first[role].folder]
    if len(same) == len(found):
        labels = [record.label for role, record in run.judges() if record != found.get(role)]
        raise InputError(
            f'"{name}" would be compared with itself.',
            f"name the first side with --judge: {', '.join(labels)}."
            if labels
            else "add a second judge with `avdialog judge`.",
        )
    notes += [f"Both sides have the same {role} judge, so it is left out." for role in same]
    for role in (role for role in found if role in first):
        one, other = first[role].settings["rubric"], found[role].settings["rubric"]
        if one != other:
            raise InputError(
                f"{run.folder}: {first[role].label} rated under the rubric {one}, and "
                f"{found[role].label} under {other}.",
                "judge the run again, so that both have one rubric.",
            )
    return {role: record for role, record in found.items() if role not in same}


def _judge_scores(run: Run, judges: Judges, cases: Mapping[Place, Rateable]) -> dict[Place, Scores]:
    found = {}
    for place in (place for place in cases if place.role in judges):
        journal, job = run.verdicts(judges[place.role]), (place.item, place.variant)
        # A case's verdict stands even if a later case of the same reply failed.
        line = journal.get(*job, place.step)
        if line and line.status == "ok":
            found[place] = line.output["scores"]
    return found


def _by_case(
    votes: list[Vote],
    cases: Mapping[Place, Rateable],
    verdicts: Mapping[Place, Scores],
    counts: Counter[str],
) -> dict[Place, dict[str, dict[str, int]]]:
    """Group the comparable scores by case and rater, and add every vote to `counts`."""
    found: dict[Place, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    names: dict[str, str] = {}
    for vote in votes:
        rated = cases.get(vote.place)
        if rated and rated.case.empty:  # its score of 1 is a rule, not a judgement
            counts["empty"] += 1
            continue
        counts["matched" if vote.criterion in verdicts.get(vote.place, {}) else "no_verdict"] += 1
        if rated:
            rater = names.setdefault(rater_key(vote.rater), vote.rater or "(unnamed)")
            found[vote.place][rater][vote.criterion] = vote.score
    return found
