"""Chat templates: rendering with a fixed date and no dropped input, and the end-of-turn marker."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from avdialog.base.errors import InputError, ItemError

#: The date for chat templates, so that a prompt is the same every day. Llama 3's use it too when
#: they have no clock.
FIXED_DATE = datetime(2024, 7, 26, tzinfo=UTC)
_CLOCK = "strftime_now"
_DIRECTIVES = "aAbBcCdDeFgGhHIjklmMpPrRSTuUVwWxXyYzZf"

Part = dict[str, Any]
#: Messages as `decode_messages` returns them.
Conversation = list[dict[str, Any]]

_ANSWER, _THOUGHT, _NEXT = "words of the answer", "words of the thought", "words of the next turn"
# Matches a marker that takes several tokens, since it was never added to the tokenizer.
_MULTI_TOKEN_MARKER = r"<\|[^<>\s]+\|>|<[a-z_]*(?:end|eo[ts])[a-z_]*>"


def _with_fixed_date(source: str) -> str | None:
    """Return the template with a macro that fixes the date, or None if it reads no date.

    transformers lets no function into a template, so the macro looks each directive up.
    """
    if _CLOCK not in source:
        return None
    codes = [f"%{flag}{letter}" for letter in _DIRECTIVES for flag in ("", "-", "_", "^")]
    table = {code: FIXED_DATE.strftime(code) for code in codes} | {
        "%s": f"{FIXED_DATE.timestamp():.0f}"
    }
    return (
        f"{{% macro {_CLOCK}(format) %}}{{% set table = {json.dumps(table)} %}}"
        '{% for part in format.split("%%") %}{{ "" if loop.first else "%" }}'
        "{% set filled = namespace(text=part) %}{% for code in table %}"
        "{% set filled.text = filled.text.replace(code, table[code]) %}"
        "{% endfor %}{{ filled.text }}{% endfor %}{% endmacro %}\n"
    ) + source


class DroppedInputError(ItemError):
    """A part of the request that the chat template or the processor left out."""


def text_part(text: str) -> Part:
    return {"type": "text", "text": text}


def parts_of(conversation: Conversation, kind: str) -> list[Part]:
    return [part for message in conversation for part in message["content"] if part["type"] == kind]


def template_source(processor: Any, name: str) -> str:
    """Return the text of a processor's chat template. Raise if it has none."""
    source = getattr(processor, "chat_template", None)
    source = source.get("default") if isinstance(source, dict) else source
    if not source:
        raise InputError(
            f"{name} has no chat template.",
            "use its instruction-tuned version, or add a chat_template.jinja to its folder.",
        )
    return str(source)


class ChatTemplate:
    """A chat template. `processor` is a multimodal processor, or a text model's tokenizer."""

    def __init__(self, processor: Any, source: str, variables: Mapping[str, Any]) -> None:
        self._processor = processor
        fixed = _with_fixed_date(source)
        #: Whether the template asks for the date.
        self.dated = fixed is not None
        self._variables = {**variables, **({"chat_template": fixed} if fixed else {})}
        tokenizer = getattr(processor, "tokenizer", processor)
        self._placeholders = {
            kind: str(token)
            for kind in ("image", "audio", "video")
            if (token := getattr(processor, f"{kind}_token", None))
        }
        # The tokenizer's own list lacks placeholders that are no tokens, like SmolVLM's <video>.
        control = set(self._placeholders.values()) | {
            token.content
            for token in tokenizer.added_tokens_decoder.values()
            if token.special or (token.content in source and token.content.strip())
        }
        longest_first = sorted(control, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        # Roles whose content the template wants as a string, not as a list of parts.
        self._plain = {"system", "user", "assistant"}
        if processor is not tokenizer:
            self._plain = {
                role for role in self._plain if not self._renders_role(role, plain=False)
            }
        self._has_system = self._renders_role("system", plain="system" in self._plain)

    def render(self, conversation: Conversation) -> tuple[str, bool]:
        """Return the prompt, and whether it must be tokenised with `sanitize_control_tokens`."""
        from transformers.utils.chat_template_utils import mark_control_tokens

        if not self._has_system:
            conversation = _fold_system(conversation)
        bare = [
            {**message, "content": _strip_media(message["content"])} for message in conversation
        ]
        marked = mark_control_tokens(bare, self._control)
        prompt = self._apply(marked)
        # Templates may rightly trim earlier replies, for example of their thinking.
        asked = [message for message in marked if message["role"] != "assistant"]
        if any(part["text"].strip() not in prompt for part in parts_of(asked, "text")):
            raise DroppedInputError("the model's chat template left out some of the text.")
        for kind in ("image", "audio", "video"):
            if not self._keeps_media(kind, marked, prompt):
                raise DroppedInputError(
                    f"the model's chat template left out some of the {kind} input."
                )
        return prompt, marked != bare

    def finished(self, messages: Conversation) -> str:
        """Render messages whose contents are strings, without a generation prompt."""
        parted = [
            each
            if each["role"] in self._plain
            else {**each, "content": [text_part(each["content"])]}
            for each in messages
        ]
        return self._call(parted, begin_turn=False)

    def _keeps_media(self, kind: str, conversation: Conversation, prompt: str) -> bool:
        parts = parts_of(conversation, kind)
        if not parts:
            return True
        if placeholder := self._placeholders.get(kind):
            quoted = sum(part["text"].count(placeholder) for part in parts_of(conversation, "text"))
            if written := prompt.count(placeholder) - quoted:
                return bool(written >= len(parts))
        without_last = [
            {**message, "content": [part for part in message["content"] if part is not parts[-1]]}
            for message in conversation
        ]
        return self._apply(without_last).split() != prompt.split()

    def _apply(self, conversation: Conversation) -> str:
        messages = []
        for message in conversation:
            content = message["content"] or [text_part("")]
            if message["role"] in self._plain and [part["type"] for part in content] == ["text"]:
                content = content[0]["text"]
            messages.append({"role": message["role"], "content": content})
        return self._call(messages)

    def _call(self, messages: Conversation, *, begin_turn: bool = True) -> str:
        return str(
            self._processor.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=begin_turn, **self._variables
            )
        )

    def _renders_role(self, role: str, *, plain: bool) -> bool:
        """Return whether a `role` message's text reaches the prompt, as a string if `plain`."""
        roles = {"system": [role, "user"], "user": [role], "assistant": ["user", role, "user"]}
        texts = [(each, f"words of the {each}") for each in roles[role]]
        try:
            prompt = self._call(
                [{"role": r, "content": text if plain else [text_part(text)]} for r, text in texts]
            )
        except Exception:  # a template refuses by raising whatever it likes
            return False
        # A template that expects a string prints the list of parts as Python.
        return f"words of the {role}" in prompt and "'type':" not in prompt


def _strip_media(content: list[Part]) -> list[Part]:
    """Return the parts without media data. Texts are joined, so that two cannot spell one token."""
    parts: list[Part] = []
    for part in content:
        if part["type"] != "text":
            parts.append({"type": part["type"], part["type"]: ""})
        elif parts and parts[-1]["type"] == "text":
            parts[-1] = text_part(f"{parts[-1]['text']}\n{part['text']}")
        else:
            parts.append(part)
    return parts


def _fold_system(conversation: Conversation) -> Conversation:
    """Move each system message to the start of the next user message."""
    folded: Conversation = []
    waiting: list[Part] = []
    for message in conversation:
        if message["role"] == "system":
            waiting += [*message["content"], text_part("")]
        elif message["role"] == "user":
            folded.append({"role": "user", "content": [*waiting, *message["content"]]})
            waiting = []
        else:
            folded.append(message)
    return [*folded, {"role": "user", "content": waiting}] if waiting else folded


def find_turn_end(render: Callable[[Conversation], str], tokenizer: Any) -> str | None:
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
