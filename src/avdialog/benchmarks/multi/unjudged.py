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
    item: Item
    turns: Sequence[Turn]
    stop_reason: str
    #: By step, from the recogniser and from the MOS predictor.
    heard: Mapping[str, str]
    mos: Mapping[str, float]


def talks(items: Sequence[Item], evidence: Evidence) -> Iterator[Talk]:
    """Every dialogue that ended, whether or not a judge has rated it."""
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


def mixing(every: Sequence[Talk]) -> Detail:
    found = defaultdict(list)
    for talk in (talk for talk in every if talk.item.hidden["lang"] in _SCRIPTS):
        lang = talk.item.hidden["lang"]
        for number, turn in enumerate(talk.turns, 1):
            if turn.reply.strip():
                mixed = is_mixed(turn.reply, lang, [each.user for each in talk.turns[:number]])
                found[lang].append(Sample(talk.item.group, 100.0 * mixed))
    rates = {lang: mean(found[lang]) for lang in sorted(found)}
    sure = [f"{rate.value:.1f}% of {lang} replies" for lang, rate in rates.items() if rate.low]
    return Detail(
        "Language mixing",
        {lang: {"mixed replies, %": rate} for lang, rate in rates.items()},
        f"It mixes languages, in {' and '.join(sure)}." if sure else None,
    )


def speech(every: Sequence[Talk], evidence: Evidence, manifest: Manifest) -> Detail:
    """Whether the speech says what the text says, and how clean it is."""
    errors, quality = defaultdict(list), defaultdict(list)
    for talk in every:
        lang, group = talk.item.hidden["lang"], talk.item.group
        for number, turn in enumerate(talk.turns, 1):
            if (heard := talk.heard.get(step_of(number))) is not None:
                counted = word_errors(turn.reply, heard, lang)
                length = max(counted.length, 1)
                errors[lang].append(Sample(group, 100 * counted.edits / length, length))
        if talk.mos:
            quality[lang].append(Sample(group, fmean(talk.mos.values())))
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
    by = Counter(turn.transcribed for talk in every for turn in talk.turns if turn.transcribed)
    notes += [
        f"{n} replies were speech alone, and {name} wrote their text." for name, n in by.items()
    ]
    if any(turn.reply_audio for talk in every for turn in talk.turns):
        lacking = {"error rate": TRANSCRIPT, "MOS": MOS}.items()
        notes += [
            f"No {a}: {evidence.unavailable[r]}" for a, r in lacking if r in evidence.unavailable
        ]
    return Detail("Reply speech", rows, notes=notes)


def endings(every: Sequence[Talk], failures: Sequence[str]) -> Detail:
    """`failures` are the stop reasons of the dialogues that did not end."""
    reasons = Counter([*(talk.stop_reason for talk in every), *failures])
    rows = {
        reason: {
            "share, %": Figure(100 * count / reasons.total(), n=count),
            "turns": exact([len(talk.turns) for talk in every if talk.stop_reason == reason]),
        }
        for reason, count in reasons.most_common()
    }
    waits = [turn.latency for talk in every for turn in talk.turns if turn.latency is not None]
    notes = (
        [f"A whole reply took {median(waits):.2f} s at the median (n={len(waits)})."]
        if waits
        else []
    )
    return Detail("How dialogues ended", rows, notes=notes)
