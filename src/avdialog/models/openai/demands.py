"""Fixes for requests that some models reject."""

import re

from avdialog.models.remote.body import Blob, Body
from avdialog.models.remote.demands import Demand
from avdialog.models.spoken import pcm_wav

SILENCE_ADDED = "the model refuses a request with no sound in or out, so 0.5 s of silence was added"
_SILENCE = Blob.of(pcm_wav(bytes(16_000), 16_000))


def _with_max_completion_tokens(body: Body) -> Body | None:
    if "max_tokens" not in body.fields:
        return None
    fields = dict(body.fields)
    return body.changed({"max_completion_tokens": fields.pop("max_tokens"), **fields})


def _with_silence(body: Body) -> Body | None:
    """Add silence to a request with no audio.

    Asking for speech would work too, but it costs more and changes how the model words a reply.
    """
    if body.speaks or any(blob is _SILENCE or blob.audio_seconds for blob in body.media):
        return None
    messages = list(body.fields["messages"])
    first = next((n for n, message in enumerate(messages) if message["role"] == "user"), None)
    if first is None:
        return None
    content = messages[first]["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    silence = {"type": "input_audio", "input_audio": {"data": _SILENCE, "format": "wav"}}
    messages[first] = {"role": "user", "content": [silence, *parts]}
    return body.changed({**body.fields, "messages": messages}, SILENCE_ADDED)


DEMANDS = (
    # Reasoning models, where they are not reached at OpenAI's own address, as on Azure.
    Demand(
        re.compile(r"max_tokens.{0,80}(not |un)supported|unsupported.{0,40}max_tokens", re.I),
        _with_max_completion_tokens,
    ),
    Demand(re.compile(r"input content or output modality contains? audio", re.I), _with_silence),
)
