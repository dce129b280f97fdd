"""The system prompt that Qwen2.5-Omni needs in order to speak, wherever it runs."""

import re
from collections.abc import Sequence

from avdialog.models.turn import Attachment, Message

#: It was trained to speak only under this.
SYSTEM_PROMPT = (
    "You are Qwen, a virtual human developed by the Qwen Team, Alibaba Group, capable of "
    "perceiving auditory and visual inputs, as well as generating text and speech."
)
SYSTEM_MOVED = "Qwen2.5-Omni speaks only under its own system prompt, so ours went as user text"


def needs_prompt(name: str) -> bool:
    """Whether a server's name for a model is that of Qwen2.5-Omni or a fine-tune of it."""
    return bool(re.search(r"qwen.?2.?5.?omni", name, re.IGNORECASE))


def prompted(messages: Sequence[Message]) -> tuple[list[Message], tuple[str, ...]]:
    """The messages under its prompt, with ours at the start of the next user turn, and notes."""
    own = Message("system", (SYSTEM_PROMPT,))
    rest = [message for message in messages if message != own]
    folded = [own]
    waiting: tuple[str | Attachment, ...] = ()
    for message in rest:
        if message.role == "system":
            waiting += (*message.parts, "\n\n")
        elif message.role == "user":
            folded.append(Message("user", waiting + message.parts))
            waiting = ()
        else:
            folded.append(message)
    moved = any(message.role == "system" for message in rest)
    return [*folded, Message("user", waiting)] if waiting else folded, (SYSTEM_MOVED,) * moved
