"""Setup of MULTI-Bench's dialogue protocol: the scripted or simulated user, and its TTS voice."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.settings import MultiSettings
from avdialog.benchmarks.multi.tasks import DIALOGUE, MEMORY, SPOKEN
from avdialog.data.items import Item
from avdialog.judging.speech import Transcriber
from avdialog.models.client import LLMClient
from avdialog.models.registry import open_voice, read_settings
from avdialog.models.settings import ModelSettings
from avdialog.protocols.dialogue.protocol import Dialogue, DialogueRules
from avdialog.protocols.dialogue.turns import MAX_TURNS
from avdialog.protocols.dialogue.user import SimulatedUser, UserVoice

SCRIPTED = "scripted"
#: The condition that names the languages whose dialogues the voice cannot speak.
UNSPOKEN = "left_out"
#: The condition of a run in which some or all of the user's lines are recordings.
RECORDED = "user_speech"


def with_recordings(conditions: Mapping[str, str], items: Sequence[Item]) -> dict[str, str]:
    """Return a stored run's conditions, corrected for user lines that were recordings.

    avdialog 0.1.0 named the TTS voice even where it spoke no line.
    """
    found = dict(conditions)
    if RECORDED in found or "user_voice" not in found:
        return found
    simulated, recorded = found.get("user", SCRIPTED) != SCRIPTED, []
    for item in (item for item in items if item.task in SPOKEN):
        live = simulated and item.task == DIALOGUE
        turns = int(found.get("turns", MAX_TURNS)) if item.task == DIALOGUE else MAX_TURNS
        recorded += [line["recording"] is not None for line in _played_lines(item, live, turns)]
        recorded += [False] * live
    if any(recorded):
        found[RECORDED] = "recorded"
        if all(recorded):
            del found["user_voice"]
    return found


def _played_lines(item: Item, simulated: bool, turns: int) -> list[Mapping[str, Any]]:
    lines = [item.inputs["opening"]] if simulated else item.inputs["script"][:turns]
    return [line for line in lines if line]


class DialogueSetup:
    """The dialogue protocol, user model and voice from the settings, each opened on first use."""

    def __init__(self, settings: MultiSettings, transcriber: Transcriber) -> None:
        self._settings, self._transcriber = settings, transcriber

    @cached_property
    def user(self) -> SimulatedUser | None:
        """The simulated user, or None if dialogues are scripted."""
        user, other = self._settings.user, self._settings.emotion_model
        if not user:
            if other:
                raise InputError("a script has its own emotions.", "add --user, or leave it out.")
            return None
        # No two conversations are alike, so a cache would only grow.
        writer = LLMClient(read_settings(user), cache=False, part="user model")
        picker = other and LLMClient(read_settings(other), cache=False, part="emotion model")
        return SimulatedUser(writer, picker or writer)

    @cached_property
    def voice(self) -> UserVoice | None:
        """The user's TTS voice, or None if the model reads transcripts."""
        if self._settings.input == "transcript":
            return None
        return UserVoice(open_voice(self._settings.voice), self._settings.prompt_bank)

    def protocol(self, task: str) -> Dialogue:
        """Add the task's rules to the protocol and return it. Both tasks share it and its voice."""
        self._dialogue.rules[task] = self._rules(task)
        return self._dialogue

    def playable(self, task: str, items: Sequence[Item]) -> list[Item]:
        """Return the items that the voice can speak. Raise if one lacks a script or an emotion."""
        lacking = [item.key for item in items if not item.inputs["script"]]
        if lacking and self._rules(task).user is None:
            raise InputError(
                f"{len(lacking)} dialogues have no script, the first being {lacking[0]}.",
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
        """Return the run conditions that describe the user, the voice and skipped languages."""
        found = {}
        if DIALOGUE in items:
            found["user"] = self.user.label if self.user else SCRIPTED
            found["turns"] = str(self._settings.turns)
        if spoken := [item for task in SPOKEN for item in items.get(task, ())]:
            # Two conditions, since a later launch may add a task of the other kind.
            if self.voice and not all(map(self._is_recorded, spoken)):
                found["user_voice"] = self.voice.label
            lines = (line for item in spoken for line in self._lines(item))
            if self.voice and any(line["recording"] is not None for line in lines):
                found[RECORDED] = "recorded"
            wanted = (i for i in spoken if self._settings.lang in (None, i.inputs["lang"]))
            if lacking := {i.inputs["lang"] for i in wanted if not self._is_speakable(i)}:
                found[UNSPOKEN] = ",".join(sorted(lacking))
        return found

    def parties(self, tasks: Collection[str]) -> dict[str, ModelSettings]:
        """Return the settings of the models that simulate the user, by role."""
        parts = self.user.parts if DIALOGUE in tasks and self.user else {}
        return {party: part.settings for party, part in parts.items()}

    @cached_property
    def _dialogue(self) -> Dialogue:
        return Dialogue(self.voice, self._transcriber, self._settings.turn_timeout)

    def _rules(self, task: str) -> DialogueRules:
        return (
            DialogueRules(None, MAX_TURNS)
            if task == MEMORY
            else DialogueRules(self.user, self._settings.turns)
        )

    def _lines(self, item: Item) -> list[Mapping[str, Any]]:
        """Return the item's user lines that will be played."""
        rules = self._rules(item.task)
        return _played_lines(item, rules.user is not None, rules.turns)

    def _tts_lines(self, item: Item) -> list[Mapping[str, Any]]:
        """Return the played lines that need TTS, since they have no recording."""
        return [line for line in self._lines(item) if line["recording"] is None]

    def _is_recorded(self, item: Item) -> bool:
        """Return whether every user line is a recording, so that no TTS is needed."""
        return self._rules(item.task).user is None and not self._tts_lines(item)

    def _is_speakable(self, item: Item) -> bool:
        if self.voice is None or self.voice.voice.fluency(item.inputs["lang"]) == "words":
            return True
        return self._is_recorded(item)
