"""Patterns for each service's error messages, for when the HTTP status is not enough."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


BAD_KEY = _any_of(
    r"API_KEY_INVALID|API key (not valid|expired)",  # Gemini
    r"No connected db|no_db_connection",  # LiteLLM, for any key but its master key
)
NO_MODEL = _any_of(r"Invalid model name", r"is not a valid model ID")  # LiteLLM, OpenRouter
UNPAID = _any_of(r"(?-i:\bArrearage\b)", r"make sure your account is in good standing")  # DashScope
# Gemini's limits for a minute say "quota" too, so only its daily and zero ones count as spent.
QUOTA_GONE = _any_of(
    r"insufficient_quota|billing_not_active", r'"quotaId":\s*"[^"]*PerDay|limit: 0\b(?!\.)'
)
#: DashScope's tokens-per-minute limit. OpenAI uses the second message for a spent quota.
QUOTA_OR_RATE = _any_of(
    r"Allocated quota exceeded|Throttling\.AllocationQuota",
    r"(?s:\A(?=.*insufficient_quota)(?=.*exceeded your current quota))",
)
FILTERED = _any_of(
    r"Data_?Inspection_?Failed|data may contain inappropriate content",  # DashScope
    r"\bcontent_filter\b|ResponsibleAIPolicyViolation",  # Azure
    r"triggering Azure OpenAI.{1,8}content management policy",
    r"content_?policy_?violation|moderation_blocked|violating our usage policy",  # OpenAI
    r"rejected as a result of (our|the) safety system",
    r"input was flagged|flagged_input",  # OpenRouter
)
#: With a 403, FLAGGED means a content filter, unless USER_FLAGGED shows it is about the account.
FLAGGED = _any_of(r"\bflagged\b")
USER_FLAGGED = _any_of(r"\b(account|key|organi[sz]ation|project|IP)\b[^.\"]{0,40}\bflagged")
ABOUT_SCHEMA = _any_of(
    r"response.?(format|schema|mime)|json.?(schema|mode)|structured.?output|guided.?(json|decod)"
)
TOO_LONG = _any_of(
    r"context_length_exceeded|maximum context length|exceeds the context window",  # OpenAI
    r"input token count.{0,20} exceeds|request payload size exceeds the limit",  # Gemini
    r"longer than the (maximum model|model's context) length",  # vLLM, SGLang
    r"exceeds the available context size|prompt is too long",  # llama.cpp, Anthropic
    r"range of input length should be|total message token length exceed",  # DashScope
    r"the (audio|video file) is too long|multimodal file size is too large",
    r"max bytes per data-uri item",
)
UNTRUSTED_KWARGS = _any_of(  # vLLM
    r"trust.request.mm.kwargs", r"(mm_processor|media_io)_kwargs[^.]{0,80}(disabled|not allowed)"
)
#: From llama.cpp and vLLM. The group that matches is the kind of media.
NOT_TAKEN = _any_of(
    r"\b(audio|image|video) input is not supported", r"At most 0 (audio|image|video)\(s\) may be"
)
#: From llama.cpp and LiteLLM. Of our parts, only those for video are not OpenAI's own.
UNKNOWN_PART = _any_of(
    r"unsupported content\[\]\.type|Invalid user message at index",
    r"((unsupported|unknown) [\w ]{0,20}type|invalid value)\W{1,6}(video_url|input_video)\b",
)
