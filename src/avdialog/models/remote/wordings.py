"""The words by which each service's errors are known, where the status alone does not tell."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


BAD_KEY = _any(
    r"API_KEY_INVALID|API key (not valid|expired)",  # Gemini
    r"No connected db|no_db_connection",  # LiteLLM, for any key but its master key
)
NO_MODEL = _any(r"Invalid model name", r"is not a valid model ID")  # LiteLLM, OpenRouter
UNPAID = _any(r"(?-i:\bArrearage\b)", r"make sure your account is in good standing")  # DashScope
# Gemini's limits for a minute say "quota" too, so only its daily and zero ones count as spent.
QUOTA_GONE = _any(
    r"insufficient_quota|billing_not_active", r'"quotaId":\s*"[^"]*PerDay|limit: 0\b(?!\.)'
)
#: DashScope's limit on tokens a minute. OpenAI says the second of a quota that is spent.
QUOTA_OR_RATE = _any(
    r"Allocated quota exceeded|Throttling\.AllocationQuota",
    r"(?s:\A(?=.*insufficient_quota)(?=.*exceeded your current quota))",
)
FILTERED = _any(
    r"Data_?Inspection_?Failed|data may contain inappropriate content",  # DashScope
    r"\bcontent_filter\b|ResponsibleAIPolicyViolation",  # Azure
    r"triggering Azure OpenAI.{1,8}content management policy",
    r"content_?policy_?violation|moderation_blocked|violating our usage policy",  # OpenAI
    r"rejected as a result of (our|the) safety system",
    r"input was flagged|flagged_input",  # OpenRouter
)
#: With a 403, the first is a content filter, unless the second says that the user is meant.
FLAGGED = _any(r"\bflagged\b")
USER_FLAGGED = _any(r"\b(account|key|organi[sz]ation|project|IP)\b[^.\"]{0,40}\bflagged")
ABOUT_SCHEMA = _any(
    r"response.?(format|schema|mime)|json.?(schema|mode)|structured.?output|guided.?(json|decod)"
)
TOO_LONG = _any(
    r"context_length_exceeded|maximum context length|exceeds the context window",  # OpenAI
    r"input token count.{0,20} exceeds|request payload size exceeds the limit",  # Gemini
    r"longer than the (maximum model|model's context) length",  # vLLM, SGLang
    r"exceeds the available context size|prompt is too long",  # llama.cpp, Anthropic
    r"range of input length should be|total message token length exceed",  # DashScope
    r"the (audio|video file) is too long|multimodal file size is too large",
    r"max bytes per data-uri item",
)
UNTRUSTED_KWARGS = _any(  # vLLM
    r"trust.request.mm.kwargs", r"(mm_processor|media_io)_kwargs[^.]{0,80}(disabled|not allowed)"
)
#: From llama.cpp and vLLM. The group that matches is the kind of media.
NOT_TAKEN = _any(
    r"\b(audio|image|video) input is not supported", r"At most 0 (audio|image|video)\(s\) may be"
)
#: From llama.cpp and LiteLLM. Of our parts, only those for video are not OpenAI's own.
UNKNOWN_PART = _any(
    r"unsupported content\[\]\.type|Invalid user message at index",
    r"((unsupported|unknown) [\w ]{0,20}type|invalid value)\W{1,6}(video_url|input_video)\b",
)
