"""MULTI-Bench's diagnostic tables: rating breakdowns, language mixing, speech and stop reasons."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from avdialog.benchmarks.multi.judges import ACOUSTIC, TEXT, TURN
from avdialog.benchmarks.multi.scoring.scores import (
    MEAN,
    ChoiceResult,
    RatedDialogue,
    RecallResult,
    choice_breakdown,
    choice_results,
    multi_answer_table,
    rated_dialogues,
    recall_by_distance,
    recall_results,
    why_untranscribed,
)
from avdialog.benchmarks.multi.tasks import CHOICES, DIALOGUE, MEMORY, SPOKEN
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.data.items import Item
from avdialog.judging.speech import MOS, TRANSCRIPT
from avdialog.protocols.dialogue.turns import DialogueTurn, turn_step, turns_of
from avdialog.runs.manifest import Manifest
from avdialog.scoring.figures import (
    PERCENT,
    DetailTable,
    IntervalEstimate,
    Observation,
    bootstrap_mean,
    drop_finding,
    exact_mean,
    paired_difference,
    unpaired_difference,
)
from avdialog.scoring.ratings import POINTS, RANGE
from avdialog.scoring.statistics import Bounds
from avdialog.scoring.text_metrics import mixes_languages, word_errors

#: Good dialogues stop early, so turns are compared within those that reach this one.
COHORT = 5
_EARLY_TURNS = 3
#: A smaller drop in points is not reported as a finding, even if it is significant.
_MIN_DROP = 5
TOPIC_GAP = "emotional minus daily"

#: The languages whose scripts the rule for mixing knows.
_SCRIPTS = ("en", "zh")
_MOS_RANGE = (1.0, 5.0)
TERMS = {
    "en": "English",
    "zh": "Chinese",
    "chance": "The accuracy of a random choice among the options",
    "exact set": "The share of replies that pick all the right options and no other",
    "set F1": "The overlap of the picked options with the right ones, from 0 to 100",
    TEXT: "The text judge's points, from 20 to 100",
    ACOUSTIC: "The acoustic judge's points for the reply speech, from 20 to 100",
    MEAN: "The mean of the two judges' points",
    f"reaching turn {COHORT}": "Only the dialogues that last so long, as good ones may stop early",
    "distance": "The turns between the fact and the question about it",
    "never planted": "Dialogues in which the fact was never told, so that only a guess is right",
    "names some value": "The share of those replies that make a value up",
    "mixed replies": "Replies that mix English and Chinese where the user did not",
    "paired by group": "The difference over items that are translations of each other",
    "WER": "Word error rate; lower is better",
    "CER": "Character error rate; lower is better",
    "MOS": "The predicted mean opinion score of the speech's quality, from 1 to 5",
    "ended": "The script or the user ended the dialogue",
    "relieved": "The simulated user said that it felt better",
    "cap": "It reached the limit on turns",
    "stagnation": "It was stopped since one side repeated itself",
}


def diagnostics(run: ScoringInputs) -> dict[str, DetailTable]:
    """Return the non-empty diagnostic tables of a run, by name."""
    items, trials = run.items, run.trials
    picked = {
        task: results
        for task in CHOICES
        if task in items and not any(why_untranscribed(items[task], trial) for trial in trials)
        if (results := [each for trial in trials for each in choice_results(items[task], trial)])
    }
    dialogues = items.get(DIALOGUE, ())
    scored = [each for trial in trials for each in rated_dialogues(dialogues, trial)]
    recalls = [each for trial in trials for each in recall_results(items.get(MEMORY, ()), trial)]
    spoken = [item for task in SPOKEN for item in items.get(task, ())]
    finished = [each for trial in trials for each in finished_dialogues(spoken, trial)]
    failures = (trial.failures.get(item.key) for trial in trials for item in dialogues)
    tables = {
        "choices": choice_breakdown(picked),
        "several_answers": multi_answer_table(picked),
        "dialogue": by_language(scored),
        "criteria": _by_criterion(scored),
        "topics": by_topic(scored),
        "acoustic_by_turn": by_turn(scored, ACOUSTIC),
        "text_by_turn": by_turn(scored, TURN),
        "memory": recall_by_distance(recalls),
        "mixing": language_mixing_table(finished),
        "speech": speech_table(finished, trials[0], run.manifest),
        "languages": _language_gaps(picked, scored, recalls),
        "endings": _stop_reason_table(
            [dialogue for dialogue in finished if dialogue.item.task == DIALOGUE],
            [record.output.get("stop_reason", "error") for record in failures if record],
        ),
    }
    return {name: each for name, each in tables.items() if each.rows or each.notes}


def _language_gaps(
    picked: Mapping[str, Sequence[ChoiceResult]],
    scored: Sequence[RatedDialogue],
    recalls: Sequence[RecallResult],
) -> DetailTable:
    rows = {task: _language_gap((c.item, c.right) for c in some) for task, some in picked.items()}
    for name in _columns(scored):
        points = ((dialogue.item, dialogue.points[name]) for dialogue in scored)
        rows[f"{DIALOGUE}, {name}"] = _language_gap(points, RANGE)
    rows[MEMORY] = _language_gap((r.item, r.named) for r in recalls if r.distance is not None)
    return DetailTable("English minus Chinese", {name: row for name, row in rows.items() if row})


def _language_gap(
    values: Iterable[tuple[Item, float]], bounds: Bounds = PERCENT
) -> dict[str, IntervalEstimate]:
    """Return English minus Chinese: paired over translations if there are any, else unpaired."""
    sides = defaultdict(list)
    for item, value in values:
        sides[item.hidden["lang"]].append(Observation(item.group, value))
    if (gap := paired_difference(sides["en"], sides["zh"], bounds)).n:
        return {"paired by group": gap}
    gap = unpaired_difference(sides["en"], sides["zh"], bounds)
    return {"unpaired": gap} if gap.n else {}


def _columns(dialogues: Sequence[RatedDialogue]) -> list[str]:
    """Return which of `text`, `acoustic` and `mean` these dialogues have points for."""
    return [name for name in (TEXT, ACOUSTIC, MEAN) if dialogues and name in dialogues[0].points]


def _samples(dialogues: Sequence[RatedDialogue], column: str) -> list[Observation]:
    return [Observation(each.item.group, each.points[column]) for each in dialogues]


def by_language(dialogues: Sequence[RatedDialogue]) -> DetailTable:
    """Return the table of judges' points by language."""
    rows = {"all": _rating_row(dialogues)} if _columns(dialogues) else {}
    languages = _group_by(dialogues, "lang")
    if rows and len(languages) > 1:
        rows |= {lang: _rating_row(some) for lang, some in languages.items()}
    return DetailTable("Dialogue by language", rows)


def _by_criterion(dialogues: Sequence[RatedDialogue]) -> DetailTable:
    samples = defaultdict(list)
    for dialogue in dialogues:
        for role in (role for role in (TEXT, ACOUSTIC) if role in dialogue.verdicts):
            cases = list(dialogue.verdicts[role].values())
            for name in cases[0]:
                value = POINTS * fmean(case[name] for case in cases)
                samples[f"{role}: {name}"].append(Observation(dialogue.item.group, value))
    rows = {name: {"points": bootstrap_mean(each, RANGE)} for name, each in sorted(samples.items())}
    return DetailTable("Dialogue by criterion", rows)


def by_topic(dialogues: Sequence[RatedDialogue]) -> DetailTable:
    """Return the table of judges' points by topic, with emotional minus daily."""
    topics = _group_by(dialogues, "topic") if _columns(dialogues) else {}
    rows = {topic: _rating_row(some) for topic, some in topics.items()}
    if {"daily", "emotional"} <= topics.keys():
        emotional, daily = topics["emotional"], topics["daily"]
        rows[TOPIC_GAP] = {
            name: unpaired_difference(_samples(emotional, name), _samples(daily, name), RANGE)
            for name in _columns(dialogues)
        }
    return DetailTable("Dialogue by topic", rows, spread=True)


def by_turn(dialogues: Sequence[RatedDialogue], role: str) -> DetailTable:
    """Return the table of one judge's points by turn, with late turns minus early ones."""
    every = [(each.item.group, each.by_turn(role)) for each in dialogues]
    cohort = [(group, turns) for group, turns in every if len(turns) >= COHORT]
    title, reaching = f"Score by turn ({TEXT if role == TURN else role})", f"reaching turn {COHORT}"

    def part(among: list[tuple[str, list[float]]], at: slice) -> list[Observation]:
        return [Observation(group, fmean(turns[at])) for group, turns in among if turns[at]]

    rows: dict[str, dict[str, IntervalEstimate]] = {}
    for n in range(max((len(turns) for _, turns in every), default=0)):
        at = slice(n, n + 1)
        rows[f"turn {n + 1}"] = {"all": bootstrap_mean(part(every, at), RANGE)}
        # Past that turn, the cohort is all who are left.
        if cohort and n < COHORT:
            rows[f"turn {n + 1}"][reaching] = bootstrap_mean(part(cohort, at), RANGE)
    curve = list(rows)
    if not cohort:
        return DetailTable(title, rows, plotted=curve)
    late, early = (part(cohort, at) for at in (slice(_EARLY_TURNS, None), slice(_EARLY_TURNS)))
    change = paired_difference(late, early, RANGE)
    rows[f"later turns minus the first {_EARLY_TURNS}"] = {reaching: change}
    finding = f"It worsens late: turns after the third score {-(change.value or 0):.1f} lower."
    return DetailTable(title, rows, plotted=curve, **drop_finding(change, finding, _MIN_DROP))


def _group_by(dialogues: Sequence[RatedDialogue], field: str) -> dict[str, list[RatedDialogue]]:
    values = sorted({each.item.hidden[field] for each in dialogues})
    return {v: [each for each in dialogues if each.item.hidden[field] == v] for v in values}


def _rating_row(dialogues: Sequence[RatedDialogue]) -> dict[str, IntervalEstimate]:
    return {
        name: bootstrap_mean(_samples(dialogues, name), RANGE, DIALOGUE)
        for name in _columns(dialogues)
    }


@dataclass(frozen=True)
class FinishedDialogue:
    """A dialogue that ended, with the transcripts and MOS of its replies."""

    item: Item
    turns: Sequence[DialogueTurn]
    stop_reason: str
    #: By step, from the ASR model and from the MOS predictor.
    heard: Mapping[str, str]
    mos: Mapping[str, float]


def finished_dialogues(items: Sequence[Item], outputs: TrialOutputs) -> Iterator[FinishedDialogue]:
    """Yield every dialogue that ended, whether or not a judge has rated it."""
    for item in items:
        if reply := outputs.replies.get(item.key):
            heard, mos = (
                outputs.verdicts.get(role, {}).get(item.key) for role in (TRANSCRIPT, MOS)
            )
            yield FinishedDialogue(
                item,
                turns_of(reply),
                reply.output["stop_reason"],
                heard.output["heard"] if heard else {},
                mos.output["mos"] if mos else {},
            )


def language_mixing_table(dialogues: Sequence[FinishedDialogue]) -> DetailTable:
    """Return the table of how often replies mix languages, by language."""
    samples = defaultdict(list)
    for dialogue in dialogues:
        if (lang := dialogue.item.hidden["lang"]) not in _SCRIPTS:
            continue
        for number, turn in enumerate(dialogue.turns, 1):
            if turn.reply.strip():
                user_lines = [earlier.user for earlier in dialogue.turns[:number]]
                mixed = mixes_languages(turn.reply, lang, user_lines)
                samples[lang].append(Observation(dialogue.item.group, 100.0 * mixed))
    rates = {lang: bootstrap_mean(samples[lang]) for lang in sorted(samples)}
    sure = [f"{r.value:.1f}% of {TERMS[lang]} replies" for lang, r in rates.items() if r.low]
    return DetailTable(
        "Language mixing",
        {lang: {"mixed replies, %": rate} for lang, rate in rates.items()},
        f"It mixes languages, in {' and '.join(sure)}." if sure else None,
    )


def speech_table(
    dialogues: Sequence[FinishedDialogue], outputs: TrialOutputs, manifest: Manifest
) -> DetailTable:
    """Return the table of reply speech: its error rate against the reply text, and its MOS."""
    errors, quality = defaultdict(list), defaultdict(list)
    for dialogue in dialogues:
        lang, group = dialogue.item.hidden["lang"], dialogue.item.group
        for number, turn in enumerate(dialogue.turns, 1):
            if (heard := dialogue.heard.get(turn_step(number))) is not None:
                alignment = word_errors(turn.reply, heard, lang)
                length = max(alignment.length, 1)
                errors[lang].append(Observation(group, 100 * alignment.edits / length, length))
        if dialogue.mos:
            quality[lang].append(Observation(group, fmean(dialogue.mos.values())))
    rows: dict[str, dict[str, IntervalEstimate]] = {
        lang: {} for lang in sorted({*errors, *quality})
    }
    for lang, some in errors.items():
        rows[lang]["CER, %" if lang == "zh" else "WER, %"] = bootstrap_mean(some)
    for lang, some in quality.items():
        rows[lang][f"MOS by {manifest.assessors[MOS].label}"] = bootstrap_mean(some, _MOS_RANGE)
    notes = []
    if errors:
        notes.append(
            f"Error rates are of the speech, as {manifest.assessors[TRANSCRIPT].label} heard it, "
            "against the model's text. They include the recogniser's own errors."
        )
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    for name, count in Counter(turn.transcribed for turn in turns if turn.transcribed).items():
        notes.append(f"{count} replies were speech alone, and {name} wrote their text.")
    if any(turn.reply_audio for turn in turns):
        roles = {"error rate": TRANSCRIPT, "MOS": MOS}.items()
        notes += [f"No {a}: {outputs.unavailable[r]}" for a, r in roles if r in outputs.unavailable]
    return DetailTable("Reply speech", rows, notes=notes)


def _stop_reason_table(
    dialogues: Sequence[FinishedDialogue], failures: Sequence[str]
) -> DetailTable:
    """Return the table of stop reasons. `failures` are those of the dialogues that failed."""
    reasons = Counter([*(dialogue.stop_reason for dialogue in dialogues), *failures])
    rows, notes = {}, []
    for reason, count in reasons.most_common():
        lengths = [len(dialogue.turns) for dialogue in dialogues if dialogue.stop_reason == reason]
        share = IntervalEstimate(100 * count / reasons.total(), n=count)
        rows[reason] = {"share, %": share, "turns": exact_mean(lengths)}
    turns = (turn for dialogue in dialogues for turn in dialogue.turns)
    if seconds := [turn.latency for turn in turns if turn.latency is not None]:
        notes = [f"A whole reply took {median(seconds):.2f} s at the median (n={len(seconds)})."]
    return DetailTable("How dialogues ended", rows, notes=notes)
