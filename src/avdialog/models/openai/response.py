"""Parsing of chat completion responses, whole or streamed."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from avdialog.models.openai.audio import read_speech
from avdialog.models.openai.message import Said, audio_of
from avdialog.models.remote.counts import PICTURE_TOKENS, TOKENS_APART
from avdialog.models.remote.endings import ending
from avdialog.models.remote.failures import PassingError, Reported, model_name, reading
from avdialog.models.spoken import NO_SPEECH
from avdialog.models.turn import Reply

#: How gateways to Anthropic, DeepSeek and Moonshot report the cached part of a prompt.
_CACHE_COUNTS = (
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
    *("prompt_cache_hit_tokens", "cached_tokens"),
)


@dataclass(frozen=True)
class Listening:
    """How to read the speech in a response."""

    #: Whether speech was asked for. If not, it is read only from a reply with no text.
    asked: bool
    #: The sample rate of raw PCM, or None if speech must have a header.
    pcm_rate: int | None


def read_reply(raw: bytes, reported: Reported, listening: Listening) -> Reply:
    """Parse a response. One with no message is a failure, not an empty answer."""
    with reading(raw):
        body = _check_errors(json.loads(raw), reported)
        # vllm-omni gives speech as a choice of its own, which may come first.
        choice = next(filter(_is_text_choice, body["choices"]), body["choices"][0])
        said = Said()
        said.end(choice)
        message = _message(choice, "message", "delta")
        if message is None and ending(*said.reasons) in ("done", "unknown"):
            raise LookupError("no message")
        others = (each.get("message") for each in body["choices"])
        audio = audio_of(next(filter(audio_of, [message, *others]), None))
        said.add({**(message or {}), "audio": audio})
        return _reply(said, [audio.get("data")], listening, body.get("usage"), body.get("model"))


def read_stream(raw: bytes, reported: Reported, listening: Listening) -> Reply:
    """Parse server-sent events. The reply is complete only if a chunk has a finish reason."""
    if raw.lstrip().startswith(b"{"):
        # Gateways answer an error, and some servers any request, without streaming.
        return read_reply(raw, reported, listening)
    sound: list[Any] = []
    delta: Any = {}
    said, spoken, full_message, counts, model = Said(), Said(), None, None, None
    with reading(raw):
        for data in _events(raw):
            chunk = _check_errors(json.loads(data), reported)
            counts, model = chunk.get("usage") or counts, chunk.get("model") or model
            for choice in chunk.get("choices") or ():
                if chunk.get("modality") == "audio":
                    # vllm-omni puts base64 in `content`, and may end the reply on such a chunk.
                    spoken.end(choice)
                    piece = choice.get("delta") or {}
                    sound.append(piece.get("content") or audio_of(piece).get("data"))
                    rate = (choice.get("audio_metadata") or {}).get("sample_rate_hz")
                    if rate and listening.pcm_rate:
                        listening = replace(listening, pcm_rate=int(rate))
                elif not choice.get("index"):
                    said.add(delta := _message(choice, "delta") or {})
                    said.end(choice)
                    sound.append(audio_of(delta).get("data"))
                    full_message = choice.get("message") or full_message
        # Some gateways send a finished message in place of deltas, and others as well as them.
        if full_message and not any((*said.content, *said.transcript, *said.refusal)):
            said.add(full_message)
        if not said.reasons or (listening.asked and ending(*spoken.reasons) == "broken"):
            said.reasons += spoken.reasons
        # OpenAI may mark the end of speech only by saying when its copy expires.
        if expires := audio_of(delta).get("expires_at"):
            said.reasons = said.reasons or ["stop"]
        # vllm-omni's speech follows its text, and so can be lost after the text has ended.
        if not said.reasons or (
            listening.asked and not (counts or spoken.reasons or expires or _has_done_marker(raw))
        ):
            raise PassingError("the stream ended before the reply did")
        return _reply(said, sound, listening, counts, model)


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


def _check_errors(body: Any, reported: Reported) -> Any:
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


def _reply(said: Said, sound: list[Any], listening: Listening, counts: Any, model: Any) -> Reply:
    pieces = [piece for piece in sound if piece]
    reply = said.reply(spoke=bool(pieces))
    reply = replace(reply, usage=_usage(counts or {}), answered_by=model_name(model))
    if reply.text.strip() and not listening.asked:
        return reply
    speech = read_speech(pieces, listening.pcm_rate)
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
        TOKENS_APART: sum(counts.get(name) or 0 for name in _CACHE_COUNTS),
    }
    return {name: int(count) for name, count in usage.items() if count}
