"""Parsing of generateContent responses."""

import json
from collections import Counter
from typing import Any

from avdialog.models.base import Reply
from avdialog.models.http.errors import (
    ErrorFactory,
    FinishKind,
    RetryableError,
    classify_finish,
    no_text_error,
    one_line,
    parse_model_name,
    retry_on_parse_error,
)
from avdialog.models.http.token_counts import EXTRA_INPUT_TOKENS, PICTURE_TOKENS

#: Keys that a part without text may have and still count as empty.
_EMPTY = frozenset({"text", "thought", "thoughtSignature"})


def read_reply(raw: bytes, reported: ErrorFactory) -> Reply:
    """Parse a response. One with no candidate is a failure, unless the prompt was blocked."""
    with retry_on_parse_error(raw):
        body = json.loads(raw)
        end, parts = read_parts(body, reported)
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        thinking = "".join(part.get("text", "") for part in parts if part.get("thought"))
        unread = [name for part in parts for name in part if name not in _EMPTY]
        if unread and end == "done" and not text.strip():
            raise no_text_error(unread)
        return Reply(
            text,
            refused=end == "refused",
            cut_off=end == "cut_off",
            thinking=thinking,
            usage=_usage(body.get("usageMetadata") or {}),
            answered_by=parse_model_name(body.get("modelVersion")),
        )


def read_parts(body: Any, reported: ErrorFactory) -> tuple[FinishKind, list[Any]]:
    """Return the first candidate's finish kind and parts. Raise if it ended in an error."""
    if body.get("error"):
        raise reported(body["error"])
    if (body.get("promptFeedback") or {}).get("blockReason"):
        return "refused", []
    candidate = body["candidates"][0]
    finish = candidate.get("finishReason")
    end = classify_finish(finish)
    if candidate.get("error") and end != "refused":
        raise reported(candidate["error"])
    if end in ("broken", "unknown"):
        raise RetryableError(f"the reply ended with the reason {one_line(str(finish))}")
    # A filter, or thinking that used every token, leaves no content.
    content = candidate["content"] if end == "done" else candidate.get("content") or {}
    return end, content.get("parts") or []


def read_usage(raw: bytes) -> dict[str, float]:
    """Parse the token usage of a response, even one with no usable reply."""
    return _usage(json.loads(raw).get("usageMetadata") or {})


def _usage(counts: Any) -> dict[str, float]:
    by_kind: Counter[str] = Counter()
    for each in counts.get("promptTokensDetails") or []:
        by_kind[each.get("modality")] += each.get("tokenCount") or 0
    written = (counts.get(name) or 0 for name in ("candidatesTokenCount", "thoughtsTokenCount"))
    usage = {
        "input_tokens": counts.get("promptTokenCount"),
        "output_tokens": sum(written),
        "audio_input_tokens": by_kind["AUDIO"],
        "cached_input_tokens": counts.get("cachedContentTokenCount"),
        PICTURE_TOKENS: by_kind["IMAGE"] + by_kind["VIDEO"],
        # A model that chooses its own frames fetches them as a tool.
        EXTRA_INPUT_TOKENS: counts.get("toolUsePromptTokenCount"),
    }
    return {name: int(count) for name, count in usage.items() if count}
