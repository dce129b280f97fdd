"""Small requests that show whether sound and pictures really reach a model."""

import io
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from PIL import Image

from avdialog.base.errors import ItemError, UnavailableError
from avdialog.media.files import MediaFile
from avdialog.media.mp4 import encode_video
from avdialog.media.sound import Sound
from avdialog.models.base import Attachment, MediaKind, Message, ModelAdapter, Reply, Request
from avdialog.models.http.errors import MediaRefusedError
from avdialog.models.http.model import RemoteModel
from avdialog.models.inputs import filter_media
from avdialog.models.tts.espeak import Espeak
from avdialog.runs.model_identity import sanitise_model_name

ProbeOutcome = Literal["arrived", "ignored", "rejected", "unclear", "not sent"]

_COLOURS = ("red", "blue")
_WORDS = ("morning", "window")
_SEE = "What colour fills the picture? Answer with one word."
_HEAR = "Which word is spoken? Answer with that word."
_SIDE, _SECONDS, _RATE = 224, 4, 16_000
#: The tokens that a server may spend on the words that introduce media, for each such word.
_TOKENS_A_WORD = 2.5


@dataclass(frozen=True)
class ProbeResult:
    """The outcome of probing a model with one kind of media."""

    what: str
    outcome: ProbeOutcome
    evidence: str


@dataclass(frozen=True)
class _Probe:
    """A question that can be answered only from one kind of media."""

    what: str
    needs: frozenset[MediaKind]
    question: str
    #: Two attachments by their right answers, and the same request without what is tested.
    samples: dict[str, Attachment]
    control: Attachment | None = None


async def probe_media(model: ModelAdapter, *, video: bool) -> list[ProbeResult]:
    """Probe audio, images and, with `video`, picture and soundtrack, in up to 3 requests each."""
    sounds = {word: _speech(word) for word in _WORDS}
    audio = {word: _attach("audio", "wav", sound.wav()) for word, sound in sounds.items()}
    images = {colour: _attach("image", "png", _png(colour)) for colour in _COLOURS}
    probes = [
        _Probe("audio", frozenset({"audio"}), _HEAR, audio),
        _Probe("image", frozenset({"image"}), _SEE, images),
    ]
    if video:
        silent = {colour: _video(colour, None) for colour in _COLOURS}
        spoken = {word: _video("gray", sound) for word, sound in sounds.items()}
        probes += [
            _Probe("video", frozenset({"video"}), _SEE, silent),
            _Probe("soundtrack", frozenset({"audio"}), _HEAR, spoken, _video("gray", None)),
        ]
    return [await _run_probe(model, each) for each in probes]


async def _run_probe(model: ModelAdapter, probe: _Probe) -> ProbeResult:
    if not probe.needs <= model.takes:
        return ProbeResult(
            probe.what, "not sent", "the model does not take it, and runs will say so"
        )
    requests = [
        _request(model, probe.question, a) for a in (*probe.samples.values(), probe.control)
    ]
    try:
        replies = [await model.reply(request) for request in requests[:2]]
        answers = " and ".join(f'"{" ".join(reply.text.split())[:40]}"' for reply in replies)
        names = dict.fromkeys(sanitise_model_name(r.answered_by) for r in replies if r.answered_by)
        if names:
            answers += f" (as {' and '.join(names)})"
        mentioned = [
            [a for a in probe.samples if re.search(rf"\b{a}\b", r.text.lower())] for r in replies
        ]
        if mentioned == [[answer] for answer in probe.samples]:
            return ProbeResult(probe.what, "arrived", f"it answered {answers}, rightly")
        control = await model.reply(requests[2])
    except ItemError as error:
        return ProbeResult(probe.what, "rejected", str(error))
    except MediaRefusedError as error:
        return ProbeResult(probe.what, "rejected", f"{error.problem} Fix: {error.fix}")
    return _outcome_from_tokens(
        model, probe.what, answers, (requests[0], replies[0]), (requests[2], control)
    )


def _outcome_from_tokens(
    model: ModelAdapter,
    what: str,
    answers: str,
    full: tuple[Request, Reply],
    bare: tuple[Request, Reply],
) -> ProbeResult:
    """Decide from input token counts whether media arrived at a model that answered wrongly."""
    counts = [reply.usage.get("input_tokens") for _, reply in (full, bare)]
    if counts[0] is None or counts[1] is None:
        return ProbeResult(what, "unclear", f"it answered {answers}, wrongly, and counts no tokens")
    words = 0
    if isinstance(model, RemoteModel):
        words = model.body(full[0]).words - model.body(bare[0]).words
    added = counts[0] - counts[1]
    evidence = f"it answered {answers}, wrongly; the {what} added {added:g} input tokens"
    return ProbeResult(
        what, "arrived" if added > _TOKENS_A_WORD * words + 4 else "ignored", evidence
    )


def _request(model: ModelAdapter, question: str, attachment: Attachment | None) -> Request:
    parts = (attachment, question) if attachment else (question,)
    return Request(filter_media([Message("user", parts)], model.takes)[0])


def _attach(kind: MediaKind, suffix: str, data: bytes) -> Attachment:
    return Attachment(kind, MediaFile(f"probe.{suffix}", data))


def _png(colour: str) -> bytes:
    Image.new("RGB", (_SIDE, _SIDE), colour).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def _video(colour: str, sound: Sound | None) -> Attachment:
    frame = np.asarray(Image.new("RGB", (_SIDE, _SIDE), colour))
    return _attach("video", "mp4", encode_video([frame] * _SECONDS, 1, sound))


def _speech(word: str) -> Sound:
    """Synthesise the word, or a hum without espeak, so that its tokens can still be counted."""
    try:
        sound = Espeak().speak(f"The word is {word}. {word}.", rate=0.8).resampled(_RATE)
    except UnavailableError:
        hum = 0.3 * np.sin(np.arange(_RATE) / len(word))
        sound = Sound(hum[None].astype(np.float32), _RATE)
    silence = max(0, _SECONDS * _RATE - sound.samples.shape[1])
    return replace(sound, samples=np.pad(sound.samples, ((0, 0), (0, silence))))
