"""What a polled model is asked at a tick."""

import json
from collections.abc import Iterator, Sequence

from avdialog.base.writing import digest
from avdialog.media.excerpt import excerpt
from avdialog.media.files import MediaFile
from avdialog.models.silence import SILENT
from avdialog.models.spoken import pcm_wav
from avdialog.models.turn import Attachment, Message
from avdialog.protocols.duplex.settings import StreamSettings
from avdialog.protocols.duplex.tape import Tape

_HISTORY_LENGTH, _HISTORY_CHARACTERS = 40, 400
_TEMPLATES = {
    "rules": (
        "{instruction}\n\nYou are in a live stream. Every {tick:g} s you are given what has "
        "happened so far, and decide whether to speak. What you write is said aloud at once."
    ),
    "frame": "Frame at {time:.1f} s:",
    "video": "The picture from {start:.1f} s to {end:.1f} s:",
    "sound": "The sound from {start:.1f} s until now:",
    "words": "What has been said aloud, up to {time:.1f} s: {text}",
    "said": "At {time:.1f} s you said: {text}",
    "ask": (
        "It is now {time:.1f} s. If this is the moment to speak, write only what you say, "
        f"briefly, and do not repeat yourself. Otherwise write only {SILENT}"
    ),
}
DIGEST = digest([_TEMPLATES, _HISTORY_LENGTH, _HISTORY_CHARACTERS])[:8]


def messages_at(
    time: float,
    instruction: str,
    tape: Tape,
    history: Sequence[tuple[float, str]],
    settings: StreamSettings,
    video: MediaFile | None = None,
) -> tuple[Message, ...]:
    """Build the prompt for a tick, from nothing later than `time`.

    `video` is given for a model that takes video but no images.
    """

    def parts() -> Iterator[str | Attachment]:
        for frame in tape.frames_until(time, settings.frames):
            yield _prompt_line("frame", time=frame.time)
            yield Attachment("image", MediaFile(f"frame@{frame.time:g}.jpg", frame.jpeg))
        if video:
            end = min(time, tape.duration)
            start = max(0, end - settings.frames / settings.fps)
            yield _prompt_line("video", start=start, end=end)
            clip = excerpt(video, [(start, end)], max_side=settings.max_side)
            yield Attachment("video", clip, sound=False)
        start = max(0, time - settings.sound)
        if tape.has_sound:
            wav = pcm_wav(tape.pcm(start, time), tape.wants.rate)
            yield _prompt_line("sound", start=start)
            yield Attachment("audio", MediaFile(f"sound@{start:g}-{time:g}.wav", wav))
        if words := [each for each in tape.words if start < each.time <= time]:
            text = _quote("".join(each.text for each in words))
            yield _prompt_line("words", time=words[-1].time, text=text)
        for when, text in history[-_HISTORY_LENGTH:]:
            yield _prompt_line("said", time=when, text=_quote(text[:_HISTORY_CHARACTERS]))
        yield _prompt_line("ask", time=time).rstrip()

    rules = _TEMPLATES["rules"].format(instruction=instruction, tick=settings.tick)
    return Message("system", (rules,)), Message("user", tuple(parts()))


def _prompt_line(name: str, **values: object) -> str:
    return f"{_TEMPLATES[name].format(**values)}\n"


def _quote(text: str) -> str:
    return json.dumps(text.strip(), ensure_ascii=False)
