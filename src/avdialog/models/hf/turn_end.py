"""Detection of a chat template's end-of-turn marker."""

import re
from collections.abc import Callable
from typing import Any

from avdialog.models.hf.template import Conversation

_ANSWER, _THOUGHT, _NEXT = "words of the answer", "words of the thought", "words of the next turn"
# Matches a marker that takes several tokens, since it was never added to the tokenizer.
_MULTI_TOKEN_MARKER = r"<\|[^<>\s]+\|>|<[a-z_]*(?:end|eo[ts])[a-z_]*>"


def turn_end(render: Callable[[Conversation], str], tokenizer: Any) -> str | None:
    """Return the marker with which a chat template ends the model's turn, or None.

    A model tuned from a base model writes that marker, though no file lists it as an end token.
    `render` returns the text of finished messages, whose contents are strings.
    """
    # Closing tags such as </answer> are a part of the reply.
    added = [
        token.content
        for token in tokenizer.added_tokens_decoder.values()
        if token.content.strip() and (token.special or not token.content.startswith("</"))
    ]
    question = {"role": "user", "content": "words of the question"}
    answer = {"role": "assistant", "content": _ANSWER}

    def between(messages: Conversation, before: str, after: str) -> list[str]:
        try:
            text = render(messages).partition(before)[2].partition(after)[0]
        except Exception:  # a template refuses by raising whatever it likes
            return []
        present = sorted((mark for mark in added if mark in text), key=len, reverse=True)
        return re.findall("|".join([*map(re.escape, present), _MULTI_TOKEN_MARKER]), text)

    # GLM's turns have no end of their own, and last until the next one's header.
    marks = between([question, answer], _ANSWER, _NEXT) or between(
        [question, answer, {"role": "user", "content": _NEXT}], _ANSWER, _NEXT
    )
    # To stop at a mark that also ends the thinking would cut off the answer.
    thoughts = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
    inner = between([question, answer | thoughts], _THOUGHT, _ANSWER)
    return next((mark for mark in marks if mark not in inner), None)
