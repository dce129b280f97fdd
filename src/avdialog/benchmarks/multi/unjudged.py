"""What can be measured of dialogues without a judge."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from avdialog.benchmarks.interface import Evidence
from avdialog.data.items import Item
from avdialog.judging.speech import MOS, TRANSCRIPT
from avdialog.protocols.dialogue.turns import Turn, step_of, turns_of
from avdialog.runs.manifest import Manifest
from avdialog.scoring.figures import Detail, Figure, Sample, exact, mean
from avdialog.scoring.wording import is_mixed, word_errors

#: The languages whose scripts the rule for mixing knows.
_SCRIPTS = ("en", "zh")
_MOS_RANGE = (1.0, 5.0)


@dataclass(frozen=True)
class Talk:
    """A dialogue that ended, with the transcripts and MOS of its replies."""

    item: Item
    turns: Sequence[Turn]
    stop_reason: str
    #: By step, from the ASR model and from the MOS predictor.
    heard: Mapping[str, str]
    mos: Mapping[str, float]


def talks(items: Sequence[Item], evidence: Evidence) -> Iterator[Talk]:
    """Yield every dialogue that ended, whether or not a judge has rated it."""
    for item in items:
        if reply := evidence.replies.get(item.key):
            heard, mos = (
                evidence.verdicts.get(role, {}).get(item.key) for role in (TRANSCRIPT, MOS)
            )
            yield Talk(
                item,
                turns_of(reply),
                reply.output["stop_reason"],
                heard.output["heard"] if heard else {},
                mos.output["mos"] if mos else {},
            )


def mixing(dialogues: Sequence[Talk]) -> Detail:
    """Return the table of how often replies mix languages, by language."""
    found = defaultdict(list)
    for dialogue in dialogues:
        if (lang := dialogue.item.hidden["lang"]) not in _SCRIPTS:
            continue
        for number, turn in enumerate(dialogue.turns, 1):
            if turn.reply.strip():
                mixed = is_mixed(turn.reply, lang, [each.user for each in dialogue.turns[:number]])
                found[lang].append(Sample(dialogue.item.group, 100.0 * mixed))
    rates = {lang: mean(found[lang]) for lang in sorted(found)}
    sure = [f"{rate.value:.1f}% of {lang} replies" for lang, rate in rates.items() if rate.low]
    return Detail(
        "Language mixing",
        {lang: {"mixed replies, %": rate} for lang, rate in rates.items()},
        f"It mixes languages, in {' and '.join(sure)}." if sure else None,
    )


def speech(dialogues: Sequence[Talk], evidence: Evidence, manifest: Manifest) -> Detail:
    """Return the table of reply speech: its error rate against the reply text, and its MOS."""
    errors, quality = defaultdict(list), defaultdict(list)
    for dialogue in dialogues:
        lang, group = dialogue.item.hidden["lang"], dialogue.item.group
        for number, turn in enumerate(dialogue.turns, 1):
            if (heard := dialogue.heard.get(step_of(number))) is not None:
                alignment = word_errors(turn.reply, heard, lang)
                length = max(alignment.length, 1)
                errors[lang].append(Sample(group, 100 * alignment.edits / length, length))
        if dialogue.mos:
            quality[lang].append(Sample(group, fmean(dialogue.mos.values())))
    rows: dict[str, dict[str, Figure]] = {lang: {} for lang in sorted({*errors, *quality})}
    for lang, some in errors.items():
        rows[lang]["CER, %" if lang == "zh" else "WER, %"] = mean(some)
    for lang, some in quality.items():
        rows[lang][f"MOS by {manifest.assessors[MOS].label}"] = mean(some, _MOS_RANGE)
    notes = []
    if errors:
        notes.append(
            f"Error rates are of the speech, as {manifest.assessors[TRANSCRIPT].label} heard it, "
            "against the model's text. They include the recogniser's own errors."
        )
    by = Counter(
        turn.transcribed for dialogue in dialogues for turn in dialogue.turns if turn.transcribed
    )
    notes += [
        f"{n} replies were speech alone, and {name} wrote their text." for name, n in by.items()
    ]
    if any(turn.reply_audio for dialogue in dialogues for turn in dialogue.turns):
        roles = {"error rate": TRANSCRIPT, "MOS": MOS}.items()
        notes += [
            f"No {a}: {evidence.unavailable[r]}" for a, r in roles if r in evidence.unavailable
        ]
    return Detail("Reply speech", rows, notes=notes)


def endings(dialogues: Sequence[Talk], failures: Sequence[str]) -> Detail:
    """Return the table of stop reasons. `failures` are those of the dialogues that failed."""
    reasons = Counter([*(dialogue.stop_reason for dialogue in dialogues), *failures])
    rows = {
        reason: {
            "share, %": Figure(100 * count / reasons.total(), n=count),
            "turns": exact(
                [len(dialogue.turns) for dialogue in dialogues if dialogue.stop_reason == reason]
            ),
        }
        for reason, count in reasons.most_common()
    }
    latencies = [
        turn.latency
        for dialogue in dialogues
        for turn in dialogue.turns
        if turn.latency is not None
    ]
    notes = (
        [f"A whole reply took {median(latencies):.2f} s at the median (n={len(latencies)})."]
        if latencies
        else []
    )
    return Detail("How dialogues ended", rows, notes=notes)
