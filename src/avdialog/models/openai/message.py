"""The text of a chat completion choice, from whichever field a server uses."""

from dataclasses import dataclass, field
from typing import Any

from avdialog.models.remote.endings import ending
from avdialog.models.remote.failures import PassingError, no_text, one_line
from avdialog.models.turn import Reply

_THINKING = ("reasoning", "reasoning_content", "thinking", "reasoning_details")
#: DashScope writes "null" as text.
_NONE = (None, "", "null")
#: The fields of a message that are read, or that hold no answer.
_KNOWN = frozenset(
    {
        *("content", "text", "refusal", "audio", *_THINKING),
        *("role", "name", "id", "index", "annotations", "provider_specific_fields"),
        "extra_content",
    }
)


@dataclass
class Said:
    """Collects the text and finish reasons of one whole message, or of its streamed deltas."""

    content: list[str] = field(default_factory=list)
    refusal: list[str] = field(default_factory=list)
    transcript: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    #: The names of the fields and parts that hold something else, such as a tool call.
    unread: list[str] = field(default_factory=list)
    #: The finish reason and, from a gateway, the vendor's own.
    reasons: list[str] = field(default_factory=list)

    def add(self, message: Any) -> None:
        """Add a message or a delta."""
        self._collect(message.get("content") or message.get("text"), self.content)
        self._collect(message.get("refusal"), self.refusal)
        self._collect(audio_of(message).get("transcript"), self.transcript)
        places = (message, message.get("provider_specific_fields") or {})  # the latter is LiteLLM's
        thoughts = (place.get(name) for place in places for name in _THINKING)
        self._collect(next(filter(None, thoughts), None), self.thinking)
        self.unread += [name for name, value in message.items() if value and name not in _KNOWN]

    def end(self, choice: Any) -> None:
        """Record finish reasons, the vendor's too: OpenRouter and LiteLLM can hide errors."""
        natives = (choice, choice.get("provider_specific_fields") or {})
        reasons = [choice.get("finish_reason"), *(n.get("native_finish_reason") for n in natives)]
        self.reasons += [one_line(str(reason)) for reason in reasons if reason not in _NONE]

    def reply(self, *, spoke: bool) -> Reply:
        """Build the reply. Raise if it broke off, or is empty through the server's fault."""
        end, reasons_text = ending(*self.reasons), ", ".join(dict.fromkeys(self.reasons)) or "none"
        if end == "broken":
            raise PassingError(f"the server ended the reply with an error ({reasons_text})")
        content, refusal, transcript, thinking = map(
            "".join, (self.content, self.refusal, self.transcript, self.thinking)
        )
        text = next((each for each in (content, refusal, transcript) if each.strip()), content)
        if not (text.strip() or spoke) and end in ("done", "unknown"):
            if self.unread:
                raise no_text(self.unread)
            if end == "unknown":
                raise PassingError(f"the reply is empty, and its finish reason is {reasons_text}")
        is_unknown = end == "unknown" and self.reasons
        return Reply(
            text,
            refused=end == "refused" or bool(refusal),
            cut_off=end == "cut_off",
            thinking=thinking,
            notes=(f"a reply ended for a reason that we do not know ({reasons_text})",)
            if is_unknown
            else (),
        )

    def _collect(self, content: Any, texts: list[str]) -> None:
        """Add text, a typed part or a list of either to `texts`, or to where its type belongs."""
        if isinstance(content, str):
            texts.append(content)
        elif isinstance(content, list):
            for part in content:
                self._collect(part, texts)
        elif content is not None:
            kind = content.get("type") or "text"
            inner = next(filter(None, map(content.get, ("text", kind, "value", "summary"))), None)
            if "thinking" in kind or "reasoning" in kind or content.get("thought"):
                self._collect(inner, self.thinking)
            elif kind == "refusal":
                self._collect(inner, self.refusal)
            elif kind.endswith("text") and (inner or "text" in content):
                self._collect(inner, texts)
            else:
                self.unread.append(f"a part of the type {kind}")


def audio_of(message: Any) -> Any:
    return (message or {}).get("audio") or {}
