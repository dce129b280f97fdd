"""The prompts and the rubric of stages 4 and 5."""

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
    """Return a stage's system message, and a user message of `parts`."""
    system = f"{WORDS[stage]['system']}\n{WORDS['data']}"
    return Message("system", (system,)), Message("user", parts)


def shortened(text: str, most: int = _MAX_TURN_CHARS) -> str:
    """Cut the middle out of a long turn. Its ends connect it to the turns around it."""
    return text if len(text) <= most else f"{text[: most // 2]} [...] {text[-(most // 2) :]}"


def transcript(turns: Iterable[Turn]) -> str:
    return "".join(f"{turn['speaker']}: {quoted(shortened(turn['text']))}\n" for turn in turns)
