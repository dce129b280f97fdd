"""Parsing of chat completion responses, whole or streamed, and of their base64 speech."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from avdialog.base.errors import ItemError, MediaError
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile, UnreadableError
from avdialog.media.sound import PCM, check_size, pcm_wav
from avdialog.media.wav import is_wav, parse_wav, wav_segments
from avdialog.models.base import Reply
from avdialog.models.http.body import decode_base64
from avdialog.models.http.errors import (
    ErrorFactory,
    RetryableError,
    classify_finish,
    no_text_error,
    one_line,
    parse_model_name,
    retry_on_parse_error,
)
from avdialog.models.http.model import EXTRA_INPUT_TOKENS, PICTURE_TOKENS, nonzero_counts
from avdialog.models.waveform import NO_SPEECH

#: The sample rate of raw PCM from OpenAI and DashScope.
PCM_RATE = 24_000
_NAME = "the reply's audio"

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

#: How gateways to Anthropic, DeepSeek and Moonshot report the cached part of a prompt.
_CACHE_COUNTS = (
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
    *("prompt_cache_hit_tokens", "cached_tokens"),
)


@dataclass
class _MessageAccumulator:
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
        self._collect(_audio_of(message).get("transcript"), self.transcript)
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
        end = classify_finish(*self.reasons)
        reasons_text = ", ".join(dict.fromkeys(self.reasons)) or "none"
        if end == "broken":
            raise RetryableError(f"the server ended the reply with an error ({reasons_text})")
        content, refusal, transcript, thinking = map(
            "".join, (self.content, self.refusal, self.transcript, self.thinking)
        )
        text = next((each for each in (content, refusal, transcript) if each.strip()), content)
        if not (text.strip() or spoke) and end in ("done", "unknown"):
            if self.unread:
                raise no_text_error(self.unread)
            if end == "unknown":
                raise RetryableError(f"the reply is empty, and its finish reason is {reasons_text}")
        note = f"a reply ended for a reason that we do not know ({reasons_text})"
        return Reply(
            text,
            refused=end == "refused" or bool(refusal),
            cut_off=end == "cut_off",
            thinking=thinking,
            notes=(note,) if end == "unknown" and self.reasons else (),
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


def _audio_of(message: Any) -> Any:
    return (message or {}).get("audio") or {}


@dataclass(frozen=True)
class SpeechOptions:
    """How to read the speech in a response."""

    #: Whether speech was asked for. If not, it is read only from a reply with no text.
    asked: bool
    #: The sample rate of raw PCM, or None if speech must have a header.
    pcm_rate: int | None


def read_reply(raw: bytes, reported: ErrorFactory, options: SpeechOptions) -> Reply:
    """Parse a response. One with no message is a failure, not an empty answer."""
    with retry_on_parse_error(raw):
        body = _check_errors(json.loads(raw), reported)
        # vllm-omni gives speech as a choice of its own, which may come first.
        choice = next(filter(_is_text_choice, body["choices"]), body["choices"][0])
        accumulator = _MessageAccumulator()
        accumulator.end(choice)
        message = _message(choice, "message", "delta")
        if message is None and classify_finish(*accumulator.reasons) in ("done", "unknown"):
            raise LookupError("no message")
        others = (each.get("message") for each in body["choices"])
        audio = _audio_of(next(filter(_audio_of, [message, *others]), None))
        accumulator.add({**(message or {}), "audio": audio})
        return _reply(
            accumulator, [audio.get("data")], options, body.get("usage"), body.get("model")
        )


def read_stream(raw: bytes, reported: ErrorFactory, options: SpeechOptions) -> Reply:
    """Parse server-sent events. The reply is complete only if a chunk has a finish reason."""
    if raw.lstrip().startswith(b"{"):
        # Gateways answer an error, and some servers any request, without streaming.
        return read_reply(raw, reported, options)
    sound: list[Any] = []
    delta: Any = {}
    accumulator, spoken = _MessageAccumulator(), _MessageAccumulator()
    full_message = counts = model = None
    with retry_on_parse_error(raw):
        for data in _events(raw):
            chunk = _check_errors(json.loads(data), reported)
            counts, model = chunk.get("usage") or counts, chunk.get("model") or model
            for choice in chunk.get("choices") or ():
                if chunk.get("modality") == "audio":
                    # vllm-omni puts base64 in `content`, and may end the reply on such a chunk.
                    spoken.end(choice)
                    piece = choice.get("delta") or {}
                    sound.append(piece.get("content") or _audio_of(piece).get("data"))
                    rate = (choice.get("audio_metadata") or {}).get("sample_rate_hz")
                    if rate and options.pcm_rate:
                        options = replace(options, pcm_rate=int(rate))
                elif not choice.get("index"):
                    accumulator.add(delta := _message(choice, "delta") or {})
                    accumulator.end(choice)
                    sound.append(_audio_of(delta).get("data"))
                    full_message = choice.get("message") or full_message
        # Some gateways send a finished message in place of deltas, and others as well as them.
        deltas = (*accumulator.content, *accumulator.transcript, *accumulator.refusal)
        if full_message and not any(deltas):
            accumulator.add(full_message)
        if not accumulator.reasons or (
            options.asked and classify_finish(*spoken.reasons) == "broken"
        ):
            accumulator.reasons += spoken.reasons
        # OpenAI may mark the end of speech only by saying when its copy expires.
        if expires := _audio_of(delta).get("expires_at"):
            accumulator.reasons = accumulator.reasons or ["stop"]
        # vllm-omni's speech follows its text, and so can be lost after the text has ended.
        if not accumulator.reasons or (
            options.asked and not (counts or spoken.reasons or expires or _has_done_marker(raw))
        ):
            raise RetryableError("the stream ended before the reply did")
        return _reply(accumulator, sound, options, counts, model)


def read_usage(raw: bytes) -> dict[str, float]:
    """Parse the token usage of a response or stream, even one with no usable reply."""
    last = raw if raw.lstrip().startswith(b"{") else list(_events(raw))[-1]
    return _usage(json.loads(last).get("usage") or {})


def _events(raw: bytes) -> Iterator[bytes]:
    """Yield the data of each server-sent event, up to `[DONE]`."""
    lines: list[bytes] = []
    for line in [*raw.splitlines(), b""]:
        if line.startswith(b"data:"):
            lines.append(line[5:])
        elif not line:
            data, lines = b"\n".join(lines).strip(), []
            if data == b"[DONE]":
                return
            if data:
                yield data


def _has_done_marker(raw: bytes) -> bool:
    return b"[DONE]" in raw[-64:]


def _check_errors(body: Any, reported: ErrorFactory) -> Any:
    """Return `body`, or raise the error that it or one of its choices reports."""
    choices = body.get("choices") or ()
    # DashScope's own form is a code and a message at the top.
    bare = body.get("object") == "error" or (not choices and body.get("code") and "message" in body)
    unfiltered = (each for each in choices if each.get("finish_reason") != "content_filter")
    inner = (p for c in unfiltered for p in (c, c.get("message"), c.get("delta")) if p)
    errors = (body.get("error"), bare and body, *(part.get("error") for part in inner))
    if error := next(filter(None, errors), None):
        raise reported(error)
    return body


def _is_text_choice(choice: Any) -> bool:
    message = choice.get("message") or {}
    return bool(message.get("content")) or not message.get("audio")


def _message(choice: Any, *names: str) -> Any:
    """Return the first field of `names` that is set. Plain completions put `text` in the choice."""
    message = next((choice[name] for name in names if choice.get(name) is not None), None)
    if choice.get("text") and not (message or {}).get("content"):
        return {**(message or {}), "content": choice["text"]}
    return message


def _reply(
    accumulator: _MessageAccumulator,
    sound: list[Any],
    options: SpeechOptions,
    counts: Any,
    model: Any,
) -> Reply:
    pieces = [piece for piece in sound if piece]
    reply = accumulator.reply(spoke=bool(pieces))
    reply = replace(reply, usage=_usage(counts or {}), answered_by=parse_model_name(model))
    if reply.text.strip() and not options.asked:
        return reply
    speech = read_speech(pieces, options.pcm_rate)
    mute = speech is None and reply.text.strip() and not reply.refused
    return replace(reply, speech=speech, notes=(*reply.notes, *([NO_SPEECH] if mute else [])))


def _usage(counts: Any) -> dict[str, float]:
    details = counts.get("prompt_tokens_details") or {}
    # Some servers count thinking only in the total.
    rest = (counts.get("total_tokens") or 0) - (counts.get("prompt_tokens") or math.inf)
    usage = {
        "input_tokens": counts.get("prompt_tokens"),
        "output_tokens": max(counts.get("completion_tokens") or 0, rest),
        "audio_input_tokens": details.get("audio_tokens"),
        "cached_input_tokens": details.get("cached_tokens"),
        "audio_output_tokens": (counts.get("completion_tokens_details") or {}).get("audio_tokens"),
        PICTURE_TOKENS: sum(details.get(name) or 0 for name in ("image_tokens", "video_tokens")),
        EXTRA_INPUT_TOKENS: sum(counts.get(name) or 0 for name in _CACHE_COUNTS),
    }
    return nonzero_counts(**usage)


def read_speech(pieces: Sequence[str], pcm_rate: int | None) -> bytes | None:
    """Join base64 chunks into a WAV file, or return None if they hold no samples.

    Pass `pcm_rate` only where raw PCM without a header is expected.
    """
    try:
        # vllm-omni streams each chunk as a WAV file, and the WAV reader joins them.
        data = b"".join(_decode_chunks(pieces))
        return None if _is_blank(data) else _to_plain_wav(data, pcm_rate)
    except (MediaError, UnreadableError, ValueError) as error:
        # Their advice is about files on disk, so only the cause is kept.
        cause = str(error).removeprefix(f"{_NAME}: ").partition(". ")[0].rstrip(".")
        raise ItemError(f"{_NAME} cannot be read: {cause}.") from None


def _decode_chunks(pieces: Sequence[str]) -> Iterator[bytes]:
    """Decode chunks that are either padded separately or slices of one base64 string."""
    rest = ""
    for piece in pieces:
        text = rest + (piece.partition(",")[2] if piece.startswith("data:") else piece)
        if "\n" in text:
            text = "".join(text.split())
        whole = len(text) - len(text) % 4
        rest = text[whole:]
        yield decode_base64(text[:whole])
    yield decode_base64(rest + "=" * (-len(rest) % 4))


def _is_blank(data: bytes) -> bool:
    """Return whether `data` is empty, or only WAV headers."""
    if not is_wav(data):
        return not data
    return all(start == stop for piece in wav_segments(data) for start, stop in piece.spans)


def _to_plain_wav(data: bytes, pcm_rate: int | None) -> bytes:
    if is_wav(data):
        wav = parse_wav(data)
        if wav.is_plain:
            return data
        if (wav.encoding, wav.width) == (PCM, 2):
            return pcm_wav(wav.body, wav.rate, wav.channels)
    elif pcm_rate:
        if len(data) % 2:
            raise ValueError("it ends in the middle of a sample")
        check_size(1, len(data) // 2, pcm_rate)
        return pcm_wav(data, pcm_rate)
    return load_sound(MediaFile(_NAME, data)).wav()
