"""Reading generateContent's responses."""

import json
from collections import Counter
from typing import Any

from avdialog.models.remote.counts import PICTURE_TOKENS, TOKENS_APART
from avdialog.models.remote.failures import PassingError, Reported, model_name, reading
from avdialog.models.turn import Reply

_REFUSED = frozenset(
    {
        *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
        *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"),
    }
)


def read_reply(raw: bytes, reported: Reported) -> Reply:
    """The reply in a response. One with no candidate is a failure, unless it was blocked."""
    with reading(raw):
        body = json.loads(raw)
        if body.get("error"):
            raise reported(body["error"])
        usage = _usage(body.get("usageMetadata") or {})
        model = model_name(body.get("modelVersion"))
        if (body.get("promptFeedback") or {}).get("blockReason"):
            return Reply("", refused=True, usage=usage, answered_by=model)
        candidate = body["candidates"][0]
        finish = candidate.get("finishReason")
        if finish not in ("STOP", "MAX_TOKENS") and finish not in _REFUSED:
            raise PassingError(f"the reply ended with the reason {finish}")
        # A filter, or thinking that used every token, leaves no content.
        content = candidate["content"] if finish == "STOP" else candidate.get("content") or {}
        parts = content.get("parts") or []
        return Reply(
            "".join(part.get("text", "") for part in parts if not part.get("thought")),
            refused=finish in _REFUSED,
            cut_off=finish == "MAX_TOKENS",
            thinking="".join(part.get("text", "") for part in parts if part.get("thought")),
            usage=usage,
            answered_by=model,
        )


def read_usage(raw: bytes) -> dict[str, float]:
    """The usage of a response, whatever else is wrong with it."""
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
        TOKENS_APART: counts.get("toolUsePromptTokenCount"),
    }
    return {name: int(count) for name, count in usage.items() if count}
