"""Reading chat completions, whole or streamed."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from avdialog.models.openai.audio import read_speech
from avdialog.models.remote.counts import PICTURE_TOKENS, TOKENS_APART
from avdialog.models.remote.failures import PassingError, Reported, model_name, reading
from avdialog.models.spoken import NO_SPEECH
from avdialog.models.turn import Reply

_BROKEN = ("error", "abort")
#: How gateways to Anthropic, DeepSeek and Moonshot report the cached part of a prompt.
_CACHE_COUNTS = (
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
    *("prompt_cache_hit_tokens", "cached_tokens"),
)


@dataclass(frozen=True)
class Listening:
    #: Whether speech was asked for. If not, it is read only from a reply with no text.
    asked: bool
    #: The rate of speech that has no header, or None if it must have one.
    pcm_rate: int | None


def read_reply(raw: bytes, reported: Reported, listening: Listening) -> Reply:
    """The reply in a response. One with no message is a failure, not an empty answer."""
    with reading(raw):
        body = _checked(json.loads(raw), reported)
        # vllm-omni gives speech as a choice of its own, which may come first.
        choice = next(filter(_is_written, body["choices"]), body["choices"][0])
        finish = choice.get("finish_reason")
        message = (choice.get("message") or {}) if finish == "content_filter" else choice["message"]
        voiced = next(filter(_audio, [message, *(c.get("message") for c in body["choices"])]), None)
        reply = _reply([{**message, "audio": _audio(voiced)}], finish, body.get("usage"))
        reply = replace(reply, answered_by=model_name(body.get("model")))
        return _with_speech(reply, [_audio(voiced).get("data")], listening)


def read_stream(raw: bytes, reported: Reported, listening: Listening) -> Reply:
    """The reply in server-sent events. It is whole only if some chunk says why it ended."""
    if raw.lstrip().startswith(b"{"):
        # Gateways answer an error, and some servers any request, without streaming.
        return read_reply(raw, reported, listening)
    sound: list[Any] = []
    deltas, finish, spoken_finish, counts, model = [], None, None, None, ""
    with reading(raw):
        for data in _events(raw):
            chunk = _checked(json.loads(data), reported)
            counts = chunk.get("usage") or counts
            model = model_name(chunk.get("model")) or model
            for choice in chunk.get("choices") or ():
                if chunk.get("modality") == "audio":
                    # vllm-omni puts base64 in `content`, and may end the reply on such a chunk.
                    spoken_finish = choice.get("finish_reason") or spoken_finish
                    delta = choice.get("delta") or {}
                    sound.append(delta.get("content") or _audio(delta).get("data"))
                    rate = (choice.get("audio_metadata") or {}).get("sample_rate_hz")
                    if rate and listening.pcm_rate:
                        listening = replace(listening, pcm_rate=int(rate))
                elif not choice.get("index"):
                    deltas.append(choice.get("delta") or {})
                    sound.append(_audio(deltas[-1]).get("data"))
                    finish = choice.get("finish_reason") or finish
        # OpenAI may mark the end of speech only by saying when its copy expires.
        expires = any(_audio(delta).get("expires_at") for delta in deltas[-1:])
        finish = finish or spoken_finish or ("stop" if expires else None)
        # vllm-omni's speech follows its text, and so can be lost after the text has ended.
        if not finish or (
            listening.asked and not (counts or spoken_finish or expires or _done(raw))
        ):
            raise PassingError("the stream ended before the reply did")
        if listening.asked and spoken_finish in _BROKEN:
            finish = spoken_finish
        reply = replace(_reply(deltas, finish, counts), answered_by=model)
        return _with_speech(reply, sound, listening)


def read_usage(raw: bytes) -> dict[str, float]:
    """The usage of a response or stream, whatever else is wrong with it."""
    last = raw if raw.lstrip().startswith(b"{") else list(_events(raw))[-1]
    return _usage(json.loads(last).get("usage") or {})


def _events(raw: bytes) -> Iterator[bytes]:
    """The data of each event, up to `[DONE]`."""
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


def _done(raw: bytes) -> bool:
    return b"[DONE]" in raw[-64:]


def _audio(message: Any) -> Any:
    return (message or {}).get("audio") or {}


def _with_speech(reply: Reply, sound: list[Any], listening: Listening) -> Reply:
    if reply.text.strip() and not listening.asked:
        return reply
    speech = read_speech([piece for piece in sound if piece], listening.pcm_rate)
    mute = speech is None and reply.text.strip() and not reply.refused
    return replace(reply, speech=speech, notes=(NO_SPEECH,) if mute else ())


def _checked(body: Any, reported: Reported) -> Any:
    if error := body.get("error") or (body.get("object") == "error" and body):
        raise reported(error)
    return body


def _is_written(choice: Any) -> bool:
    message = choice.get("message") or {}
    return bool(message.get("content")) or not message.get("audio")


def _reply(pieces: list[Any], finish: str | None, counts: Any) -> Reply:
    """`pieces` is one whole message, or the deltas that add up to it."""
    if finish in _BROKEN:
        raise PassingError("the server ended the reply with an error")
    content = refusal = transcript = reasoning = ""
    for piece in pieces:
        content += _text(piece.get("content"))
        refusal += _text(piece.get("refusal"))
        transcript += _text(_audio(piece).get("transcript"))
        reasoning += _text(piece.get("reasoning") or piece.get("reasoning_content"))
    return Reply(
        content or refusal or transcript,
        refused=finish == "content_filter" or bool(refusal),
        cut_off=finish == "length",
        thinking=reasoning,
        usage=_usage(counts or {}),
    )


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


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    if content is None or isinstance(content, str):
        return content or ""
    raise TypeError("content is not text")
