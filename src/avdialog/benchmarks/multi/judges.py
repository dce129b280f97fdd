"""MULTI-Bench's rubrics, and what judges and human raters are shown of a dialogue."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from avdialog.benchmarks.multi.settings import MultiSettings
from avdialog.judging.case import CaseSection, RatingCase, Response
from avdialog.judging.rubric import RatingSpec, Rubric, read_rubric
from avdialog.models.base import Attachment
from avdialog.protocols.dialogue.turns import DialogueTurn, turn_step, turns_of
from avdialog.runs.journal import JournalRecord

ACOUSTIC, TEXT, TURN = "acoustic", "text", "turn"
WHOLE = "whole"


def ratings(settings: MultiSettings) -> list[RatingSpec]:
    """Return the text and acoustic ratings to collect, and the per-turn one if it is set."""

    def rubric(role: str, chosen: str | None) -> Rubric:
        return read_rubric(chosen or Path(__file__).parent / "rubrics" / f"{role}.toml")

    found = [RatingSpec(TEXT, rubric(TEXT, settings.text_rubric), _dialogue_cases)]
    found.append(
        RatingSpec(ACOUSTIC, rubric(ACOUSTIC, settings.acoustic_rubric), _acoustic_cases, True)
    )
    if settings.per_turn:
        found.append(RatingSpec(TURN, rubric(TURN, settings.turn_rubric), _turn_cases))
    return found


def reply_recordings(reply: JournalRecord) -> dict[str, str]:
    """Return the names of a dialogue's reply audio files, by step."""
    turns = enumerate(turns_of(reply), 1)
    return {turn_step(number): turn.reply_audio for number, turn in turns if turn.reply_audio}


def to_transcribe(reply: JournalRecord) -> dict[str, str]:
    """Return the audio that needs ASR, by step: a speech-only choice, or untranscribed turns."""
    if "turns" not in reply.output:
        spoken = reply.output.get("audio") and not (reply.output["text"] or "").strip()
        return {WHOLE: reply.output["audio"]} if spoken else {}
    done = {turn_step(n) for n, turn in enumerate(turns_of(reply), 1) if turn.transcribed}
    return {step: name for step, name in reply_recordings(reply).items() if step not in done}


def _dialogue_cases(subject: Response) -> list[RatingCase]:
    turns = turns_of(subject.reply)
    words = "\n".join(turn.reply for turn in turns)
    return [
        RatingCase(
            WHOLE,
            [*_profile_sections(subject), *_text_sections(turns)],
            words,
            empty=not words.strip(),
        )
    ]


def _turn_cases(subject: Response) -> list[RatingCase]:
    turns = turns_of(subject.reply)
    return [
        RatingCase(
            turn_step(number),
            [*_profile_sections(subject), *_text_sections(turns[:number])],
            turn.reply,
            empty=not turn.reply.strip(),
        )
        for number, turn in enumerate(turns, 1)
    ]


def _acoustic_cases(subject: Response) -> list[RatingCase]:
    def recording(name: str) -> Attachment:
        return Attachment("audio", subject.audio.file(name))

    turns, cases = turns_of(subject.reply), []
    for number, turn in enumerate(turns, 1):
        sections = list(_text_sections(turns[: number - 1], emotions=False))
        if turn.user_audio:
            sections.append(CaseSection("The user now says", recording(turn.user_audio)))
        else:  # the model read this line
            sections.append(CaseSection("The user now writes", turn.user))
        if turn.reply_audio:
            sections.append(CaseSection("The reply to rate", recording(turn.reply_audio)))
        cases.append(
            RatingCase(turn_step(number), sections, turn.reply, empty=not turn.reply_audio)
        )
    return cases


def _profile_sections(subject: Response) -> Iterator[CaseSection]:
    profile = subject.item.inputs["profile"]
    for name in ("scenario", "goal", "character"):
        if profile.get(name):
            yield CaseSection(f"The user's {name}", profile[name])


def _text_sections(
    turns: Sequence[DialogueTurn], *, emotions: bool = True
) -> Iterator[CaseSection]:
    for number, turn in enumerate(turns, 1):
        yield CaseSection(f"Turn {number}, user", turn.user)
        if emotions:
            yield CaseSection(f"Turn {number}, intended emotion", turn.emotion)
        yield CaseSection(f"Turn {number}, assistant", turn.reply)
