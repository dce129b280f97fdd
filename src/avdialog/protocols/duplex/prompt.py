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

_REMEMBERED, _REMEMBERED_CHARACTERS = 40, 400
_WORDING = {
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
DIGEST = digest([_WORDING, _REMEMBERED, _REMEMBERED_CHARACTERS])[:8]


def messages_at(
    time: float,
    instruction: str,
    tape: Tape,
    said: Sequence[tuple[float, str]],
    settings: StreamSettings,
    video: MediaFile | None = None,
) -> tuple[Message, ...]:
    """Nothing in them is from after `time`. `video` is for a model that takes no stills."""

    def parts() -> Iterator[str | Attachment]:
        for frame in tape.frames_until(time, settings.frames):
            yield _line("frame", time=frame.time)
            yield Attachment("image", MediaFile(f"frame@{frame.time:g}.jpg", frame.jpeg))
        if video:
            end = min(time, tape.duration)
            start = max(0, end - settings.frames / settings.fps)
            yield _line("video", start=start, end=end)
            clip = excerpt(video, [(start, end)], max_side=settings.max_side)
            yield Attachment("video", clip, sound=False)
        start = max(0, time - settings.sound)
        if tape.has_sound:
            wav = pcm_wav(tape.pcm(start, time), tape.wants.rate)
            yield _line("sound", start=start)
            yield Attachment("audio", MediaFile(f"sound@{start:g}-{time:g}.wav", wav))
        if words := [each for each in tape.words if start < each.time <= time]:
            text = _quoted("".join(each.text for each in words))
            yield _line("words", time=words[-1].time, text=text)
        for when, text in said[-_REMEMBERED:]:
            yield _line("said", time=when, text=_quoted(text[:_REMEMBERED_CHARACTERS]))
        yield _line("ask", time=time).rstrip()

    rules = _WORDING["rules"].format(instruction=instruction, tick=settings.tick)
    return Message("system", (rules,)), Message("user", tuple(parts()))


def _line(name: str, **values: object) -> str:
    return f"{_WORDING[name].format(**values)}\n"


def _quoted(text: str) -> str:
    return json.dumps(text.strip(), ensure_ascii=False)
