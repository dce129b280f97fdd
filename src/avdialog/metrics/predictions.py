"""The shapes of a metric's predictions, and their conversion to rows of a predictions file."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.predictions import Given, is_null
from avdialog.benchmarks.task import Task
from avdialog.metrics.audio import encode_clip, is_clip

_SPEECH = '{"text": "Hello.", "audio": SAMPLES, "sampling_rate": 16000}'
_SHAPES = {
    "single_turn": 'the reply as text, such as "A dog."',
    "spoken_turn": f'the reply as text, such as "Hello.", or with its speech, as {_SPEECH}',
    "dialogue": f'a list with a reply for each turn, such as ["Hello.", {_SPEECH}]',
    "stream": (
        'a list of utterances in seconds, such as [{"start": 2.5, "end": 3.1, "text": "Blue."}], '
        "or [] for silence"
    ),
}
_SOUND_FIELDS = ("audio", "reply_audio", "user_audio")
_FILE_FIELDS = {"reply", "reply_audio", "turns", "options"}
#: The keys under which transformers and the chat APIs wrap a reply.
_WRAPPERS = {"generated_text", "choices", "message", "content"}
_MAX_DEPTH = 4


def encode_speech(prediction: Any, depth: int = 0) -> Any:
    """Return a prediction with each of its clips as a JSON value. A bare clip becomes `audio`."""
    if is_clip(prediction):
        return {"audio": encode_clip(prediction)}
    if depth > _MAX_DEPTH:
        return prediction
    if isinstance(prediction, list | tuple):
        return [encode_speech(each, depth + 1) for each in prediction]
    if not isinstance(prediction, Mapping):
        return prediction
    fields = dict(prediction)
    if "audio" in fields and "sampling_rate" in fields:
        rate = fields.pop("sampling_rate")
        if fields["audio"] is not None and not is_clip(fields["audio"]):
            fields["audio"] = {"array": fields["audio"], "sampling_rate": rate}
    for name in fields.keys() & _SOUND_FIELDS:
        if not isinstance(fields[name], Real):  # as in the counts of a class of that name
            fields[name] = encode_clip(fields[name])
    if isinstance(fields.get("turns"), list | tuple):
        fields["turns"] = encode_speech(fields["turns"], depth + 1)
    return fields


def as_given(task: Task, prediction: Any, place: str) -> Given:
    """Return an encoded prediction as a row of a predictions file. Refuse a wrong shape."""
    if is_null(prediction):
        return Given(None, place)
    if task.protocol_name == "stream":
        row = _stream_row(prediction)
    elif task.protocol_name == "dialogue":
        row = _dialogue_row(task, prediction)
    else:
        row = _reply_row(task, prediction)
    if row is None:
        raise InputError(
            f"{place}: {_abridged(prediction)} is no reply to {task.name}.",
            f"give {_SHAPES[task.protocol_name]}. None is a missing one.",
        )
    return Given(row, place)


def _reply_row(task: Task, reply: Any) -> Mapping[str, Any] | None:
    if isinstance(reply, str | Real) or _is_chat(reply):
        return {"reply": reply}
    if isinstance(reply, dict) and reply.keys() & _FILE_FIELDS:
        row = reply
    elif _is_spoken(reply):
        text, audio = reply.get("text"), reply.get("audio")
        alone = audio is not None and not (text or "").strip()
        row = {name: value for name, value in reply.items() if name not in ("text", "audio")}
        row |= {"reply": None if alone else text, "reply_audio": audio}
    else:
        return {"reply": reply} if task.takes_json and _is_structure(reply) else None
    unheard = row.get("reply_audio") is not None and is_null(row.get("reply"))
    return None if unheard and not task.takes_speech else row


def _dialogue_row(task: Task, prediction: Any) -> Mapping[str, Any] | None:
    if isinstance(prediction, dict) and isinstance(prediction.get("turns"), list):
        turns = _dialogue_row(task, prediction["turns"])
        return turns and {**prediction, **turns}
    if not isinstance(prediction, list):
        return _reply_row(task, prediction) if task.takes_last_reply else None
    if not all(isinstance(turn, str | dict) for turn in prediction):
        return None
    rows = [_reply_row(task, turn) for turn in prediction]
    return {"turns": rows} if rows and None not in rows else None


def _stream_row(prediction: Any) -> Mapping[str, Any] | None:
    if isinstance(prediction, str):
        return {"audio": prediction} if prediction.lower().endswith(".wav") else None
    if isinstance(prediction, dict):
        return prediction if prediction.keys() & {"utterances", "audio"} else None
    is_timed = isinstance(prediction, list) and all(isinstance(u, dict) for u in prediction)
    return {"utterances": prediction} if is_timed else None


def _is_spoken(reply: Any) -> bool:
    """Return whether a reply is a dict of `text`, `audio` or both, as a `TurnModel` gives."""
    if not isinstance(reply, dict) or not isinstance(reply.get("text"), str | None):
        return False
    return isinstance(reply.get("text"), str) or isinstance(reply.get("audio"), str | dict)


def _is_chat(reply: Any) -> bool:
    """Return whether a reply is a whole chat that ends with the model's text, as a pipeline's."""
    last = reply[-1] if isinstance(reply, list) and reply else None
    is_own = isinstance(last, dict) and last.get("role") == "assistant"
    return bool(is_own and last and isinstance(last.get("content"), str))


def _is_structure(reply: Any) -> bool:
    """Return whether a list or dict is an answer itself, and no batch or wrapper of replies."""
    parts = reply if isinstance(reply, list) else [reply]
    return not any(
        isinstance(part, str) or (isinstance(part, dict) and part.keys() & _WRAPPERS)
        for part in parts
    )


def _abridged(prediction: Any) -> str:
    if isinstance(prediction, dict) and isinstance(prediction.get("audio"), dict):
        return "speech with no text" if not prediction.get("text") else "a text with its speech"
    text = repr(prediction)
    return text if len(text) <= 60 else f"{text[:57]}..."
