"""The system prompt that Qwen2.5-Omni needs in order to speak, wherever it runs."""

import re
from collections.abc import Sequence

from avdialog.models.base import Attachment, Message

#: The model was trained to speak only under this prompt.
SYSTEM_PROMPT = (
    "You are Qwen, a virtual human developed by the Qwen Team, Alibaba Group, capable of "
    "perceiving auditory and visual inputs, as well as generating text and speech."
)
SYSTEM_MOVED = "Qwen2.5-Omni speaks only under its own system prompt, so ours went as user text"


def needs_prompt(name: str) -> bool:
    """Return whether a served model's name is that of Qwen2.5-Omni or a fine-tune of it."""
    return bool(re.search(r"qwen.?2.?5.?omni", name, re.IGNORECASE))


def with_system_prompt(
    messages: Sequence[Message], separator: str
) -> tuple[list[Message], tuple[str, ...]]:
    """Apply Qwen's system prompt and move ours to the next user turn. Also return notes.

    `separator` is the text part that goes between our prompt and the user's own parts.
    """
    system = Message("system", (SYSTEM_PROMPT,))
    rest = [message for message in messages if message != system]
    result = [system]
    waiting: tuple[str | Attachment, ...] = ()
    for message in rest:
        if message.role == "system":
            waiting += (*message.parts, separator)
        elif message.role == "user":
            result.append(Message("user", waiting + message.parts))
            waiting = ()
        else:
            result.append(message)
    if waiting:
        result.append(Message("user", waiting))
    moved = any(message.role == "system" for message in rest)
    return result, (SYSTEM_MOVED,) if moved else ()
