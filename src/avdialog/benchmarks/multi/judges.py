"""MULTI-Bench's rubrics, and what judges and human raters are shown of a dialogue."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from avdialog.judging.judge import CaseSection
from avdialog.judging.response import Response
from avdialog.judging.rubric import RatingCase, Rubric, RubricJudge, read_rubric
from avdialog.models.base import Attachment
from avdialog.protocols.dialogue.turns import DialogueTurn, turn_step, turns_of
from avdialog.runs.journal import JournalRecord

ACOUSTIC, TEXT, TURN = "acoustic", "text", "turn"
WHOLE = "whole"


class DialogueJudge(RubricJudge):
    """A judge of dialogues, by our rubric for its role or by the one that a setting names."""

    uses_answers = False

    @cached_property
    def rubric(self) -> Rubric:
        chosen = getattr(self.settings, f"{self.role}_rubric")
        return read_rubric(chosen or Path(__file__).parent / "rubrics" / f"{self.role}.toml")


class TextJudge(DialogueJudge):
    """Rates the text of a whole dialogue."""

    role = TEXT

    def cases(self, response: Response) -> list[RatingCase]:
        turns = turns_of(response.reply)
        words = "\n".join(turn.reply for turn in turns)
        sections = [*_profile_sections(response), *_text_sections(turns)]
        return [RatingCase(WHOLE, sections, words, empty=not words.strip())]


class TurnJudge(DialogueJudge):
    """Rates the text of each reply, given the dialogue up to it."""

    role = TURN

    def is_enabled(self) -> bool:
        return bool(self.settings.per_turn)

    def cases(self, response: Response) -> list[RatingCase]:
        turns, cases = turns_of(response.reply), []
        for number, turn in enumerate(turns, 1):
            sections = [*_profile_sections(response), *_text_sections(turns[:number])]
            empty = not turn.reply.strip()
            cases.append(RatingCase(turn_step(number), sections, turn.reply, empty))
        return cases


class AcousticJudge(DialogueJudge):
    """Rates the speech of each reply, given the user's speech before it."""

    role = ACOUSTIC
    listens = True

    def applies_to(self, response: Response) -> bool:
        return bool(response.reply.output["spoken"])

    def cases(self, response: Response) -> list[RatingCase]:
        def recording(name: str) -> Attachment:
            return Attachment("audio", response.run_audio.file(name))

        turns, cases = turns_of(response.reply), []
        for number, turn in enumerate(turns, 1):
            sections = list(_text_sections(turns[: number - 1], emotions=False))
            if turn.user_audio:
                sections.append(CaseSection("The user now says", recording(turn.user_audio)))
            else:  # the model read this line
                sections.append(CaseSection("The user now writes", turn.user))
            if turn.reply_audio:
                sections.append(CaseSection("The reply to rate", recording(turn.reply_audio)))
            cases.append(RatingCase(turn_step(number), sections, turn.reply, not turn.reply_audio))
        return cases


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


def _profile_sections(response: Response) -> Iterator[CaseSection]:
    profile = response.item.inputs["profile"]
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
