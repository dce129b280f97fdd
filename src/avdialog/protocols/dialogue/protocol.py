"""The dialogue protocol. Every step is journalled, so a dialogue resumes where it stopped."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, ItemError, TimedOutError
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.judging.speech import Transcriber
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.models.base import Attachment, Capabilities, Message, ModelAdapter, Request
from avdialog.models.client import LLMClient
from avdialog.models.registry import open_voice, read_settings
from avdialog.models.settings import ModelSettings
from avdialog.protocols.base import (
    RECORDED,
    SCRIPTED,
    UNSPOKEN,
    CostEstimate,
    DialogueSettings,
    Protocol,
    RunContext,
)
from avdialog.protocols.dialogue.emotions import EMOTION_PRESETS
from avdialog.protocols.dialogue.turns import DialogueTurn, dialogue_output, played_lines
from avdialog.protocols.dialogue.user import SimulatedUser
from avdialog.protocols.dialogue.voice import StoredVoice, UserVoice
from avdialog.protocols.single_turn import merge_reply_metadata, request_reply
from avdialog.runs.journal import EMOTION, USER, Job, JobSteps, JournalRecord
from avdialog.runs.outputs import MAX_TURNS
from avdialog.runs.replies import clean_record
from avdialog.scoring.text_metrics import trigram_similarity

_STAGNATION_SIMILARITY = 0.8
#: For cost estimates: a reply of typical length, and the characters spoken in a second.
_TYPICAL_REPLY, _CHARS_PER_SECOND = "word " * 50, 15
_PLACEHOLDER_AUDIO = "audio/not/yet.wav"


@dataclass(frozen=True)
class DialogueRules:
    """The simulated user and turn limit of one task. Without a `user`, scripts are played."""

    user: SimulatedUser | None = None
    turns: int = MAX_TURNS


class Dialogue(Protocol):
    """The protocol for a spoken conversation of several turns.

    An item's inputs give `lang`, `profile`, `voice`, `opening`, `script` and `recordings`.

    The model is given the benchmark's request, then the user's speech and its own replies: never
    the profile, an emotion's name or the user's text. With no `voice`, it gets that text instead.
    """

    def __init__(
        self,
        settings: DialogueSettings,
        transcriber: Transcriber | None = None,
        *,
        always_scripted: Collection[str] = (),
        lang: str | None = None,
    ) -> None:
        """The tasks in `always_scripted` play their whole scripts. `lang` is the run's, if one."""
        self.settings, self._always_scripted, self._lang = settings, always_scripted, lang
        self.transcriber = transcriber or Transcriber(settings.recogniser)
        #: Held while the model is asked, so that waiting for it is not timed as its latency.
        self.model_slots = asyncio.Semaphore()
        self._open_user: SimulatedUser | None = None

    @cached_property
    def voice(self) -> UserVoice | StoredVoice | None:
        """The user's voice, or None if the model reads transcripts."""
        if self.settings.input == "transcript":
            return None
        opener = partial(open_voice, self.settings.voice, check=False)
        return UserVoice(opener, self.settings.prompt_bank)

    def bind_data(self, dataset: Dataset) -> None:
        """Play a built dataset's own lines, unless the settings ask for other speech."""
        settings, stored = self.settings, dataset.requests
        other = "voice" in settings.model_fields_set or settings.prompt_bank or settings.user
        if stored and stored.record.user_voice and settings.input == "audio" and not other:
            self.voice = StoredVoice(stored)

    @cached_property
    def _user(self) -> SimulatedUser | None:
        user, other = self.settings.user, self.settings.emotion_model
        if not user:
            if other:
                raise InputError("a script has its own emotions.", "add --user, or leave it out.")
            return None
        # No two conversations are alike, so a cache would only grow.
        writer = LLMClient(read_settings(user), cache=False, part="user model")
        picker = other and LLMClient(read_settings(other), cache=False, part="emotion model")
        return SimulatedUser(writer, picker or writer)

    def rules(self, task: str) -> DialogueRules:
        if task in self._always_scripted:
            return DialogueRules()
        return DialogueRules(self._user, self.settings.turns)

    def select(self, items: Sequence[Item]) -> list[Item]:
        """Return the items that the voice can speak. Raise if one lacks a script or an emotion."""
        unscripted = [item for item in items if not item.inputs["script"]]
        if unscripted and self.rules(unscripted[0].task).user is None:
            raise InputError(
                f"{len(unscripted)} dialogues have no script, the first being {unscripted[0].key}.",
                "name a model to play the user with --user M, or choose other --tasks.",
            )
        chosen = [item for item in items if self._is_speakable(item)]
        for item in chosen:
            for line in self._tts_lines(item):
                if self.voice and line["emotion"] not in self.voice.emotions:
                    raise InputError(
                        f'{item.key}: the user\'s voice has no emotion "{line["emotion"]}".',
                        f"use one of {', '.join(self.voice.emotions)}, or a prompt bank with it.",
                    )
        return chosen

    def conditions(self, items: Mapping[str, Sequence[Item]]) -> dict[str, str]:
        conditions = {}
        if items.keys() - set(self._always_scripted):
            conditions["user"] = self._user.label if self._user else SCRIPTED
            conditions["turns"] = str(self.settings.turns)
        every = [item for some in items.values() for item in some]
        # Two conditions, since a later command may add a task of the other kind.
        if self.voice and not all(map(self._is_recorded, every)):
            conditions["user_voice"] = self.voice.label
        lines = (line for item in every for line in self.lines(item))
        if self.voice and any(line["recording"] is not None for line in lines):
            conditions[RECORDED] = "recorded"
        wanted = (item for item in every if self._lang in (None, item.inputs["lang"]))
        if unspoken := {item.inputs["lang"] for item in wanted if not self._is_speakable(item)}:
            conditions[UNSPOKEN] = ",".join(sorted(unspoken))
        return conditions

    def parties(self, tasks: Collection[str]) -> dict[str, ModelSettings]:
        user = self._user_in(tasks)
        return {party: part.settings for party, part in user.parts.items()} if user else {}

    async def open(self, tasks: Collection[str], concurrency: int | None) -> None:
        if self.voice and concurrency:
            self.voice.limit(concurrency)
        self.transcriber.concurrency = concurrency
        self._open_user = self._user_in(tasks)
        if self._open_user:
            await self._open_user.open(concurrency)

    def bind_model(self, model: ModelAdapter, capabilities: Capabilities) -> dict[str, str]:
        self.model_slots = asyncio.Semaphore(model.concurrency)
        if self.voice and "audio" not in capabilities.takes:
            raise InputError(
                "the model is given no sound, so it would have nothing to reply to in a dialogue.",
                "use a cascade with [hear], or --set input=transcript, or other --tasks.",
            )
        if isinstance(self.voice, UserVoice) and capabilities.reads_media:
            self.voice.check()
        return {}

    async def run_job(self, job: Job, context: RunContext) -> JournalRecord:
        conversation = _Conversation(self, job, context)
        try:
            return await conversation.run()
        except ItemError as error:
            reason = "timeout" if isinstance(error, TimedOutError) else "error"
            output = {
                "error": f"turn {len(conversation.turns) + 1}: {error}",
                "stop_reason": reason,
            }
            return JournalRecord(
                job.item.key, status="failed", output=output, usage=dict(error.usage)
            )

    def estimate(self, job: Job, request: Request) -> CostEstimate:
        rules, inputs = self.rules(job.item.task), job.item.inputs
        typical = inputs["opening"] or {"text": _TYPICAL_REPLY[:100]}
        lines = [typical] * rules.turns if rules.user else inputs["script"][: rules.turns]
        messages, exchanges, turns = list(request.messages), [], []
        for line in lines:
            length = 16_000 * len(line["text"]) // _CHARS_PER_SECOND + 1
            silence = Sound(np.zeros((1, length), "f"), 16_000)
            heard = Attachment("audio", MediaFile("the user's speech", silence.wav()))
            messages.append(Message("user", (heard if self.voice else line["text"],)))
            exchanges.append(
                (replace(request, messages=tuple(messages), speak=True), _TYPICAL_REPLY)
            )
            messages.append(Message("assistant", (_TYPICAL_REPLY,)))
            audio = _PLACEHOLDER_AUDIO
            turns.append(DialogueTurn(line["text"], "", _TYPICAL_REPLY, audio, audio))
        final = JournalRecord(job.item.key, output=dialogue_output(turns, "cap", spoken=True))
        return CostEstimate(exchanges, final, rules.user.workload(job, turns) if rules.user else {})

    async def close(self) -> None:
        if self._open_user:
            await self._open_user.close()
        if self.voice:
            await self.voice.close()
        await self.transcriber.close()

    def _user_in(self, tasks: Collection[str]) -> SimulatedUser | None:
        return self._user if set(tasks).difference(self._always_scripted) else None

    def lines(self, item: Item) -> list[Mapping[str, Any]]:
        """Return the item's own lines that are played."""
        rules = self.rules(item.task)
        return played_lines(item, rules.user is not None, rules.turns)

    def turns_so_far(self, steps: JobSteps) -> tuple[list[DialogueTurn], DialogueTurn | None]:
        """Return an unfinished dialogue's whole turns, and any line that has no reply yet."""
        item, turns = steps.job.item, list[DialogueTurn]()
        if item.task in self._always_scripted:
            fixed = played_lines(item, False, MAX_TURNS)
        else:
            fixed = played_lines(item, bool(self.settings.user), self.settings.turns)

        def stored(name: str) -> Mapping[str, Any]:
            record = steps.stored(f"{name}-{len(turns) + 1}")
            if record and name == "reply":
                record = clean_record(record, turn=len(turns) + 1)
            return record.output if record else {}

        while True:
            written = stored(USER)
            if not written and len(turns) >= len(fixed):
                return turns, None
            line = {**written, **stored(EMOTION)} if written else fixed[len(turns)]
            turn = DialogueTurn(
                line["text"], line.get("emotion", ""), "", stored("voice").get("audio")
            )
            if not (reply := stored("reply")):
                return turns, turn
            heard = stored("transcript")
            said: dict[str, Any] = {"reply_audio": reply.get("audio"), "raw": reply.get("raw")}
            text = heard.get("text", reply["text"])
            turns.append(replace(turn, reply=text, transcribed=heard.get("by"), **said))

    def _tts_lines(self, item: Item) -> list[Mapping[str, Any]]:
        """Return the played lines that need TTS, since they have no recording."""
        return [line for line in self.lines(item) if line["recording"] is None]

    def _is_recorded(self, item: Item) -> bool:
        """Return whether every user line is a recording, so that no TTS is needed."""
        return self.rules(item.task).user is None and not self._tts_lines(item)

    def _is_speakable(self, item: Item) -> bool:
        return not self.voice or self._is_recorded(item) or self.voice.speaks(item.inputs["lang"])


class _Conversation:
    """The state and turn loop of one dialogue."""

    def __init__(self, dialogue: Dialogue, job: Job, context: RunContext) -> None:
        self._dialogue, self._job, self._context = dialogue, job, context
        self._rules, self._inputs = dialogue.rules(job.item.task), job.item.inputs
        self._steps = JobSteps(context.journal, job)
        self._request = replace(context.request(job), speak=True, lang=self._inputs["lang"])
        self._messages = list(self._request.messages)
        self._replies: list[JournalRecord] = []
        self.turns: list[DialogueTurn] = []

    async def run(self) -> JournalRecord:
        reason = None
        while reason is None:
            line = await self._next_line()
            user_audio = await self._add_user_line(line)
            self.turns.append(await self._get_reply(line, user_audio))
            reason = self._stop_reason(line.get("state", "continue"))
        spoken = self._context.capabilities.speaks or any(turn.reply_audio for turn in self.turns)
        output = dict(dialogue_output(self.turns, reason, spoken=spoken))
        output |= merge_reply_metadata([reply.output for reply in self._replies])
        notes = [note for reply in self._replies for note in reply.output.get("notes", ())]
        notes += ["a turn was refused" for reply in self._replies if reply.status == "refused"]
        if notes:
            output["notes"] = list(dict.fromkeys(notes))
        if any(reply.output.get("cut_off") for reply in self._replies):
            output["cut_off"] = True
        return JournalRecord(self._job.item.key, output=output)

    @property
    def _number(self) -> int:
        return len(self.turns) + 1

    async def _next_line(self) -> Mapping[str, Any]:
        user, job = self._rules.user, self._job
        if user is None:
            script: Sequence[Mapping[str, Any]] = self._inputs["script"]
            last = self._number == len(script)
            return {**script[len(self.turns)], "state": "ended" if last else "continue"}
        if not self.turns and self._inputs["opening"]:
            return dict(self._inputs["opening"])
        user_voice = self._dialogue.voice
        assert not isinstance(user_voice, StoredVoice)
        write = partial(user.write, job, self.turns, user_voice.voice if user_voice else None)
        written = await self._step(USER, "the user", write)
        emotions = user_voice.emotions if user_voice else list(EMOTION_PRESETS)
        pick = partial(user.pick, job, self.turns, written["text"], emotions)
        return {**written, **await self._step(EMOTION, "the emotion model", pick)}

    async def _add_user_line(self, line: Mapping[str, Any]) -> str | None:
        """Add the user's line to the model's messages, and return its recording's name."""
        voice, audio = self._dialogue.voice, self._context.audio
        if voice is None or not self._context.capabilities.reads_media:
            self._messages.append(Message("user", (line["text"],)))
            return None
        wav = None

        async def speak() -> JournalRecord:
            nonlocal wav
            if line.get("recording") is None:
                wav = await voice.say(self._job.item, self._number, line)
            else:
                file = self._context.files(self._job.item)["recordings"][line["recording"]]
                wav = await asyncio.to_thread(lambda: load_sound(file).wav())
            name = audio.save(self._job, f"user-{self._number}", wav)
            return JournalRecord(self._job.item.key, output={"audio": name})

        name: str = (await self._step("voice", "the user's voice", speak))["audio"]
        # In memory, since every later turn sends it again.
        file = MediaFile(name, wav) if wav else audio.file(name).in_memory()
        self._messages.append(Message("user", (Attachment("audio", file),)))
        return name

    async def _get_reply(self, line: Mapping[str, Any], user_audio: str | None) -> DialogueTurn:
        name = f"reply-{self._number}"
        reply = self._steps.stored(name) or self._steps.keep(name, await self._ask(name))
        reply = clean_record(reply, turn=self._number)
        self._replies.append(reply)
        text, audio, transcribed = reply.output["text"], reply.output.get("audio"), None
        if audio and not text.strip():
            file, lang = self._context.audio.file(audio), self._inputs["lang"]
            transcribe = partial(
                self._dialogue.transcriber.transcribe, self._job.item.key, file, lang
            )
            heard = await self._step("transcript", "the recogniser", transcribe)
            text, transcribed = heard["text"], heard["by"]
        self._messages.append(Message("assistant", (text,)))
        more = reply.output["latency"], transcribed, reply.output.get("raw")
        return DialogueTurn(line["text"], line["emotion"], text, user_audio, audio, *more)

    async def _ask(self, name: str) -> JournalRecord:
        def stage_name(stage: str) -> str:
            # A cascade numbers what it hears over the whole history, and so hears each line once.
            return stage if stage.startswith("hear-") else f"{stage}-{self._number}"

        request = replace(self._request, messages=tuple(self._messages))
        async with self._dialogue.model_slots:
            started = time.monotonic()
            work = partial(
                request_reply, self._job, request, self._context, name, stage_name, timed=True
            )
            reply = await self._with_timeout("the model", work)
        took = time.monotonic() - started - reply.output["waited"]
        latency = None if reply.usage.get("cached") else round(max(took, 0), 3)
        return replace(reply, output={**reply.output, "latency": latency})

    async def _step(
        self, name: str, who: str, work: Callable[[], Awaitable[JournalRecord]]
    ) -> Mapping[str, Any]:
        step = f"{name}-{self._number}"
        return (await self._steps.do(step, partial(self._with_timeout, who, work))).output

    async def _with_timeout(
        self, who: str, work: Callable[[], Awaitable[JournalRecord]]
    ) -> JournalRecord:
        try:
            async with asyncio.timeout(self._dialogue.settings.turn_timeout):
                return await work()
        except TimeoutError:
            raise TimedOutError(
                f"timeout: {who} gave nothing within {self._dialogue.settings.turn_timeout:g} s. "
                "--set turn_timeout=SECONDS allows more."
            ) from None

    def _stop_reason(self, state: str) -> str | None:
        if state != "continue":
            return state
        # A script goes on regardless, so that every model is asked the same.
        if self._rules.user and _is_stagnant(self.turns):
            return "stagnation"
        return "cap" if len(self.turns) >= self._rules.turns else None


def _is_stagnant(turns: Sequence[DialogueTurn]) -> bool:
    """Return whether the last two user lines, or the last two replies, each repeat the previous."""
    sides = [turn.user for turn in turns[-3:]], [turn.reply for turn in turns[-3:]]
    return len(turns) >= 3 and any(
        min(trigram_similarity(first, second), trigram_similarity(second, third))
        >= _STAGNATION_SIMILARITY
        for first, second, third in sides
    )
