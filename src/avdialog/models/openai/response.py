"""Reading chat completions, whole or streamed."""

import json
import math
from collections.abc import Iterator
from typing import Any

from avdialog.models.remote.failures import PassingError, Reported, reading
from avdialog.models.turn import Reply
from avdialog.scoring.answers import split_thinking


def read_reply(raw: bytes, reported: Reported) -> Reply:
    """The reply in a response. One with no message is a failure, not an empty answer."""
    with reading(raw):
        body = _checked(json.loads(raw), reported)
        # vllm-omni gives speech as a choice of its own, which may come first.
        choice = next(filter(_is_written, body["choices"]), body["choices"][0])
        finish = choice.get("finish_reason")
        message = (choice.get("message") or {}) if finish == "content_filter" else choice["message"]
        return _reply([message], finish, body.get("usage"))


def read_stream(raw: bytes, reported: Reported) -> Reply:
    """The reply in server-sent events. It is whole only if some chunk says why it ended."""
    if raw.lstrip().startswith(b"{"):
        # Gateways answer an error, and some servers any request, without streaming.
        return read_reply(raw, reported)
    deltas, finish, spoken_finish, counts = [], None, None, None
    with reading(raw):
        for data in _events(raw):
            chunk = _checked(json.loads(data), reported)
            counts = chunk.get("usage") or counts
            for choice in chunk.get("choices") or ():
                if chunk.get("modality") == "audio":
                    # vllm-omni puts base64 in `content`, and may end the reply on such a chunk.
                    spoken_finish = choice.get("finish_reason") or spoken_finish
                elif not choice.get("index"):
                    deltas.append(choice.get("delta") or {})
                    finish = choice.get("finish_reason") or finish
        if not (finish := finish or spoken_finish):
            raise PassingError("the stream ended before the reply did")
        return _reply(deltas, finish, counts)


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


def _checked(body: Any, reported: Reported) -> Any:
    if error := body.get("error") or (body.get("object") == "error" and body):
        raise reported(error)
    return body


def _is_written(choice: Any) -> bool:
    message = choice.get("message") or {}
    return bool(message.get("content")) or not message.get("audio")


def _reply(pieces: list[Any], finish: str | None, counts: Any) -> Reply:
    """`pieces` is one whole message, or the deltas that add up to it."""
    if finish in ("error", "abort"):
        raise PassingError("the server ended the reply with an error")
    content = refusal = transcript = reasoning = ""
    for piece in pieces:
        content += _text(piece.get("content"))
        refusal += _text(piece.get("refusal"))
        transcript += _text((piece.get("audio") or {}).get("transcript"))
        reasoning += _text(piece.get("reasoning") or piece.get("reasoning_content"))
    thinking, text = split_thinking(content or refusal or transcript)
    return Reply(
        text,
        refused=finish == "content_filter" or bool(refusal),
        cut_off=finish == "length",
        thinking=reasoning or thinking,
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
    }
    return {name: int(count) for name, count in usage.items() if count}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    if content is None or isinstance(content, str):
        return content or ""
    raise TypeError("content is not text")
