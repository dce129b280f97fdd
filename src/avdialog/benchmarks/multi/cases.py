"""What judges and people are shown of a dialogue."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from avdialog.benchmarks.multi.settings import MultiSettings
from avdialog.judging.case import Case, Section, Subject
from avdialog.judging.rater import Rating
from avdialog.judging.rubric import Rubric, read_rubric
from avdialog.models.turn import Attachment
from avdialog.protocols.dialogue.turns import Turn, step_of, turns_of
from avdialog.runs.journal import Line

ACOUSTIC, TEXT, TURN = "acoustic", "text", "turn"
WHOLE = "whole"


def ratings(settings: MultiSettings) -> list[Rating]:
    """Return the text and acoustic ratings to collect, and the per-turn one if it is set."""

    def rubric(role: str, chosen: str | None) -> Rubric:
        return read_rubric(chosen or Path(__file__).parent / "rubrics" / f"{role}.toml")

    found = [Rating(TEXT, rubric(TEXT, settings.text_rubric), _dialogue_cases)]
    found.append(
        Rating(ACOUSTIC, rubric(ACOUSTIC, settings.acoustic_rubric), _acoustic_cases, True)
    )
    if settings.per_turn:
        found.append(Rating(TURN, rubric(TURN, settings.turn_rubric), _turn_cases))
    return found


def recordings(reply: Line) -> dict[str, str]:
    """Return the names of a dialogue's reply audio files, by step."""
    turns = enumerate(turns_of(reply), 1)
    return {step_of(number): turn.reply_audio for number, turn in turns if turn.reply_audio}


def to_transcribe(reply: Line) -> dict[str, str]:
    """Return the audio that needs ASR, by step: a speech-only choice, or untranscribed turns."""
    if "turns" not in reply.output:
        spoken = reply.output.get("audio") and not (reply.output["text"] or "").strip()
        return {WHOLE: reply.output["audio"]} if spoken else {}
    done = {step_of(n) for n, turn in enumerate(turns_of(reply), 1) if turn.transcribed}
    return {step: name for step, name in recordings(reply).items() if step not in done}


def _dialogue_cases(subject: Subject) -> list[Case]:
    turns = turns_of(subject.reply)
    words = "\n".join(turn.reply for turn in turns)
    return [
        Case(
            WHOLE,
            [*_profile_sections(subject), *_text_sections(turns)],
            words,
            empty=not words.strip(),
        )
    ]


def _turn_cases(subject: Subject) -> list[Case]:
    turns = turns_of(subject.reply)
    return [
        Case(
            step_of(number),
            [*_profile_sections(subject), *_text_sections(turns[:number])],
            turn.reply,
            empty=not turn.reply.strip(),
        )
        for number, turn in enumerate(turns, 1)
    ]


def _acoustic_cases(subject: Subject) -> list[Case]:
    def recording(name: str) -> Attachment:
        return Attachment("audio", subject.audio.file(name))

    turns, cases = turns_of(subject.reply), []
    for number, turn in enumerate(turns, 1):
        sections = list(_text_sections(turns[: number - 1], emotions=False))
        if turn.user_audio:
            sections.append(Section("The user now says", recording(turn.user_audio)))
        else:  # the model read this line
            sections.append(Section("The user now writes", turn.user))
        if turn.reply_audio:
            sections.append(Section("The reply to rate", recording(turn.reply_audio)))
        cases.append(Case(step_of(number), sections, turn.reply, empty=not turn.reply_audio))
    return cases


def _profile_sections(subject: Subject) -> Iterator[Section]:
    profile = subject.item.inputs["profile"]
    for name in ("scenario", "goal", "character"):
        if profile.get(name):
            yield Section(f"The user's {name}", profile[name])


def _text_sections(turns: Sequence[Turn], *, emotions: bool = True) -> Iterator[Section]:
    for number, turn in enumerate(turns, 1):
        yield Section(f"Turn {number}, user", turn.user)
        if emotions:
            yield Section(f"Turn {number}, intended emotion", turn.emotion)
        yield Section(f"Turn {number}, assistant", turn.reply)
