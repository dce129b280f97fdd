"""What the model was really given of each item, as far as its run knows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from avdialog.base.errors import InputError, MediaError
from avdialog.data.items import Item
from avdialog.media.files import MediaFile
from avdialog.models.base import DROPS, Attachment, Message
from avdialog.models.video_input import describe_video_input
from avdialog.reports.item_results import ReplyRow
from avdialog.reports.result import EvalResult
from avdialog.runs.journal import PERCEIVED, UNASKED

_WHAT = {"audio": "sound", "video": "video's picture", "image": "images"}
_TITLES = {"hear": "Transcript", "see": "Caption"}
#: The step of a cascade's stage. In a stream it follows a tick, and the try if that was timed.
_STAGE = re.compile(r"(?:tick-(\d+)(-[0-9a-f]{8})?-)?((?:hear|see)-\d+)")
_TICK = re.compile(r"tick-(\d+)(-[0-9a-f]{8})?")


class ModelInput:
    """Describes the input of one run's model, from its manifest and its journal."""

    def __init__(self, result: EvalResult) -> None:
        self._benchmark, self._journal = result.benchmark, result.run.replies
        self._conditions, self._model = result.run.manifest.conditions, result.run.manifest.model
        settings = self._model.settings
        self.is_baseline = str(settings.get("model")).startswith("baseline:")
        self._stages = [stage for stage in _TITLES if settings.get(stage)]
        self._steps: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        if self._stages:
            for key, variant, step in self._journal.steps():
                self._steps[key, variant].append(step)

    def messages(self, item: Item, variant: str) -> tuple[Message, ...]:
        """Return an item's request, with a stand-in for each file, so that none is opened."""
        files = {
            column.name: tuple(MediaFile(n, b"") for n in column.names(item) if not column.hidden)
            for column in self._benchmark.schema.media
        }
        task = self._benchmark.get_task(item.task)
        try:
            return task.messages(replace(item, hidden={}), files, variant)
        except MediaError:  # an excerpt that cannot be cut, for which the item has failed
            return task.text_messages(item, variant)
        except InputError:  # the prompts' file is gone, so only the item's own media is known
            columns = self._benchmark.schema.media
            hears = not self._reads_transcript
            media = (Attachment(c.kind, file, hears) for c in columns for file in files[c.name])
            return (Message("user", tuple(p for p in media if hears or p.kind != "audio")),)

    def statements(self, reply: ReplyRow, messages: Sequence[Message]) -> list[tuple[str, bool]]:
        """Say what reached the model. Each sentence comes with whether something was taken away."""
        output = reply.record.output if reply.record else {}
        if reply.status == "skipped":
            return []
        if output.get(UNASKED) and "error" not in output:
            return [("Nothing: the reply below is the data's own, and no model was asked.", False)]
        protocol = self._benchmark.get_task(reply.item.task).protocol_name
        if self.is_baseline and protocol == "stream":
            return [("At most the sound's loudness: a baseline speaks by rule or at random.", True)]
        if self.is_baseline:
            return [("Nothing: a baseline replies without looking or listening.", True)]
        if protocol == "dialogue":
            said = list(self._of_dialogue())
        elif protocol == "stream":
            said = list(self._of_stream(reply.item))
        else:
            said = list(self._of_turn(reply.item, _attachments(messages)))
        if self._model.imported:
            unknown = "Not known: the reply was made elsewhere, perhaps not from our prompt."
            return [(unknown, False), *(each for each in said if each[1] and self._model.dropped)]
        if protocol != "dialogue" and (not reply.record or "error" in output):
            said.insert(0, ("No reply came, so this is only what the request was to hold.", False))
        for kind in output.get("ignored", ()):
            said.append((f"By its token counts, the server dropped the {_WHAT[kind]}.", True))
        return said

    def perceived(
        self, reply: ReplyRow, messages: Sequence[Message]
    ) -> list[tuple[str, str | None]]:
        """Return a cascade's transcripts and captions, each after its heading.

        The text is None where the run did not store it. A dialogue's are by turn.
        """
        protocol = self._benchmark.get_task(reply.item.task).protocol_name
        output = reply.record.output if reply.record else {}
        if not self._stages or protocol == "dialogue" or output.get(UNASKED):
            return []
        if protocol == "stream":
            return self._of_stream_stages(reply)
        stored = {**self._stage_texts(reply), **output.get(PERCEIVED, {})}
        lines: list[tuple[str, str | None]] = []
        for stage in self._stages:
            texts = [text for name, text in stored.items() if name.startswith(stage)]
            sources = self._sources(stage, _attachments(messages))
            # A silent video has no transcript, and a soundtrack's copy is sent once.
            if len(sources) != len(texts):
                names = [f"part {number} of {len(texts)}" for number in range(1, len(texts) + 1)]
            else:
                names = sources
            lines += [(f"{_TITLES[stage]} of {n}", t) for n, t in zip(names, texts, strict=True)]
            if sources and not stored and reply.record:
                lines.append((_TITLES[stage], None))
        return lines

    def heard_in_turn(self, reply: ReplyRow, turn: int) -> dict[str, str | None]:
        """Return a cascade's `transcript` of a dialogue's line, which is None if not stored."""
        if "hear" not in self._stages or self._reads_transcript:
            return {}
        stage = f"hear-{turn - 1}"
        cached = self._output(reply, f"reply-{turn}").get(PERCEIVED, {})
        return {"transcript": self._output(reply, stage).get("text", cached.get(stage))}

    @property
    def _reads_transcript(self) -> bool:
        return getattr(self._benchmark.settings, "input", None) == "transcript"

    def _why_dropped(self, kind: str) -> str | None:
        if kind not in self._model.dropped:
            return None
        drop = self._model.settings.get("drop")
        if kind in DROPS.get(drop or "", ()):
            return f"--drop {drop} took that away"
        return "the model does not take that kind of input"

    def _of_turn(self, item: Item, sent: Sequence[Attachment]) -> Iterator[tuple[str, bool]]:
        kinds = {part.kind for part in sent}
        has_soundtrack = any(part.kind == "video" and part.sound for part in sent)
        in_item = {c.kind for c in self._benchmark.schema.media if not c.hidden and c.names(item)}
        for kind in ("video", "image"):
            if kind in kinds:
                yield self._of_picture(kind, sum(part.kind == kind for part in sent))
        if "audio" in kinds or has_soundtrack:
            yield self._of_sound(
                "The sound" if "audio" in kinds else "The video's sound, if it has any"
            )
        elif self._reads_transcript and in_item & {"audio", "video"}:
            yield "No sound: with input=transcript, the prompt has the words in its place.", True
        if not in_item:
            yield "The prompt alone: the item has no media.", False

    def _of_picture(self, kind: str, count: int) -> tuple[str, bool]:
        what = "image" if kind == "image" and count == 1 else _WHAT[kind]
        if why := self._why_dropped(kind):
            return f"Not the {what}: {why}.", True
        settings = self._model.settings
        how = kind == "video" and describe_video_input(settings)
        text = f"{what}, as {how}" if how else what
        if side := (settings.get("see") or settings.get("answer") or settings).get("max_side"):
            text += f", at most {side} pixels a side"
        if "see" in self._stages:
            return f"Only a caption in place of the {what}. The captioner got the {text}.", True
        return f"The {text}.", False

    def _of_sound(self, what: str) -> tuple[str, bool]:
        if why := self._why_dropped("audio"):
            return f"No sound: {why}.", True
        if "hear" in self._stages:
            return "Only a speech recogniser's transcript in place of the sound.", True
        return f"{what}.", False

    def _of_dialogue(self) -> Iterator[tuple[str, bool]]:
        if self._reads_transcript:
            yield "No sound: with input=transcript, it read the user's words.", True
        else:
            yield self._of_sound("The user's speech, and never its text")
        yield (
            "Its own earlier replies as text. Never the user's profile or an emotion's name.",
            False,
        )

    def _of_stream(self, item: Item) -> Iterator[tuple[str, bool]]:
        settings = self._benchmark.settings
        polled = self._conditions.get("trigger", "").startswith("polled")
        if polled:
            asked = f"Every {settings.tick:g} s: the instruction below, what it had said so far"
            yield f"{asked}, and the question whether to speak now.", False
        else:
            yield "The instruction below, and then the stream as it played.", False
        if item.inputs.get("video"):
            if why := self._why_dropped("video"):
                yield f"Not the video's picture: {why}.", True
            elif "see" in self._stages:
                yield "Only captions in place of the video's picture.", True
            elif polled:
                seconds = settings.frames / settings.fps
                yield f"The picture of the last {seconds:g} s.", False
            else:
                yield "The video's picture, as frames.", False
        if item.inputs.get("audio") or item.inputs.get("video"):
            yield self._of_sound(
                f"The last {settings.sound:g} s of sound" if polled else "The sound"
            )
        if self._conditions.get("speech") == "transcript" and item.inputs.get("transcript"):
            yield "The data's own transcript in place of the sound, as it was spoken.", True
        if settings.noise is not None and "audio" not in self._model.dropped:
            yield f"Noise ({settings.noise_kind}), {settings.noise:g} dB below the sound.", True

    def _sources(self, stage: str, sent: Sequence[Attachment]) -> list[str]:
        """Name what a stage was given, in its order. Numbers are those under the card's media."""
        names = []
        for place, part in enumerate(sent):
            number = sum(other.kind == part.kind for other in sent[:place])
            noun = "recording" if part.kind == "audio" else part.kind
            several = sum(other.kind == part.kind for other in sent) > 1
            name = f"{noun} {number}" if several else f"the {noun}"
            if stage == "see" and part.kind != "audio" and part.kind not in self._model.dropped:
                names.append(name)
            elif stage == "hear" and part.kind != "image" and part.sound:
                names += [] if "audio" in self._model.dropped else [name]
        return names

    def _output(self, reply: ReplyRow, step: str) -> Mapping[str, Any]:
        record = self._journal.get(reply.item.key, reply.variant, step)
        return record.output if record else {}

    def _stage_texts(self, reply: ReplyRow) -> dict[str, str]:
        steps = self._steps.get((reply.item.key, reply.variant), ())
        return {s: self._output(reply, s)["text"] for s in steps if _STAGE.fullmatch(s)}

    def _of_stream_stages(self, reply: ReplyRow) -> list[tuple[str, str | None]]:
        if not reply.record:
            return []
        if PERCEIVED in reply.record.output:  # a voice agent's
            return [(_TITLES[stage], text) for stage, text in reply.record.output[PERCEIVED]]
        lines: list[tuple[str, str | None]] = []
        before: set[tuple[str, str]] = set()
        for tick, stages in sorted(self._ticks(reply).items()):
            now = dict.fromkeys((name.partition("-")[0], text) for name, text in stages.items())
            at = f"at {tick * self._benchmark.settings.tick:g} s"
            lines += [(f"{_TITLES[s]} {at}", text) for s, text in now if (s, text) not in before]
            before = set(now)
        kinds = {"hear": "audio", "see": "video" if reply.item.inputs.get("video") else None}
        used = (s for s in self._stages if kinds[s] and kinds[s] not in self._model.dropped)
        return lines or [(_TITLES[stage], None) for stage in used]

    def _ticks(self, reply: ReplyRow) -> dict[int, dict[str, str]]:
        """Return by tick the stages' texts, without those of tries that were thrown away."""
        steps = self._steps.get((reply.item.key, reply.variant), ())
        answered = [found for found in map(_TICK.fullmatch, steps) if found]
        staged: defaultdict[int, dict[str | None, dict[str, str]]] = defaultdict(dict)
        for found in filter(None, map(_STAGE.fullmatch, steps)):
            texts = staged[int(found[1])].setdefault(found[2], {})
            texts[found[3]] = self._output(reply, found[0])["text"]
        ticks = {}
        for found in answered:
            if found[2] == answered[-1][2]:
                tries = staged[int(found[1])]
                texts = tries.get(found[2], {}) if found[2] else next(reversed(tries.values()), {})
                ticks[int(found[1])] = texts | self._output(reply, found[0]).get(PERCEIVED, {})
        return ticks


def _attachments(messages: Sequence[Message]) -> list[Attachment]:
    return [part for each in messages for part in each.parts if isinstance(part, Attachment)]
