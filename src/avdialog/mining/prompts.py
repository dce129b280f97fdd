"""The words and the rubric of stages 4 and 5."""

from collections.abc import Iterable
from pathlib import Path

from avdialog.base.reading import read_toml
from avdialog.judging.judge import quoted
from avdialog.judging.rubric import read_rubric
from avdialog.mining.cutting import Turn
from avdialog.models.turn import Attachment, Message

WORDS = read_toml(Path(__file__).with_name("prompts.toml"))
RUBRIC = read_rubric(Path(__file__).with_name("contrast.toml"))
_MAX_TURN_CHARS = 1500


def request(stage: str, *parts: str | Attachment) -> tuple[Message, ...]:
    return Message("system", (f"{WORDS[stage]['system']}\n{WORDS['data']}",)), Message(
        "user", parts
    )


def shortened(text: str, most: int = _MAX_TURN_CHARS) -> str:
    """Both ends of a long turn: what it answers, and what is answered next."""
    return text if len(text) <= most else f"{text[: most // 2]} [...] {text[-(most // 2) :]}"


def transcript(turns: Iterable[Turn]) -> str:
    return "".join(f"{turn['speaker']}: {quoted(shortened(turn['text']))}\n" for turn in turns)
