"""Finds the mark with which a chat template ends the model's turn.

A model that was tuned from a base model writes that mark, though no file lists it as an end.
"""

import re
from collections.abc import Callable
from typing import Any

from avdialog.models.hf.template import Conversation

_ANSWER, _THOUGHT, _NEXT = "words of the answer", "words of the thought", "words of the next turn"
# A mark that the tokenizer spells with several tokens, since it was never added as one.
_SPELT = r"<\|[^<>\s]+\|>|<[a-z_]*(?:end|eo[ts])[a-z_]*>"


def turn_end(render: Callable[[Conversation], str], tokenizer: Any) -> str | None:
    """`render` gives the text of finished messages, whose contents are strings."""
    # Closing tags such as </answer> are a part of the reply.
    added = [
        token.content
        for token in tokenizer.added_tokens_decoder.values()
        if token.content.strip() and (token.special or not token.content.startswith("</"))
    ]
    asked = {"role": "user", "content": "words of the question"}
    said = {"role": "assistant", "content": _ANSWER}

    def between(messages: Conversation, before: str, after: str) -> list[str]:
        try:
            text = render(messages).partition(before)[2].partition(after)[0]
        except Exception:  # a template refuses by raising whatever it likes
            return []
        present = sorted((mark for mark in added if mark in text), key=len, reverse=True)
        return re.findall("|".join([*map(re.escape, present), _SPELT]), text)

    # GLM's turns have no end of their own, and last until the next one's header.
    marks = between([asked, said], _ANSWER, _NEXT) or between(
        [asked, said, {"role": "user", "content": _NEXT}], _ANSWER, _NEXT
    )
    # To stop at a mark that also ends the thinking would cut off the answer.
    thoughts = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
    inner = between([asked, said | thoughts], _THOUGHT, _ANSWER)
    return next((mark for mark in marks if mark not in inner), None)
